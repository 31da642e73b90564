from tests.ledger.conftest import clocks, gate_at, location, make_gate, server  # noqa: F401
from tests.sessions.support import gate  # noqa: F401
