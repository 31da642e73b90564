"""The policy as RDF for others: outside SPARQL, exports and triple stores."""
