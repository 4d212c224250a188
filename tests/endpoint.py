"""A scripted OpenAI-compatible server on loopback."""

import json
import re
import threading
import zlib
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def completion(content, finish_reason="stop"):
    message = {"role": "assistant", "content": content}
    return {"choices": [{"index": 0, "message": message, "finish_reason": finish_reason}]}


def writer(*notes, **rest):
    """A `plan` that proposes each of the notes whose quote a turn has, or that has no quote.

    A note's `replaces` has words of the notes that it is to replace.
    """

    def reply(prompt):
        held, _, talk = prompt.partition("<conversation>")
        turns = re.split(r"(?m)^Turn \d+$", talk.partition("</conversation>")[0])
        proposed = []
        for note in notes:
            numbers = [n for n, turn in enumerate(turns) if n and note.get("quote", "") in turn]
            lines = re.findall(r"(?m)^(\d+)\. (.*)", held)
            old = [int(n) for n, line in lines if any(w in line for w in note.get("replaces", ()))]
            if numbers or "turn" in note:
                turn = {"turn": numbers[-1]} if numbers and "quote" in note else {}
                proposed.append({"kind": "fact"} | turn | note | {"replaces": old})
        sessions = [{"session": n, "summary": "They talked."} for n in range(1, 13)]
        return json.dumps({"notes": proposed, "sessions": sessions} | rest)

    return reply


def bag_of_words(text, model, size=64):
    vector = [0.0] * size
    for word in re.findall(r"\w+", text.lower()):
        vector[zlib.crc32(f"{word}{len(word) * model}".encode()) % size] += 1
    return vector


def noise(text, model):
    """A small vector that says nothing of the text's meaning."""
    number = zlib.crc32(f"{model} {text}".encode())
    return [1.0, len(text), number % 97, number % 89]


class Endpoint(ThreadingHTTPServer):
    """`reply` gets each prompt, and returns text, a whole body, or an HTTP status.

    `plan` gets those that ask for JSON, such as the prompt for notes.
    """

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.reply = lambda prompt: "a summary"
        self.plan = lambda prompt: '{"notes": []}'
        self.embed = bag_of_words
        self.models = []
        self.prompts = []  # for summaries
        self.requests = []
        self.headers = []
        self.released = threading.Event()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.released.set()
        self.shutdown()
        self.server_close()

    def once_released(self, prompt):
        self.released.wait(60)
        return "a slow summary"

    def answer(self, body):
        if "input" in body:
            vectors = [self.embed(text, body["model"]) for text in body["input"]]
            if failures := [vector for vector in vectors if isinstance(vector, int | tuple)]:
                return failures[0]
            return {"data": [{"index": i, "embedding": v} for i, v in enumerate(vectors)]}
        prompt = body["messages"][-1]["content"]
        if "JSON" in prompt.rpartition("</")[2]:
            return self.plan(prompt)
        self.prompts.append(prompt)
        return self.reply(prompt)


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(body)
        self.server.headers.append({k.lower(): v for k, v in self.headers.items()})
        answer, status, headers = self.server.answer(body), 200, []
        if isinstance(answer, int):
            answer = (answer, "scripted failure")
        if isinstance(answer, tuple):
            status, answer, *headers = answer[0], {"error": {"message": answer[1]}}, *answer[2:]
        self._send(status, completion(answer) if isinstance(answer, str) else answer, headers)

    def do_GET(self):
        self._send(200, {"data": [{"id": name} for name in self.server.models]}, [])

    def _send(self, status, answer, headers):
        data = json.dumps(answer).encode()
        with suppress(OSError):
            self.send_response(status)
            for header in headers:
                self.send_header(*header)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(data)))
            self.end_headers()
            self.wfile.write(data)

    def log_message(self, *_):
        pass
