"""The one gateway to OpenAI-compatible endpoints. Text leaves the machine nowhere else."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

from tiermem.config import Endpoint
from tiermem.errors import RefusedError, RejectedError, TooLongError, UnavailableError
from tiermem.heavy import IMPORTING
from tiermem.text.secrets import MASK, mask

with IMPORTING:
    import openai
    import openai.resources.chat
    import openai.resources.embeddings

_REFUSALS = (400, 413, 422)


@lru_cache(4)
def _client(endpoint: Endpoint) -> openai.OpenAI:
    with IMPORTING:
        client = openai.OpenAI(
            base_url=endpoint.url,
            api_key=endpoint.key or "none",
            timeout=endpoint.timeout,
            max_retries=0,
            http_client=openai.DefaultHttpxClient(
                trust_env=not endpoint.is_local, follow_redirects=False
            ),
        )
    # The library fills these from OPENAI_* variables, which were not meant for this endpoint.
    client.organization = client.project = None
    client._custom_headers = {}
    return client


@contextmanager
def _translated(endpoint: Endpoint) -> Iterator[None]:
    try:
        yield
    except openai.APIStatusError as error:
        body: Any = error.body
        said = str(body.get("message", body) if isinstance(body, dict) else body or "")
        said = mask(said.replace(endpoint.key or MASK, MASK))[:200]
        message = f'{endpoint!r} answered {error.status_code} saying "{said}"'
        if error.status_code not in _REFUSALS:
            raise UnavailableError(message) from error
        too_long = error.status_code == 413 or re.search("(?i)context|too long|length|超长", said)
        raise (TooLongError if too_long else RejectedError)(message) from error
    except openai.APITimeoutError as error:
        raise UnavailableError(f"{endpoint!r} did not answer in time") from error
    except openai.OpenAIError as error:
        raise UnavailableError(f"{endpoint!r} could not be reached") from error
    except (AttributeError, IndexError, TypeError, ValueError) as error:
        raise RefusedError(f"{endpoint!r} gave a reply with no result in it") from error


def complete(endpoint: Endpoint, system: str, prompt: str, max_tokens: int) -> str:
    """The bare text of a finished reply."""
    # OpenAI's reasoning models take neither a temperature nor the older name of the limit.
    options: Any = {"max_tokens": max_tokens, "temperature": 0.2}
    if endpoint.url.startswith("https://api.openai.com/"):
        options = {"max_completion_tokens": max_tokens}
    client = _client(endpoint)
    with _translated(endpoint):
        reply = client.chat.completions.create(
            model=endpoint.model,
            messages=[
                {"role": "system", "content": system},
                {"role": "user", "content": mask(prompt)},
            ],
            **options,
        )
        reason, text = reply.choices[0].finish_reason, _bare(reply.choices[0].message.content or "")
    if reason == "network_error":
        raise UnavailableError(f"{endpoint!r} broke off its reply")
    if reason in ("length", "sensitive", "content_filter"):
        raise RefusedError(f"{endpoint!r} did not finish its reply (finish reason: {reason})")
    if not text:
        raise RefusedError(f"{endpoint!r} gave an empty reply")
    return text


def _bare(reply: str) -> str:
    """Without the reasoning before it and the code fence around it."""
    text = reply.rpartition("</think>")[2].partition("<think>")[0].strip()
    fenced = re.fullmatch(r"(?s)```(?:[\w-]*\r?\n)?(.*?)```", text)
    return (fenced[1] if fenced else text).strip()


def embed(endpoint: Endpoint, texts: Sequence[str], timeout: float) -> list[list[float]]:
    if endpoint.lacks_key:
        raise UnavailableError(f"{endpoint.key_name} is not set, and {endpoint!r} needs it")
    with _translated(endpoint):
        reply = _client(endpoint).embeddings.create(
            model=endpoint.model,
            input=[mask(text) for text in texts],
            encoding_format="float",
            timeout=timeout,
        )
        ordered = sorted(reply.data, key=lambda item: item.index or 0)
        vectors = [[float(number) for number in item.embedding] for item in ordered]
        if len(vectors) != len(texts) or len({len(vector) for vector in vectors}) != 1:
            raise ValueError
    return vectors
