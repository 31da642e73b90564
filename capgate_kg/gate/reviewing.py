"""The part of `Gate` that says who can do what, and what would change that."""

from capgate_kg.gate.deciding import Deciding


class Reviewing(Deciding):
    pass
