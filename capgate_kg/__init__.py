"""An authority gate for AI agents."""
