"""The OpenAI-compatible endpoints that a benchmark is given: the product's LLM, and the judge."""

import argparse
import json
import os
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx

from tiermem.text import tokens

TIMEOUT = 3600  # seconds, for a slow or queued model
_LOOPBACK = ("127.0.0.1", "localhost", "::1")


@dataclass(frozen=True)
class Endpoint:
    url: str
    model: str | None
    key_variable: str

    def post(self, request: dict) -> httpx.Response:
        """Send a request for a chat completion."""
        base, key = httpx.URL(self.url), os.environ.get(self.key_variable)
        return httpx.post(
            base.copy_with(path=f"{base.path.rstrip('/')}/chat/completions"),
            json=request,
            headers={"Authorization": f"Bearer {key}"} if key else {},
            timeout=TIMEOUT,
            trust_env=base.host not in _LOOPBACK,
        )

    def complete(self, prompt: str) -> str:
        messages = [{"role": "user", "content": prompt}]
        response = self.post({"model": self.model or "default", "messages": messages})
        return response.raise_for_status().json()["choices"][0]["message"]["content"] or ""


def add_options(parser: argparse.ArgumentParser, option: str, purpose: str) -> None:
    """--OPTION and --OPTION-model. The key is in the variable OPTION_API_KEY."""
    parser.add_argument(
        f"--{option}",
        metavar="URL",
        help=f"the base URL of {purpose}, or one for each person in order, with commas. {{name}} "
        f"stands for the person. A key is read from {option.upper()}_API_KEY",
    )
    parser.add_argument(f"--{option}-model", metavar="MODEL", help="the model to ask for there")


def by_person(args: argparse.Namespace, option: str, names: list[str]) -> dict[str, Endpoint]:
    """Empty if the option was not given."""
    if not (given := getattr(args, option)):
        return {}
    urls = [url.strip() for url in given.split(",")]
    if not all(url.startswith(("http://", "https://")) for url in urls):
        raise SystemExit(f"--{option} takes URLs that begin with http:// or https://.")
    if len(urls) == 1:
        urls *= len(names)
    if len(urls) != len(names):
        raise SystemExit(f"Give --{option} one URL, or one for each of: {', '.join(names)}.")
    model, key_variable = getattr(args, f"{option}_model"), f"{option.upper()}_API_KEY"
    return {
        name: Endpoint(url.replace("{name}", name), model, key_variable)
        for name, url in zip(names, urls, strict=True)
    }


@contextmanager
def metered(llm: Endpoint | None) -> Iterator[tuple[dict, Counter]]:
    """The product's settings for this LLM, and a running count of the `calls` and `tokens` sent.

    The settings name a pass-through on loopback. Without an LLM, both are empty.
    """
    if llm is None:
        yield {}, Counter()
        return
    with _PassThrough(llm) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/v1"
        settings: dict = {"llm": {"base_url": url, "timeout": TIMEOUT}}
        if llm.model:
            settings["medium_term"] = {"summary_model": llm.model}
        try:
            yield settings, server.sent
        finally:
            server.shutdown()


class _PassThrough(ThreadingHTTPServer):
    def __init__(self, llm: Endpoint) -> None:
        super().__init__(("127.0.0.1", 0), _Forwarder)
        self.llm, self.sent = llm, Counter(calls=0, tokens=0)
        self._lock = threading.Lock()

    def count(self, request: dict) -> None:
        prompt = "\n\n".join(f"[{m['role']}]\n{m['content']}" for m in request["messages"])
        with self._lock:
            self.sent.update(calls=1, tokens=tokens.load()(prompt))


class _Forwarder(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.count(request)
        try:
            response = self.server.llm.post(request)
        except httpx.TransportError as error:
            return self.send_error(502, f"The LLM could not be reached ({type(error).__name__})")
        self.send_response(response.status_code)
        for name in ("Content-Type", "Retry-After"):
            if name in response.headers:
                self.send_header(name, response.headers[name])
        self.end_headers()
        self.wfile.write(response.content)

    def log_request(self, code: object = "-", size: object = "-") -> None:
        """Only failures, which would otherwise pass for poor figures."""
        if code != 200:
            super().log_request(code, size)
