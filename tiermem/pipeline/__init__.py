"""Background work as nodes that pass documents. docs/pipeline.md shows how to write one."""

from tiermem.pipeline.node import Action, Agent, FileDescriptor, FilePattern, FileUpdate, Router

__all__ = ["Action", "Agent", "FileDescriptor", "FilePattern", "FileUpdate", "Router"]
