"""A `cg:Recall`: which earlier calls a rule speaks of."""

from collections.abc import Iterable, Sequence
from functools import cached_property

from capgate_kg.conditions.condition import Condition, junction
from capgate_kg.conditions.reads import Reads
from capgate_kg.syntax.paths import EACH, Path, parse_path
from capgate_kg.syntax.patterns import PatternSet, caseless


class Recall:
    def __init__(
        self,
        iri: str,
        name: str,
        patterns: Iterable[str],
        when: Sequence[Condition] = (),
        window: int | None = None,
    ) -> None:
        self.iri, self.name, self.when, self.window = iri, name, tuple(when), window
        self.patterns = frozenset(patterns)
        self.test = junction([condition.test for condition in when], settles=False)
        self._matches = PatternSet(caseless(each) for each in self.patterns).matches
        own = Reads.of_all(condition.reads for condition in when)
        self.is_fixed = not (own.own or own.graph or own.varies) and all(
            path.root == "focus" for path in own.paths
        )
        """Whether the earlier call alone says if it is selected, so that this can be remembered."""
        self.reads = own.from_focus(Path(f"$.earlier.{name}[*]", "earlier", (name, EACH), True))

    def __repr__(self) -> str:
        return f"<Recall {self.name}>"

    def names(self, capability: str) -> bool:
        """Matched as `cg:forbids` is."""
        return self._matches(caseless(capability))

    @cached_property
    def join(self) -> tuple[Path, Path] | None:
        """A value of the earlier call, and one of this request that it must equal."""
        for rule in (condition.tree for condition in self.when):
            if rule.kind != "value" or rule.about is not None or not isinstance(rule.path, Path):
                continue
            for test in rule.tests if rule.path.root == "focus" else ():
                others = test.constants or test.sets or test.own or test.ignore_case
                if test.name == "oneOf" and len(test.paths) == 1 and not others:
                    (ours,) = test.paths
                    is_plain = isinstance(ours, Path) and ours.root in ("args", "facts")
                    if is_plain and not ours.plural and rule.path.steps[:1] == ("args",):
                        return rule.path, parse_path(ours.text)
        return None
