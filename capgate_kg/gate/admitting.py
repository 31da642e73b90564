"""The part of `Gate` that keeps a ledger."""

import os
from typing import Any, cast

from capgate_kg.gate.deciding import Deciding
from capgate_kg.policy import Policy


class Admitting(Deciding):
    def __init__(self, policy: Policy, ledger: str | os.PathLike[str] | None = None) -> None:
        super().__init__(policy, cast(Any, None))
