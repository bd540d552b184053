"""The serial link against each thing that a console does wrong."""

import asyncio
import os
import random
import select
import subprocess

import pytest

from assets.core.errors import DeckError
from assets.core.events import Step
from demos.board.board import open_board
from demos.link import console, console_login
from demos.link.address import parse_address
from demos.link.base import LinkDown
from demos.link.login import Login
from demos.link.port import Port
from demos.sim import simulated_board
from tests.demos.rig import Person, connected
from tests.support import DPUDECK, need, until

AWKWARD = "root@host:~# ZynqMP> login: \nU-Boot 2021.01 {no} [ 1.000000] é\r\n\t'\"$(x)\\\x03=7"


async def check_commands(board, size=1500):
    """Exact output and status, input intact, and nothing run twice."""
    data = random.Random(1).randbytes(size)
    link, home = board.link, board.facts.home
    assert await link.run("cat; echo no >&2; exit 3", stdin=AWKWARD.encode()) == (
        3,
        AWKWARD + "no\n",
    )
    await link.put(data, f"{home}/it's a [file]")
    assert await link.exchange(f"cat {home}/it*", b"", 120) == (0, data)
    for _ in range(3):
        await link.run("echo once >>~/count")
    assert await link.run("cat ~/count") == (0, "once\n" * 3)


@pytest.mark.slow
@pytest.mark.parametrize(
    "faults",
    [
        "",
        "password-login scrambled-username buried-prompt",
        "press-enter bracketed-paste narrow-terminal",
        "slow-resize late-x-noise zero-rows",
        "stuck-uboot kernel-lines lost-silencing",
        "kernel-flood false-prompts",
        "lost-bytes",
        "overrun",
        "one-byte-reads half-typed",
        "busy-console",
        "xoff",
    ],
)
async def test_commands_come_through(faults, monkeypatch):
    monkeypatch.setattr(console_login, "INTERRUPT_AFTER", 5)
    async with connected(monkeypatch, "serial", faults.split()) as (sim, board):
        await check_commands(board, 6000 if "lost-bytes" in faults else 1500)
        assert (await sim.counters()).jtag == 0


@pytest.mark.slow
@pytest.mark.parametrize("faults", ["slow-countdown slow-resize", "password-login late-x-noise"])
async def test_a_boot_is_followed_from_power_on(faults):
    events = []
    async with simulated_board("uz7ev", ["unpowered", *faults.split()]) as sim:
        powering = asyncio.get_running_loop().call_later(0.7, asyncio.create_task, sim.power_on())
        async with open_board(sim.serial, emit=events.append, patience=60) as board:
            assert board.facts.model.id == "uz7ev"
        powering.cancel()
    lines = [event.text for event in events if isinstance(event, console_login.ConsoleLine)]
    assert any("Starting kernel" in line for line in lines)
    assert not any("ZynqMP>" in line for line in lines)


@pytest.mark.slow
async def test_nothing_is_sent_into_a_countdown_that_has_begun():
    events = []
    async with (
        simulated_board(faults=["slow-countdown"]) as sim,
        open_board(sim.serial, emit=events.append),
    ):
        pass
    assert not any("ZynqMP>" in getattr(event, "text", "") for event in events)


@pytest.mark.slow
async def test_an_init_script_that_is_silent_is_not_interrupted(tmp_path, monkeypatch):
    need("socat")
    monkeypatch.setattr(console_login, "INTERRUPT_AFTER", 2)
    (tmp_path / "rc").write_text("sleep 6 && touch finished && PS1='# ' exec bash --norc -i")
    ends = "PTY,link=line,rawer", "EXEC:bash rc,pty,setsid,ctty,stderr"
    with subprocess.Popen(["socat", *ends], cwd=tmp_path) as cable:
        try:
            await until((tmp_path / "line").exists)
            port = Port(parse_address(os.path.realpath(tmp_path / "line")))
            await port.open()
            await console_login.Boot(port, Login()).reach_shell()
            await port.close()
        finally:
            cable.terminate()
    assert (tmp_path / "finished").exists()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("fault", "kind", "words"),
    [
        ("wrong-switch", "link-hung", "set them to SD"),
        ("unplugged", "link-lost", "cable"),
        ("port-busy", "port-busy", "Another program"),
        ("expired-password password-login", "password-change", "new password"),
        ("changed-password password-login", "login-refused", "DPUDECK_PASSWORD"),
    ],
)
async def test_what_cannot_be_mended_is_named(fault, kind, words):
    async with simulated_board(faults=fault.split()) as sim:
        with pytest.raises(DeckError) as error:
            async with open_board(sim.serial, patience=3):
                pass
    assert error.value.kind == kind
    assert words in error.value.message + error.value.fix


@pytest.mark.slow
@pytest.mark.parametrize(
    ("fault", "words"), [("boot-panic", "(?s)panic.*root partition"), ("wifi-hang", "Wi-Fi")]
)
async def test_a_boot_that_stops_is_named(fault, words, monkeypatch):
    monkeypatch.setattr(console_login, "WIFI_QUIET", 2)
    async with connected(monkeypatch, "serial") as (sim, board):
        await sim.inject(fault)
        await sim.inject("reset")
        await sim.settled()
        with pytest.raises(LinkDown, match=words):
            await board.reconnect()


@pytest.mark.slow
async def test_a_port_of_another_group_names_dialout():
    async with simulated_board(faults=["port-denied"]) as sim:
        port, me = Port(parse_address(sim.serial)), os.geteuid()
        os.seteuid(me or 54321)
        try:
            with pytest.raises(DeckError, match="may not open") as error:
                await port.open()
        finally:
            os.seteuid(me)
    assert "dialout" in error.value.fix


@pytest.mark.slow
async def test_a_person_is_asked_for_passwords_which_stay_out_of_the_log():
    events = []
    async with simulated_board(faults=["password-login", "expired-password"]) as sim:
        person = Person("a new secret 1", "a new secret 1")
        async with open_board(sim.serial, asker=person, emit=events.append) as board:
            await sim.inject("reset")
            await sim.settled()
            assert await board.reconnect()
    assert len(person.asked) == 2
    assert "secret" not in repr(events)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("fault", "outage", "rebooted"),
    [("unplug", "lost", False), ("logout", "lost", False), ("reset", "rebooting", True)],
)
async def test_trouble_in_mid_command_fails_it_at_once(fault, outage, rebooted, monkeypatch):
    async with connected(monkeypatch, "serial") as (sim, board):
        running = asyncio.create_task(board.link.run("touch ~/began; sleep 4", timeout=200))
        await until((sim.root / "home/root/began").exists)
        await sim.inject(fault)
        with pytest.raises(LinkDown) as down:
            await running
        assert down.value.outage == outage
        await until(lambda: os.path.exists(sim.serial))
        assert await board.reconnect() == rebooted
        assert await board.link.run("echo back") == (0, "back\n")


@pytest.mark.slow
@pytest.mark.parametrize("fault", ["kernel-hang", "panic"])
async def test_a_dead_kernel_is_told_from_a_lost_link(fault, monkeypatch):
    async with connected(monkeypatch, "serial") as (sim, board):
        monkeypatch.setattr(console, "SILENT_AFTER", 2)
        await sim.inject(fault)
        with pytest.raises(LinkDown) as down:
            await board.link.run("true")
        assert down.value.outage == "hung"


@pytest.mark.slow
async def test_a_slow_or_abandoned_command_leaves_the_console_usable(monkeypatch):
    async with connected(monkeypatch, "serial") as (sim, board):
        with pytest.raises(DeckError, match="did not end"):
            await board.link.run("sleep 500", timeout=1)
        running = asyncio.create_task(board.link.run("touch ~/began; sleep 1; echo late"))
        await until((sim.root / "home/root/began").exists)
        running.cancel()
        assert await board.link.run("echo next") == (0, "next\n")
        assert not any("sleep" in line for line in (await sim.processes()).values())


@pytest.mark.parametrize("turns", range(5))
async def test_a_pulled_cable_is_a_lost_link_however_soon_we_write(turns):
    board_side, our_side = os.openpty()
    port = Port(parse_address(os.ttyname(our_side)))
    await port.open()
    os.close(our_side)
    os.close(board_side)
    for _ in range(turns):
        await asyncio.sleep(0)
    with pytest.raises(LinkDown, match="has gone"):
        await port.write(b"true\r")
        await port.read(10)
    await port.close()


async def test_a_terminal_that_takes_the_bytes_is_named_as_a_cause():
    board_side, terminal = os.openpty()
    port = Port(parse_address(os.ttyname(terminal)))
    await port.open()
    os.write(board_side, b"login: ")
    select.select([terminal], [], [], 10)
    # It runs after the loop has seen the bytes, and before the port reads them.
    asyncio.get_running_loop().call_soon(os.read, terminal, 100)
    with pytest.raises(LinkDown) as down:
        await port.read(10)
    os.close(terminal)
    os.close(board_side)
    assert "terminal program" in down.value.fix


@pytest.mark.parametrize(
    "first", ["[    0.000000] Booting Linux on", "[    0.000000] Linux version 6.1.0"]
)
async def test_a_boot_is_known_from_the_kernels_first_lines(first):
    board_side, our_side = os.openpty()
    port, events = Port(parse_address(os.ttyname(our_side))), []
    await port.open()
    os.write(board_side, f"{first}\r\n[    0.100000] Kernel panic - not syncing\r\n".encode())
    with pytest.raises(LinkDown, match="kernel stopped"):
        await console_login.Boot(port, Login(emit=events.append)).reach_shell()
    await port.close()
    os.close(our_side)
    os.close(board_side)
    assert Step("Boot", "running", "Linux is starting") in events


@pytest.mark.slow
async def test_one_repeated_request_on_a_slow_board_causes_no_more(monkeypatch):
    async with connected(monkeypatch, "serial") as (_, board):
        port, requests = board.link.port, []
        write = port.write
        await write(b"md5sum() { sleep 0.15; command md5sum; }\r")

        async def repeat_the_first(data):
            requests.append(data)
            await write(data * (2 if len(requests) == 1 else 1))

        monkeypatch.setattr(port, "write", repeat_the_first)
        assert await board.link.run("wc -c", stdin=bytes(9000)) == (0, "9000\n")
        # Eleven full lines carry it. A busy machine may cost a few repeats.
        assert len(requests) < 25


@pytest.mark.slow
async def test_two_commands_take_turns_on_one_port():
    async with simulated_board() as sim:
        async with open_board(sim.serial):
            second = await asyncio.create_subprocess_exec(
                *(DPUDECK, "status", "--board", sim.serial, "--json"), stdout=subprocess.PIPE
            )
            assert b"Waiting for it" in await second.stdout.readline()
        await second.communicate()
        assert second.returncode == 0
