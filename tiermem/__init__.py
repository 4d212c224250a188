"""Local, quick, bilingual memory for AI agents."""

from typing import TYPE_CHECKING, Any

from tiermem.errors import TiermemError
from tiermem.records import Memory

if TYPE_CHECKING:
    from tiermem.manager import MemoryManager

__version__ = "0.3.0"
__all__ = ["Memory", "MemoryManager", "TiermemError"]


def __getattr__(name: str) -> Any:
    # Loaded on use, so that a hook can start, and report, where a dependency is missing.
    if name != "MemoryManager":
        raise AttributeError(name)
    from tiermem.manager import MemoryManager

    return MemoryManager
