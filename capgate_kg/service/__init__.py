"""The gate over HTTP. `app.create_app` builds it, and `server.Server` runs it."""

from importlib.util import find_spec

from capgate_kg.errors import MissingExtra

if not all(map(find_spec, ("fastapi", "uvicorn", "prometheus_client"))):
    raise MissingExtra("serve")
