"""What one node of a view means for each principal, by the decision and never by the edges."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from typing import Literal, TypedDict

from capgate_kg.decision.decision import Decision
from capgate_kg.graph.authority import Authority
from capgate_kg.questions.drawing.view import DrawnNode, View
from capgate_kg.questions.reach import chain_of, is_usable
from capgate_kg.questions.who_can import Able

PRINCIPALS = ("agent", "human")
_HOLDING = ("hasRole", "hasCapability")
_OF_THE_CALL = {"amount-missing", "check-failed", "unit-mismatch"}

Status = Literal["allowed", "conditional", "escalates", "denied", "has", "lacks", "bound", "exempt"]
_LIT = ("allowed", "conditional", "has", "bound")


class Stance(TypedDict):
    id: str
    name: str
    kind: str
    status: Status
    reasons: list[str]


class Bearing(TypedDict):
    tool: str | None  # For a capability: the name that was asked about, among its `tools`.
    tools: list[str]
    principals: list[Stance]
    lit: list[str]  # The nodes through which authority runs, or that a rule binds.
    short: list[str]  # Those that fall short of it: a holder who escalates, a missing resource.


class Bearings:
    def __init__(
        self,
        authority: Authority,
        view: View,
        who_can: Callable[[str], list[Able]],
        decide: Callable[[str, str], Decision],
    ) -> None:
        self._authority, self._view = authority, view
        self._who_can, self._decide = who_can, decide
        self._principals = {it["name"]: it for it in view["nodes"] if it["kind"] in PRINCIPALS}

    def of(self, node: DrawnNode, tool: str | None) -> tuple[Bearing, set[str]]:
        """With the ids of all the nodes that it takes to show this."""
        iri, kind, rules = node["id"], node["kind"], self._authority.rules
        tools: list[str] = []
        stances: list[Stance] = []
        ends, own, short = {iri}, {iri}, set[str]()
        if kind in PRINCIPALS:
            own, short = self._means(node)
        elif kind == "capability":
            tools = sorted(rules.capability(iri).covers)
            tool = tool if tool and iri in rules.all_names.find(tool) else tools[0]
            ends = set(rules.all_names.find(tool))
            own = self._from({iri}, "requires", "budget", "reads")
            own |= self._to({iri}, "forbids", "guards")
            stances = self._callers(tool)
        elif kind == "resource":
            own = ends = self._to({iri}, "requires")
            holders = self._to(own, *_HOLDING, "grantedResource")
            stances = [self._has(it, iri) for it in self._among(holders)]
        elif kind in ("prohibition", "guardrail"):
            ends = self._from({iri}, "appliesTo")
            own = ends | self._from({iri}, "forbids", "guards", "reads")
            stances = self._bound(iri)
        else:
            own = self._from({iri}, *_HOLDING, "grantedResource", "budget")
            ends = self._to({iri}, "budget", "reads")
            own |= ends
            stances = [_stance(it, "has") for it in self._among(self._to(ends, *_HOLDING))]
        ways = self._to(ends, *_HOLDING, "grantedResource")
        able = {it["id"] for it in stances if it["status"] in _LIT}
        asking = {it["id"] for it in stances if it["status"] in ("escalates", "lacks")}
        lit = own | able | (ways & self._from(able | asking, *_HOLDING))
        short |= asking
        bearing: Bearing = {
            "tool": tool if tools else None,
            "tools": tools,
            "principals": stances,
            "lit": sorted(lit - short),
            "short": sorted(short),
        }
        shown = lit | short | ways | self._from({iri}, "except") | {it["id"] for it in stances}
        return bearing, shown

    def _callers(self, tool: str) -> list[Stance]:
        """Those whom `who-can` lists, in its order, and then the holders that it leaves out."""
        stances = {}
        for able in self._who_can(tool):
            status: Status = "conditional" if {*able["codes"]} <= _OF_THE_CALL else "escalates"
            status, reasons = (status, able["reasons"]) if able["codes"] else ("allowed", [])
            stances[able["name"]] = _stance(self._principals[able["name"]], status, reasons)
        for name in self._authority.holders(tool):
            if name not in stances:
                denial = self._decide(name, tool).reasons
                stances[name] = _stance(self._principals[name], "denied", denial)
        return list(stances.values())

    def _means(self, node: DrawnNode) -> tuple[set[str], set[str]]:
        authority = self._authority
        principal = authority.principal_at(node["id"])
        grants = authority.grants(principal, tuple(authority.capabilities_of(principal)))
        short = {grant.capability.iri for grant in grants if not is_usable(grant)}
        short.update(resource.iri for grant in grants for resource in grant.missing)
        own = self._from({node["id"]}, *_HOLDING, "grantedResource", "budget")
        for link in chain_of(authority, node["name"]):
            own |= {link.iri, *authority.restrictions_of(link)}
        return own, short

    def _has(self, node: DrawnNode, resource: str) -> Stance:
        means = self._authority.principal_at(node["id"]).means
        return _stance(node, "has" if resource in means.resources else "lacks")

    def _bound(self, rule: str) -> list[Stance]:
        authority, stances = self._authority, []
        spared = self._to(self._from({rule}, "except"), "hasRole")
        for name, node in self._principals.items():
            chain = chain_of(authority, name)
            if link := next((it for it in chain if rule in authority.restrictions_of(it)), None):
                why = [] if link is chain[0] else [f"it acts for {link.name}"]
                stances.append(_stance(node, "bound", why))
            elif node["id"] in spared:
                stances.append(_stance(node, "exempt"))
        return stances

    def _among(self, ids: Collection[str]) -> list[DrawnNode]:
        return [node for node in self._principals.values() if node["id"] in ids]

    def _from(self, ids: set[str], *kinds: str) -> set[str]:
        edges = self._view["edges"]
        return _reached(ids, ((it["source"], it["target"]) for it in edges if it["kind"] in kinds))

    def _to(self, ids: set[str], *kinds: str) -> set[str]:
        edges = self._view["edges"]
        return _reached(ids, ((it["target"], it["source"]) for it in edges if it["kind"] in kinds))


def _reached(starts: set[str], steps: Iterable[tuple[str, str]]) -> set[str]:
    onward = defaultdict(list)
    for source, target in steps:
        onward[source].append(target)
    queue = list(starts)
    for iri in queue:
        queue += onward.pop(iri, ())
    return set(queue)


def _stance(node: DrawnNode, status: Status, reasons: Iterable[str] = ()) -> Stance:
    iri, name, kind = node["id"], node["name"], node["kind"]
    return {"id": iri, "name": name, "kind": kind, "status": status, "reasons": list(reasons)}
