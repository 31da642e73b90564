"""Random rules that read what surrounds a call: the graph, the session and the clock."""

from decimal import Decimal

from tests.differential import graphs, pools, sessions
from tests.differential.conditions import random_condition, random_path, random_tests
from tests.differential.model import (
    CALLER,
    REQUESTER,
    Combination,
    From,
    Recall,
    Selection,
    ex,
)


class Author:
    """A `focus` says what `@` is: None, "node", "key", "item", "call" or a kind of value."""

    def __init__(self, rng, policy):
        self.rng, self.policy = rng, policy
        self.reads_earlier = bool(policy.recalls)  # But not within a recall.

    def extend(self, *, graph, recalls):
        """Declare things, and rewrite most of the policy's rules to use them."""
        rng, policy = self.rng, self.policy
        if graph:
            graphs.add_graph(rng, policy)
            for holder in policy.principals:
                holder.must_act_for = self._maybe(0.25 * (holder.kind == "Agent"), [True, False])
        if recalls:
            policy.recalls = {
                f"seen{n}": self._recall(f"seen{n}") for n in range(rng.randint(1, 3))
            }
            self.reads_earlier = True
        for rule in policy.restrictions.values():
            rule.when = [self.condition(False) for _ in range(rng.choice([1, 1, 2]))]
        for rule in policy.capabilities.values():
            rule.only_args = []
            rule.when = [self.condition(True)] if rng.random() < 0.25 else []
            rule.checks = [self.condition(True)] if rng.random() < 0.6 else []
            if recalls and rule.amount_from:
                rule.amount_scale = self._maybe(0.6, [Decimal("0.01"), 100])
            if recalls and rule.unit:
                rule.unit_from = self._maybe(0.3, ["$.args.unit"])
        for rule in [*policy.capabilities.values(), *policy.budgets.values()]:
            if rule.limit is not None and rng.random() < 0.5:
                rule.limit = self._operand("number", None)
        for budget in policy.budgets.values() if recalls else ():
            budget.per = self._maybe(0.3, ["$.session.id"]) or budget.per

    def condition(self, helps, focus=None, depth=2):
        rng = self.rng
        about = self._about() if rng.random() < (0.15 if focus else 0.3) else None
        if depth and rng.random() < 0.25:
            combinator = rng.choice(["allOf", "anyOf", "not"])
            count, helps = (1, not helps) if combinator == "not" else (2, helps)
            inner = "node" if about else focus
            parts = [self.condition(helps, inner, depth - 1) for _ in range(count)]
            return Combination(combinator, parts, about and self._maybe(0.3, [True, False]), about)
        if focus == "key":
            about = ex("Each")
        elif not (about or focus) and rng.random() < (0.4 if self.policy.recalls else 0.8):
            about = self._about()
        if about or focus == "node":
            made = self._on_graph(helps, depth)
        elif focus:
            made = self._on_focus(focus)
        elif rng.random() < 0.1:
            return random_condition(rng, helps, 0)
        else:
            made = self._on_request(helps, depth)
        made.about, made.if_absent = about, self._maybe(0.3, [True, False])
        return made

    def _maybe(self, chance, pool):
        return self.rng.choice(pool) if self.rng.random() < chance else None

    def _about(self):
        if not self.policy.entities:
            return None
        fixed = self.rng.choice(graphs.THINGS)
        return self.rng.choice([*graphs.NAMED * 2, CALLER, REQUESTER, fixed])

    def _recall(self, name):
        rng = self.rng
        when = [self.condition(rng.random() < 0.5, "call", 1) for _ in range(rng.choice([0, 1, 1]))]
        if rng.random() < 0.4:
            kind = rng.choice(["text", "number"])
            when.append(Selection("value", f"@.args.{kind}", {"oneOf": [From(f"$.args.{kind}")]}))
        patterns = rng.sample([*pools.RESTRICTED, "*", "re*"], 2)
        window = rng.choice(sessions.WINDOWS)
        return Recall(name, patterns, self._maybe(0.3, [f"{name}_named"]), when, window)

    def _listing(self, path, tests):
        """Any selector that takes a list."""
        selector = self.rng.choice(["some", "some", "every", "count"])
        if selector != "count":
            return Selection(selector, path, tests)
        bound = {self.rng.choice(["atLeast", "atMost"]): [self.rng.randint(1, 2)]}
        return Selection("count", path, bound, self._maybe(0.6, [tests]))

    def _selecting(self, path, tests):
        return self._listing(path, tests) if "*" in path else Selection("value", path, tests)

    def _on_graph(self, helps, depth):
        rng = self.rng
        draw, path = rng.random(), graphs.random_walk(rng)
        if draw < 0.55:
            nodes = [CALLER] * 5 + [REQUESTER, *graphs.NAMED[2:], *graphs.THINGS[:3]]
            tests = {"is": list(dict.fromkeys(rng.choices(nodes, k=rng.choice([1, 1, 1, 2]))))}
            if draw < 0.3:
                return Selection("some", path, tests)
            if draw < 0.34:
                return Selection("value", "@", tests)
        elif depth and draw < 0.75:
            tests = {"satisfies": [self.condition(helps, "node", depth - 1)]}
        else:
            kind = rng.choice(["number", "text"])
            path = graphs.walk_to_literals(rng, kind) if rng.random() < 0.9 else path
            tests = self._tests(kind, "node")
        return Selection("value", path, tests) if rng.random() < 0.2 else self._listing(path, tests)

    def _on_focus(self, focus):
        kind = self.rng.choice(["number", "text"])
        if focus == "call":
            return self._on_call("@")
        if focus == "item":
            path = self.rng.choice([f"@.{kind}", f"@.{kind}", f"@.{kind}_list[*]", "@.*"])
            return self._selecting(path, self._tests(kind, focus))
        return Selection("value", "@", self._tests(focus, None))

    def _on_call(self, call):
        kind = self.rng.choice(["number", "text"])
        tail, tests = self.rng.choice(
            [
                (f".args.{kind}", self._tests(kind, None)),
                (f".result.{kind}", self._tests(kind, None)),
                (f".result.{kind}_list[*]", self._tests(kind, None)),
                (".status", {"oneOf": [self.rng.choice(["succeeded", "running", "failed"])]}),
                (".capability", {"like": ["re*"]}),
                (".at", {"maxAge": [60]}),
            ]
        )
        return self._selecting(call + tail, tests)

    def _earlier(self, places=("*", "*", "*", -1, -1, 0, 1, -2)):
        recall = self.rng.choice(list(self.policy.recalls.values()))
        return f"$.earlier.{recall.called}[{self.rng.choice(places)}]"

    def _on_request(self, helps, depth):
        rng = self.rng
        draw, kind = rng.random(), rng.choice(["number", "text"])
        if draw < 0.2 or not self.reads_earlier:
            lists = {"$.args.items[*]": "item", f"$.args.{kind}_list[*]": kind}
            lists |= {"$.args['the box']": "item"}
            lists |= (
                {"$.args.basket[*]": "key", "$.args.thing": "key"} if self.policy.entities else {}
            )
            lists |= {self._earlier(): "call"} if self.reads_earlier else {}
            path = rng.choice(list(lists))
            inner = self.condition(helps, lists[path], max(depth - 1, 0))
            return self._selecting(path, {"satisfies": [inner]})
        if draw < 0.3:
            bound = {rng.choice(["atLeast", "atMost"]): [rng.randint(1, 2)]}
            return Selection("count", self._earlier("*"), bound)
        if draw < 0.35:
            path = rng.choice([self._earlier("*") + ".args.number", "$.args.map.*"])
            return Selection("sum", path, {"atMost": [self._operand("number", None)]})
        if draw < 0.55:
            return self._on_call(self._earlier())
        if draw < 0.72:
            path = rng.choice(["$.now", "$.args.clock", "$.args.clock", "$.args.dates[*]"])
            return self._selecting(path, self._on_time())
        if draw < 0.87:
            said = [From("$.session.said[*]")] * 4 + [From("$.session.said[-1]"), sessions.SAID[0]]
            texts = rng.choice([*said, From(self._earlier("*") + ".result.text")])
            path = rng.choice(["$.args.phrase", random_path(rng, kind, rng.random() < 0.3)])
            return self._selecting(path, {"mentionedIn": [texts]})
        path = random_path(rng, kind, rng.random() < 0.3)
        return self._selecting(path, self._tests(kind, None))

    def _on_time(self):
        rng = self.rng
        test = rng.choice(["before", "after", "during", "during", "maxAge"])
        bounds = [*sessions.BOUNDS, From("$.now"), From("$.args.dates[0]")]
        pool = {"during": sessions.SPANS, "maxAge": [60, 3600]}.get(test, bounds)
        tests = {test: rng.sample(pool, rng.randint(1, 2) if test == "during" else 1)}
        if test == "during" or sessions.BOUNDS[-1] in tests[test] or rng.random() < 0.7:
            tests["zone"] = [rng.choice(sessions.ZONES)]
        return tests

    def _tests(self, kind, focus):
        rng = self.rng
        if rng.random() < 0.25:
            names = ["oneOf", "noneOf", *(["atMost", "atLeast"] if kind == "number" else [])]
            return {rng.choice(names): [self._operand(kind, focus)]}
        tests = random_tests(rng, kind)
        if kind == "text" and self.policy.recalls:
            if rng.random() < 0.4:
                tests = {"matches": rng.sample(sessions.REGEXES, rng.randint(1, 2))}
            if rng.random() < 0.4:
                tests["ignoreCase"] = [True]
        return tests

    def _operand(self, kind, focus):
        rng = self.rng
        operands = [From(random_path(rng, kind, rng.random() < 0.3))]
        if self.policy.entities:
            about = None if focus == "node" and rng.random() < 0.5 else self._about()
            operands += [From(graphs.walk_to_literals(rng, kind), about)] * 2
        if self.reads_earlier:
            operands += [From(f"{self._earlier()}.result.{kind}")] * 2
        if focus == "item":
            operands += [From(f"@.{kind}_list[*]")]
        return rng.choice(operands)
