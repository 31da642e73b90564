import io
import json
import sys

import pytest

from capgate_kg.cli.plain.hook import run


@pytest.fixture
def send(monkeypatch, capsys):
    """Runs the hook in this process. Gives the decision, or else "pass", and what it said."""

    def send(fields, **options):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(json.dumps(fields).encode())))
        code = run(**options)
        answer = json.loads(capsys.readouterr().out or "{}")
        output = answer.get("hookSpecificOutput", {})
        decision = output.get("permissionDecision", "pass")
        assert code == (2 if decision == "deny" else 0)
        return decision, output.get("permissionDecisionReason", answer.get("systemMessage", ""))

    for name in ("CLAUDE_PROJECT_DIR", "CLAUDE_CODE_ENTRYPOINT", "AI_AGENT"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("CLAUDE_CODE_SESSION_ATTENDED", "1")
    return send
