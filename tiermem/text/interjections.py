"""User text that fires no prompt hook.

That is: answers to an agent's question, reasons for rejecting a tool call, and messages typed while
a turn is running.
"""

import re
from collections.abc import Iterator
from typing import Any

from tiermem.text.tool_calls import Call, as_object
from tiermem.text.transcript_lines import Line, Said, items
from tiermem.text.wrappers import text_of

_QUESTION_TOOLS = ("AskUserQuestion", "request_user_input", "ask_user")
_ANSWER = r'"([^"]{1,1000})"="((?s:.){0,4000}?)"(?=, "| user notes:| selected preview|\. |\.?$)'
_REFUSAL = ("The user doesn't want to ", "Permission for this tool use was denied")
_HOSTS_OWN_WORDS = "The user wants to clarify"


def in_call(call: Call) -> Said | None:
    """What the user typed into a tool call: a reason for rejecting it, or answers to questions.

    Each answer follows its question, which is quoted with "> " as in an email reply.
    """
    text = ""
    # A command's output starts with its exit code, so it cannot pass for a refusal.
    if call.has_failed and call.output.startswith(_REFUSAL) and not call.tool.startswith("mcp_"):
        text = call.output.partition("the user said:")[2].strip()
    elif call.tool in _QUESTION_TOOLS and not call.has_failed:
        pairs = ((" ".join(question.split()), answer) for question, answer in _answers(call))
        text = "\n".join(f"> {question}\n{answer}" for question, answer in pairs if answer)
    if not text or text.startswith(_HOSTS_OWN_WORDS):
        return None
    return Said("user", text, call.id, is_mid_turn=True)


def _answers(call: Call) -> Iterator[tuple[str, str]]:
    """Hosts name a question by its text, its id or its place."""
    given = as_object(call.answers) or as_object(as_object(call.output).get("answers"))
    questions: dict[str, str] = {}
    for place, question in enumerate(items(call.input, "questions")):
        names = (str(place), str(question.get("id")))
        questions |= dict.fromkeys(names, text_of(question.get("question")))
    for name, answer in given.items() or re.findall(_ANSWER, call.output[:8000]):
        words = text_of(answer.get("answers") if isinstance(answer, dict) else answer)
        yield questions.get(name, name), words.replace("user_note: ", "").strip()


class Queue:
    """Claude Code's queue of what is typed during a turn. Some versions record it nowhere else."""

    def __init__(self) -> None:
        self._waiting: list[tuple[Said, Any]] = []  # each with its time
        self._handed: list[tuple[Said, Any]] = []

    def read(self, line: Line, said: Said | None) -> None:
        """Update the queue from a transcript line. `said` is that line parsed as a message."""
        operation = line.get("operation") if line.get("type") == "queue-operation" else None
        if operation == "enqueue":
            text, time = text_of(line.get("content")), line.get("timestamp")
            self._waiting.append((Said("user", text, f"queued {time}", is_mid_turn=True), time))
        elif operation == "popAll":  # taken back, to be edited
            self._waiting.clear()
        elif operation == "dequeue":  # the turn is over, and it becomes a plain prompt
            del self._waiting[:1]
        elif operation == "remove":
            self._handed += self._waiting[:1]
            del self._waiting[:1]
        elif said and said.role == "user":  # it has a line of its own too
            for queue in (self._waiting, self._handed) if said.is_mid_turn else (self._waiting,):
                queue[-9:] = [pair for pair in queue[-9:] if pair[0].text != said.text]

    def typed(self, *, is_over: bool) -> list[tuple[Said, Any]]:
        """What the agent was handed. Once the session `is_over`, also what it never got."""
        return self._handed + self._waiting * is_over
