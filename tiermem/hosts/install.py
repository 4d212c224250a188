"""Putting the skill in a host's folder and wiring its hooks, and taking both out again."""

import json
import os
import re
import shlex
import shutil
import sys
from abc import ABC, abstractmethod
from contextlib import suppress

from tiermem.folder import locating
from tiermem.folder.layout import Folder
from tiermem.hosts import settings
from tiermem.hosts.agents import AGENTS, Agent
from tiermem.hosts.settings import UneditableError, drop_empty, section
from tiermem.records import Json
from tiermem.system import files

NAME = "memory-manager"
_MARK = "Written by `memory-manager install`."
_SKILL_FOLDER = r"\{baseDir\}|\$\{CLAUDE_SKILL_DIR\}"
SHIM = '''#!/usr/bin/env python3
"""{mark}"""

import os
import sys

for name, value in {environment!r}.items():
    os.environ.setdefault(name, value)
command = {command!r}
if sys.platform == "win32":  # its execv returns at once, and splits arguments at spaces
    import subprocess

    sys.exit(subprocess.call(command + sys.argv[1:]))
os.execv(command[0], command + sys.argv[1:])
'''


def program() -> list[str]:
    """The command line that runs this installation, independent of the host's PATH."""
    root = os.path.dirname(files.PACKAGE)
    if os.path.dirname(files.packaged("SKILL.md")) == root:
        return [sys.executable, os.path.join(root, "memory_manager.py")]
    return [sys.executable, "-P", "-m", "tiermem"]


def typed_command(arguments: list[str]) -> str:
    """What to type in a terminal for this very installation."""
    found = os.path.realpath(shutil.which(NAME) or os.sep)
    is_on_path = os.path.dirname(found) == os.path.realpath(os.path.dirname(sys.executable))
    words = [*([NAME] if is_on_path else program()), *arguments]
    return for_powershell(words) if sys.platform == "win32" else shlex.join(words)


class Host(ABC):
    name: str
    settings_path: str
    skill: str
    workspace: str | None = None
    is_projects = False  # it is installed for one project alone

    def __init__(self, options: dict[str, str]) -> None:
        self.options = options  # dir, and any of agent, user and key_file

    def hook_command(self) -> list[str]:
        options = {"dir": self.options["dir"]} | self.options
        flags = [word for k, v in options.items() for word in (f"--{k.replace('_', '-')}", v)]
        return [*program(), "hook", self.name, *flags]

    def own_files(self) -> dict[str, str]:
        """The text of each file that installing writes. A skill folder of the user's is kept."""
        shim = os.path.join(self.skill, "scripts", "memory_manager.py")
        if os.path.lexists(f"{self.skill}/SKILL.md") and not (
            os.path.exists(shim) and _MARK in files.read_text(shim)
        ):
            return {}
        environment = {f"MEMORY_MANAGER_{k.upper()}": v for k, v in self.options.items()}
        environment["MEMORY_MANAGER_SKILL"] = "1"
        skill = files.read_text(files.packaged("SKILL.md"))
        if sys.platform == "win32":
            skill = skill.replace("python3 ", "python ")
        return {
            shim: SHIM.format(mark=_MARK, environment=environment, command=program()),
            f"{self.skill}/SKILL.md": re.sub(
                _SKILL_FOLDER, lambda _: shlex.quote(self.skill), skill
            ),
        }

    @abstractmethod
    def wire(self, config: Json) -> None: ...

    @abstractmethod
    def unwire(self, config: Json) -> None: ...

    @abstractmethod
    def advice(self) -> list[str]: ...


class CodingAgent(Host):
    def __init__(self, agent: Agent, options: dict[str, str], project: bool) -> None:
        super().__init__(options)
        self.name, self._agent, self.is_projects = agent.name, agent, project
        place = "." if project else None
        self.settings_path = agent.settings_path(place)
        self.skill = os.path.join(agent.home(place), "skills", NAME)

    def own_files(self) -> dict[str, str]:
        if not self._agent.script:
            return super().own_files()
        script = files.read_text(os.path.join(os.path.dirname(__file__), self._agent.script))
        return super().own_files() | {f"{os.path.splitext(self.settings_path)[0]}.js": script}

    def _entries(self) -> dict[str, Json]:
        """What each event's list gets."""
        agent, words = self._agent, self.hook_command()
        # Python exits 2 if the program is gone, and on that status the hosts erase the prompt.
        bash, powershell = f"{shlex.join(words)} || true", f"{for_powershell(words)}; exit 0"
        is_windows = sys.platform == "win32"
        hook: Json = {"command": powershell if is_windows else bash}
        if agent.layout == "shells":
            hook = {"type": "command", "powershell" if is_windows else "bash": hook["command"]}
        if agent.layout != "groups":
            return dict.fromkeys(agent.events, hook)
        if is_windows:
            hook |= (
                {"commandWindows": powershell} if agent.name == "codex" else {"shell": "powershell"}
            )
        entries = {event: {"hooks": [{"type": "command"} | hook]} for event in agent.events}
        return entries | {agent.on_command: entries[agent.on_command] | {"matcher": agent.shells}}

    def wire(self, config: Json) -> None:
        if self._agent.layout != "groups":
            config.setdefault("version", 1)
        hooks, entries = section(config, "hooks", dict), self._entries()
        if not all(entry in section(hooks, event, list) for event, entry in entries.items()):
            self._unhook(config)
            for event, entry in entries.items():
                section(section(config, "hooks", dict), event, list).append(entry)
        if rules := self._rules():
            allowed = section(section(config, "permissions", dict), "allow", list)
            allowed += [rule for rule in rules if rule not in allowed]

    def unwire(self, config: Json) -> None:
        self._unhook(config)
        permissions, rules = config.get("permissions"), self._rules()
        allowed = permissions.get("allow") if isinstance(permissions, dict) else None
        if isinstance(allowed, list) and any(rule in allowed for rule in rules):
            allowed[:] = [rule for rule in allowed if rule not in rules]
            drop_empty(config["permissions"], "allow")
            drop_empty(config, "permissions")

    def _rules(self) -> list[str]:
        """The permission rules to add to the host's allow list.

        The skill's own `allowed-tools` last for one turn only, and loading the skill would itself
        ask the user for permission.
        """
        skill = self.own_files().get(f"{self.skill}/SKILL.md") if self._agent.has_allow_list else ""
        return [f"Skill({NAME})", *re.findall(r"(?m)^  (Bash\(.*\))$", skill)] if skill else []

    def _unhook(self, config: Json) -> None:
        hooks = section(config, "hooks", dict)
        for event in self._agent.events:
            for group in list(groups := section(hooks, event, list)):
                listed = group.get("hooks") if isinstance(group, dict) else None
                if _is_our_hook(group):
                    groups.remove(group)
                elif ours := [hook for hook in listed or [] if _is_our_hook(hook)]:
                    group["hooks"] = [hook for hook in group["hooks"] if hook not in ours]
                    if not group["hooks"]:
                        groups.remove(group)
        drop_empty(hooks, *self._agent.events)
        drop_empty(config, "hooks")

    def wired_folder(self) -> str | None:
        """The store that its hooks use now."""
        with suppress(UneditableError, AttributeError, LookupError, TypeError, ValueError, OSError):
            groups = settings.read(self.settings_path)["hooks"][self._agent.on_start]
            hooks = (hook for group in groups for hook in group.get("hooks", [group]))
            words = shlex.split(_command(next(filter(_is_our_hook, hooks), {})))
            if locating.is_store(folder := words[words.index("--dir") + 1].rstrip(";")):
                return folder
        return None

    def advice(self) -> list[str]:
        lines = ["Each project recalls its own conversations. It takes effect in the next session."]
        if self.is_projects and ".local." not in self._agent.project_settings:
            lines.append(f"{self.settings_path} names paths of this machine, so do not commit it.")
        return [*lines, *self._agent.advice]


def for_powershell(words: list[str]) -> str:
    """Quote a command for PowerShell, which treats curly quotes as straight ones.

    Plain words such as `hook` stay unquoted, so that we can recognise our command later.
    """
    quoted = (
        word
        if re.fullmatch(r"[a-z-]+", word)
        else "'" + re.sub("['‘’‚‛]", r"\g<0>\g<0>", word) + "'"
        for word in words
    )
    return " ".join(["&", *quoted])


def _command(hook: Json) -> str:
    return str(hook.get("command") or hook.get("bash") or hook.get("powershell"))


def _is_our_hook(hook: object) -> bool:
    pattern = rf"(memory[_-]manager(\.py)?|tiermem)'? hook ({'|'.join(AGENTS)})\b"
    return isinstance(hook, dict) and re.search(pattern, _command(hook)) is not None


class OpenClaw(Host):
    name = "openclaw"

    def __init__(self, options: dict[str, str]) -> None:
        super().__init__(options)
        home = os.path.expanduser(os.environ.get("OPENCLAW_STATE_DIR") or "~/.openclaw")
        self.settings_path = os.environ.get("OPENCLAW_CONFIG_PATH") or f"{home}/openclaw.json"
        self._config: Json = {}
        with suppress(UneditableError):
            self._config = settings.read(self.settings_path)
        self.workspace = f"{home}/workspace"
        with suppress(KeyError, TypeError):
            self.workspace = os.path.expanduser(self._config["agents"]["defaults"]["workspace"])
        self.skill = f"{self.workspace}/skills/{NAME}"
        self._plugin = f"{home}/plugins/{NAME}"

    def own_files(self) -> dict[str, str]:
        source = os.path.join(os.path.dirname(__file__), "openclaw_plugin")
        plugin = {name: files.read_text(f"{source}/{name}") for name in sorted(os.listdir(source))}
        plugin["command.json"] = json.dumps(self.hook_command()) + "\n"
        return super().own_files() | {
            f"{self._plugin}/{name}": text for name, text in plugin.items()
        }

    def wire(self, config: Json) -> None:
        plugins = section(config, "plugins", dict)
        if self._plugin not in (paths := section(section(plugins, "load", dict), "paths", list)):
            paths.append(self._plugin)
        # Starting an allow-list would switch off every plug-in that is not on it.
        if plugins.get("allow") and NAME not in section(plugins, "allow", list):
            plugins["allow"].append(NAME)
        entry = section(section(plugins, "entries", dict), NAME, dict)
        entry["enabled"] = True
        section(entry, "hooks", dict)["allowConversationAccess"] = True

    def unwire(self, config: Json) -> None:
        plugins = section(config, "plugins", dict)
        load = section(plugins, "load", dict)
        load["paths"] = [path for path in section(load, "paths", list) if path != self._plugin]
        if NAME in (plugins.get("allow") or []):
            plugins["allow"].remove(NAME)
        section(plugins, "entries", dict).pop(NAME, None)
        drop_empty(load, "paths")
        drop_empty(plugins, "load", "entries")
        drop_empty(config, "plugins")

    def advice(self) -> list[str]:
        lines = [
            "Each sender has a memory of their own. Yours is the one the CLI uses. On a channel, "
            "OpenClaw's commands.ownerAllowFrom says which sender you are."
        ]
        if self._config.get("session", {}).get("dmScope", "main") == "main":
            lines.append(
                "If others can message the agent, set session.dmScope to per-channel-peer. "
                "Without that, OpenClaw itself shows them all one conversation."
            )
        return [*lines, "Restart the gateway to load the plug-in."]


def choose_folder(host: Host, dir: str | None) -> Folder:
    """Choose the memory folder for `install`.

    In order: the folder that was named, the workspace's, the one that an already installed host
    uses, and the one that a command in this terminal would use.
    """
    if named := locating.named(dir):
        return named
    if host.workspace and locating.is_store(f"{host.workspace}/memory"):
        return Folder(f"{host.workspace}/memory")
    for name in () if host.is_projects else sorted(AGENTS, key=lambda name: name != host.name):
        if shared := CodingAgent(AGENTS[name], {}, project=False).wired_folder():
            return Folder(shared)
    found = locating.locate(None)
    return found if found.is_trusted() else locating.personal()


def apply(host: Host, *, remove: bool, dry_run: bool) -> Json:
    """Returns the files that are `changed`, the settings' `backup`, and what is left `by_hand`."""
    result: Json = {"changed": [], "backup": None, "by_hand": None}
    try:
        new_settings = settings.edited(host.settings_path, host.unwire if remove else host.wire)
    except UneditableError as reason:
        new_settings, ours = None, dict[str, object]()
        host.wire(ours)
        result["by_hand"] = {"file": host.settings_path, "reason": str(reason), "settings": ours}
    # A host that is still wired to our files may fail to start without them.
    if remove and result["by_hand"]:
        if re.search(f"plugins/{NAME}|hook {host.name}", files.read_text(host.settings_path)):
            return result
        result["by_hand"] = None
    for path, text in host.own_files().items():
        present = files.read_text(path) if os.path.exists(path) else None
        if present == (None if remove else text):
            continue
        result["changed"].append(path)
        if remove and not dry_run:
            os.unlink(path)
            with suppress(OSError):
                os.rmdir(os.path.dirname(path))
        elif not dry_run:
            files.make_folder(os.path.dirname(path))
            files.write_text(path, text)
    if new_settings:
        result["changed"].append(host.settings_path)
    if new_settings and not dry_run:
        ending = f"with-{NAME}" if remove else f"before-{NAME}"
        result["backup"] = settings.write(host.settings_path, new_settings, ending)
    return result
