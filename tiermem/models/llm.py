"""The one gateway to LLMs and embedding endpoints. No other module sends text to a remote model.

An endpoint's error may quote what it was sent, and errors are shown to every user of a folder. So
none of its words get into ours, but for the names in its list of models.
"""

import difflib
import json
import re
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from email.utils import parsedate_to_datetime
from functools import lru_cache
from typing import Any
from urllib.parse import parse_qsl

from tiermem.errors import (
    BusyError,
    CutShortError,
    NoSuchModelError,
    QuotaError,
    RefusedError,
    RejectedError,
    TiermemError,
    TooLongError,
    UnavailableError,
    WorkerError,
    describe,
)
from tiermem.folder.endpoint import PROGRAMS, Endpoint
from tiermem.models import programs
from tiermem.records import DAY, Json
from tiermem.system.proxies import name_socks_version
from tiermem.system.threads import IMPORTING, Task
from tiermem.text import tokens
from tiermem.text.secrets import mask
from tiermem.text.wrappers import text_of

with IMPORTING:
    # On each request openai looks into httpx if that is loaded, which ChromaDB may be halfway to.
    import httpx
    import openai
    import openai.resources.chat
    import openai.resources.embeddings
    import openai.resources.models

_REFUSALS = (400, 413, 422)
_CAUSES = {
    401: "it does not accept the key",
    402: "the account has no credit",
    403: "the key may not use it",
    413: "the prompt is too long",
    429: "too many requests, or no credit",
}
_TOO_LONG = (
    r"(?i)context[ _](?:length|window|size|too)|too (?:long|large|many tokens)|超长|超过.{0,8}长度"
    r"|(?:max(?:imum)?|exceeds?|input|prompt)[^.]{0,40}(?:length|context|tokens)"
)
_FILTERED = r"(?i)content[ _](?:filter|policy|management)|\b1301\b|敏感"
_NO_MODEL = (
    r"(?i)model_not_found|DeploymentNotFound|\b1211\b|模型不存在|(?:invalid|unknown|no such) model"
    r"|\bmodel\b[^,]{0,80}(?:not (?:exist|found)|deprecated|decommissioned|retired|shut down)"
)
# Reasoning models take neither a temperature nor the older name of the limit.
_UNSUPPORTED = (
    r"(?i)use .?max_completion_tokens"
    r"|(?:unsupported|not support)[^.]{0,60}(?:temperature|max_tokens)"
    r"|(?:temperature|max_tokens)[^.]{0,20} not support"
)
_OPENAIS = r"https://(?:[\w.-]+\.)?(?:api\.openai\.com|azure\.com)[:/]"
# Unless told not to, these reason at length, which counts against the reply's limit.
_NO_REASONING: dict[str, Json] = {
    "gpt-6-luna": {"reasoning_effort": "none"},
    "glm-4.7-flash": {"thinking": {"type": "disabled"}},
}
_RENAMED = {"glm-4-flash": "glm-4-flash-250414"}  # tried if the endpoint lacks the older name
_SHORT_WAIT = 10  # a Retry-After of up to so many seconds is waited out within the call
_OUR_FAULTS = (ImportError, AttributeError, NameError, TypeError)
_cut_at: dict[Endpoint, int] = {}  # known context sizes, to detect even slight truncation
_reasoning: set[Endpoint] = set()  # those that have refused the older parameters


class _OlderParametersError(RejectedError):
    pass


@lru_cache(4)
def _client(endpoint: Endpoint) -> openai.OpenAI:
    url, _, query = endpoint.url.partition("?")  # Azure's may end in an api-version
    name_socks_version()
    with IMPORTING:
        client = openai.OpenAI(
            base_url=url,
            default_query=dict(parse_qsl(query)),
            api_key=endpoint.key or "none",
            max_retries=0,
            http_client=openai.DefaultHttpxClient(
                trust_env=not endpoint.is_local, follow_redirects=False
            ),
        )
    # The library fills these from OPENAI_* variables, which were not meant for this endpoint.
    client.organization = client.project = None
    is_azure = re.match(r"https://[\w.-]+\.azure\.com[:/]", url)
    client._custom_headers = {"api-key": endpoint.key} if is_azure and endpoint.key else {}
    return client


def _ask(endpoint: Endpoint, seconds: float, send: Callable[[openai.OpenAI], Any]) -> bytes:
    """The body of the reply. The library's own timeout starts anew with every byte."""
    if endpoint.lacks_key:
        raise UnavailableError(f"{endpoint.key_name} is not set, and {endpoint!r} needs it")
    try:
        client = _client(endpoint)
    except (ValueError, httpx.InvalidURL):
        raise UnavailableError(
            f"The address of {endpoint!r}, or the proxy's, is not valid"
        ) from None
    try:
        return bytes(Task(lambda: send(client).content).result(seconds))
    except (TimeoutError, openai.APITimeoutError):
        _client.cache_clear()
        client.close()  # which ends the call that was left behind
        raise UnavailableError(f"{endpoint!r} did not answer in time") from None
    except openai.APIStatusError as error:
        pause = _asked_pause(error.response.headers.get("retry-after", ""))
        raise _refusal(endpoint, error.status_code, str(error.body)[:2000], pause) from None
    except Exception as error:  # the library reports whatever fails in a call as a lost connection
        cause = error.__cause__ or error
        if isinstance(error, openai.OpenAIError) and not isinstance(cause, _OUR_FAULTS):
            raise UnavailableError(f"{endpoint!r} could not be reached") from error
        raise WorkerError(f"memory-manager itself failed with {describe(cause)}") from error


def _asked_pause(header: str) -> float:
    """Retry-After is a number of seconds, or a date."""
    if re.fullmatch(r"\d{1,9}(\.\d+)?", header.strip()):
        return min(float(header), DAY)
    with suppress(ValueError, TypeError, OverflowError):
        return min(max(0, parsedate_to_datetime(header).timestamp() - time.time()), DAY)
    return 0


def _refusal(endpoint: Endpoint, status: int, said: str, pause: float) -> Exception:
    answered = f"{endpoint!r} answered {status}"
    if status in (404, 410) or (status in _REFUSALS and re.search(_NO_MODEL, said)):
        return NoSuchModelError(f"{answered}: it has no such model or path")
    if status not in _REFUSALS:
        answered += f": {_CAUSES[status]}" if status in _CAUSES else ""
        if status == 401 and endpoint.key_name:
            answered += f" in {endpoint.key_name}"
        if pause:
            return BusyError(f"{answered}. It asks for a pause of {pause:,.0f} s", pause)
        return (QuotaError if status in (402, 429) else UnavailableError)(answered)
    if re.search(_UNSUPPORTED, said):
        return _OlderParametersError(f"{answered}: it refused a parameter")
    if re.search(_FILTERED, said):
        return RejectedError(f"{answered}: its content filter refused the text")
    if status == 413 or re.search(_TOO_LONG, said):
        return TooLongError(f"{answered}: {_CAUSES[413]}")
    return RejectedError(f"{answered}: it refused the request")


def _advice(endpoint: Endpoint) -> str:
    """Advice for a missing model: the models that the endpoint offers, most similar name first."""
    names: list[str] = []
    with suppress(TiermemError), _reading(endpoint):
        body = _ask(endpoint, 10, lambda client: client.models.with_raw_response.list(timeout=10))
        listed = (str(model["id"]) for model in json.loads(body)["data"] or [])
        names = [name for name in listed if re.fullmatch(r"[\w.:/@-]{1,80}", name)]
    choose = "with `init --llm … --model NAME`, or as summary_model in config.yaml"
    if not names:
        return f"It lists no models, so check the address too. Name another {choose}"
    likest = difflib.get_close_matches(endpoint.model, names[:2000], 10, 0)
    more = f" and {len(names) - len(likest)} more" if len(names) > len(likest) else ""
    return f"It offers {', '.join(likest)}{more}. Choose one {choose}"


@contextmanager
def _reading(endpoint: Endpoint) -> Iterator[None]:
    try:
        yield
    except (AttributeError, LookupError, TypeError, ValueError, RecursionError):
        raise RefusedError(f"{endpoint!r} gave a reply with no result in it") from None


def complete(
    endpoint: Endpoint, system: str, prompt: str, max_tokens: int, environ: Mapping[str, str]
) -> str:
    """The bare text of a finished reply to the whole prompt."""
    if endpoint.url in PROGRAMS:
        with _reading(endpoint):
            text = programs.complete(endpoint, system, mask(prompt), environ)
    else:
        text = _chat(endpoint, system, mask(prompt), max_tokens)
    if not (text := _bare(text)):
        raise RefusedError(f"{endpoint!r} gave an empty reply")
    return text


def problem(endpoint: Endpoint, max_tokens: int, environ: Mapping[str, str]) -> str | None:
    """Send a short test prompt. Returns the error message, or None if the LLM works."""
    endpoint = endpoint._replace(timeout=min(endpoint.timeout, 60))  # the user is waiting
    try:
        complete(endpoint, "You answer briefly.", "Reply with the word OK.", max_tokens, environ)
    except TiermemError as error:
        return str(error)
    return None


def _send(endpoint: Endpoint, messages: Any, max_tokens: int) -> bytes:
    fields: Json = {"max_tokens": max_tokens, "temperature": 0.2}
    if endpoint in _reasoning or re.match(_OPENAIS, endpoint.url):
        fields = {"max_completion_tokens": max_tokens}
    fields |= _NO_REASONING.get(endpoint.model, {}) | json.loads(endpoint.extra_body)
    fields = {name: value for name, value in fields.items() if value is not None}
    return _ask(
        endpoint,
        endpoint.timeout,
        lambda client: client.chat.completions.with_raw_response.create(
            model=endpoint.model, messages=messages, timeout=endpoint.timeout, extra_body=fields
        ),
    )


def _chat(endpoint: Endpoint, system: str, prompt: str, max_tokens: int) -> str:
    messages = [{"role": "system", "content": system}, {"role": "user", "content": prompt}]
    try:
        body = _send(endpoint, messages, max_tokens)
    except _OlderParametersError:
        _reasoning.add(endpoint)
        body = _send(endpoint, messages, max_tokens)
    except BusyError as busy:
        if busy.seconds > _SHORT_WAIT:
            raise
        time.sleep(busy.seconds)
        body = _send(endpoint, messages, max_tokens)
    except NoSuchModelError as error:
        if renamed := _RENAMED.get(endpoint.model):
            with suppress(NoSuchModelError):
                return _chat(endpoint._replace(model=renamed), system, prompt, max_tokens)
        raise NoSuchModelError(f"{error}. {_advice(endpoint)}") from None
    with _reading(endpoint):
        reply = json.loads(body)
        choice = reply["choices"][0]
        reason, text = str(choice.get("finish_reason")), text_of(choice["message"]["content"])
        read = int((reply.get("usage") or {}).get("prompt_tokens") or 0)
    if _was_cut(f"{system} {prompt}", read) or read == _cut_at.get(endpoint):
        _cut_at[endpoint] = read
        raise TooLongError(f"{endpoint!r} read only {read:,} tokens of a longer prompt")
    if reason == "network_error":
        raise UnavailableError(f"{endpoint!r} broke off its reply")
    if reason == "length" and _goes_in_circles(text):  # more room would only be filled too
        raise RefusedError(f"{endpoint!r} repeated itself until it ran out of room")
    if reason.lower() != "stop":
        named = reason if re.fullmatch(r"[A-Za-z_]{1,30}", reason) else "unknown"
        unfinished = CutShortError if reason == "length" else RefusedError
        raise unfinished(f"{endpoint!r} did not finish its reply (finish reason: {named})")
    return text


def _goes_in_circles(reply: str) -> bool:
    ending = reply[-200:]
    return len(reply) > 1000 and reply.count(ending) > 2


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
