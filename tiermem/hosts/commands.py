"""Whether the command that an event tells of has failed. Each host shows that in its own way."""

from itertools import islice

from tiermem.hosts.transcript import backwards
from tiermem.records import Json
from tiermem.text.tool_calls import Calls, as_object, ends, tells_of_failure
from tiermem.text.transcript_lines import part
from tiermem.text.wrappers import text_of

_LAST_LINES = 20


def failed_command(host: str, event: Json) -> tuple[str, str] | None:
    """The command and its output, unless it is known to have passed."""
    response = part(event, "tool_response").get("llmContent")
    if output := text_of(response or part(event, "tool_result").get("text_result_for_llm")):
        has_failed = tells_of_failure(output)
    elif result := as_object(event.get("tool_output")):  # Cursor's
        output = text_of([result.get(name) for name in ("stdout", "stderr", "output")])
        has_failed = bool(result.get("exitCode"))
    elif host == "codex":  # only its transcript has the exit code
        output, read = text_of(event.get("tool_response")), Calls(host).read
        lines = islice(backwards(event.get("transcript_path")), _LAST_LINES)
        calls = (call for line in lines for call in read(line))
        has_failed = next((c.has_failed for c in calls if c.id == event.get("tool_use_id")), True)
    else:
        output, has_failed = text_of(event.get("error")), not event.get("is_interrupt")
    command = text_of(part(event, "tool_input").get("command"))
    return (command, ends(output)) if has_failed and output else None
