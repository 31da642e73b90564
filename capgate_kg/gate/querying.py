"""The part of `Gate` that opens the policy to SPARQL and to other stores."""

from capgate_kg.gate.deciding import Deciding


class Querying(Deciding):
    pass
