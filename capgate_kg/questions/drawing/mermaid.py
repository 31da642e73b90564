"""A view as a Mermaid flowchart."""

import re

from capgate_kg.questions.drawing.looks import COLOURS, DASHED, INK, label_of
from capgate_kg.questions.drawing.view import View

MAX_EDGES = 500
MAX_LENGTH = 50_000
"""Past either, Mermaid refuses a chart unless its host has raised the limit."""

# Labels come already wrapped, and Mermaid would break them again at each hyphen.
_HEAD = "---\nconfig: {flowchart: {wrappingWidth: 400}}\n---\nflowchart LR\n"
_SHAPES = {
    "agent": '(["{}"])',
    "human": '(["{}"])',
    "capability": '("{}")',
    "resource": '[("{}")]',
}
# Mermaid reads a label as HTML, Markdown, TeX and icon names. Only what none of them uses is kept.
_UNSAFE = re.compile(r"[^0-9A-Za-z ,.\-\x80-\U0010ffff]|[\ufb02\xb0\xb6]")


def mermaid(view: View) -> str:
    ids = {node["id"]: f"n{number}" for number, node in enumerate(view["nodes"], 1)}
    lines = []
    for node in view["nodes"]:
        title, details = label_of(node)
        label = "<br>".join([f"<b>{_text(title)}</b>", *map(_text, details)])
        shape = _SHAPES.get(node["kind"], '["{}"]').format(label)
        lines.append(f"{ids[node['id']]}{shape}:::{node['kind']}")
    for edge in view["edges"]:
        arrow = "-.->" if edge["kind"] in DASHED else "-->"
        lines.append(f"{ids[edge['source']]} {arrow}|{edge['label']}| {ids[edge['target']]}")
    for kind in dict.fromkeys(node["kind"] for node in view["nodes"]):
        fill, border = COLOURS[kind]
        lines.append(f"classDef {kind} fill:{fill},stroke:{border},color:{INK}")
    return _HEAD + "".join(f"  {line}\n" for line in lines)


def _text(text: str) -> str:
    return _UNSAFE.sub(lambda found: f"#{ord(found[0])};", text)
