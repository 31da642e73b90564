"""A reason why a call was not allowed, and how much of it an agent may be told."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from capgate_kg.text import printable, shorten

FOR_AGENT = "for_agent"


class Finding(NamedTuple):
    """One reason why a call was not allowed. Programs branch on `code`.

    If it quotes a value that an agent must not learn, `details` has other words, as "for_agent".
    """

    code: str
    rule: str | None  # The IRI of the deciding rule, if there is one.
    message: str
    details: Mapping[str, Any] = {}

    @classmethod
    def from_dict(cls, fields: Mapping[str, Any]) -> "Finding":
        details = {key: value for key, value in fields.items() if key not in cls._fields}
        return cls(fields["code"], fields["rule"], printable(fields["message"]), details)

    def to_dict(self) -> dict[str, Any]:
        fields = {"code": self.code, "rule": self.rule, "message": self.message, **self.details}
        if "missing" in fields:  # The one detail that could be changed in place.
            fields["missing"] = list(fields["missing"])
        return fields

    def for_agent(self) -> "Finding":
        """Without any value but the call's arguments, the policy's bounds and its own spending."""
        words = self.details.get(FOR_AGENT)
        return self if words is None else Finding(self.code, self.rule, printable(str(words)))

    def on_behalf_of(self, principal: str) -> "Finding":
        opening, details = f"acting for {shorten(principal)}: ", {**self.details}
        if FOR_AGENT in details:
            details[FOR_AGENT] = opening + details[FOR_AGENT]
        details["principal"] = principal
        return self._replace(message=opening + self.message, details=details)


def report_for_agent(report: Mapping[str, Any]) -> dict[str, Any]:
    """The JSON of a decision, a plan or a held call, with each finding as an agent may see it."""
    shown = dict(report)
    if "steps" in shown:
        shown["steps"] = list(map(report_for_agent, shown["steps"]))
    if findings := list(map(Finding.from_dict, shown.get("findings") or ())):
        words = {finding.message: finding.for_agent().message for finding in findings}
        shown["findings"] = [finding.for_agent().to_dict() for finding in findings]
        if "reasons" in shown:
            shown["reasons"] = [words.get(reason, reason) for reason in shown["reasons"]]
    return shown


def wants_stated_amount(findings: Iterable[Finding]) -> bool:
    """Whether an amount is missing that the policy has no path to read from."""
    return any(each.code == "amount-missing" and "path" not in each.details for each in findings)
