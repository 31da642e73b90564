"""A view in Graphviz's DOT language."""

from html import escape

from capgate_kg.questions.drawing.looks import COLOURS, DASHED, INK, label_of
from capgate_kg.questions.drawing.view import View

_SETTINGS = [
    "graph [rankdir=LR, nodesep=0.3, ranksep=0.3, pad=0.2]",
    f'node [shape=box, style="filled,rounded", fontname=Helvetica, fontsize=11, fontcolor="{INK}",'
    ' margin="0.15,0.08"]',
    'edge [fontname=Helvetica, fontsize=10, color="#64748b", fontcolor="#475569", arrowsize=0.7]',
]
_SHAPES = {"resource": ", shape=cylinder", "role": ", style=filled"}


def dot(view: View) -> str:
    ids = {node["id"]: f"n{number}" for number, node in enumerate(view["nodes"], 1)}
    lines = [*_SETTINGS]
    for node in view["nodes"]:
        title, details = label_of(node)
        label = "<br/>".join([f"<b>{_text(title)}</b>", *map(_text, details)])
        fill, border = COLOURS[node["kind"]]
        looks = f'fillcolor="{fill}", color="{border}"{_SHAPES.get(node["kind"], "")}'
        lines.append(f"{ids[node['id']]} [label=<{label}>, {looks}]")
    for edge in view["edges"]:
        style = ", style=dashed" if edge["kind"] in DASHED else ""
        arrow = f"{ids[edge['source']]} -> {ids[edge['target']]}"
        lines.append(f'{arrow} [label="{edge["label"]}"{style}]')
    return "digraph policy {\n" + "".join(f"  {line}\n" for line in lines) + "}\n"


def _text(text: str) -> str:
    # Graphviz expands \N and its like even in an HTML label.
    return escape(text.replace("\\", "\\\\"))
