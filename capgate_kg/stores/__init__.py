"""The policy as a graph for others: outside queries, exports and triple stores."""
