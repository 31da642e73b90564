"""The verdict, from rows of the graph and one request. No SPARQL and no ledger."""
