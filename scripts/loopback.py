"""A scripted model on loopback, which streams in the four protocols that the hosts speak."""

import json
import threading
from collections.abc import Callable, Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple


class Reply(NamedTuple):
    text: str = "Understood."
    tool: str | None = None  # to call after the text
    arguments: dict | None = None


class Model(ThreadingHTTPServer):
    """`reply` gets each request's body as JSON text. `requests` keeps the bodies."""

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests: list[dict] = []
        self.credentials: list[str | None] = []  # of each request
        self.reply: Callable[[str], Reply] = lambda _: Reply()
        threading.Thread(target=self.serve_forever, daemon=True).start()


def _anthropic(reply: Reply, id: str) -> Iterator[dict]:
    usage = {"input_tokens": 10, "output_tokens": 5}
    message = {"id": id, "type": "message", "role": "assistant", "model": "m", "content": []}
    yield {"type": "message_start", "message": message | {"usage": usage}}
    blocks = [({"type": "text", "text": ""}, {"type": "text_delta", "text": reply.text})]
    if reply.tool:
        call = {"type": "tool_use", "id": f"toolu_{id}", "name": reply.tool, "input": {}}
        arguments = json.dumps(reply.arguments)
        blocks.append((call, {"type": "input_json_delta", "partial_json": arguments}))
    for index, (block, delta) in enumerate(blocks):
        yield {"type": "content_block_start", "index": index, "content_block": block}
        yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    reason = "tool_use" if reply.tool else "end_turn"
    yield {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": usage}
    yield {"type": "message_stop"}


def _responses(reply: Reply, id: str) -> Iterator[dict]:
    yield {"type": "response.created", "response": {"id": id}}
    content = [{"type": "output_text", "text": reply.text}]
    items = [{"type": "message", "role": "assistant", "id": f"msg_{id}", "content": content}]
    if reply.tool:
        namespace, _, name = reply.tool.rpartition(".")
        call = {"type": "function_call", "call_id": f"call_{id}", "name": name}
        call |= {"namespace": namespace} if namespace else {}
        items.append(call | {"arguments": json.dumps(reply.arguments)})
    for item in items:
        yield {"type": "response.output_item.done", "item": item}
    yield {"type": "response.completed", "response": {"id": id}}


def _gemini(reply: Reply, _: str) -> Iterator[dict]:
    parts: list[dict] = [{"text": reply.text}]
    if reply.tool:
        parts.append({"functionCall": {"name": reply.tool, "args": reply.arguments}})
    yield {"candidates": [{"content": {"role": "model", "parts": parts}, "finishReason": "STOP"}]}


def _chat(reply: Reply, id: str) -> Iterator[dict]:
    delta: dict = {"role": "assistant", "content": reply.text}
    if reply.tool:
        function = {"name": reply.tool, "arguments": json.dumps(reply.arguments)}
        delta["tool_calls"] = [{"index": 0, "id": id, "type": "function", "function": function}]
    reason = "tool_calls" if reply.tool else "stop"
    for choice in ({"delta": delta}, {"delta": {}, "finish_reason": reason}):
        yield {"id": id, "object": "chat.completion.chunk", "choices": [{"index": 0} | choice]}


_PROTOCOLS = {
    "/messages": _anthropic,
    "/responses": _responses,
    ":streamGenerateContent": _gemini,
    "/chat/completions": _chat,
}


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        path = self.path.partition("?")[0]
        if not (speak := next((p for end, p in _PROTOCOLS.items() if path.endswith(end)), None)):
            return self.send_error(404)
        self.server.requests.append(body)
        self.server.credentials.append(self.headers["x-api-key"] or self.headers["Authorization"])
        reply = self.server.reply(json.dumps(body, ensure_ascii=False))
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        for event in speak(reply, f"r{len(self.server.requests)}"):
            name = f"event: {event['type']}\n" if "type" in event else ""
            self.wfile.write(f"{name}data: {json.dumps(event)}\n\n".encode())
        if speak is _chat:
            self.wfile.write(b"data: [DONE]\n\n")

    def log_message(self, *_: object) -> None:
        pass
