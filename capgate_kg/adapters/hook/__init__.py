"""A coding agent's hook: its event, the facts about the call, and the answer."""
