"""The domain of one plain mail address."""

from capgate_kg.syntax import lazy
from capgate_kg.syntax.hosts import is_dns_name
from capgate_kg.text import quoted

_MAX_ADDRESS_LENGTH = 254

# Narrower than RFC 5322: % and ! route mail onward, =? starts an encoded word that can hide
# another address, | and / name programs and files, and a leading - is an option to sendmail.
_ATOM = r"[A-Za-z0-9_+'=&#~-]+"
_ADDRESS = lazy.pattern(rf"(?!-){_ATOM}(?:\.{_ATOM})*@([A-Za-z0-9.-]+)")


def domain_of(address: str) -> str:
    """The domain, in lower case. Raises ValueError for anything but one plain address."""
    match = _ADDRESS.fullmatch(address) if len(address) <= _MAX_ADDRESS_LENGTH else None
    if match is None or not is_dns_name(domain := match[1].lower()):
        raise ValueError("it is not one plain mail address")
    return domain


def check_domain(domain: str) -> str:
    """The normal form of an operand of `cg:mailDomain`. Raises ValueError, naming the cause."""
    if not domain.isascii() or not is_dns_name(domain.lower()):
        raise ValueError(
            f"{quoted(domain)} is not a mail domain: write an ASCII name such as example.com, "
            "with no @ and no *"
        )
    return domain.lower()
