"""From a token's claims to the policy's principals."""

from typing import Any

from capgate_kg.gate import Gate
from capgate_kg.graph.accounts import with_login
from capgate_kg.rules import Principal
from capgate_kg.service.replies import unauthenticated
from capgate_kg.text import quoted


def named_by(claims: dict[str, Any], claim: str, gate: Gate) -> Principal:
    """Raises Refusal."""
    if not isinstance(login := claims.get(claim), str) or not login:
        raise unauthenticated(f"the provider's token has no text in the claim {quoted(claim)}")
    # Many providers let anybody type any address. Some spell their booleans as text.
    if claim in ("email", "phone_number") and claims.get(f"{claim}_verified") not in (True, "true"):
        raise unauthenticated(f"the provider has not verified {quoted(login)}")
    if (principal := with_login(gate.authority, login)) is None:
        raise unauthenticated(f"the policy has nobody whose cg:login is {quoted(login)}")
    return principal


def groups_in(claims: dict[str, Any], claim: str) -> set[str]:
    """Some providers give a single group as text."""
    given = claims.get(claim)
    return {each for each in (given if isinstance(given, list) else [given]) if type(each) is str}
