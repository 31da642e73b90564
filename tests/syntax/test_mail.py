import pytest

from capgate_kg.syntax.mail import check_domain, domain_of


@pytest.mark.parametrize("local", ["kim", "Kim.O'Neil+tag", "a-b_c=d"])
def test_a_plain_address(local):
    assert domain_of(f"{local}@Example.ORG") == "example.org"


@pytest.mark.parametrize(
    "address",
    [
        *("", "a.org", "@a.org", "x@", "x@b.org@a.org", "x@b.org,y@a.org", "x@b.org;y@a.org"),
        *("Kim <x@a.org>", "<x@a.org>", '"x@b.org"@a.org', "x(y)@a.org", "mailto:x@a.org"),
        *("x@a.org\n", " x@a.org", "x@a.org\r\nBcc: y@b.org", "x\0@a.org", "x@a.org."),
        *("x%b.org@a.org", "b.org!x@a.org", "=?utf-8?q?x=40b.org=3e?=@a.org", "|x@a.org"),
        *("-oQ@a.org", ".x@a.org", "x..y@a.org", "x@[10.0.0.1]", "x@10.0.0.1", "x@\u212a.org"),
        "x＠b.org@a.org",
        f"{'x' * 249}@a.org",
    ],
)
def test_anything_else_is_in_doubt(address):
    with pytest.raises(ValueError, match="not one plain mail address"):
        domain_of(address)


@pytest.mark.parametrize("domain", ["", "@a.org", "*.a.org", "a.org ", "\u212a.org"])
def test_bad_operands_are_refused(domain):
    with pytest.raises(ValueError, match="is not a mail domain"):
        check_domain(domain)
