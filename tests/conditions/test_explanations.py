import pytest

from capgate_kg.conditions import Context
from tests.conditions.support import call, condition

PAYEES = 'ex:Payees cg:member "acme", "globex" .'
SMALL = '[ cg:value "$.args.n" ; cg:atMost 5 ]'
KNOWN = '[ cg:value "$.args.to" ; cg:oneOf ex:Payees ; cg:message "The payee is new" ]'


def explain(body, args, facts=None):
    return condition(body, PAYEES).explain(Context(call(args, facts), {}))


def test_the_failed_clause_is_named_with_both_values():
    failure = explain(f"cg:allOf {SMALL}, {KNOWN}", {"n": 1, "to": "initech"})
    assert failure._asdict() == {
        "for_agent": failure.message,
        "message": 'The payee is new. Condition false: $.args.to is "initech", '
        "which is not one of the set Payees (2 members)",
        "clause": "$.args.to is one of the set Payees (2 members)",
        "outcome": "false",
        "seen": '"initech"',
        "wanted": "one of the set Payees (2 members)",
    }


@pytest.mark.parametrize(
    ("body", "args", "message"),
    [
        (
            f"cg:allOf {SMALL}, {KNOWN}",
            {"n": "x", "to": "acme"},
            'unknown: cannot tell whether $.args.n ("x") is at most 5: it is not a number',
        ),
        (
            f"cg:anyOf {SMALL}",
            {},
            "unknown: cannot tell whether $.args.n is at most 5: $.args.n is absent",
        ),
        (f"cg:not {SMALL}", {"n": 2.50}, "false: $.args.n is 2.5, which is at most 5"),
        (
            'cg:some "$.args.ids[*]" ; cg:oneOf 13',
            {"ids": [1, "13"]},
            'true: value 2 at $.args.ids[*] is "13", which is equal to 13',
        ),
        (
            'cg:some "$.args.ids[*]" ; cg:oneOf 13',
            {"ids": [1, 2]},
            "false: no value at $.args.ids[*] (1, 2) is equal to 13",
        ),
        (
            'cg:count "$.args.to[*]" ; cg:atLeast 2',
            {"to": ["a", "b"]},
            "true: the number of values at $.args.to[*] is 2, which is at least 2",
        ),
        (
            'cg:sum "$.args.n[*]" ; cg:atMost 2',
            {"n": [1, -1]},
            "unknown: cannot tell whether the sum of $.args.n[*] is at most 2: a term is negative",
        ),
    ],
)
def test_messages(body, args, message):
    assert explain(body, args).message == f"Condition {message}"


def test_each_branch_of_a_false_choice_is_told_after_the_outer_message():
    failure = explain(f'cg:anyOf {SMALL}, {KNOWN} ; cg:message "Ask first."', {"n": 6, "to": "x"})
    assert failure.message.startswith("Ask first. The payee is new. ")
    assert failure.seen == '6; "x"'


def test_what_is_wanted_holds_no_value_of_the_request():
    body = 'cg:value "$.args.n" ; cg:atMost [ cg:from "$.facts.balance" ]'
    failure = explain(body, {"n": 71}, {"balance": 70})
    assert failure.message.endswith("is 71, which is not at most $.facts.balance (here 70)")
    assert failure.wanted == "at most $.facts.balance"
    assert failure.clause == "$.args.n is at most $.facts.balance"


def test_a_fact_to_be_matched_is_not_revealed():
    body = 'cg:value "$.args.pin" ; cg:oneOf [ cg:from "$.facts.pin" ]'
    assert "4711" not in repr(explain(body, {"pin": "1"}, {"pin": "4711"}))


def test_messages_are_short_and_safe_to_print():
    operands = ", ".join(map(str, range(1000)))
    body = f'cg:some "$.args.x[*]" ; cg:oneOf "a", {operands} ; cg:message "a\\u001b\\nb"'
    failure = explain(body, {"x": ["\x1b[2J\u202e" + "y" * 1000] * 1000})
    assert failure.message.isprintable()
    assert len(failure.message) < 1000
    assert failure.wanted.endswith("7, 993 more")


def test_describe():
    body = f"""cg:not [ cg:anyOf {SMALL},
        [ cg:count "$.args.x[*]" ; cg:where [ cg:like "a*", "b" ] ; cg:ifAbsent false ;
          cg:atLeast 1 ; cg:atMost [ cg:own ex:quota ] ] ]"""
    assert condition(body).describe() == (
        'not (($.args.n is at most 5) or (the number of values at $.args.x[*] that are like "a*" '
        """or "b" is at least 1 and at most the principal's own quota (false if absent)))"""
    )
