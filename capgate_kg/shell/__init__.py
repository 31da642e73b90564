"""Reading a shell line: `tokens`, then `words`, `lines`, `programs` and `reading`.

Only a rule on `$.shell`, or a hook that is shown a command, imports any of it.
"""


class NotUnderstood(ValueError):
    """The shell might do more with a line than can be told from its text."""
