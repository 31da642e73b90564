"""MCP servers reached through the SDK: many behind the service's `/mcp`, or one behind a proxy."""

import logging
from importlib.util import find_spec

from capgate_kg.errors import MissingExtra

if not find_spec("mcp"):
    raise MissingExtra("mcp")

# Their messages quote URLs and servers' words, either of which can hold a credential.
for _name in ("mcp.client", "httpx2", "httpcore2"):
    logging.getLogger(_name).addHandler(logging.NullHandler())
    logging.getLogger(_name).propagate = False
