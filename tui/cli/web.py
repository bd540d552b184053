"""`--web` and `--listen`, which serve a command's pages for as long as it runs."""

import contextlib
from collections.abc import AsyncIterator
from pathlib import Path

import click

from assets.core.events import Emit, Event, Note
from assets.system.browser import open_browser
from demos.board.board import Board, open_board
from demos.run.status import Status
from tui.cli.options import Decorator
from tui.cli.output import Output
from tui.text.blocks import qr_code
from tui.text.legend import OPEN_TO_NETWORK


class BoardLink(Event, frozen=True):
    EVENT = "web"

    url: str


class ShowLinks(BoardLink, frozen=True):
    visitor_url: str


def web_options(what: str) -> Decorator:
    """Gives `web` and `listen`. The second implies the first."""
    web = click.option("--web", is_flag=True, help=f"Serve {what} to a browser on this computer.")
    help = "As --web, but at this address, for a tablet. Prints a QR code."
    return lambda command: web(click.option("--listen", metavar="HOST[:PORT]", help=help)(command))


@contextlib.asynccontextmanager
async def board_page(
    out: Output, address: str | None, listen: str | None, opens: bool = False
) -> AsyncIterator[tuple[str, Emit]]:
    """Gives the board's name for the verbs, and where to pass their events on."""
    async with (
        open_board(address, asker=out, emit=out.emit, shared=True) as board,
        pages(out, board, listen, opens) as to_page,
    ):
        yield board.name, to_page


@contextlib.asynccontextmanager
async def pages(
    out: Output, subject: Board | Path, listen: str | None, opens: bool = False
) -> AsyncIterator[Emit]:
    """Prints the links, and gives where to pass events on.

    If it `opens`, a browser gets the first page as soon as a demo runs.
    """
    from webui.server import serve

    async with serve(subject, listen) as server:
        first, *staff = server.links.values()
        out.emit(ShowLinks(staff[0], first) if staff else BoardLink(first))
        if server.listener.has_no_network:
            text = (
                "This computer is on no network, so a tablet cannot use the link. Join one first."
            )
            out.emit(Note(text, "warning"))
        elif not server.listener.is_local:
            out.emit(Note(OPEN_TO_NETWORK, "warning"))
            for row in () if out.as_json else qr_code(first):
                click.secho(row, fg="black", bg="bright_white")
        for name, link in server.links.items():
            out.say(f"{name}: {link}")

        def follow(event: Event) -> None:
            nonlocal opens
            server.follow(event)
            if opens and isinstance(event, Status) and event.state == "running":
                opens = False
                open_browser(server.link_for_once(next(iter(server.pages.values()))))

        yield follow
