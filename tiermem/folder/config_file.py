"""Reading, checking and writing a config.yaml."""

import difflib
import json
import math
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

import yaml

from tiermem.errors import ConfigError, InputError
from tiermem.folder.endpoint import LLM_CHOICES, PROGRAMS, ZHIPU_KEYS
from tiermem.folder.layout import CONFIG, Folder
from tiermem.records import Json, Notify
from tiermem.system import files

_CHOICES = {"long_term.backend": ("chromadb", "exact"), "storage.backend": ("sqlite", "postgres")}
_FRACTIONAL = ("timeout", "idle_seconds", "quiet_minutes", "deadline")
_LARGEST = 10**9
_PRESETS = {
    **{name: (name, None, None) for name in PROGRAMS},
    "zhipu": ("https://open.bigmodel.cn/api/paas/v4", "ZAI_API_KEY", "glm-4.7-flash"),
    "openai": ("https://api.openai.com/v1", "OPENAI_API_KEY", "gpt-6-luna"),
    "ollama": ("http://localhost:11434/v1", None, "qwen2.5"),
    "none": (None, None, None),
}
_STARTER = (
    *("short_term.enabled", "short_term.window_size", "short_term.max_tokens"),
    *("medium_term.enabled", "medium_term.summary_threshold"),
    *("long_term.enabled", "long_term.backend", "long_term.top_k", "long_term.min_relevance"),
)
_HEADER = """\
# Settings of this memory folder. Keys left out keep the defaults; `status` names that file.
# For notes and summaries by a model, see --llm in `init --help`.
"""
_ANY_HEADER = r"\A# Settings of this memory folder.*\n# For .*summaries by a model.*"


class _Loader(yaml.SafeLoader):
    """Refuses a repeated key, of which PyYAML would silently keep the last."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if (name := str(key.value).lower()) in seen:
                raise yaml.MarkedYAMLError(None, None, f"{name} is given twice", key.start_mark)
            seen.add(name)
        return super().construct_mapping(node, deep)


def load_yaml(path: str) -> Any:
    try:
        text = files.read_text(path)
        return yaml.load(text, _Loader)
    except UnicodeError:
        raise ConfigError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except yaml.MarkedYAMLError as error:
        problem, mark = str(error.problem), error.problem_mark
        if mark and text[mark.index : mark.index + 1] == "\t":
            problem = "a tab is not allowed in YAML; use spaces"
        raise ConfigError(f"{path}, line {mark.line + 1 if mark else 1}: {problem}.") from None
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise ConfigError(f"{path} is not valid YAML: {str(error).splitlines()[0]}") from None


def suggestion(word: str, known: Iterable[str]) -> str:
    """A sentence naming the nearest known word, or nothing."""
    nearest = difflib.get_close_matches(word, list(known), 1)
    return f" Did you mean {nearest[0]}?" if nearest else ""


def read_defaults() -> Json:
    return dict(_flatten(load_yaml(files.packaged(CONFIG))["memory"]))


def read(path: str, defaults: Json) -> Json:
    """The settings that a file gives, by dotted name."""
    document = load_yaml(path)
    if not isinstance(document, dict | None):
        raise ConfigError(f"{path} must hold settings under a line `memory:`.")
    sections = {"memory", *(f"memory.{key.split('.')[0]}" for key in defaults)}
    own = {}
    for name, value in _flatten(document or {}):
        key = name.removeprefix("memory.")
        if name in sections:
            if value is not None:
                raise ConfigError(f"{path}: {name} must be a section with keys under it.")
        elif key not in defaults or key == name:
            by_leaf = {known.split(".")[-1]: known for known in defaults}
            leaf = difflib.get_close_matches(key.split(".")[-1], by_leaf, 1)
            near = difflib.get_close_matches(key, defaults, 1, 0.75) or [by_leaf[x] for x in leaf]
            hint = f" Did you mean memory.{near[0]}?" if near else ""
            raise ConfigError(f"{path}: {name} is not a setting.{hint}")
        elif value is not None and value != "":
            try:
                own[key] = _checked(key, value, defaults[key])
            except ValueError as wanted:
                shown = "" if key.endswith(("url", "key_env", "body")) else f", not {value!r}"
                raise ConfigError(f"{path}: {name} must be {wanted}{shown}.") from None
    if own.get("llm.api_key_env") not in (None, *ZHIPU_KEYS) and "llm.base_url" not in own:
        raise ConfigError(f"{path}: memory.llm.api_key_env needs its memory.llm.base_url too.")
    return own


def _flatten(mapping: dict[Any, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in mapping.items():
        name = prefix + str(key).strip().lower()
        if isinstance(value, dict) and name.count(".") < 2:
            yield from _flatten(value, f"{name}.")
        else:
            yield name, value


def _checked(key: str, value: Any, default: Any) -> Any:
    """The value in its proper type. A ValueError describes what was wanted."""
    word = str(value).strip().lower()
    if isinstance(default, bool):
        if word not in ("true", "false"):
            raise ValueError("true or false")
        return word == "true"
    if isinstance(default, int | float):
        number = float(word) if re.fullmatch(r"\d+(?:\.\d*)?|\.\d+", word) else math.nan
        if key == "long_term.min_relevance":
            if not number <= 1:
                raise ValueError("a number from 0 to 1")
        elif key.endswith(_FRACTIONAL):
            if not 0 < number <= _LARGEST:
                raise ValueError("a number above 0")
        elif not (1 <= number <= _LARGEST and number.is_integer()):
            raise ValueError(f"a whole number from 1 to {_LARGEST:,}")
        return int(number) if number.is_integer() else number
    if key in _CHOICES:
        if word not in _CHOICES[key]:
            raise ValueError(" or ".join(_CHOICES[key]))
        return word
    if key == "llm.extra_body":
        return _request_fields(value)
    if not isinstance(value, str):
        raise ValueError("text")
    if key == "llm.base_url" and word in PROGRAMS:
        return word
    if key.endswith("base_url") and not value.startswith(("http://", "https://", "${")):
        raise ValueError("a URL that starts with http:// or https://")
    if key.endswith("key_env") and not re.fullmatch(r"[A-Za-z_]\w*", value):
        raise ValueError("the name of an environment variable, not the key itself")
    return value.strip()


def _request_fields(value: Any) -> Json:
    if isinstance(value, dict) and not value.keys() & {"model", "messages", "stream"}:
        with suppress(TypeError, ValueError, RecursionError):
            return dict(json.loads(json.dumps(value, allow_nan=False)))
    raise ValueError("a mapping of JSON values, without model, messages and stream")


def llm_settings(choice: str | None, model: str | None, key_name: str | None) -> Json:
    """The changes to the settings for a preset's name or an endpoint's URL."""
    if choice is None:
        if model or key_name:
            raise InputError("--model and --key-env go with --llm.")
        return {}
    if choice.lower() not in _PRESETS and not re.fullmatch(r"https?://[^\s/]\S*", choice):
        raise InputError(f"--llm takes {LLM_CHOICES}, not {choice!r}.")
    url, preset_key, preset_model = _PRESETS.get(choice.lower(), (choice, None, None))
    if model and url in (None, "openclaw"):
        raise InputError(f"--llm {choice} takes no --model.")
    if key_name and url in (None, *PROGRAMS):
        raise InputError(f"--llm {choice} takes no --key-env.")
    if key_name and not re.fullmatch(r"[A-Za-z_]\w*", key_name):
        raise InputError("--key-env takes the name of an environment variable, not the key.")
    return {
        "llm.base_url": url,
        "llm.api_key_env": key_name or preset_key,
        "medium_term.summary_model": model or preset_model,
    }


def write(folder: Folder, changes: Json, notify: Notify) -> None:
    """Create the folder's file, or change keys in it. None removes a key."""
    path, defaults = folder.file(CONFIG), read_defaults()
    exists = os.path.exists(path)
    before = read(path, defaults) if exists else {key: defaults[key] for key in _STARTER}
    if changes.get("llm.base_url", before.get("llm.base_url")) != before.get("llm.base_url"):
        changes = {"llm.extra_body": None} | changes  # it was for the other provider
    after = {key: value for key, value in (before | changes).items() if value is not None}
    if exists and after == before:
        return
    if exists and "#" in re.sub(_ANY_HEADER, "", text := files.read_text(path)):
        backup = files.unused_name(f"{path}.backup")
        files.write_text(backup, text)
        notify(f"Rewrote {path} with your settings; the copy with your comments is {backup}.")
    files.write_text(path, _rendered(after))


def _rendered(settings: Json) -> str:
    sections: Json = {}
    for key, value in settings.items():
        section, name = key.split(".")
        sections.setdefault(section, {})[name] = value
    return _HEADER + yaml.safe_dump({"memory": sections}, sort_keys=False, allow_unicode=True)


def convert_json(folder: Folder, notify: Notify) -> None:
    """Carry the settings in the earlier script's config.json over into config.yaml."""
    path, defaults, settings = folder.file("config.json"), read_defaults(), {}
    try:
        document = json.loads(files.read_text(path))
        given = dict(_flatten(document.get("memory", document)))
    except (ValueError, AttributeError):
        notify(f"{path} does not parse, so its settings were not taken over.")
        return
    for key in given.keys() & defaults.keys():
        try:
            settings[key] = _checked(key, given[key], defaults[key])
        except ValueError as wanted:
            notify(f"{path}: {key} was not taken over, as it must be {wanted}.")
    if settings:
        write(folder, settings, notify)
        notify(f"Took over the settings of {path}; change them in {CONFIG} from now on.")
