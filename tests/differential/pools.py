"""The values that random policies and requests are drawn from. Few enough that they often meet."""

from datetime import UTC, datetime, timedelta, timezone
from decimal import Decimal

NOW = datetime(2030, 6, 1, 12, tzinfo=UTC)
HOUR = timedelta(hours=1)
INDIA = timezone(timedelta(hours=5, minutes=30))
MOMENTS = [NOW] * 8 + [
    NOW.astimezone(INDIA),
    NOW - HOUR,
    NOW + HOUR,
    NOW - timedelta(microseconds=1),
    NOW + 2 * HOUR,
]

TOOLS = ["refund", "read_file", "read_mail", "ec2:Stop", "send", "löschen"]
ODD_TOOLS = ["Refund", " refund ", "refunds", "read_", "unread_file", "ec2:stop", "*", "x\ny"]
COVERS = [*TOOLS, "read_*", "*", "ec2:*", "*e*d*", "re*", "*_file", "s?nd", "re.d_file"]
RESTRICTED = [*TOOLS, "READ_*", "Refund", "*mail", "EC2:stop", "LÖSCHEN", "*", "s*d"]

LIMITS = [0, Decimal("0.3"), 10, 100, 500, 500, Decimal("500.50"), 2**64]
AMOUNTS = [0, 0, 1, 1, 5, 10, 0.1, 0.3, 100, 500, Decimal("500.50"), 500.51, 2**64, 2**64 + 1]
UNITS = ["USD", "USD", "USD", "EUR"]
ASKED_UNITS = ["USD", "usd", "EUR", "kg"]

# For each kind of value: what a call usually holds, and the near misses.
USUAL = {
    "number": [0, 1, 2, 5, 10, 0.1, 0.2, 0.3, "5", "0.10", Decimal("5.0"), 100, 500, 600],
    "text": ["acme", "acme", "globex", "sales", "initech", "5", "true"],
    "flag": [True, False],
    "path": ["/nowhere/work/a.txt", "/nowhere/work", "/nowhere/tmp/b/", "/elsewhere/c"],
    "url": ["https://example.org/x", "docs.example.org/a", "http://192.0.2.1/", "https://b.test"],
    "mail": ["kim@example.org", "a.b+c@EXAMPLE.org", "lee@b.test"],
    "command": ["git status", "ls -l 'a b'", "git  status --short", "rm x"],
    "time": ["2030-06-01T11:59:30Z", "2030-06-01T11:00:00Z", "2030-06-01T17:29:00+05:30"],
}
NEAR_MISSES = {
    "number": [-1, -0.1, "-5", "1e2", " 5", "5,0", "٥", "0x5", 2**64 + 1, 10**99, "9" * 101],
    "text": ["Acme", " acme", "acme\n", "аcme", "acmeco", "5.0", "*", "Straße", "STRASSE"],
    "flag": [0, 1, "true", "false"],
    "path": [
        *("/nowhere/work/../../etc", "/nowhere/workshop/a", "/nowhere", "/", "work/a", "~/a"),
        *("/nowhere/x/../work/./a", "/nowhere//work/a", "/nowhere/work/a\0", "/nowhere/Work/a"),
    ],
    "url": [
        *("https://example.org@b.test/", "https://example.org.b.test/", "ftp://example.org/"),
        *("https://b.test\\.example.org", "HTTPS://Docs.Example.ORG./x", "https://exämple.org"),
        *("https://example.org:8443/?a=b", "https://example.org /", "http://192.0.2.01/"),
        *("http://3221225985/", "https://notexample.org", "https://b.test#example.org"),
        *("https://example.org../", "http://[2001:db8::1]/", "https://a.b.example.org"),
    ],
    "mail": [
        *("kim@example.org, x@b.test", "Kim <kim@example.org>", "kim@example.org@b.test"),
        *("kim@sub.example.org", "example.org", "kim@example.org\n", "@example.org"),
    ],
    "command": [
        *("git status; rm x", "git status && ls", "ls > x", "ls *", "ls $HOME", 'ls "$(id)"'),
        *("ls '$a; *'", "ls 'a", "git", "git statuses", "ls\nrm x", "ls `id`", "'git' \"status\""),
        *('ls "a|b"', "lsof"),
    ],
    "time": [
        *("2030-06-01T12:00:01Z", "2030-06-01T11:59:30", "2030-06-01", "yesterday"),
        *("2030-06-01T10:59:59.999Z", "2030-02-30T00:00:00Z", "2030-06-01T12:00:00Z"),
    ],
}
WRONG = [None, True, 7, "", "text", [], [[]], [None], {}, {"price": None}, "\x1b[2J", ["acme"]]

OPERANDS = {
    "number": [0, 1, 2, 5, 10, Decimal("0.3"), Decimal("0.1"), 500, 2**64],
    "text": ["acme", "globex", "sales", "5", "true"],
    "flag": [True, False],
    "like": ["acme*", "*e*", "*", "a*e", "globex", "s.les"],
    "under": ["/nowhere/work", "/nowhere/tmp/", "/elsewhere"],
    "host": ["example.org", "*.example.org", "B.test", "192.0.2.1"],
    "mailDomain": ["example.org", "B.test"],
    "command": ["git status", "ls"],
    "maxAge": [60, 3600],
}
