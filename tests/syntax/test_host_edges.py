import pytest

from capgate_kg.syntax.hosts import HostSet, is_dns_name
from capgate_kg.syntax.mail import check_domain, domain_of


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
