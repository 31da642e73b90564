"""The `--agent` of a command that describes one principal."""

from capgate_kg.errors import RequestError
from capgate_kg.gate import Gate
from capgate_kg.text import did_you_mean, quoted


def check_principal(gate: Gate, name: str | None) -> None:
    """Raises RequestError with a hint. `Gate` gives none, since an agent may read its errors."""
    if name is not None and gate.authority.principal(name) is None:
        hint = did_you_mean(name, gate.authority.principal_names())
        unknown = f"the policy has no principal named {quoted(name)}"
        raise RequestError(f"{unknown} ({hint})" if hint else unknown)
