"""An OpenAI-compatible endpoint, or the user's Claude Code, as the settings name it."""

import re
from typing import NamedTuple

ZHIPU_KEYS = ("ZAI_API_KEY", "ZHIPUAI_API_KEY")
CLAUDE_CODE = "claude-code"  # in place of a URL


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
        """Of a conversation in one prompt. Ollama may read as few as 2,048, and cuts the rest."""
        return 1400 if self.is_local or ":11434" in self.url else 6000

    def __repr__(self) -> str:
        if self.url == CLAUDE_CODE:
            return f"{self.model} through your Claude Code"
        return f"{self.model} at {re.sub(r'//[^/]*@', '//', self.url.partition('?')[0])}"
