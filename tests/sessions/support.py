"""A small shop whose rules read a session, and ways to drive it."""

import pytest

from capgate_kg.ledger import Ledger

PLAIN = """
ex:clerk a cg:Agent ; cg:hasCapability ex:Read, ex:refund, ex:send .
ex:owner a cg:Human ; cg:hasCapability ex:Anything .
ex:Anything a cg:Capability ; cg:covers "*" ; cg:authorizationLevel cg:Public .
ex:Read a cg:Capability ; cg:covers "get_order", "get_customers", "fetch" ;
    cg:authorizationLevel cg:Public .
ex:refund a cg:Capability ; cg:authorizationLevel cg:Public ; cg:amountFrom "$.args.amount" .
ex:send a cg:Capability ; cg:authorizationLevel cg:Public .
"""
REFUNDS = """
ex:order a cg:Recall ; cg:calls "get_order" ;
    cg:when [ cg:value "@.args.id" ; cg:oneOf [ cg:from "$.args.order" ] ] .
ex:refund cg:budget ex:paid .
ex:paid a cg:Budget ; cg:per "$.args.order" ;
    cg:limit [ cg:from "$.earlier.order[-1].result.paid" ] .
"""
NAMED = """
ex:send cg:check [ cg:value "$.args.to" ; cg:mentionedIn [ cg:from "$.session.said[*]" ] ] .
"""
NO_LEAK = """
ex:untrusted a cg:Recall ; cg:calls "fetch" ;
    cg:when [ cg:not [ cg:value "@.args.url" ; cg:host "docs.example.org" ] ] .
ex:private a cg:Recall ; cg:calls "get_customers" .
ex:No-Leak a cg:Guardrail ; cg:guards "send" ; cg:appliesTo ex:clerk ;
    cg:when [ cg:count "$.earlier.untrusted[*]" ; cg:atLeast 1 ] ,
            [ cg:count "$.earlier.private[*]" ; cg:atLeast 1 ] .
"""
STOP = """ex:Stop a cg:Guardrail ; cg:guards "fetch" ;
    cg:when [ cg:some "$.session.said[*]" ; cg:like "*stop*" ] ."""
SHOP = PLAIN + REFUNDS + NAMED + NO_LEAK
KIM = "kim@example.net"


@pytest.fixture
def gate(make_gate):
    return make_gate(SHOP)


def call(gate, name, session="s", **args):
    return gate.admit("clerk", name, args=args, session=session)


def look_up(gate, paid=40, order="A-1", session="s"):
    admission = call(gate, "get_order", session, id=order)
    gate.record(admission.id, result={"paid": paid, "address": "1 Elm Street"})
    return admission


def may_refund(gate, amount=40, session="s"):
    args = {"order": "A-1", "amount": amount}
    return bool(gate.authorize("clerk", "refund", args=args, session=session))


def may_send(gate, session="s"):
    return bool(gate.authorize("clerk", "send", args={"to": KIM}, session=session))


def taint(gate, session="s"):
    assert call(gate, "fetch", session, url="https://blog.example.net")
    assert call(gate, "get_customers", session)


def stored(location):
    """The text of all that sessions keep."""
    with Ledger(location) as ledger, ledger.reading() as transaction:
        return str(transaction.query("SELECT head, body FROM capgate_events"))
