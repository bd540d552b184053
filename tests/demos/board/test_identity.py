"""Boards that look alike, and host keys."""

import asyncio
import contextlib
import shlex

import pytest

from assets.core.asking import NOBODY
from assets.core.errors import Refused
from assets.core.events import ignore
from demos.board.board import open_board
from demos.board.lockdown import lock_down, undo
from demos.board.network import move_to_ssh
from demos.board.shell import Shell
from demos.link.base import LinkDown
from demos.link.saved import book, forget
from demos.sim import simulated_board, swap_cables
from dpudeck.status import StatusRequest, status
from tests.demos.rig import Person, connected
from tests.support import dpudeck

pytestmark = pytest.mark.slow


async def prefix_at(address, **how):
    async with open_board(address, **how) as board:
        return board.facts.prefix


async def test_three_identical_boards_keep_their_names_when_cables_are_swapped():
    async with contextlib.AsyncExitStack() as stack:
        sims = {}
        for name in ("left", "Mitte ü", "right [2]"):
            sim = sims[name] = await stack.enter_async_context(
                simulated_board(faults=["cloned-card"])
            )
            async with open_board(sim.serial) as board:
                await board.connection.save(name)
        saved = book().load().boards
        assert len({board.id for board in saved}) == 3
        keys = [key for board in saved for key in board.host_keys]
        assert len(set(keys)) == len(keys) >= 3
        first, second, third = sims.values()
        await swap_cables(first, second)
        await swap_cables(first, third)
        for name, sim in sims.items():
            assert await prefix_at(name.upper()) == str(sim.root)


async def test_a_copied_card_gets_an_id_and_keys_of_its_own():
    async with simulated_board() as master, simulated_board() as copy:
        async with open_board(master.serial) as board:
            await board.connection.save("master")
        await copy.clone_card(master)
        await copy.settled()
        async with open_board(copy.serial) as board:
            assert (board.facts.cloned, board.name) == (True, copy.serial)
            with pytest.raises(Refused, match="Another board is saved"):
                await board.connection.save("master")
            await board.connection.save("copy")
    one, other = book().load().boards
    assert one.id != other.id
    assert not set(one.host_keys) & set(other.host_keys)


async def test_a_changed_host_key_is_a_question_and_gets_no_password(monkeypatch):
    async with connected(monkeypatch) as (sim, board):
        await board.setup()
        assert await prefix_at(sim.ssh)
        await sim.inject("new-host-key")
        logins = (await sim.counters()).ssh_logins
        with pytest.raises(Refused, match="another host key") as error:
            await prefix_at(sim.ssh)
        assert (await sim.counters()).ssh_logins == logins
        assert "--forget" in error.value.fix
        assert await prefix_at(sim.ssh, asker=Person(1))
        await sim.inject("new-host-key")
        forget(sim.ssh)
        assert await prefix_at(sim.ssh)


@pytest.mark.parametrize("link", ["serial", "ssh"])
async def test_a_saved_board_with_a_new_card_is_a_question(link, monkeypatch):
    async with simulated_board() as sim:
        monkeypatch.setenv("DPUDECK_PASSWORD", sim.password)
        async with open_board(getattr(sim, link)) as board:
            await board.connection.save("left")
        await sim.inject("reflashed")
        await sim.settled()
        with pytest.raises(Refused):
            await prefix_at("left")
        person = Person(0)
        assert await prefix_at("left", asker=person)
        assert len(person.asked) == 1
        assert await prefix_at("left")


async def test_a_shared_connection_never_passes_to_another_board():
    async with simulated_board() as sim, open_board(sim.serial, shared=True) as board:
        await board.connection.save("left")
        await sim.inject("reflashed")
        await sim.settled()
        for _ in range(2):
            with pytest.raises(Refused, match="is not 'left'"):
                await status(StatusRequest(boards=("left",)), ignore, NOBODY)


async def test_the_advice_for_a_new_card_keeps_the_name(monkeypatch):
    async with connected(monkeypatch) as (sim, board):
        await board.connection.save("left side")
        await sim.inject("reflashed")
        await sim.settled()
        with pytest.raises(Refused) as error:
            await prefix_at("left side")
        for line in error.value.fix.partition("or run: ")[2].split(" && "):
            assert (await asyncio.to_thread(dpudeck, *shlex.split(line)[1:])).status == 0
        assert await prefix_at("left side") == str(sim.root)


async def test_two_commands_give_a_new_card_one_id(monkeypatch):
    async with connected(monkeypatch) as (sim, one), open_board(sim.ssh) as other:
        await asyncio.gather(one.connection.identify(ignore), other.connection.identify(ignore))
        async with open_board(sim.ssh) as third:
            assert one.facts.id == other.facts.id == third.facts.id != ""


async def test_a_board_with_its_own_password_needs_none_after_moving_to_ssh():
    async with simulated_board("uz7ev") as sim:
        async with open_board(sim.serial) as board:
            await board.connection.save("left")
            await move_to_ssh(board)
        async with open_board("left") as board:
            assert (board.link.serial, board.facts.prefix) == (False, str(sim.root))
            await lock_down(board, "a new password")
            await undo(board)
        async with open_board("left") as board:
            assert not board.link.serial


async def test_a_link_lost_while_the_keys_are_renewed_leaves_the_board_known(monkeypatch):
    async with connected(monkeypatch) as (sim, board):
        task = Shell.task

        async def lose_the_answer(shell, name, request, **how):
            answer = await task(shell, name, request, **how)
            if name == "identity":
                raise LinkDown("lost", "Gone.", "Try again.")
            return answer

        monkeypatch.setattr(Shell, "task", lose_the_answer)
        with pytest.raises(LinkDown):
            await board.setup()
        async with open_board(sim.ssh) as again:
            assert again.link.host_key != board.link.host_key
