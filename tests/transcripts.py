"""A coding agent's session with tool calls: its transcript, and its events to the hook."""

import json
from datetime import UTC, datetime
from pathlib import Path

HOSTS = ("claude-code", "codex", "gemini")
REFUSED = "The user doesn't want to proceed with this tool use. To tell you how to proceed, "


class Transcript:
    """Without a shell `mm`, no hook is run."""

    def __init__(self, mm, host, session):
        self.mm, self.host, self.session, self.count = mm, host, session, 0
        self.path = f"{host}/chats/{session}.jsonl"
        Path(self.path).parent.mkdir(parents=True, exist_ok=True)
        Path(host, ".project_root").write_text("/projects/shop")
        if host == "codex":
            self.write(type="session_meta", payload={"id": session, "cwd": "/projects/shop"})
        elif host == "gemini":
            self.write(projectHash="0")

    def write(self, **line):
        self.count += 1
        line = {"timestamp": datetime.now(UTC).isoformat(), "sessionId": self.session} | line
        line |= {"uuid": self.id(), "id": self.id(), "cwd": "/projects/shop"}
        with open(self.path, "a", encoding="utf-8") as file:
            print(json.dumps(line), file=file)

    def id(self):
        return f"{self.session}-{self.count}"

    def send(self, name, **fields):
        """Returns what the model is given."""
        event = {"session_id": self.session, "cwd": "/projects/shop", "hook_event_name": name}
        event |= {"transcript_path": self.path} | fields
        if not self.mm:
            return ""
        done = self.mm.run("hook", self.host, input=json.dumps(event))
        assert done.stderr == "" or "masked" in done.stderr
        return (
            json.loads(done.stdout or "{}")
            .get("hookSpecificOutput", {})
            .get("additionalContext", "")
        )

    def say(self, role, text):
        if self.host == "codex":
            item = {
                "type": "message",
                "role": role,
                "content": [{"type": "input_text", "text": text}],
            }
            self.write(type="response_item", payload=item)
        elif self.host == "gemini":
            self.write(type="user" if role == "user" else "gemini", content=text)
        else:
            self.write(type=role, message={"content": text})

    def call(self, tool, input, output, has_failed=False, **more):
        """Returns its id."""
        id = f"call-{self.id()}"
        if self.host == "codex":
            call = {"type": "function_call", "name": tool, "arguments": json.dumps(input)}
            for item in (call, {"type": "function_call_output", "output": output}):
                self.write(type="response_item", payload=item | {"call_id": id})
        elif self.host == "gemini":
            result = [{"functionResponse": {"response": {"output": output}}}]
            call = {"id": id, "name": tool, "args": input, "status": "success", "result": result}
            self.write(
                type="gemini", toolCalls=[call | {"timestamp": datetime.now(UTC).isoformat()}]
            )
        else:
            use = {"type": "tool_use", "id": id, "name": tool, "input": input}
            result = {"type": "tool_result", "tool_use_id": id, "content": output}
            self.write(type="assistant", message={"content": [use]})
            self.write(
                type="user", message={"content": [result | {"is_error": has_failed}]}, **more
            )
        return id

    def run(self, command, output, code):
        """A shell command. Returns what the model is given with its result."""
        given = {"tool_input": {"command": command}}
        if self.host == "codex":
            item = {
                "type": "CommandExecution",
                "id": self.id(),
                "command": ["bash", "-lc", command],
            }
            item |= {"aggregated_output": output, "exit_code": code}
            self.write(type="event_msg", payload={"type": "item_completed", "item": item})
            return self.send("PostToolUse", tool_response=output, tool_use_id=item["id"], **given)
        if self.host == "gemini":
            output = f"Output: {output}" + f"\nExit Code: {code}" * bool(code)
            self.call("run_shell_command", {"command": command}, output)
            return self.send("AfterTool", tool_response={"llmContent": output}, **given)
        output = f"Exit code {code}\n" * bool(code) + output
        self.call("Bash", {"command": command}, output, bool(code))
        return self.send("PostToolUseFailure", error=output, **given) if code else ""

    def refusal(self, words):
        return lambda: self.call(
            "Bash", {"command": "x"}, f"{REFUSED}the user said:\n{words}", True
        )

    def turn(self, prompt, *steps, reply="Done."):
        """A step is a function, or the arguments of `run`."""
        is_gemini = self.host == "gemini"
        self.send("BeforeAgent" if is_gemini else "UserPromptSubmit", prompt=prompt)
        self.say("user", prompt)
        for step in steps:
            step() if callable(step) else self.run(*step)
        self.say("assistant", reply)
        self.send(
            "AfterAgent" if is_gemini else "Stop",
            last_assistant_message=reply,
            prompt_response=reply,
        )
