"""Which modules are mutated, and which tests must notice."""

from typing import NamedTuple


class Target(NamedTuple):
    module: str  # Below capgate_kg.
    tests: tuple[str, ...]  # Prefixes of test ids, below tests/.
    wording: tuple[str, ...] = ()  # Functions that only make words or forecasts: left alone.


_FOLD = ("decision/", "ledger/test_budgets", "ledger/test_records")
_CONDITIONS = tuple(f"conditions/test_{name}" for name in ("operands", "outcomes", "reading"))
_TOPICS = ("approval", "belonging", "budget", "clock", "costs", "inbox", "pots", "records")
_LEDGER = tuple(f"ledger/test_{name}" for name in _TOPICS)

TARGETS = [
    Target("decision.fold", _FOLD),
    Target("decision.budgets", _FOLD),
    Target(
        "decision.decision",
        _FOLD,
        ("__repr__", "findings", "reasons", "_reasons", "_on_behalf", "_granted"),
    ),
    Target("rules.scopes", ("conditions/test_scope", "conditions/test_operands")),
    Target("conditions.logic", _CONDITIONS),
    Target("conditions.operands", _CONDITIONS),
    Target("conditions.kinds.equality", _CONDITIONS),
    Target("conditions.kinds.bounds", _CONDITIONS),
    Target("conditions.kinds.text", _CONDITIONS),
    Target("conditions.selectors", _CONDITIONS),
    Target("conditions.members", _CONDITIONS),
    Target(
        "conditions.condition",
        _CONDITIONS,
        ("describe", "explain", "_evidence", "_observe", "_all_messages", "_joined", "_sentence"),
    ),
    Target("syntax.paths", ("syntax/test_path", *_CONDITIONS)),
    Target("syntax.patterns", ("syntax/test_pattern",)),
    Target("syntax.hosts", ("syntax/test_host", "syntax/test_mail")),
    Target("syntax.mail", ("syntax/test_host", "syntax/test_mail")),
    Target("syntax.folders", ("syntax/test_folder",)),
    Target("syntax.commands", ("syntax/test_command",), ("_cause",)),
    Target("admission.admit", _LEDGER, ("_counted",)),
    Target("admission.approvals", _LEDGER),
    Target("admission.costs", _LEDGER),
    Target("admission.budgets", _LEDGER, ("meters", "_holders_by_budget", "_counts", "_meter")),
    Target("ledger.spending", _LEDGER, ("room_at", "next_return", "pots", "_leaves_at", "_first")),
    Target("ledger.held", (*_LEDGER, "ledger/test_erasure")),
    Target("ledger.clock", ("ledger/test_clock",)),
    Target("ledger.digests", ("ledger/test_digests",)),
]

LEFT_OUT = (
    "postgres",
    "test_scale.py",
    "test_isolation.py",
    "args is too large",
    "test_rdflib_gives_the_same_rows",
    *(f"test_no_item_in_scope_is_dropped[{seed}]" for seed in range(1, 5)),
    "test_a_reader_only_puts_the_wiping_off",
    "test_waiting_for_the_answer",
    "test_running_totals_agree_with_adding_up",
    "test_a_real_shell_finds_the_same_words",
)
"""Parts of the ids of tests that wait, start other processes or are slow."""
