"""Putting the hook into a host's settings, checking that it is in force, and taking it out."""
