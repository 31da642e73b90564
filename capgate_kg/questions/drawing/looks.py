"""What the two picture languages share: colours, and the lines of a label."""

from textwrap import wrap

from capgate_kg.questions.drawing.view import DrawnNode
from capgate_kg.text import shorten

INK = "#1f2937"
COLOURS = {  # Fill, then border.
    "agent": ("#dbeafe", "#2563eb"),
    "human": ("#ede9fe", "#7c3aed"),
    "role": ("#f1f5f9", "#64748b"),
    "capability": ("#dcfce7", "#16a34a"),
    "resource": ("#fef9c3", "#ca8a04"),
    "budget": ("#cffafe", "#0891b2"),
    "prohibition": ("#fee2e2", "#dc2626"),
    "guardrail": ("#ffedd5", "#ea580c"),
    "entity": ("#fce7f3", "#db2777"),
    "recall": ("#ecfccb", "#65a30d"),
}
DASHED = ("grantedResource", "appliesTo", "except", "forbids", "guards", "reads")

_WIDTH = 36
_MAX_DETAILS = 5
_MAX_DETAIL = 4 * _WIDTH


def label_of(node: DrawnNode) -> tuple[str, list[str]]:
    """A title, and the short lines under it. The first names the kind, for the colour-blind."""
    details = [shorten(detail, _MAX_DETAIL) for detail in node["details"]]
    if len(details) > _MAX_DETAILS + 1:
        details[_MAX_DETAILS:] = [f"and {len(details) - _MAX_DETAILS:,} more terms"]
    if node["kind"] in ("agent", "human", "role") and details:
        details[0] = f"{node['kind']}, {details[0]}"
    else:
        details.insert(0, node["kind"])
    lines = [line for detail in details for line in wrap(detail, _WIDTH, break_on_hyphens=False)]
    return shorten(node["name"]), lines
