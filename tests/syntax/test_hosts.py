import pytest

from capgate_kg.syntax.hosts import HostSet, check_host_pattern, is_dns_name
from capgate_kg.syntax.mail import check_domain, domain_of

HOSTS = HostSet(["Example.org", "*.docs.test", "localhost", "10.0.0.1", "2001:db8::1"])


@pytest.mark.parametrize(
    "url",
    [
        *("https://example.org", "HTTP://EXAMPLE.ORG./x", "example.org", "example.org/a?b=c"),
        *("https://example.org:65535/", "example.org:80/x", "localhost:3000", "10.0.0.1/x"),
        *("https://example.org/@kim", "https://example.org?q=1", "https://example.org#top"),
        *("https://example.org/é", "https://a.docs.test", "https://a.b.docs.test./"),
        *("http://[2001:DB8::1]:80/", "[2001:db8::1]:80"),
    ],
)
def test_at_a_host(url):
    assert HOSTS.matches(url) is True


@pytest.mark.parametrize(
    "url",
    [
        *("https://example.org.other.test", "https://notexample.org", "https://a.example.org"),
        *("https://docs.test", "https://xdocs.test", "other.test/https://example.org"),
        *("https://other.test#.docs.test", "https://other.test?example.org", "http://[::1]"),
        *("https://other.test/@example.org", "10.0.0.11", "http://intranet:80", "1.a"),
    ],
)
def test_at_another_host(url):
    assert HOSTS.matches(url) is False


@pytest.mark.parametrize(
    "url",
    [
        *("https://example.org@other.test", "https://a:b@example.org", "example.org:80@other.test"),
        *("https://example.org#@other.test", "https://other.test?@example.org", "kim@example.org"),
        *("https://example.org\\@other.test", "https://example.org/a\\b", "example.org/a b"),
        *(" example.org", "example.org\n", "example.org/\t", "example.org/\0", "example.org/\xa0"),
        *("ftp://example.org", "file:///example.org", "javascript:alert(1)", "tel:911", ""),
        *("//example.org", "https:example.org", "https:/example.org", "https:///example.org"),
        *("example.org://other.test", "https://example.org:/", "https://example.org:65536"),
        *("example.org..", ".example.org", "a..docs.test", "-a.docs.test", "a-.docs.test"),
        *("a_b.docs.test", "other.test%2f.docs.test", "example.org;x", "*.docs.test"),
        *("\u212a.docs.test", "httpſ://example.org", "example。org", "example.org:８０"),
        *("010.0.0.1", "10.1", "167772161", "0xa000001", "0XA.0.0.1", "10.0.0.1.", "10.0.0.256"),
        *("a.0x", "http://[2001:db8:0::1]", "http://[::ffff:a00:1]", "http://[::ffff:10.0.0.1]"),
        *("http://[fe80::1%25eth0]", "http://2001:db8::1", "http://[:::]"),
        f"{'a' * 64}.docs.test",
        f"{'a.' * 122}aa.docs.te",
        pytest.param("a." * 2**19 + "docs.test", id="megabyte"),
    ],
)
def test_in_doubt(url):
    with pytest.raises(ValueError, match=r"^its? "):
        HOSTS.matches(url)


@pytest.mark.parametrize(
    "pattern",
    [
        *("", "*", "*.", "*example.org", "a.*.org", "*.0.0.1", "https://example.org", "a.org/x"),
        *("example.org:80", "bücher.test", "\u212a.test", "127.1", "0::1", "[::1", "fe80::1%a"),
    ],
)
def test_bad_operands_are_refused(pattern):
    with pytest.raises(ValueError, match="is not a host"):
        check_host_pattern(pattern)


def test_operands_have_one_form():
    forms = map(check_host_pattern, ["A.org.", "*.A.org.", "::1", "[::1]"])
    assert list(forms) == ["a.org", "*.a.org", "[::1]", "[::1]"]


@pytest.mark.parametrize(
    ("url", "expected"),
    [("a.org", True), ("x.a.org", False), ("x.bc.org", True), ("bc.org", False), ("x.org", False)],
)
def test_a_name_and_a_wildcard_are_kept_apart(url, expected):
    assert HostSet(["a.org", "*.bc.org"]).matches(url) is expected


def test_the_longest_name_and_address():
    assert is_dns_name("a." * 125 + "org")
    assert domain_of("x" * 248 + "@a.org") == "a.org"


def test_a_mail_domain_has_one_form():
    assert check_domain("A.org") == "a.org"
