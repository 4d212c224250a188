#!/usr/bin/env python3
"""Drive a real OpenClaw against a loopback model, in a throw-away HOME. Takes a few minutes.

usage: check_openclaw.py PATH_TO_OPENCLAW

It checks that a fact said in one session reaches the model's prompt in the next, that each turn is
stored once, and that the model's own shell command gets its scope from the plug-in.
"""

import json
import os
import subprocess
import sys
import tempfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

LAUNCHER = Path(__file__).resolve().parent.parent / "memory_manager.py"
FACT, QUESTION = "My cat is called Mochi and she is nine.", "What is my cat called?"
SKILL = "python3 skills/memory-manager/scripts/memory_manager.py"
requests: list[list[dict]] = []


class Model(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        messages = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["messages"]
        requests.append(messages)
        delta, reason = {"role": "assistant", "content": "Understood."}, "stop"
        if "USE THE SKILL" in json.dumps(messages) and not any(
            m["role"] == "tool" for m in messages
        ):
            arguments = json.dumps({"command": f"{SKILL} search cat; {SKILL} list --user other"})
            function = {"name": "exec", "arguments": arguments}
            calls = [{"index": 0, "id": "c1", "type": "function", "function": function}]
            delta, reason = {"role": "assistant", "tool_calls": calls}, "tool_calls"
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        for choice in ({"delta": delta}, {"delta": {}, "finish_reason": reason}):
            chunk = {
                "id": "x",
                "object": "chat.completion.chunk",
                "choices": [{"index": 0} | choice],
            }
            self.wfile.write(f"data: {json.dumps(chunk)}\n\n".encode())
        self.wfile.write(b"data: [DONE]\n\n")

    def log_message(self, *_: object) -> None:
        pass


def settings(port: int) -> dict:
    model = {"id": "m", "name": "m", "contextWindow": 128000, "maxTokens": 1024}
    provider = {
        "baseUrl": f"http://127.0.0.1:{port}/v1",
        "apiKey": "x",
        "api": "openai-completions",
    }
    return {
        "update": {"checkOnStart": False, "auto": {"enabled": False}},
        "telemetry": {"enabled": False},
        "gateway": {"mode": "local", "bind": "loopback"},
        "discovery": {"mdns": {"mode": "off"}},
        "memory": {"search": {"provider": "none"}},
        "agents": {"defaults": {"model": {"primary": "mock/m"}, "skipBootstrap": True}},
        "models": {
            "mode": "replace",
            "catalogRefresh": {"enabled": False},
            "providers": {"mock": provider | {"models": [model]}},
        },
    }


def check(openclaw: str, home: Path, port: int) -> dict[str, bool]:
    cache = os.environ.get("HF_HOME") or os.path.expanduser("~/.cache/huggingface")
    kept = {
        k: v for k, v in os.environ.items() if not k.startswith(("XDG_", "OPENCLAW", "MEMORY_"))
    }
    env = kept | {"HOME": str(home), "HF_HOME": cache}

    def run(*command: str) -> str:
        return subprocess.check_output(command, env=env, cwd=home, text=True, timeout=300)

    def memory(*args: str) -> dict:
        return json.loads(run(sys.executable, str(LAUNCHER), "--json", *args))

    def turn(session: str, message: str) -> str:
        run(openclaw, "agent", "--local", "--session-id", session, "--message", message, "--json")
        return json.dumps([m for m in requests[-1] if m["role"] != "system"])

    (home / ".openclaw").mkdir()
    (home / ".openclaw/openclaw.json").write_text(json.dumps(settings(port)))
    try:
        memory("install", "openclaw")
        memory("add", "--type", "core", "Always answer in one line.")
        first, second = turn("s1", FACT), turn("s2", QUESTION)
        turn("s2", "USE THE SKILL")
        output = json.dumps([m for m in requests[-1] if m["role"] == "tool"])
        stored = [m["content"] for m in memory("list", "--type", "short")["results"]][::-1]
        turns = [
            text for said in (FACT, QUESTION, "USE THE SKILL") for text in (said, "Understood.")
        ]
        return {
            "the skill is listed": "memory-manager" in run(openclaw, "skills", "list"),
            "core opens a session": "in one line" in first,
            "the fact reaches the next session's prompt": "Mochi" in second,
            "each turn is stored once": stored == turns,
            "the skill's search finds it": "Mochi" in output,
            "the model cannot choose another user": "Leave out --user" in output,
            "no hook failed": memory("status")["hosts"]["openclaw"].keys() == {"last_call"},
        }
    finally:
        memory("worker", "stop")


def main() -> int:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    with (
        ThreadingHTTPServer(("127.0.0.1", 0), Model) as server,
        tempfile.TemporaryDirectory() as home,
    ):
        threading.Thread(target=server.serve_forever, daemon=True).start()
        results = check(os.path.abspath(sys.argv[1]), Path(home), server.server_port)
        server.shutdown()
    for claim, holds in results.items():
        print("ok    " if holds else "FAILED", claim)
    return 0 if all(results.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
