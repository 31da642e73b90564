"""Problems as a standard SHACL validation report."""

from collections.abc import Sequence
from typing import NamedTuple

import pyoxigraph as ox

from capgate_kg.errors import Problem
from capgate_kg.policy.turtle import declarations
from capgate_kg.policy.vocabulary import CG

SHAPES = "https://w3id.org/capgate/shapes#"


class Violation(NamedTuple):
    """A problem, with its terms in Turtle. The defaults stand for the policy and the loader."""

    problem: Problem
    focus: str = "<urn:capgate:policy>"
    path: str | None = None
    value: str | None = None
    shape: str = "shape:Loader"
    component: str = "shape:LoaderConstraintComponent"


def report_turtle(violations: Sequence[Violation]) -> str:
    """The report. It conforms only if there is no violation."""
    lines = ["[] a sh:ValidationReport", f"sh:conforms {'false' if violations else 'true'}"]
    lines += [f"sh:result [\n        {_result(violation)}\n    ]" for violation in violations]
    prefixes = {"cg": CG, "sh": "http://www.w3.org/ns/shacl#", "shape": SHAPES}
    return f"{declarations(prefixes)}\n" + " ;\n    ".join(lines) + " .\n"


def _result(violation: Violation) -> str:
    parts = {
        "a": "sh:ValidationResult",
        "sh:resultSeverity": "sh:Violation",
        "sh:resultMessage": str(ox.Literal(str(violation.problem))),
        "sh:focusNode": violation.focus,
        "sh:resultPath": violation.path,
        "sh:value": violation.value,
        "sh:sourceShape": violation.shape,
        "sh:sourceConstraintComponent": violation.component,
    }
    return " ;\n        ".join(f"{verb} {term}" for verb, term in parts.items() if term)
