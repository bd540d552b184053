"""Boot and login, as the bytes on the serial port show them."""

import re

import pytest

from assets.catalog.boards import board_model
from tests.demos.sim.probes import PROMPT, at_prompt, reaches, run, ssh, wired


@pytest.mark.parametrize("model", ["u96v2", "uz7ev", "uz3eg"])
async def test_each_model_boots_to_a_real_bash(model):
    hostname = board_model(model).hostname
    async with wired(model=model) as (sim, wire):
        text = await wire.expect(rb"prevent fork")
        order = [
            *(b"First Stage Boot Loader", b"U-Boot 2021.01", b"Hit any key", b"Starting kernel"),
            *(b"sshd", b"host key", f"PetaLinux 2021.2 {hostname} ttyPS0".encode(), b"\x1b[6n"),
            *(f"root@{hostname}:~# ".encode(), b"The XKEYBOARD"),
        ]
        assert re.search(b".*".join(map(re.escape, order)), text, re.DOTALL)
        assert (b"AP setup" in text) == (model == "u96v2")
        assert await wire.run("echo $((6 * 7)) $TERM $PWD") == f"42 vt102 {sim.root}/home/root"
        assert await wire.run("id -u") != "0"


async def test_a_key_in_the_countdown_stops_the_boot_and_boot_resumes_it():
    async with wired("slow-countdown") as (sim, wire):
        await wire.expect(rb"autoboot")
        await wire.send("\r")
        await wire.expect(rb"ZynqMP> ")
        assert await sim.settled() == "u-boot"
        await wire.send("ls /\rjunk\x03boot\r")
        await wire.expect(rb"(?s)Unknown command 'ls'.*<INTERRUPT>.*Starting kernel.*" + PROMPT)


async def test_boots_that_go_no_further():
    async with wired("stuck-uboot") as (sim, wire):
        await wire.expect(rb"ZynqMP> ")
        for fault, last_words in [
            ("wifi-hang", rb"AP setup daemon\.\.\. "),
            ("boot-panic", rb"end Kernel panic.*Unable to mount root.*\n"),
            ("wrong-switch", rb""),
        ]:
            await sim.inject(fault)
            await sim.inject("reset")
            await wire.expect(last_words)
            assert await sim.settled() == "hung"
            assert await wire.stays_silent()
            with pytest.raises(ConnectionRefusedError):
                await ssh(sim)


async def log_in(wire, password):
    await wire.expect(rb"login: ")
    await wire.send("root\r\n")
    await wire.expect(rb"Password: ")
    await wire.send(f"{password}\r")
    return await wire.expect(rb"Login incorrect|New password: |" + PROMPT)


async def test_the_console_takes_the_images_password_until_it_is_changed():
    async with wired("scrambled-username") as (sim, wire):
        assert b"incorrect" in await log_in(wire, "root")
        refusal = await log_in(wire, "guess")
        assert b"incorrect" in refusal and b"guess" not in refusal
        assert (await log_in(wire, "root")).endswith(b"# ")
        await sim.inject("changed-password")
        await sim.inject("logout")
        assert b"incorrect" in await log_in(wire, "root")
        assert (await log_in(wire, sim.password)).endswith(b"# ")


async def test_a_forced_change_sets_the_password_for_both_links():
    async with wired("expired-password") as (sim, wire):
        assert b"required to change" in await log_in(wire, "root")
        await wire.send("one thing\ranother\r")
        await wire.expect(rb"do not match")
        await log_in(wire, "root")
        await wire.send("fresh one\rfresh one\r")
        await wire.expect(PROMPT)
        sim.password = "fresh one"
        assert await run(sim, "echo in") == "in"


async def test_resize_swallows_what_is_typed_and_takes_the_size():
    async with wired("slow-resize", "press-enter", "buried-prompt") as (_, wire):
        wire.answers_resize = False
        await wire.expect(rb"(?s)press Enter.*crng init done")
        await wire.send("\r")
        await wire.expect(rb"\[6n")
        await wire.send("touch lost\r\x1b[40;132R")
        assert b"lost" not in await wire.expect(PROMPT)
        assert await wire.run("stty size; test -e lost; echo $?") == "40 132\r\n1"


async def test_the_shells_that_a_login_can_find():
    async with at_prompt() as (sim, wire):

        async def fresh_shell(fault):
            await sim.inject(fault)
            await sim.inject("logout")
            await wire.expect(rb"ttyPS0")
            return await wire.expect(PROMPT)

        assert b"\x1b[?2004h" not in await fresh_shell("narrow-terminal")
        await wire.send(f": {'x' * 100}\r")
        assert re.search(rb"x ?\rx", await wire.expect(PROMPT))
        assert b"\x1b[?2004h" in await fresh_shell("bracketed-paste")
        await fresh_shell("zero-rows")
        assert await wire.run("stty size") == "0 0"

        await sim.inject("half-typed")
        await wire.expect(rb"half a comm\r\n.*> ")
        await wire.send("\x03")
        await wire.expect(PROMPT)
        await sim.inject("xoff")
        assert await wire.stays_silent()
        await wire.send("\x11")
        await wire.expect(PROMPT)
        await sim.inject("busy-console")
        await wire.expect(rb"sleep 86400\r\n")
        await wire.send("echo $((1 + 1))\r")
        assert not re.search(PROMPT, await wire.expect(rb"\)\)\r\n"))


async def test_a_fault_given_at_the_start_strikes_after_the_first_use():
    async with at_prompt("panic") as (sim, wire):
        assert await wire.run("echo well") == "well"
        await wire.expect(rb"Kernel panic - not syncing")
        await reaches(sim, "hung")
