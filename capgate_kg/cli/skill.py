"""The product's description, which is written once, in SKILL.md."""

from capgate_kg.bundled import ROOT

_KEY = "description: "


def description() -> str:
    lines = (ROOT / "SKILL.md").read_text(encoding="utf-8").splitlines()
    return next(line.removeprefix(_KEY) for line in lines if line.startswith(_KEY))
