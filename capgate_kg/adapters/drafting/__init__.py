"""A first policy, with its cases: a starter, or one drafted from a server's tools."""
