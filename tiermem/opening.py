"""Making a memory folder ready for use."""

import os

from tiermem import files
from tiermem.config import Config
from tiermem.errors import InputError, UnavailableError
from tiermem.folder import CONFIG, DATABASE, INBOX, INDEX_STATE, SUMMARIES, VECTOR_STORE, Folder
from tiermem.lifecycle.writer import Writer
from tiermem.records import Clock, Json, Notify, Progress, Scope


def read_key(key: str | None, key_file: str | None, folder: Folder) -> str | None:
    key_file = key_file or (None if key else os.environ.get("MEMORY_MANAGER_KEY_FILE"))
    if not key_file:
        return key or os.environ.get("MEMORY_MANAGER_KEY") or None
    if os.path.realpath(key_file).startswith(os.path.realpath(folder.path) + os.sep):
        raise InputError("The key file is inside the memory folder. Keep it somewhere else.")
    try:
        key = files.read_text(key_file).strip()
    except (OSError, UnicodeError) as error:
        cause = getattr(error, "strerror", "it is not UTF-8 text")
        raise InputError(f"The key file {key_file} cannot be read: {cause}.") from None
    if not key:
        raise InputError(f"The key file {key_file} is empty.")
    return key


def _take_over_settings(folder: Folder, notify: Notify) -> None:
    is_new = not any(os.path.exists(folder.file(name)) for name in (CONFIG, DATABASE))
    if is_new and os.path.exists(folder.file("config.json")):
        from tiermem import config_file

        config_file.convert_json(folder, notify)


def open_writer(folder: Folder, key: str | None, clock: Clock, notify: Notify) -> Writer:
    """Open the store, creating the folder if need be."""
    folder.prepare()
    _take_over_settings(folder, notify)
    return Writer(Config(folder), key, clock, notify)


def refresh(writer: Writer, scope: Scope) -> None:
    """Take in whatever has changed in the folder since we last wrote it."""
    writer.config = writer.config.refreshed()
    folder = writer.config.folder
    foreign = not os.path.exists(folder.file(INDEX_STATE))
    if foreign and os.path.exists(folder.file(VECTOR_STORE, "chroma.sqlite3")):
        from tiermem.lifecycle.takeover import take_over

        take_over(writer)
    writer.refresh_views(scope)


def initialise(folder: Folder, settings: Json, notify: Notify) -> None:
    from tiermem import config_file

    folder.prepare()
    _take_over_settings(folder, notify)
    config_file.write(folder, settings, notify)
    for name in (SUMMARIES, INBOX):
        files.make_folder(folder.file(name))
    folder.trust()


def download(writer: Writer, progress: Progress) -> None:
    """Fetch now what the first search would wait for. A failure only degrades the folder."""
    from concurrent.futures import ThreadPoolExecutor

    from tiermem import downloads
    from tiermem.text import tokens

    config = writer.config
    with ThreadPoolExecutor(1) as pool:
        if not tokens.is_downloaded():
            pool.submit(downloads.vocabulary, 5)
        try:
            local = config["long_term.enabled"] and not config["embedding.base_url"]
            if local and not downloads.model_folder(config["embedding.model"]):
                downloads.model(progress)
        except UnavailableError as error:
            writer.notify(f"{error}. Search uses keywords only until it can be.")
    if not tokens.is_downloaded():
        writer.notify("Token counts are high estimates until tiktoken's vocabulary is downloaded.")
