"""How authority differs between two policies.

The comparison proves, rule by rule, that the new policy gives nothing that the old one did not.
What it cannot prove is a doubt. A doubt is a widening once a request is found that flips.
"""

from capgate_kg.questions.diff.replay import replay
from capgate_kg.questions.diff.report import diff
from capgate_kg.questions.diff.sides import Side

__all__ = ["Side", "diff", "replay"]
