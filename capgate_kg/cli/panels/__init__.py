"""The commands, in a file for each panel of the help."""
