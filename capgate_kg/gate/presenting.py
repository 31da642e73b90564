"""The part of `Gate` that shows the policy: pictures, and passages for a model."""

from capgate_kg.gate.deciding import Deciding


class Presenting(Deciding):
    pass
