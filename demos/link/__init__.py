"""Running commands on a board, over a serial console or SSH."""

from demos.link.base import Answer, Link, LinkDown

__all__ = ["Answer", "Link", "LinkDown"]
