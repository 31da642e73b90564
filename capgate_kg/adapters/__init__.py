"""Where the gate meets other programs: hosts, frameworks and their tool lists."""
