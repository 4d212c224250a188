"""The supported coding agents. They differ little, so each is a record used by shared code."""

import os
from typing import Literal, NamedTuple

from tiermem.system import files


class Agent(NamedTuple):
    name: str
    folder: str  # of its settings, in the home folder or in a project
    home_variable: str  # the environment variable that overrides where that folder is
    settings: str
    project_settings: str
    advice: tuple[str, ...] = ()
    inside_home: str = ""  # subfolder of `home_variable` that holds the settings, if any
    project_variable: str = ""
    project_folder: str = ""  # if that has another name than `folder`
    # Claude Code's groups of hooks, a plain list of commands, or one with a field for each shell.
    layout: Literal["groups", "commands", "shells"] = "groups"
    script: str = ""  # a plug-in of ours that runs the hooks, as the host has none
    instructions: tuple[str, ...] = ("AGENTS.md",)  # the files that it loads by itself
    on_start: str = "SessionStart"
    on_prompt: str = "UserPromptSubmit"
    on_reply: str = "Stop"
    on_compaction: str | None = "PostCompact"
    on_command: str = "PostToolUse"  # fires after a failed command; in some hosts, after any
    on_end: str = "SessionEnd"
    shells: str = "Bash"  # the tools for which `on_command` is wanted
    has_subagents: bool = True
    may_skip_start: bool = False
    adds_to_prompts: bool = True
    session_field: str = "session_id"
    reply_field: str = "last_assistant_message"
    reply_mark: str = ""  # if the event lacks the reply: transcript text that marks its end
    context_field: str = ""  # top-level output key for context; empty for Claude Code's format
    has_allow_list: bool = False  # of commands that need no approval, in its settings

    @property
    def events(self) -> list[str]:
        turn = (self.on_prompt, self.on_reply, self.on_compaction, self.on_command)
        subagents = ("SubagentStart", "SubagentStop") * self.has_subagents
        return [self.on_start, *filter(None, turn), *subagents, self.on_end]

    def home(self, project: str | None = None) -> str:
        """The folder of the user's settings, or of that project's."""
        if project is not None:
            return os.path.abspath(os.path.join(project, self.project_folder or self.folder))
        if moved := os.environ.get(self.home_variable):
            return os.path.abspath(os.path.join(moved, self.inside_home))
        return os.path.abspath(os.path.expanduser(f"~/{self.folder}"))

    def settings_path(self, project: str | None = None) -> str:
        name = self.settings if project is None else self.project_settings
        return os.path.join(self.home(project), name)

    def is_installed(self, cwd: str) -> bool:
        """Whether `install` has wired it, for the user or for that project."""
        paths = (
            self.settings_path(),
            self.settings_path(os.environ.get(self.project_variable) or cwd),
        )
        return any(f" hook {self.name} --dir ".encode() in files.read_start(path) for path in paths)

    def loaded_files(self, cwd: str) -> list[str]:
        """The instruction files in its own folder, and from the working folder up to its root."""
        folders = [self.home(), cwd]
        while not os.path.exists(f"{folders[-1]}/.git") and os.path.dirname(cwd) != cwd:
            folders.append(cwd := os.path.dirname(cwd))
        paths = (os.path.join(folder, name) for folder in folders for name in self.instructions)
        return list(filter(os.path.isfile, paths))


AGENTS = {
    "claude-code": Agent(
        "claude-code",
        folder=".claude",
        home_variable="CLAUDE_CONFIG_DIR",
        settings="settings.json",
        project_settings="settings.local.json",
        project_variable="CLAUDE_PROJECT_DIR",
        on_command="PostToolUseFailure",
        shells="Bash|PowerShell",
        instructions=("CLAUDE.md", "CLAUDE.local.md", ".claude/CLAUDE.md"),
        has_allow_list=True,
        advice=("The skill may read and add without asking you. To erase or change, it asks.",),
    ),
    "codex": Agent(
        "codex",
        folder=".codex",
        home_variable="CODEX_HOME",
        settings="hooks.json",
        project_settings="hooks.json",
        advice=(
            "Codex runs a hook only once you trust it: start it, and review them in /hooks.",
            "For the skill to work inside its sandbox, add the memory folder to "
            "sandbox_workspace_write.writable_roots in its config.toml.",
        ),
    ),
    "gemini": Agent(
        "gemini",
        folder=".gemini",
        home_variable="GEMINI_CLI_HOME",
        inside_home=".gemini",
        settings="settings.json",
        project_settings="settings.json",
        project_variable="GEMINI_PROJECT_DIR",
        on_prompt="BeforeAgent",
        on_reply="AfterAgent",
        on_compaction=None,
        on_command="AfterTool",
        shells="run_shell_command",
        has_subagents=False,
        reply_field="prompt_response",
        instructions=("GEMINI.md",),
    ),
    "qwen": Agent(
        "qwen",
        folder=".qwen",
        home_variable="QWEN_HOME",
        settings="settings.json",
        project_settings="settings.json",
        project_variable="QWEN_PROJECT_DIR",
        instructions=("QWEN.md", "AGENTS.md"),
        on_command="PostToolUseFailure",
        shells="run_shell_command",
        may_skip_start=True,
    ),
    "copilot": Agent(
        "copilot",
        folder=".copilot",
        home_variable="COPILOT_HOME",
        settings="hooks/memory-manager.json",
        project_settings="hooks/memory-manager.json",
        project_folder=".github",
        layout="shells",
        instructions=("AGENTS.md", ".github/copilot-instructions.md"),
        on_compaction=None,
        has_subagents=False,
        reply_mark="agentStop",
        context_field="additionalContext",
    ),
    "opencode": Agent(
        "opencode",
        folder=".config/opencode",
        home_variable="XDG_CONFIG_HOME",
        inside_home="opencode",
        settings="plugins/memory-manager.json",
        project_settings="plugins/memory-manager.json",
        project_folder=".opencode",
        layout="commands",
        script="opencode_plugin.js",
        on_compaction=None,
        on_command="PostToolUseFailure",
    ),
    "cursor": Agent(
        "cursor",
        folder=".cursor",
        home_variable="",
        settings="hooks.json",
        project_settings="hooks.json",
        project_variable="CURSOR_PROJECT_DIR",
        advice=("This follows Cursor's documented events, and has not been run with Cursor.",),
        layout="commands",
        on_start="sessionStart",
        on_prompt="beforeSubmitPrompt",
        on_reply="afterAgentResponse",
        on_compaction=None,
        on_command="postToolUse",
        on_end="sessionEnd",
        has_subagents=False,
        adds_to_prompts=False,
        session_field="conversation_id",
        reply_field="text",
        context_field="additional_context",
    ),
}
