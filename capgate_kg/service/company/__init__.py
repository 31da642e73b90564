"""Company sign-in, by OpenID Connect. A service with no provider imports none of it."""

from importlib.util import find_spec

from capgate_kg.errors import MissingExtra

if not all(map(find_spec, ("jwt", "cryptography", "httpx"))):
    raise MissingExtra("serve")
