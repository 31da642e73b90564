"""The `mcpServers` file as each client keeps it, and which of its values are credentials."""

import json

import pytest

from capgate_kg.errors import GateError
from capgate_kg.gateway.servers_file import read_servers

SECRET = "s3cret-value"
VS_CODE = """\ufeff{
  // Asked for at the first start.\r
  "inputs": [{"type": "promptString", "id": "api-token", "password": true},],
  "servers": {
    /* "gone": {"command": "x"}, */
    "Brave Search": {"type": "stdio", "command": "npx", "envFile": "${workspaceFolder}/.env",
      "args": ["${workspaceFolder}/a//b,]", 8080], "env": {"A": "${input:api-token}", "B": null}},
  },
}"""


@pytest.fixture
def read(tmp_path, monkeypatch):
    monkeypatch.setenv("API_TOKEN", SECRET)
    monkeypatch.delenv("UNSET", raising=False)

    def read(servers, name="mcp.json"):
        text = servers if isinstance(servers, str) else json.dumps({"mcpServers": servers})
        (path := tmp_path / name).parent.mkdir(exist_ok=True)
        path.write_bytes(text.encode())
        return read_servers(str(path))

    return read


def test_vs_codes(read, tmp_path):
    (tmp_path / ".env").write_text("# Mine\r\nexport A=1\nC='two words' # why\nD=\"x#y\"\nE=a=b\n")
    (entry,) = read(VS_CODE, ".vscode/mcp.json")
    assert (entry.name, entry.cwd) == ("Brave_Search", str(tmp_path))
    assert entry.command == ["npx", f"{tmp_path}/a//b,]", "8080"]
    assert entry.env == {"A": SECRET, "C": "two words", "D": "x#y", "E": "a=b"}


@pytest.mark.parametrize("variable", ["${API_TOKEN}", "${env:API_TOKEN}", f"${{UNSET:-{SECRET}}}"])
@pytest.mark.parametrize("kind", [{}, {"type": "http"}, {"type": "streamable-http"}])
def test_claude_codes_and_cursors(read, variable, kind):
    remote = {"url": "https://mcp.example.com/mcp", "headers": {"X-Key": f"Bearer {variable}"}}
    off = {"command": "${UNSET}", "disabled": True}
    (entry,) = read({"a": {**remote, **kind, "autoApprove": [], "timeout": 60}, "b": off})
    assert (entry.transport, entry.headers) == ("http", {"X-Key": f"Bearer {SECRET}"})


@pytest.mark.parametrize(
    ("servers", "cause"),
    [
        ("[]", "mcpServers"),
        ('{"mcpServers": {\n"a": }}', "line 2"),
        ('{"mcpServers": {"a": {"command": "x"}, "a": {"command": "y"}}}', "twice"),
        ({"a": {"command": "x", "disabled": True}}, "no server"),
        ({"a": {"command": "x", "disabled": "false"}}, "true or false"),
        ({"a__b": {"command": "x"}}, "cannot hold __"),
        ({"a b": {"command": "x"}, "A.b": {"command": "x"}}, "share the name"),
        ({"a": {"command": "x", "url": "https://example.com"}}, "either"),
        ({"a": {"command": "x", "type": "http"}}, "type"),
        ({"a": {"command": "x", "args": SECRET}}, "list"),
        ({"a": {"command": "x", "Env": {}}}, "unknown key"),
        ({"a": {"command": "x", "env": {"A": "${UNSET}"}}}, "variable UNSET"),
        ({"a": {"url": SECRET}}, "a URL looks like"),
        ({"a": {"url": "https://example.com", "oauth": {}}}, "not supported"),
        ({"a": {"url": "https://example.com", "headers": {"A": f"{SECRET}\nB: c"}}}, "header"),
        ({"a": {"url": f"http://example.com/?key={SECRET}"}}, "unencrypted"),
    ],
)
def test_a_fault_is_named_without_a_value(read, servers, cause):
    with pytest.raises(GateError, match=cause) as caught:
        read(servers)
    assert SECRET not in str(caught.value)


@pytest.mark.parametrize(
    "fields",
    [
        {"command": "x", "env": {"GITHUB_PERSONAL_ACCESS_TOKEN": SECRET}},
        {"command": "x", "env": {"ANYTHING": "${API_TOKEN}"}},
        {"command": "x", "env": {"DATABASE": f"postgresql://me:{SECRET}@db/shop"}},
        {"command": "x", "args": [f"postgresql://me:{SECRET}@db/shop"]},
        {"command": "x", "args": ["--api-key", SECRET]},
        {"command": "x", "args": [f"--api-key={SECRET}"]},
        {"command": "x", "args": ["--header", f"Authorization: Bearer {SECRET}"]},
        {"command": "x", "env": {"HEADERS": f'{{"Authorization": "Bearer {SECRET}", "V": "1"}}'}},
        {"command": "x", "env": {"CONNECTION": f"Password={SECRET};Server=db"}},
        {"url": "https://example.com/mcp", "headers": {"Cookie": f"sid={SECRET}; a=b"}},
        {"url": f"https://example.com/mcp?apiKey={SECRET}"},
        {"url": "https://example.com/mcp", "headers": {"X-Api-Key": SECRET}},
    ],
)
def test_a_credential_is_masked(read, fields):
    (entry,) = read({"a": fields})
    assert entry.secrets.masked({"said": [f"bad {SECRET}!"]}) == {"said": ["bad ***!"]}


def test_other_settings_are_not(read, tmp_path):
    env = {"KEY_FILE": str(tmp_path), "TEAM_ID": "T0123456789012345678901", "AUTHOR": "Robin Lee"}
    (entry,) = read({"a": {"command": "x", "args": ["--mode", "read-only"], "env": env}})
    assert entry.secrets.masked(said := [*env.values(), "read-only"]) == said
