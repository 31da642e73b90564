"""The web console: static files, which need no token because they only call the JSON API."""

from pathlib import Path

from fastapi import FastAPI, Response
from starlette.exceptions import HTTPException
from starlette.requests import Request

# Stated here, since a system's own table may call a script plain text, which no browser runs.
_MEDIA_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}


def mount(app: FastAPI) -> None:
    """Serve the page at `/`, and its files under `/console/`."""
    folder = Path(__file__).with_name("static")
    # Read once, so that an upgrade under a running service cannot mix two versions.
    files = {
        path.name: (path.read_bytes(), _MEDIA_TYPES[path.suffix])
        for path in folder.iterdir()
        if path.suffix in _MEDIA_TYPES
    }

    async def console(request: Request) -> Response:
        name = request.path_params.get("name", "index.html")
        if name not in files:
            raise HTTPException(404)
        content, media_type = files[name]
        return Response(content, media_type=media_type)

    app.add_route("/", console, include_in_schema=False)
    app.add_route("/console/{name}", console, include_in_schema=False)
