"""Small faults, made with mutmut's operators, and put into a running process."""

import ast
import gc
from collections import Counter
from contextlib import contextmanager
from difflib import SequenceMatcher
from functools import lru_cache
from types import CodeType, FunctionType
from typing import NamedTuple

import libcst as cst
from libcst.metadata import MetadataWrapper, PositionProvider
from mutmut.mutation.mutators import mutation_operators


def _drop_call(node):
    if isinstance(node.value, cst.Call):
        yield cst.Pass()


def _drop_branch(node):
    yield node.with_changes(test=cst.Name("False"))


# A change of case adds nothing to the mutant that garbles the same text, and SQL ignores it.
_OPERATORS = [
    *(each for each in mutation_operators if each[1] not in ("string.lower", "string.upper")),
    (cst.Expr, "call", _drop_call),
    (cst.If, "branch", _drop_branch),
]


class Mutant(NamedTuple):
    function: str  # Its qualified name.
    source: str  # Of the whole function, as it is.
    lines: range  # Of the statement, in its file. A test that runs none of these cannot notice.
    offset: int  # The line of the file at which the source starts.
    replaced: range  # Lines of the source, from 0.
    replacement: tuple[str, ...]
    twins: int = 0  # How many earlier mutants have the same name.

    @property
    def name(self):
        """The old lines and the new, which stay the same when other lines move."""
        old = self.source.splitlines()[self.replaced.start : self.replaced.stop]
        sides = (" ".join(line.strip() for line in side) for side in (old, self.replacement))
        return (
            f"{self.function}: {' => '.join(each.partition('  # ')[0] for each in sides)}".strip()
        )


def mutants_of(source, wording):
    wrapper = MetadataWrapper(cst.parse_module(source))
    module, places = wrapper.module, wrapper.resolve(PositionProvider)
    names = Counter()
    for name, function in _functions(module.body):
        if function.name.value in wording:
            continue
        before = module.code_for_node(function)
        offset = places[function].start.line - f"\n{before}".partition("\ndef ")[0].count("\n")
        for node, statement in _nodes(function.body, function):
            lines = range(places[statement].start.line, places[statement].end.line + 1)
            for changed in _changes(node):
                after = module.code_for_node(function.deep_replace(node, changed))
                if after != before:
                    mutant = Mutant(name, before, lines, offset, *_edit(before, after))
                    yield mutant._replace(twins=names[mutant.name])
                    names[mutant.name] += 1


def in_groups(mutants):
    """Few groups, in each of which no two mutants touch the same statement."""
    groups = []
    for mutant in mutants:
        group = next((each for each in groups if each[0].isdisjoint(mutant.lines)), None)
        if group is None:
            groups.append(group := (set(), []))
        group[0].update(mutant.lines)
        group[1].append(mutant)
    return [members for _, members in groups]


def live_functions(path):
    """Those that were made from one file, whatever decorators or tables hold them now."""
    functions = (each for each in gc.get_objects() if type(each) is FunctionType)
    return [each for each in functions if each.__code__.co_filename == str(path)]


@contextmanager
def installed(mutants, functions):
    """Gives a set, which collects the first line of each mutated statement that runs."""
    functions[0].__globals__["__ran__"] = ran = set()
    originals, swaps = {function: function.__code__ for function in functions}, {}
    for name in {mutant.function for mutant in mutants}:
        (old,) = {code for code in originals.values() if code.co_qualname == name}
        new = _compiled(tuple(each for each in mutants if each.function == name), old.co_freevars)
        swaps[old] = new
        # A closure that was made on import takes its part of the fault too, if that still fits.
        for inner in _codes(old):
            were, are = (
                [it for it in _codes(c) if it.co_name == inner.co_name] for c in (old, new)
            )
            if len(were) == len(are) and are[were.index(inner)].co_freevars == inner.co_freevars:
                swaps[inner] = are[were.index(inner)]
    for function, original in originals.items():
        function.__code__ = swaps.get(original, original)
    try:
        yield ran
    finally:
        for function, original in originals.items():
            function.__code__ = original


@lru_cache(4096)
def _compiled(mutants, free_names):
    """The code of one function with these faults in it."""
    lines = mutants[0].source.splitlines()
    for mutant in mutants:
        padding = [""] * (len(mutant.replaced) - len(mutant.replacement))
        lines[mutant.replaced.start : mutant.replaced.stop] = [*mutant.replacement, *padding]
    module = ast.parse("\n".join(lines))
    _mark(module, {each.lines.start - each.offset + 1: each.lines.start for each in mutants})
    if free_names:  # `super()` needs the cell that only a class gives, and the cell must stay.
        module.body[0].body.append(ast.parse("__class__").body[0])
        functions, module = module.body, ast.parse("class Owner: pass")
        module.body[0].body = functions
    name = mutants[0].function.rpartition(".")[2]
    return next(
        each for each in _codes(compile(module, "<mutant>", "exec")) if each.co_name == name
    )


def _mark(module, marks):
    """Makes each statement at one of these lines say that it has run."""
    blocks = [block for node in ast.walk(module) for _, block in ast.iter_fields(node)]
    for block in (each for each in blocks if type(each) is list):
        for at, node in reversed(list(enumerate(block))):
            if isinstance(node, ast.stmt) and node.lineno in marks:
                block.insert(at, ast.parse(f"__ran__.add({marks[node.lineno]})").body[0])


def _changes(node):
    for kind, _, operator in _OPERATORS:
        if isinstance(node, kind):
            yield from (each for each in operator(node) if not _drops_an_argument(node, each))


def _drops_an_argument(node, changed):
    """That only raises TypeError, or repeats the mutant that passes None."""
    return type(node) is type(changed) is cst.Call and len(changed.args) < len(node.args)


def _codes(code):
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield constant
            yield from _codes(constant)


def _functions(body, prefix=""):
    for node in body:
        if isinstance(node, cst.FunctionDef):
            yield prefix + node.name.value, node
        elif isinstance(node, cst.ClassDef):
            yield from _functions(node.body.body, f"{node.name.value}.")


def _nodes(node, statement):
    """Each node with its statement, but for types and the words of errors."""
    if isinstance(node, cst.Annotation | cst.Raise):
        return
    statement = node if isinstance(node, cst.BaseStatement) else statement
    yield node, statement
    for child in node.children:
        yield from _nodes(child, statement)


def _edit(before, after):
    old, new = before.splitlines(), after.splitlines()
    edits = [each for each in SequenceMatcher(None, old, new).get_opcodes() if each[0] != "equal"]
    (_, old_start, _, new_start, _), (_, _, old_end, _, new_end) = edits[0], edits[-1]
    return range(old_start, old_end), tuple(new[new_start:new_end])
