"""What the graph knows, asked in SPARQL and memoised per policy."""
