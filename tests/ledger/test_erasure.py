"""A held call's arguments go when it ends."""

import pytest

from tests.ledger.support import DAY, DESK, connect, is_postgres, refund, run_sql


def stored(location, tmp_path):
    if is_postgres(location):
        tables = ("arguments", "requests", "audit", "pots")
        return repr([run_sql(location, f"SELECT * FROM capgate_{t}") for t in tables]).encode()
    return b"".join(
        file.read_bytes() for file in tmp_path.glob("ledger.db*") if "shm" not in file.name
    )


@pytest.mark.parametrize("ending", ["used", "rejected", "expired"])
def test_arguments_are_erased_while_the_gate_still_runs(gate, clocks, location, tmp_path, ending):
    tokens = [f"SECRET-{n}-" * (1 + n * n) for n in range(25)]
    held = [refund(gate, 600, note=token) for token in tokens]
    if ending == "expired":
        clocks.wait(DAY)
        refund(gate, 1)
    else:
        for call, token in zip(held, tokens, strict=True):
            if call is held[-1]:
                left = stored(location, tmp_path)
                assert [n for n in range(25) if b"SECRET-%d-" % n in left] == [24]
            (gate.approve if ending == "used" else gate.reject)(call.id, "chief")
            refund(gate, 600, note=token)
    assert {gate.request(call.id)["status"] for call in held} == {ending}
    assert b"SECRET" not in stored(location, tmp_path)


def test_a_reader_only_puts_the_wiping_off(gate_at, tmp_path):
    location = str(tmp_path / "ledger.db")
    gate = gate_at(location)
    held = refund(gate, 600, note="SECRET")
    with connect(location) as reader:
        reader.execute("BEGIN")
        reader.execute("SELECT * FROM capgate_head").fetchall()
        gate.reject(held.id, "lead")
    refund(gate, 1)
    assert b"SECRET" not in stored(location, tmp_path)


@pytest.mark.parametrize("answer", ["approve", "reject"])
def test_a_credential_in_a_reason_is_not_stored(gate, location, tmp_path, answer):
    getattr(gate, answer)(refund(gate, 600).id, "lead", "retry with password=hunter2")
    assert refund(gate, 600).reason == "retry with password=[masked]"
    assert b"hunter2" not in stored(location, tmp_path)


def test_a_pots_key_expires_with_its_last_charge(make_gate, clocks):
    gate = make_gate(
        DESK
        + "ex:refund cg:budget ex:Each ."
        + 'ex:Each a cg:Budget ; cg:limit 9 ; cg:per "$.args.to" .'
    )

    def keys_after(days, to):
        clocks.wait(days * DAY)
        assert refund(gate, 1, to=to)
        return {each["key"]: each["spent"] for each in gate.budgets() if each["key"]}

    keys_after(0, "ada")
    keys_after(20, "ada")
    assert keys_after(20, "bo") == {"ada": "2", "bo": "1"}
    assert keys_after(20, "bo") == {"(erased)": "2", "bo": "2"}
    assert keys_after(0, "ada") == {"ada": "3", "bo": "2"}
    assert gate.audit_verify()["ok"]
