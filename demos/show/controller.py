"""A whole show, and the things that are done to all of its boards at once."""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from assets.asking import Asker
from assets.errors import DeckError
from assets.events import Emit, Step, ignore
from assets.export import export
from assets.text import plural
from demos import each
from demos.board import Board, open_board
from demos.show import lockdown, report, tile
from demos.show.file import ShowFile, amend, check_show
from demos.show.post import Post, begin

# Returns a few words on how it went.
Action = Callable[[Post, Board], Awaitable[str]]


class Show:
    """Outside `playing`, an action connects to each board for as long as it takes."""

    def __init__(self, plan: ShowFile, path: Path, emit: Emit = ignore) -> None:
        self.plan = plan
        self.path = path
        self.emit = emit
        self.posts = [Post(role, plan, path.parent, emit) for role in plan.boards]
        # Of the latest action on all boards.
        self.outcomes: each.Outcomes = {}
        self._playing = False

    @contextlib.asynccontextmanager
    async def playing(self) -> AsyncIterator[None]:
        """Leaving lets go of the boards, which play on."""
        self._playing = True
        for post in self.posts:
            post.start()
        try:
            yield
        finally:
            self._playing = False
            await asyncio.gather(*(post.release() for post in self.posts))

    def boards(self) -> list[tile.Board]:
        now = time.monotonic()
        return [tile.summarise(post.role.label, post.tile, now) for post in self.posts]

    def warning(self) -> str:
        """What visitors could get in by, if anything."""
        posts = [post for post in self.posts if post.exposed and not post.tile.off]
        who = posts[0].role.label if len(posts) == 1 else plural(len(posts), "board")
        doors = list(dict.fromkeys(door for post in posts for door in post.exposed))
        return lockdown.warning(who, doors) if doors else ""

    async def swap(self, index: int, address: str, asker: Asker) -> None:
        """Gives a role to another board. The file changes only once that board has answered."""
        old = self.posts[index]
        role = replace(old.role, address=address.strip())
        plan = self.plan.with_role(index, role)
        check_show(plan, self.path.parent)
        # The spare may be on the cable that the old board had.
        await old.release()
        try:
            async with open_board(role.address, asker=asker, emit=self.emit) as board:
                await begin(board, role, plan, self.path.parent)
            self._adopt(plan, "address", role.address)
            self.posts[index] = Post(role, plan, self.path.parent, self.emit)
        finally:
            if self._playing:
                self.posts[index].start()
        self.emit(Step(old.role.label, "done", f"now played by {role.address}"))

    async def set_resume(self, resume: bool) -> None:
        """The file follows, or the next start would undo this."""

        async def switch(post: Post, board: Board) -> str:
            if not resume:
                await board.remove_resume()
                return "does not resume after a power cut"
            await begin(board, post.role, self.plan, self.path.parent)
            button = board.facts.model and board.facts.model.power_button
            return f"resumes after a power cut{', once its power button is pressed' * bool(button)}"

        if resume != self.plan.resume:
            self._adopt(replace(self.plan, resume=resume), "resume", resume)
        await self._each(switch)

    async def stop(self) -> None:
        async def stop(post: Post, board: Board) -> str:
            await board.stop()
            return "stopped"

        await self._each(stop)

    async def shut_down(self) -> None:
        async def shut_down(post: Post, board: Board) -> str:
            await (post.shut_down() if self._playing else board.poweroff())
            return each.SHUTTING_DOWN

        await self._each(shut_down, [post for post in self.posts if not post.tile.off])

    async def lock_down(self, password: str | None) -> None:
        """With no password, undoes it."""

        async def change(post: Post, board: Board) -> str:
            try:
                if password is None:
                    await lockdown.undo(board)
                    return "as it was before the lock-down"
                return await lockdown.lock_down(board, password)
            finally:
                with contextlib.suppress(DeckError):
                    post.exposed = await lockdown.exposure(board)

        await self._each(change)

    async def export(self, summary: Path | None, history: Path | None) -> None:
        """A board that does not answer is an error, after the others have been saved."""
        journals = {}

        async def read(post: Post, board: Board) -> str:
            entries = await board.history()
            journals[post] = post.role.label, board.facts.simulated, entries
            return f"{plural(sum(entry.restarts for entry in entries), 'restart')} on record"

        failure = await self._try_each(read, self.posts)
        for path, columns, rows_of in (
            (summary, report.SUMMARY, report.summary_rows),
            (history, report.HISTORY, report.history_rows),
        ):
            if path and journals:
                answered = (journals[post] for post in self.posts if post in journals)
                export(path, columns, [row for journal in answered for row in rows_of(*journal)])
                self.emit(Step("Saved", "done", str(path)))
        if failure:
            raise failure

    def _adopt(self, plan: ShowFile, key: str, value: str | bool) -> None:
        amend(self.path, plan, key, value)
        self.plan = plan
        for post in self.posts:
            post.show = plan

    async def _each(self, action: Action, posts: list[Post] | None = None) -> None:
        if failure := await self._try_each(action, self.posts if posts is None else posts):
            raise failure

    async def _try_each(self, action: Action, posts: list[Post]) -> DeckError | None:
        async def act(post: Post) -> str:
            if self._playing:
                return await action(post, post.connected())
            async with open_board(post.role.address) as board:
                return await action(post, board)

        attempt = partial(each.attempt, emit=self.emit, alone=len(posts) == 1)
        work = {post.role.label: attempt(post.role.label, act(post)) for post in posts}
        self.outcomes = dict(zip(work, await asyncio.gather(*work.values()), strict=True))
        return each.failure(self.outcomes)
