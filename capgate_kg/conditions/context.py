"""All that a condition can read, and the one function that reads a path."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, TypeAlias

from capgate_kg.conditions.tree import CALLER, Anchor, Anchored, Entity, Party, Scalar, Source
from capgate_kg.syntax.graph_paths import GraphPath, Node, principal_node
from capgate_kg.syntax.paths import UNKNOWN, Path
from capgate_kg.syntax.times import format_instant

if TYPE_CHECKING:
    from capgate_kg.conditions.history import History
else:
    History = object  # Quoted in a NamedTuple, a name starts the compiler, which takes 1 ms.

Own: TypeAlias = Mapping[str, Sequence[Scalar]]
"""The literals that the principal being judged has, by property IRI."""


class Graph(Protocol):
    """The policy and the data as one graph. It raises a GateError rather than guess."""

    def values(self, start: Node, path: GraphPath) -> Sequence[Any]:
        """The distinct nodes and literals that a path reaches, always in one order."""

    def connects(self, start: Node, path: GraphPath, end: Node) -> bool | None:
        """Whether `end` is among those values. None if it is not, and a literal is."""

    def find(self, entity: Entity, value: object) -> Node:
        """The node that a value names. Raises ValueError if there is none, or several."""

    def named(self, entity: Entity, value: object) -> Mapping[Node, Scalar]:
        """Every node that a scalar names, with its key as the graph has it."""

    def label(self, iri: str) -> str | None:
        """What people call a term, in English if there is a choice."""


class Setting(NamedTuple):
    """What surrounds a call, whoever is being judged. Only a policy that reads it has one made."""

    graph: Graph | None = None
    requester: Node | None = None
    history: History | None = None
    origin: tuple[object, object] = (None, None)  # The engine and the books that it came from.
    quorum: object = None  # While an approver is judged: the one that their yes would count toward.


class Roots(Protocol):
    """A request, or a context made from one."""

    args: dict[str, Any] | None
    facts: dict[str, Any] | None
    at: int
    setting: Setting


class Context:
    """One call, as one principal would make it. `at` is in nanoseconds; `caller` is an IRI."""

    __slots__ = ("args", "at", "caller", "facts", "focus", "known", "own", "setting")

    def __init__(
        self, request: Roots, own: Own, caller: str | None = None, focus: Any = UNKNOWN
    ) -> None:
        self.args, self.facts, self.at = request.args, request.facts, request.at
        self.setting, self.own, self.caller = request.setting, own, caller
        self.focus = focus
        self.known: dict[tuple[object, Node], bool | None] | None = None
        """What `cg:satisfies` has said of each node so far, for this call and principal."""

    @property
    def graph(self) -> Graph:
        if self.setting.graph is None:
            raise ValueError("there is no graph to read")
        return self.setting.graph

    @property
    def node(self) -> Node:
        """The focus, where a graph path starts from it."""
        if type(self.focus) is not Node:
            raise ValueError("a graph path starts from a node, and this is none")
        return self.focus

    def focused(self, value: Any) -> "Context":
        if self.known is None:
            self.known = {}
        inner = Context(self, self.own, self.caller, value)
        inner.known = self.known
        return inner

    def about(self, anchor: Anchor) -> "Context | None":
        """None if the focus is absent. Raises ValueError if it is unknown."""
        node = self.resolve(anchor)
        return None if node is None else self.focused(node)

    def resolve(self, anchor: Anchor) -> Node | None:
        """None if it is absent. Raises ValueError if it is unknown."""
        if anchor is CALLER and self.caller is not None:
            return principal_node(self.caller)
        if isinstance(anchor, Entity):
            values = read(anchor.path, self)
            return None if values is None else self.graph.find(anchor, values[0])
        if not isinstance(anchor, Party):
            return anchor
        if anchor == CALLER or self.setting.requester is None:
            raise ValueError("the call is for no human")
        return self.setting.requester


def read(source: Source, roots: Roots) -> Sequence[Any] | None:
    """The values at a path, with UNKNOWN for each that is out of reach. None if it is absent.

    Raises ValueError if the focus is unknown.
    """
    if type(source) is Path:
        if source.root == "args":
            return source.select(roots.args)
        if source.root == "facts":
            return source.select(roots.facts)
    context = roots if isinstance(roots, Context) else Context(roots, {})
    if isinstance(source, GraphPath):
        return context.graph.values(context.node, source)
    if isinstance(source, Anchored):
        inner = context.about(source.about)
        return None if inner is None else read(source.path, inner)
    history = context.setting.history
    match source.root:
        case "focus":
            return source.select(context.focus)
        case "now":
            return [format_instant(context.at)]
        case "shell":
            if (line := (context.args or {}).get(name := str(source.steps[0]))) is None:
                return None
            from capgate_kg.shell.reading import for_rules  # Few calls need a parser.

            return source.select({name: for_rules(line, context.facts)})
        case "session":
            session = None if history is None else {"id": history.id, "said": history.said}
            return source.select(session)
        case "earlier":
            return None if history is None else history.read(source, context)
    raise ValueError(f"nothing is known of $.{source.root}")
