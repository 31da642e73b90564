"""What a host does around a tool call, shared by every adapter."""
