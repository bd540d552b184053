"""The child process that alone opens cards, and so alone may need privileges."""

from flasher.writer.child import main

__all__ = ["main"]
