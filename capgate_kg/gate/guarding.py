"""`gate.guard`: the gate in front of a Python function."""


class Guarding:
    pass
