"""Drafting a policy from observed calls: `traffic`, then `bounds` and `shell`, then `draft`."""
