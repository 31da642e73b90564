"""The options of `serve` for company sign-in."""

import os
from typing import TYPE_CHECKING, Annotated, Any

import typer

from capgate_kg.cli.exits import UsageError

if TYPE_CHECKING:
    from capgate_kg.service.company.provider import Settings


def _option(name: str, metavar: str, help: str) -> Any:
    variable = f"CAPGATE_OIDC_{name.upper().replace('-', '_')}"
    panel = "Company sign-in"
    return typer.Option(
        f"--oidc-{name}", metavar=metavar, help=help, envvar=variable, rich_help_panel=panel
    )


Issuer = Annotated[str | None, _option("issuer", "URL", "The OpenID provider to trust.")]
ClientId = Annotated[
    str | None,
    _option("client-id", "ID", "The console's. Any secret is $CAPGATE_OIDC_CLIENT_SECRET."),
]
Audience = Annotated[
    str | None, _option("audience", "NAME", "Accept the provider's access tokens for this.")
]
Claim = Annotated[
    str | None, _option("claim", "NAME", "The claim that names the principal. Default: sub.")
]
GroupsClaim = Annotated[
    str | None, _option("groups-claim", "NAME", "The claim that lists groups. Default: groups.")
]
Scope = Annotated[
    str | None,
    _option("scope", "TEXT", "What the console asks for. Default: openid profile email."),
]


def provider_settings(**options: str | None) -> "Settings | None":
    given = {name: value.strip() for name, value in options.items() if value is not None}
    for name, value in given.items():
        if not value or "issuer" not in given:
            fault = "needs --oidc-issuer" if value else "is empty"
            raise UsageError(f"--oidc-{name.replace('_', '-')} {fault}")
    if not given:
        return None
    from capgate_kg.service.company.provider import Settings

    secret = os.environ.get("CAPGATE_OIDC_CLIENT_SECRET", "").strip()
    return Settings(**given, client_secret=secret or None)
