from tests.ledger.conftest import clocks, gate, gate_at, location, make_gate, server  # noqa: F401
