"""The transcript lines of Qwen Code and Copilot CLI, put into the shape of Claude Code's."""

from tiermem.text.tool_calls import DENIAL, tells_of_failure
from tiermem.text.transcript_lines import Line, items, part
from tiermem.text.wrappers import text_of


def in_claudes_shape(host: str, line: Line) -> Line:
    """Another host's line comes back as it is."""
    return _qwen(line) if host == "qwen" else _copilot(line) if host == "copilot" else line


def _use(id: object, name: object, input: object) -> Line:
    return {"type": "tool_use", "id": id, "name": name, "input": input}


def _result(id: object, output: object, has_failed: object) -> Line:
    return {"type": "tool_result", "tool_use_id": id, "content": output, "is_error": has_failed}


def _qwen(line: Line) -> Line:
    blocks: list[Line] = []
    for piece in items(part(line, "message"), "parts"):
        if call := part(piece, "functionCall"):
            blocks.append(_use(call.get("id"), call.get("name"), call.get("args")))
        elif result := part(piece, "functionResponse"):
            error, output = map(part(result, "response").get, ("error", "output"))
            was_refused = error and not tells_of_failure(text_of(error))  # it has no exit code
            blocks.append(_result(result.get("id"), error or output, error) | {DENIAL: was_refused})
        elif not piece.get("thought"):
            blocks.append(piece)
    kind = "user" if line.get("type") == "tool_result" else line.get("type")
    is_own = line.get("type") == "user" and line.get("provenance") not in (None, "real_user")
    typed = text_of(part(line, "systemPayload").get("displayText"))
    return line | {"type": kind, "message": {"content": typed or blocks}, "isMeta": is_own}


def _copilot(line: Line) -> Line:
    kind, data = line.get("type"), part(line, "data")
    shaped = {"uuid": line.get("id"), "timestamp": line.get("timestamp")}
    shaped["isSidechain"] = line.get("agentId") or data.get("parentToolCallId")
    if kind == "session.start":
        return {"sessionId": data.get("sessionId"), "cwd": part(data, "context").get("cwd")}
    if kind in ("user.message", "assistant.message"):
        message = {"content": data.get("content")}
        return shaped | {"type": kind.removesuffix(".message"), "message": message}
    if kind == "tool.execution_start":
        use = _use(data.get("toolCallId"), data.get("toolName"), data.get("arguments"))
        return shaped | {"type": "assistant", "message": {"content": [use]}}
    if kind == "tool.execution_complete":
        has_failed = part(data, "shellExecution").get("exitCode") or not data.get("success")
        result = _result(data.get("toolCallId"), part(data, "result").get("content"), has_failed)
        return shaped | {"type": "user", "message": {"content": [result]}}
    return {}
