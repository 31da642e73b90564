"""The host of a URL, read only where every URL parser would find the same one."""

import re
from collections.abc import Iterable
from functools import lru_cache

from capgate_kg.syntax import lazy
from capgate_kg.text import quoted

_MAX_NAME_LENGTH = 253
_MAX_PORT = 65535

_LABEL = r"(?!-)[a-z0-9-]{1,63}(?<!-)"
# A resolver reads a name that ends in a number as an address: 127.1, 0x7f000001.
_NUMBER = r"(?:[0-9]+|0x[0-9a-f]*)"
_DNS_NAME = lazy.pattern(rf"(?:{_LABEL}\.)*(?!{_NUMBER}\Z){_LABEL}")
_OCTET = r"(?:25[0-5]|2[0-4][0-9]|1[0-9][0-9]|[1-9]?[0-9])"
_IPV4 = lazy.pattern(rf"{_OCTET}(?:\.{_OCTET}){{3}}")
_URL = lazy.pattern(
    r"""([Hh][Tt][Tt][Pp][Ss]?://)?
    ([A-Za-z0-9.-]{1,254} | \[[0-9A-Fa-f:]{2,39}\])
    (?: :([0-9]{1,5}) )?
    # Some parsers look for user info past a ? or #, as far as the first slash.
    (?: / | \Z | [?\#][^/@]*(?:/|\Z) )""",
    re.VERBOSE,
)


class HostSet:
    """Host names, addresses and `*.domain` patterns."""

    __slots__ = ("_exact", "_parents")

    def __init__(self, patterns: Iterable[str]) -> None:
        """Raises ValueError for a pattern that `check_host_pattern` refuses."""
        checked = set(map(check_host_pattern, patterns))
        self._parents = {pattern[2:] for pattern in checked if pattern.startswith("*.")}
        self._exact = {pattern for pattern in checked if not pattern.startswith("*.")}

    def matches(self, url: str) -> bool:
        """Whether a URL is at one of the hosts. Raises ValueError where its host is in doubt."""
        host = host_of(url)
        if host in self._exact:
            return True
        while host := host.partition(".")[2]:
            if host in self._parents:
                return True
        return False


def host_of(url: str) -> str:
    """Raises ValueError where it is in doubt."""
    return _canonical(_written_host(url))


def check_host_pattern(pattern: str) -> str:
    """The normal form of an operand of `cg:host`. Raises ValueError, naming the cause."""
    host = pattern.lower() if pattern.isascii() else ""
    if host.startswith("*.") and is_dns_name(host[2:].removesuffix(".")):
        return host.removesuffix(".")
    try:
        return _canonical(f"[{host}]" if ":" in host and not host.startswith("[") else host)
    except ValueError:
        raise ValueError(
            f"{quoted(pattern)} is not a host: write an ASCII name such as example.com or "
            "*.example.com, or a canonical IP address, with no scheme, port or path"
        ) from None


def is_dns_name(name: str) -> bool:
    """Whether lower-case text is a plain DNS name, with no trailing dot."""
    return len(name) <= _MAX_NAME_LENGTH and _DNS_NAME.fullmatch(name) is not None


def _written_host(url: str) -> str:
    if " " in url or "\\" in url or not url.isprintable():
        raise ValueError("it has white space, a backslash or an invisible character")
    match = _URL.match(url)
    if match is None:
        raise ValueError("it is not an http(s) URL with a plain ASCII host and no user info")
    scheme, written, port = match.groups()
    host = written.lower()
    if port is not None:
        if int(port) > _MAX_PORT:
            raise ValueError("its port is out of range")
        if scheme is None and host != "localhost" and "." not in host and ":" not in host:
            raise ValueError("it may have another scheme")  # As in tel:911.
    return host


@lru_cache(maxsize=1024)
def _canonical(host: str) -> str:
    name = host.removesuffix(".")
    if is_dns_name(name):
        return name
    if _IPV4.fullmatch(host) or (host.startswith("[") and _is_canonical_ipv6(host)):
        return host
    raise ValueError("its host is neither a plain DNS name nor a canonical IP address")


def _is_canonical_ipv6(host: str) -> bool:
    from ipaddress import IPv6Address

    try:
        address = IPv6Address(host[1:-1])
    except ValueError:
        return False
    # A mapped address is one more spelling of an IPv4 address.
    return host == f"[{address}]" and address.ipv4_mapped is None and address.scope_id is None
