"""Playing the hosts' events to the hook."""

import json
from itertools import takewhile


def claude(mm, name, session="s1", cwd="/projects/shop", env=None, **fields):
    event = {"session_id": session, "transcript_path": "t", "cwd": cwd, "hook_event_name": name}
    output = mm.run("hook", "claude-code", input=json.dumps(event | fields), env=env).stdout
    if not output:
        return ""
    answer = json.loads(output)["hookSpecificOutput"]
    assert answer["hookEventName"] == name
    return answer["additionalContext"]


def openclaw(mm, hook, event, owners=("telegram:1",), relayed=None, **ctx):
    ctx = {"runId": "r1", "agentId": "main", "sessionId": "s1", "trigger": "user"} | ctx
    message = {"hook": hook, "event": event, "ctx": ctx, "owners": owners} | (relayed or {})
    return json.loads(mm.run("hook", "openclaw", input=json.dumps(message)).stdout or "{}")


def said(mm, *args):
    return [(m["role"], m["content"]) for m in mm("list", *args)["results"] if m["role"]][::-1]


def under(block, heading):
    """The texts that a block has under that heading."""
    lines = block.partition(f"{heading}\n")[2].splitlines()
    items = takewhile(lambda line: line.startswith("- ["), lines)
    return [json.loads(line.partition("] ")[2]) for line in items]
