"""Which nodes there are: the packaged topology.yaml, overridden by the folder's."""

import importlib
import os
import re
import sys
import types
from dataclasses import dataclass, field
from typing import Any

from tiermem.errors import ConfigError
from tiermem.folder.config_file import load_yaml, suggestion
from tiermem.folder.layout import TOPOLOGY, Folder
from tiermem.pipeline.node import Agent, FileDescriptor, FilePattern, Node, matches
from tiermem.records import Json
from tiermem.system import files

EVENTS = ("messages/*.json", "stretches/*.json", "readings/*.json", "inbox/event_*.json")
ENTRY_POINTS = "tiermem.nodes"
_KEYS = {"id": str, "type": str, "enabled": bool, "watch": list, "emit": list, "config": dict}
_LOCK = r"read_only|write_overwrite|append_only|locked_by_[\w-]+"


@dataclass
class Spec:
    id: str
    type: str
    enabled: bool = True
    watch: list[str] = field(default_factory=list)
    emit: list[FileDescriptor] = field(default_factory=list)
    config: Json = field(default_factory=dict)
    factory: Any = None
    interval: float | None = None
    problem: str | None = None  # why it cannot run

    @property
    def is_agent(self) -> bool:
        return self.factory is not None and issubclass(self.factory, Agent)

    @property
    def thinks(self) -> bool:
        return self.is_agent and bool(self.factory.thinks)

    def watches(self, path: str) -> bool:
        own = (f"timers/{self.id}/**", f"clock/{self.id}.json")
        return any(matches(pattern, path) for pattern in (*self.watch, *own))

    def build(self) -> Node:
        node: Node = self.factory(self.id)
        node.config = dict(self.config)
        node.guards = [FilePattern(pattern) for pattern in self.watch] or node.guards
        node.produces = self.emit or node.produces
        node.prepare()
        return node


def stamp(folder: Folder) -> list[object]:
    """Changes when the topology, the folder's own node code, or its trust does."""
    code = folder.file("nodes")
    names = sorted(os.listdir(code)) if os.path.isdir(code) else []
    paths = [folder.file(TOPOLOGY), *(os.path.join(code, name) for name in names)]
    return [folder.is_trusted(), *map(files.signature, paths)]


def load(folder: Folder) -> list[Spec]:
    """A node that cannot be loaded is returned with its problem, and does not stop the others."""
    paths = [os.path.join(os.path.dirname(__file__), TOPOLOGY)]
    if os.path.exists(folder.file(TOPOLOGY)) and folder.is_trusted():
        paths.append(folder.file(TOPOLOGY))
    registry: dict[str, str] = {}
    entries: dict[str, Json] = {}
    for path in paths:
        registered, listed = _read(path)
        registry |= registered
        for entry in listed:
            entry["id"] = next(
                (id for id in entries if id.lower() == entry["id"].lower()), entry["id"]
            )
            earlier = entries.get(entry["id"], {})
            if not earlier and "type" not in entry:  # or a misspelt id would switch nothing off
                hint = suggestion(entry["id"], entries) or " A new node needs a type."
                raise ConfigError(f"{path}: there is no node {entry['id']}.{hint}")
            settings = earlier.get("config", {}) | entry.get("config", {})
            entries[entry["id"]] = earlier | entry | {"config": settings}
    return [_spec(entry, registry, folder) for entry in entries.values()]


def _lowered(path: str, mapping: Any, kinds: dict[str, type], where: str) -> Json:
    if not isinstance(mapping, dict):
        raise ConfigError(f"{path}: {where} must have keys, such as {next(iter(kinds))}.")
    found = {str(key).lower(): value for key, value in mapping.items() if value is not None}
    for key, value in found.items():
        if key not in kinds:
            raise ConfigError(f"{path}: {where} has no key {key}.{suggestion(key, kinds)}")
        if kinds[key] is list and isinstance(value, str):
            found[key] = [value]
        elif not isinstance(value, kinds[key]):
            wanted = {str: "text", bool: "true or false", list: "a list", dict: "a mapping"}
            raise ConfigError(f"{path}: {key} of {where} must be {wanted[kinds[key]]}.")
    return found


def _read(path: str) -> tuple[dict[str, str], list[Json]]:
    document = _lowered(path, load_yaml(path) or {}, {"nodes": list, "types": dict}, "the file")
    listed = enumerate(document.get("nodes", []), 1)
    entries = [_lowered(path, entry, _KEYS, f"node {number}") for number, entry in listed]
    ids = [entry.get("id", "") for entry in entries]
    for number, id in enumerate(ids, 1):
        if not re.fullmatch(r"[\w-]+", id) or ids.count(id) > 1:
            raise ConfigError(f"{path}: node {number} needs an id of its own, in one word.")
    return document.get("types", {}), entries


def _spec(entry: Json, registry: dict[str, str], folder: Folder) -> Spec:
    spec = Spec(entry["id"], entry["type"], entry.get("enabled", True))
    spec.watch, spec.config = [str(pattern) for pattern in entry.get("watch", [])], entry["config"]
    try:
        emitted = entry.get("emit", [])
        spec.emit = [
            FileDescriptor(**e) if isinstance(e, dict) else FileDescriptor(e) for e in emitted
        ]
        if not spec.enabled and not str(registry.get(spec.type)).startswith("tiermem."):
            return spec  # a disabled plug-in's code is not run
        spec.factory = _resolve(spec.type, registry, folder)
        node = spec.build()
        spec.watch, spec.emit = [guard.pattern for guard in node.guards], list(node.produces)
        for descriptor in spec.emit:
            if not isinstance(descriptor.path, str) or not re.fullmatch(_LOCK, descriptor.lock):
                raise ValueError(f"{descriptor.path} has the unknown lock {descriptor.lock!r}")
        for key in ("time_limit", "attempts"):
            if not isinstance(limit := spec.config.get(key, 1), int | float) or limit <= 0:
                raise ValueError(f"config.{key} must be a number above 0")
        spec.interval = node.interval()
    except (Exception, SystemExit) as error:  # a plug-in's code may raise anything
        spec.problem = str(error) if isinstance(error, ValueError) else repr(error)
    return spec


def _resolve(name: str, registry: dict[str, str], folder: Folder) -> Any:
    target = registry.get(name, name)
    if ":" not in target:
        from importlib.metadata import entry_points

        installed = {e.name: e.value for e in entry_points(group=ENTRY_POINTS)}
        if name not in installed:
            raise ValueError(f"unknown type {name}.{suggestion(name, [*registry, *installed])}")
        target = installed[name]
    module_name, _, class_name = target.partition(":")
    own = folder.file("nodes", f"{module_name}.py")
    if folder.is_trusted() and os.path.exists(own):
        module = types.ModuleType(f"tiermem_nodes_{module_name}")
        module.__file__ = own
        sys.modules[module.__name__] = module
        exec(compile(files.read_text(own), own, "exec"), module.__dict__)
    else:
        module = importlib.import_module(module_name)
    found = getattr(module, class_name)
    if not (isinstance(found, type) and issubclass(found, Node)):
        raise ValueError(f"{target} is neither an Agent nor a Router")
    return found
