"""An OpenAI-compatible endpoint, as the settings name it."""

import re
from typing import NamedTuple

ZHIPU_KEYS = ("ZAI_API_KEY", "ZHIPUAI_API_KEY")


class Endpoint(NamedTuple):
    url: str
    model: str
    key_name: str | None
    key: str | None
    timeout: float

    @property
    def is_local(self) -> bool:
        pattern = r"https?://(localhost|127(\.\d+){3}|\[::1\])(:\d+)?(/|$)"
        return re.match(pattern, self.url) is not None

    @property
    def lacks_key(self) -> bool:
        return bool(self.key_name) and not self.key and not self.is_local

    def __repr__(self) -> str:
        return f"{self.model} at {re.sub(r'//[^/]*@', '//', self.url)}"
