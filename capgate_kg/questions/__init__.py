"""Questions about a whole policy, answered by the same queries and fold as a decision."""
