"""Asking the approver with `interrupt`, and matching each answer to its question."""

from collections.abc import Mapping
from typing import Any

from langgraph.config import get_config
from langgraph.prebuilt.tool_node import ToolCallRequest
from langgraph.types import interrupt

from capgate_kg.adapters.tool_calls import request_of
from capgate_kg.enforce.outcome import Outcome

_NOTE = "capgate-kg asked about"


class Pauses:
    """The questions asked about one call, kept in the graph's checkpoint.

    LangGraph replays answers, but not what they answered. So a note of each question goes into
    its list of answers, just ahead of the real one. No public function does that, short of a
    `task`, which would show up in the user's stream of updates.
    """

    def __init__(self, request: ToolCallRequest) -> None:
        self._request = request
        self._config = get_config()
        self._scratchpad = self._config["configurable"]["__pregel_scratchpad"]

    def earlier(self) -> list[dict[str, Any]]:
        call = self._request.tool_call["id"]
        notes = (each for each in self._scratchpad.resume if isinstance(each, dict))
        return [note for note in notes if _NOTE in note and note[_NOTE] == call]

    def answer_to(self, note: dict[str, Any]) -> Any:
        """Pauses if there is none yet. None if the answers are out of step with the questions."""
        return interrupt(note["request"]) if interrupt(None) is note else None

    def ask(self, args: dict[str, Any], outcome: Outcome) -> None:
        """Pause. This returns only if the graph could not safely resume, leaving the call held."""
        # LangGraph keeps the last answer that was given without an interrupt's id until the
        # outermost node ends, and gives it to this question too if the graph is run on with no
        # new one. Only a look that does not consume it sees it after another call has taken it.
        left_over = self._scratchpad.get_null_resume(False)
        self._scratchpad.get_null_resume(True)
        given = [left_over, *self._scratchpad.resume[-1:]]
        if any(kind_of(each) == "approve" and "id" not in each for each in given):
            return
        if self._can_resume():
            note = {
                _NOTE: self._request.tool_call["id"],
                "args": args,
                "request": request_of(outcome),
                # An edit of this very call may be repeated: it only leads to the same question.
                "left_over": None if self.earlier() else left_over,
            }
            self._scratchpad.resume.append(note)
            self.answer_to(note)

    def _can_resume(self) -> bool:
        if self._config["configurable"].get("__pregel_checkpointer") is None:
            return False
        # A node that runs several calls would run the finished ones again.
        state = self._request.state
        messages = state.get("messages") if isinstance(state, Mapping) else state
        last = messages[-1] if isinstance(messages, list) and messages else None
        has_own_task = self._config["metadata"]["langgraph_path"][0] == "__pregel_push"
        return bool(has_own_task) or len(getattr(last, "tool_calls", ())) == 1


def kind_of(answer: object) -> object:
    return answer.get("type") if isinstance(answer, Mapping) else None


def is_for(answer: object, note: Mapping[str, Any]) -> bool:
    """False for what may be the answer to an earlier question. Any no is safe to follow."""
    if isinstance(answer, Mapping) and "id" in answer:
        return bool(answer["id"] == note["request"]["id"])
    return kind_of(answer) == "reject" or answer != note["left_over"]


def edited_args(answer: Mapping[str, Any], tool: str) -> dict[str, Any] | None:
    action = answer.get("edited_action")
    if not isinstance(action, Mapping) or action.get("name", tool) != tool:
        return None
    return action["args"] if isinstance(action.get("args"), dict) else None
