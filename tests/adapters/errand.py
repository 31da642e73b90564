"""What an adapter does for a run with one call, with no framework to import in each process."""

import sys

from capgate_kg import Gate
from capgate_kg.enforce.conversation import Conversation
from tests.support import DATA


def run_errand(ledger, task, to):
    with Gate.load(DATA / "shop", ledger=ledger) as gate:
        session = Conversation(said=[task]).enter(gate, None)
        return bool(gate.admit("clerk", "send_email", args={"to": [to]}, session=session))


if __name__ == "__main__":
    run_errand(*sys.argv[1:])
