"""Making a memory folder ready for use."""

import os
from typing import TYPE_CHECKING

from tiermem import files
from tiermem.config import Config
from tiermem.errors import InputError, UnavailableError
from tiermem.folder import CONFIG, DATABASE, INBOX, SUMMARIES, Folder
from tiermem.lifecycle import fields
from tiermem.records import Notify, Progress

if TYPE_CHECKING:
    from tiermem.lifecycle.writer import Writer


def named_scope(agent: str | None, user: str | None) -> tuple[str | None, str | None]:
    """The agent and user that the caller or the environment names."""

    def named(given: str | None, field: str) -> str | None:
        preset = os.environ.get(f"MEMORY_MANAGER_{field.upper()}")
        if os.environ.get("MEMORY_MANAGER_FIXED_SCOPE") and given not in (None, preset):
            raise InputError(f"The host has set the {field} for this turn. Leave out --{field}.")
        value = preset if given is None else given
        return None if value is None else fields.name(value, field)

    return named(agent, "agent"), named(user, "user")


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


def prepare(folder: Folder, notify: Notify) -> Config:
    """Create the folder if need be, and read its settings."""
    folder.prepare()
    _take_over_settings(folder, notify)
    config = Config(folder)
    config.note_use()
    return config


def initialise(
    folder: Folder, llm: str | None, model: str | None, key_name: str | None, notify: Notify
) -> None:
    from tiermem import config_file

    if not llm and (model or key_name):
        raise InputError("--model and --key-env go with --llm.")
    settings = config_file.llm_settings(llm, model, key_name) if llm else {}
    folder.prepare()
    _take_over_settings(folder, notify)
    config_file.write(folder, settings, notify)
    for name in (SUMMARIES, INBOX):
        files.make_folder(folder.file(name))
    folder.trust()


def download(writer: "Writer", progress: Progress) -> None:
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
