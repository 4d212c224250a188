"""Making a memory folder ready for use."""

import os

from tiermem.errors import InputError
from tiermem.folder.config import Config
from tiermem.folder.layout import CONFIG, DATABASE, INBOX, SUMMARIES, Folder
from tiermem.records import Notify
from tiermem.system import files


def read_key(
    key: str | None, key_file: str | os.PathLike[str] | None, folder: Folder
) -> str | None:
    if not isinstance(key, str | None):
        raise TypeError("key must be text")
    key_file = key_file or (None if key else os.environ.get("MEMORY_MANAGER_KEY_FILE"))
    if not key_file:
        return key or os.environ.get("MEMORY_MANAGER_KEY") or None
    if os.path.realpath(key_file).startswith(os.path.realpath(folder.path) + os.sep):
        raise InputError("The key file is inside the memory folder. Keep it somewhere else.")
    try:
        key = files.read_text(os.fspath(key_file)).strip()
    except (OSError, UnicodeError) as error:
        cause = getattr(error, "strerror", "it is not UTF-8 text")
        raise InputError(f"The key file {key_file} cannot be read: {cause}.") from None
    if not key:
        raise InputError(f"The key file {key_file} is empty.")
    return key


def _create(folder: Folder, notify: Notify) -> None:
    folder.prepare()
    is_new = not any(os.path.exists(folder.file(name)) for name in (CONFIG, DATABASE))
    if is_new and os.path.exists(folder.file("config.json")):
        from tiermem.folder import config_file

        config_file.convert_json(folder, notify)


def prepare(folder: Folder, notify: Notify) -> Config:
    """Create the folder if need be, and read its settings."""
    _create(folder, notify)
    config = Config(folder)
    if config["storage.backend"] == "sqlite":
        folder.require_database()
    config.note_use()
    return config


def initialise(
    folder: Folder, llm: str | None, model: str | None, key_name: str | None, notify: Notify
) -> None:
    from tiermem.folder import config_file

    if not all(isinstance(given, str | None) for given in (llm, model, key_name)):
        raise TypeError("llm, model and key_env must be text")
    settings = config_file.llm_settings(llm, model, key_name)
    _create(folder, notify)
    config_file.write(folder, settings, notify)
    for name in (SUMMARIES, INBOX):
        files.make_folder(folder.file(name))
    folder.trust()
