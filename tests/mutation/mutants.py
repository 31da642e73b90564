"""Small faults, made with mutmut's operators, and put into a running process."""

import gc
from contextlib import contextmanager
from difflib import SequenceMatcher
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
    change: str
    lines: range  # A test that runs none of these cannot notice.
    source: str  # Of the whole function.


def mutants_of(source, wording):
    wrapper = MetadataWrapper(cst.parse_module(source))
    module, places = wrapper.module, wrapper.resolve(PositionProvider)
    for name, function in _functions(module.body):
        if function.name.value in wording:
            continue
        before = module.code_for_node(function)
        for node, statement in _nodes(function.body, function):
            lines = range(places[statement].start.line, places[statement].end.line + 1)
            for kind, _, operator in _OPERATORS:
                for changed in operator(node) if isinstance(node, kind) else ():
                    if _drops_an_argument(node, changed):
                        continue
                    after = module.code_for_node(function.deep_replace(node, changed))
                    if after != before:
                        yield Mutant(name, _change(before, after), lines, after)


def live_functions(path):
    """Those that were made from one file, whatever decorators or tables hold them now."""
    functions = (each for each in gc.get_objects() if type(each) is FunctionType)
    return [each for each in functions if each.__code__.co_filename == str(path)]


@contextmanager
def installed(mutant, functions):
    owner = mutant.function.removesuffix(mutant.function.rpartition(".")[2])
    compiled = _codes(compile(mutant.source, "<mutant>", "exec"))
    codes = {owner + code.co_qualname: code for code in compiled}
    originals = {function: function.__code__ for function in functions}
    for function, original in originals.items():
        code = codes.get(original.co_qualname)
        if code is not None and code.co_freevars == original.co_freevars:
            function.__code__ = code
    try:
        yield
    finally:
        for function, original in originals.items():
            function.__code__ = original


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


def _change(before, after):
    """The old lines and the new, which stay the same when other lines move."""
    old, new = ([line.strip() for line in text.splitlines()] for text in (before, after))
    edits = [each for each in SequenceMatcher(None, old, new).get_opcodes() if each[0] != "equal"]
    (_, old_start, _, new_start, _), (_, _, old_end, _, new_end) = edits[0], edits[-1]
    sides = " ".join(old[old_start:old_end]), " ".join(new[new_start:new_end])
    return " => ".join(side.partition("  # ")[0] for side in sides).strip()
