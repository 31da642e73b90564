"""Which modules are mutated, and which tests must notice."""

from typing import NamedTuple


class Target(NamedTuple):
    module: str  # Below capgate_kg.
    tests: tuple[str, ...]  # Prefixes of test ids, below tests/.
    wording: tuple[str, ...] = ()  # Functions that only make words or forecasts: left alone.


def _files(folder, names):
    return tuple(f"{folder}/test_{name}" for name in names.split())


_PEOPLE = _files("people", "votes loans suspensions answering masked_calls")
_LOANS = _files("people", "loans suspensions")
_CONDITIONS = _files("conditions", "operands outcomes read surroundings time_and_text")
_GRAPH = (*_CONDITIONS, "data/test_approv", "decision/test_requester")
_KEEPING = _files("sessions", "events keeping playing")
_HISTORIES = _files("conditions", "histories surroundings")
_SESSIONS = (*_CONDITIONS, *_KEEPING, *_HISTORIES)
_LEDGER = _files("ledger", "approval belonging budget clock costs holding inbox pots records")
_ADMITS = (*_LEDGER, *_PEOPLE, *_KEEPING, "data/test_approv", "ledger/test_credentials")
_ON_POSTGRES = _files("ledger", "overtaking.py::test_an_ overtaking.py::test_room")
_FOLD = (
    *_files("decision", "amounts approvers chains findings fold nearest pots requester limits"),
    *_files("conditions", "surroundings time_and_text"),
    *_files("people", "votes suspensions"),
    "ledger/test_budgets",
)
_REVIEWING = ("_implies", "_samples", "_comparable", "_near", "_through_the_week", "_ages")

TARGETS = [
    Target("conditions.limits", ("decision/test_limits",)),
    Target("conditions.selectors", _GRAPH),
    Target("conditions.context", (*_GRAPH, *_KEEPING, "shell/test_rules")),
    Target("conditions.kinds.nodes", _CONDITIONS),
    Target("conditions.kinds.mentions", _CONDITIONS),
    Target(
        "conditions.kinds.times",
        _CONDITIONS,
        (*_REVIEWING, "_order_implies", "_during_implies", "_kind"),
    ),
    Target("conditions.logic", _CONDITIONS),
    Target("conditions.operands", _SESSIONS),
    Target("conditions.kinds.equality", _CONDITIONS, (*_REVIEWING, "_kind")),
    Target("conditions.kinds.bounds", _CONDITIONS, (*_REVIEWING, "_kind")),
    Target("conditions.kinds.text", _CONDITIONS, ("by_inclusion", "_as_values", "_has_parents_of")),
    Target("conditions.members", _CONDITIONS),
    Target(
        "conditions.condition",
        _CONDITIONS,
        (
            *("describe", "explain", "summary", "_evidence", "_observe", "_all_messages"),
            *("_joined", "_sentence"),
        ),
    ),
    Target("conditions.readings", _GRAPH),
    Target("conditions.reads", (*_GRAPH, *_SESSIONS)),
    Target("conditions.recalls", (*_HISTORIES, "sessions/test_keeping"), ("__repr__",)),
    Target("conditions.history", _HISTORIES),
    Target(
        "conditions.keeping",
        ("conditions/test_keeping", "differential/test_memory.py::test_what_is_kept"),
    ),
    Target("admission.admit", (*_ADMITS, *_ON_POSTGRES)),
    Target("admission.approvals", _ADMITS),
    Target("admission.votes", (*_ADMITS, "people/test_crowds"), ("nearest",)),
    Target("admission.calls", _ADMITS),
    Target("admission.costs", (*_LEDGER, "people/test_votes", "people/test_answering")),
    Target("admission.grants", (*_PEOPLE, "data/test_leavers"), ("listing", "lendable_by")),
    Target("admission.suspending", (*_PEOPLE, "data/test_leavers")),
    Target(
        "admission.budgets",
        (*_LEDGER, "sessions/test_playing"),
        ("meters", "_holders_by_budget", "_counts", "_meter"),
    ),
    Target("decision.roster", _PEOPLE),
    Target("decision.budgets", (*_FOLD, "ledger/test_records")),
    Target("graph.lending", _PEOPLE, ("lent_to_all",)),
    Target("ledger.loans", _PEOPLE),
    Target("ledger.suspensions", _PEOPLE, ("listing",)),
    Target(
        "ledger.spending",
        (*_LEDGER, "ledger/test_spending"),
        ("room_at", "next_return", "pots", "_leaves_at", "_first"),
    ),
    Target("ledger.held", (*_ADMITS, "ledger/test_erasure")),
    Target("ledger.clock", ("ledger/test_clock",)),
    Target("ledger.digests", ("ledger/test_digests",)),
    Target("syntax.paths", ("syntax/test_path", *_SESSIONS)),
    Target("syntax.patterns", ("syntax/test_pattern",)),
    Target("syntax.hosts", ("syntax/test_host", "syntax/test_mail")),
    Target("syntax.mail", ("syntax/test_host", "syntax/test_mail")),
    Target("syntax.folders", ("syntax/test_folder",)),
    Target("syntax.commands", ("syntax/test_command",), ("_cause",)),
    Target("syntax.mentions", ("syntax/test_mentions",)),
    Target("syntax.local_times", ("syntax/test_local_times",)),
    Target("rules.scopes", ("conditions/test_scope", "conditions/test_operands")),
    Target(
        "decision.decision",
        (*_FOLD, *_files("decision", "requests agents_view reports"), "ledger/test_records"),
        ("__repr__", "findings", "reasons", "_reasons", "_put_into_words", "_granted"),
    ),
    Target("admission.sessions.needs", _SESSIONS),
    Target("admission.sessions.writing", _SESSIONS),
    Target("admission.sessions.reading", _SESSIONS),
    Target("admission.sessions.sharing", (*_KEEPING, "sessions/test_sharing")),
    Target("admission.owners", (*_KEEPING, "ledger/test_belonging", "ledger/test_owners")),
    Target("admission.open_books", (*_KEEPING, *_LOANS)),
    Target("admission.books", (*_KEEPING, *_LOANS, *_files("ledger", "budgets books"))),
    Target("decision.fold", _FOLD),
]


def chosen(parts):
    return [each for each in TARGETS if any(part in each.module for part in parts or [""])]


LEFT_OUT = (
    "postgres",
    "[endpoint",
    "test_a_pot_for_each_value[sqlite-long]",
    "test_scale.py",
    "raced_from_8_processes",
    "by_the_real_clock",
    "on_another_replica",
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
