"""An OpenAI-compatible endpoint, or a program of the user's, as the settings name it."""

import re
from typing import NamedTuple

from tiermem.records import derived_id

ZHIPU_KEYS = ("ZAI_API_KEY", "ZHIPUAI_API_KEY")
LLM_CHOICES = "claude-code, codex, openclaw, zhipu, openai, ollama, a URL or none"
# What may stand in place of a URL: the program's name, its command, and how to sign in to it.
PROGRAMS = {
    "claude-code": ("Claude Code", "claude", "auth login"),
    "codex": ("Codex", "codex", "login"),
    "openclaw": ("OpenClaw", "openclaw", "models auth login"),
}


class Endpoint(NamedTuple):
    url: str
    model: str
    key_name: str | None
    key: str | None
    timeout: float
    extra_body: str = "{}"  # as JSON

    @property
    def is_local(self) -> bool:
        pattern = r"https?://(localhost|127(\.\d+){3}|\[::1\])(:\d+)?(/|$)"
        return re.match(pattern, self.url) is not None

    @property
    def lacks_key(self) -> bool:
        return bool(self.key_name) and not self.key and not self.is_local

    @property
    def part_tokens(self) -> int:
        """How many tokens of a conversation to put in one prompt.

        Ollama's context may be as small as 2,048 tokens, and it cuts off the rest.
        """
        return 1400 if ":11434" in self.url else 6000

    def __repr__(self) -> str:
        if self.url in PROGRAMS:
            return f"{self.model or 'the default model'} through your {PROGRAMS[self.url][0]}"
        return f"{self.model} at {re.sub(r'//[^/]*@', '//', self.url.partition('?')[0])}"


def llm_setting(endpoint: Endpoint | None) -> str:
    """A hash of the LLM settings, stored with a failure to show which settings failed."""
    return derived_id(endpoint)
