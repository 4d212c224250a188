"""The two one-time downloads: the embedding model and tiktoken's vocabulary."""

import os
from collections.abc import Callable
from typing import Any, TypeVar

from tiermem.errors import DownloadError, UnavailableError
from tiermem.folder.config import Config
from tiermem.records import Notify, Progress
from tiermem.system.proxies import name_socks_version
from tiermem.system.threads import IMPORTING, Task
from tiermem.text import tokens

DEFAULT_MODEL = "ibm-granite/granite-embedding-107m-multilingual"
_REVISION = "d6cffd338414d6a1c1f5decfad5fec62eebc90d5"
_MODEL_FILES = ("config.json", "sentencepiece.bpe.model", "model.safetensors")
_CONNECT_SECONDS = 5.0
_MODEL_SECONDS = 3600.0
USE_A_MIRROR = "If Hugging Face is out of reach, run `install` again with HF_ENDPOINT at a mirror."

T = TypeVar("T")


def _within(seconds: float, what: str, fetch: Callable[[], T]) -> T:
    """Neither library bounds a whole download."""
    name_socks_version()
    try:
        return Task(fetch).result(seconds)
    except Exception as error:  # the libraries share no root for their network errors
        cause = str(error) if type(error) is TimeoutError else type(error).__name__
        raise DownloadError(f"{what} could not be downloaded ({cause})") from error


def vocabulary(seconds: float) -> tokens.Count:
    return _within(seconds, "tiktoken's vocabulary", tokens.load)


def _hub() -> Any:
    import logging

    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    with IMPORTING:
        import huggingface_hub
        import huggingface_hub.file_download

    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
    return huggingface_hub


def model_folder(name: str) -> str | None:
    """Where the model's files are, or None if they must be downloaded first."""
    if name != DEFAULT_MODEL:
        if not os.path.isdir(folder := os.path.expanduser(name)) or not os.path.isabs(folder):
            raise UnavailableError(
                f"memory.embedding.model is {name!r}. Without a base_url it must be "
                f"{DEFAULT_MODEL}, or the full path of a folder with such a model's files"
            )
        return folder
    # A look in the usual place spares importing huggingface_hub, which would double a start.
    caches = os.environ.get("XDG_CACHE_HOME") or "~/.cache"
    home = os.environ.get("HF_HOME") or f"{caches}/huggingface"
    cache = os.path.expanduser(os.environ.get("HF_HUB_CACHE") or f"{home}/hub")
    usual = os.path.join(cache, f"models--{name.replace('/', '--')}", "snapshots", _REVISION)
    if all(os.path.exists(os.path.join(usual, file)) for file in _MODEL_FILES):
        return usual
    paths = [_hub().try_to_load_from_cache(name, file, revision=_REVISION) for file in _MODEL_FILES]
    return os.path.dirname(paths[0]) if all(isinstance(path, str) for path in paths) else None


def model(progress: Progress) -> str:
    """Download the default model into Hugging Face's cache. Returns its folder."""
    from tqdm import tqdm

    class Bar(tqdm):  # type: ignore[misc]
        def __init__(self, *_: Any, total: int | None = None, initial: int = 0, **__: Any) -> None:
            super().__init__(disable=True, total=total, initial=initial)

        def update(self, n: float = 1) -> None:
            self.n += n
            if (self.total or 0) > 10**7:
                progress("Downloading the model (MB)", int(self.n) >> 20, self.total >> 20)

    def fetch() -> str:
        paths = [
            hub.hf_hub_download(
                DEFAULT_MODEL, file, revision=_REVISION, token=False, tqdm_class=Bar
            )
            for file in _MODEL_FILES
        ]
        return str(os.path.dirname(paths[0]))

    hub, what = _hub(), "The embedding model"
    url = hub.hf_hub_url(DEFAULT_MODEL, _MODEL_FILES[0], revision=_REVISION)
    _within(_CONNECT_SECONDS, what, lambda: hub.get_hf_file_metadata(url, token=False))
    return _within(_MODEL_SECONDS, what, fetch)


def fetch_missing(config: Config, notify: Notify, progress: Progress) -> None:
    """Fetch now what the first search would wait for. A failure only degrades the folder."""
    counting = Task(lambda: tokens.is_downloaded() or vocabulary(5))
    try:
        is_local = config["long_term.enabled"] and not config["embedding.base_url"]
        if is_local and not model_folder(config["embedding.model"]):
            model(progress)
    except UnavailableError as error:
        notify(f"{error}. Search uses keywords only until it can be. {USE_A_MIRROR}")
    counting.wait()
    if not tokens.is_downloaded():
        notify("Token counts are high estimates until tiktoken's vocabulary is downloaded.")
