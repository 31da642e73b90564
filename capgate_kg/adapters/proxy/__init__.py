"""A stdio MCP proxy. It relays JSON-RPC itself, so whatever it does not know passes through."""
