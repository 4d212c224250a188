"""The one gateway to OpenAI-compatible endpoints. Text leaves the machine nowhere else.

An endpoint's error may quote what it was sent, and errors are shown to every user of a folder. So
none of its words get into ours.
"""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

from tiermem.errors import (
    CutShortError,
    RefusedError,
    RejectedError,
    TooLongError,
    UnavailableError,
    WorkerError,
    describe,
)
from tiermem.folder.endpoint import Endpoint
from tiermem.system.threads import IMPORTING, Task
from tiermem.text import tokens
from tiermem.text.secrets import mask

with IMPORTING:
    # On each request openai looks into httpx if that is loaded, which ChromaDB may be halfway to.
    import httpx  # noqa: F401
    import openai
    import openai.resources.chat
    import openai.resources.embeddings

_REFUSALS = (400, 413, 422)
_CAUSES = {
    401: "it does not accept the key",
    402: "the account has no credit",
    403: "the key may not use it",
    404: "it has no such model or path",
    413: "the prompt is too long",
    429: "too many requests, or no credit",
}
_TOO_LONG = (
    r"(?i)context[ _](?:length|window|size|too)|too (?:long|large|many tokens)|超长|超过.{0,8}长度"
    r"|(?:max(?:imum)?|exceeds?|input|prompt)[^.]{0,40}(?:length|context|tokens)"
)
_FILTERED = r"(?i)content[ _](?:filter|policy|management)|\b1301\b|敏感"
_OUR_FAULTS = (ImportError, AttributeError, NameError, TypeError)
_cut_at: dict[Endpoint, int] = {}  # once a context's size is known, a slight cut shows too


@lru_cache(4)
def _client(endpoint: Endpoint) -> openai.OpenAI:
    with IMPORTING:
        client = openai.OpenAI(
            base_url=endpoint.url,
            api_key=endpoint.key or "none",
            max_retries=0,
            http_client=openai.DefaultHttpxClient(
                trust_env=not endpoint.is_local, follow_redirects=False
            ),
        )
    # The library fills these from OPENAI_* variables, which were not meant for this endpoint.
    client.organization = client.project = None
    client._custom_headers = {}
    return client


def _ask(endpoint: Endpoint, seconds: float, send: Callable[[openai.OpenAI], Any]) -> bytes:
    """The body of the reply. The library's own timeout starts anew with every byte."""
    client = _client(endpoint)
    try:
        return bytes(Task(lambda: send(client).content).result(seconds))
    except (TimeoutError, openai.APITimeoutError):
        _client.cache_clear()
        client.close()  # which ends the call that was left behind
        raise UnavailableError(f"{endpoint!r} did not answer in time") from None
    except openai.APIStatusError as error:
        raise _refusal(endpoint, error.status_code, str(error.body)) from None
    except Exception as error:  # the library reports whatever fails in a call as a lost connection
        cause = error.__cause__ or error
        if isinstance(error, openai.OpenAIError) and not isinstance(cause, _OUR_FAULTS):
            raise UnavailableError(f"{endpoint!r} could not be reached") from error
        raise WorkerError(f"memory-manager itself failed with {describe(cause)}") from error


def _refusal(endpoint: Endpoint, status: int, said: str) -> Exception:
    answered = f"{endpoint!r} answered {status}"
    if status not in _REFUSALS:
        return UnavailableError(f"{answered}: {_CAUSES[status]}" if status in _CAUSES else answered)
    if re.search(_FILTERED, said[:2000]):
        return RejectedError(f"{answered}: its content filter refused the text")
    if status == 413 or re.search(_TOO_LONG, said[:2000]):
        return TooLongError(f"{answered}: {_CAUSES[413]}")
    return RejectedError(f"{answered}: it refused the request")


@contextmanager
def _reading(endpoint: Endpoint) -> Iterator[None]:
    try:
        yield
    except (AttributeError, LookupError, TypeError, ValueError, RecursionError):
        raise RefusedError(f"{endpoint!r} gave a reply with no result in it") from None


def complete(endpoint: Endpoint, system: str, prompt: str, max_tokens: int) -> str:
    """The bare text of a finished reply to the whole prompt."""
    # OpenAI's reasoning models take neither a temperature nor the older name of the limit.
    options: Any = {"max_tokens": max_tokens, "temperature": 0.2}
    if endpoint.url.startswith("https://api.openai.com/"):
        options = {"max_completion_tokens": max_tokens}
    prompt = mask(prompt)
    options["messages"] = [
        {"role": "system", "content": system},
        {"role": "user", "content": prompt},
    ]
    options |= {"model": endpoint.model, "timeout": endpoint.timeout}
    body = _ask(
        endpoint,
        endpoint.timeout,
        lambda client: client.chat.completions.with_raw_response.create(**options),
    )
    with _reading(endpoint):
        reply = json.loads(body)
        choice = reply["choices"][0]
        reason, text = str(choice.get("finish_reason")), _bare(choice["message"]["content"] or "")
        read = int((reply.get("usage") or {}).get("prompt_tokens") or 0)
    if _was_cut(f"{system} {prompt}", read) or read == _cut_at.get(endpoint):
        _cut_at[endpoint] = read
        raise TooLongError(f"{endpoint!r} read only {read:,} tokens of a longer prompt")
    if reason == "network_error":
        raise UnavailableError(f"{endpoint!r} broke off its reply")
    if reason.lower() != "stop":
        named = reason if re.fullmatch(r"[A-Za-z_]{1,30}", reason) else "unknown"
        unfinished = CutShortError if reason == "length" else RefusedError
        raise unfinished(f"{endpoint!r} did not finish its reply (finish reason: {named})")
    if not text:
        raise RefusedError(f"{endpoint!r} gave an empty reply")
    return text


def _was_cut(prompt: str, read: int) -> bool:
    """Ollama drops what its context has no room for, and shows it only in the tokens counted."""
    if read <= 16:  # some servers fill in a constant
        return False
    fewest = tokens.fewest(prompt)
    fills_a_context = read > 1000 and min(read % 1024, -read % 1024) <= 8
    return read < fewest - 20 or (fills_a_context and read < 1.5 * fewest)


def _bare(reply: str) -> str:
    """Without the reasoning before it and the code fence around it."""
    text = reply.rpartition("</think>")[2].partition("<think>")[0].strip()
    fenced = re.fullmatch(r"(?s)```(?:[\w-]*\r?\n)?(.*?)```", text)
    return (fenced[1] if fenced else text).strip()


def embed(endpoint: Endpoint, texts: Sequence[str], timeout: float) -> list[list[float]]:
    if endpoint.lacks_key:
        raise UnavailableError(f"{endpoint.key_name} is not set, and {endpoint!r} needs it")
    body = _ask(
        endpoint,
        timeout,
        lambda client: client.embeddings.with_raw_response.create(
            model=endpoint.model,
            input=[mask(text) for text in texts],
            encoding_format="float",
            timeout=timeout,
        ),
    )
    with _reading(endpoint):
        ordered = sorted(json.loads(body)["data"], key=lambda item: item.get("index") or 0)
        vectors = [[float(number) for number in item["embedding"]] for item in ordered]
        if len(vectors) != len(texts) or len({len(vector) for vector in vectors}) != 1:
            raise ValueError
    return vectors
