"""An approval serves the server that it was given for."""

import os

from capgate_kg.adapters.proxy.target import target_of
from tests.proxy.support import Wire, refusal

BIG = {"amount": 600}
COMMAND = ["npx", "-y", "@acme/db-server", "--token", "hunter2", "data.db"]
ENVIRONMENT = {"DATABASE_URL": "postgres://me:swordfish@staging/db"}


def test_each_difference_makes_another_target(tmp_path, monkeypatch):
    targets = [
        target_of(COMMAND, ENVIRONMENT),
        target_of([*COMMAND, "--prod"], ENVIRONMENT),
        target_of(COMMAND, {"DATABASE_URL": "postgres://me:swordfish@prod/db"}),
        target_of(COMMAND, {**ENVIRONMENT, "AWS_SESSION_TOKEN": "x"}),
        target_of(COMMAND, {**ENVIRONMENT, "PATH": "/opt/prod"}),
    ]
    monkeypatch.chdir(tmp_path)
    assert len({*targets, target_of(COMMAND, ENVIRONMENT)}) == 6


def test_a_restart_keeps_the_target(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    first = target_of(COMMAND, ENVIRONMENT)
    (tmp_path / "data.db").touch()
    passing = {"SHLVL": "3", "TERM_SESSION_ID": "x", "SSH_AUTH_SOCK": "y", "OLDPWD": "/"}
    assert target_of(COMMAND, {**passing, **ENVIRONMENT}) == first


def test_a_target_is_readable_short_and_holds_no_secret(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    target = target_of(COMMAND, ENVIRONMENT)
    assert target.startswith(f"npx db-server in {tmp_path.resolve()} on ")
    assert "hunter2" not in target + target_of(["server", "hunter2"], {})
    assert "swordfish" not in target
    odd = target_of(["\x1b\udcff" * 2000, "x" * 9000], {"A": "\udcff"})
    assert len(odd) <= 1024
    assert odd.isprintable()


def test_stagings_approval_does_not_run_on_prod(tmp_path, policy):
    def proxy(database, *options):
        env = {**os.environ, "DATABASE_URL": database}
        return Wire(tmp_path, "-p", policy, "--agent", "bot", *options, env=env)

    def approve_on(wire):
        id = refusal(wire.call("refund", BIG)).partition("held as request ")[2].partition(".")[0]
        wire.gate().approve(id, "lead")

    with proxy("staging") as wire:
        approve_on(wire)
    with proxy("prod") as wire:
        assert "held" in refusal(wire.call("refund", BIG))
    with proxy("staging") as wire:
        assert "pids" in wire.call("refund", BIG)["result"]
    with proxy("one", "--target", "orders") as wire:
        approve_on(wire)
    with proxy("two", "--target", "orders") as wire:
        assert "pids" in wire.call("refund", BIG)["result"]
