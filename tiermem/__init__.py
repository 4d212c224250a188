"""Local, quick, bilingual memory for AI agents."""

from tiermem.errors import TiermemError
from tiermem.manager import MemoryManager
from tiermem.records import Memory

__all__ = ["Memory", "MemoryManager", "TiermemError"]
