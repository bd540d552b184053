"""Bare clients for the simulator's own tests. They share nothing with the product's links."""

import asyncio
import contextlib
import json
import os
import re
from urllib.parse import urlsplit

import asyncssh
import psutil

from demos.sim import simulated_board
from demos.sim.boot import SIZE_QUERY
from demos.sim.terminal import Descriptor

PROMPT = rb"root@[\w-]+:~# "


class Wire:
    """A terminal program on the serial port."""

    def __init__(self, path):
        self.port = Descriptor(os.open(path, os.O_RDWR | os.O_NOCTTY))
        self.unread = b""

    async def send(self, data):
        await self.port.write(data.encode() if isinstance(data, str) else data)

    async def expect(self, pattern):
        """Returns all up to the end of the match."""
        while not (found := re.search(pattern, self.unread)):
            try:
                data = await asyncio.wait_for(self.port.read(), 60)
            except TimeoutError:
                raise AssertionError(f"no {pattern} in {self.unread[-600:]}") from None
            if not data:
                raise EOFError
            self.unread += data
            if self.unread.endswith(SIZE_QUERY):
                await self.send("\x1b[50;500R")
        seen, self.unread = self.unread[: found.end()], self.unread[found.end() :]
        return seen

    async def run(self, command):
        """The leading Ctrl+U clears an answer to `resize` that came late."""
        await self.send(f"\x15echo BE''GIN; {command}; echo EN''D\r")
        await self.expect(rb"BEGIN\r\n")
        return (await self.expect(rb"END\r\n")).decode().removesuffix("END\r\n").strip()

    async def stays_silent(self):
        await self.send("\r")
        await asyncio.sleep(0.3)
        return self.port.read_now() is None

    def close(self):
        self.port.close()


@contextlib.asynccontextmanager
async def board(*faults, model="uz3eg", **options):
    async with simulated_board(model, faults, **options) as sim:
        yield sim
        assert sim.errors() == ""


@contextlib.asynccontextmanager
async def at_prompt(*faults):
    """The port is open before the power comes on."""
    async with board("unpowered", *faults) as sim:
        with contextlib.closing(Wire(sim.serial)) as wire:
            await sim.power_on()
            await wire.expect(rb"prevent fork\r\n")
            yield sim, wire


def ssh(sim, **options):
    address = urlsplit(sim.ssh)
    plain = {"username": "root", "password": sim.password, "client_keys": None, "config": None}
    return asyncssh.connect(address.hostname, address.port, known_hosts=None, **plain | options)


async def run(sim, command, **options):
    async with ssh(sim) as connection:
        return (await connection.run(command, check=True, **options)).stdout.strip()


async def host_key(sim):
    async with ssh(sim) as connection:
        return connection.get_server_host_key().get_fingerprint()


async def reaches(sim, state, boots=None):
    async with asyncio.timeout(60):
        while boots not in (None, (await sim.counters()).boots) or await sim.state() != state:
            await asyncio.sleep(0.05)


def gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def stays_lit(root):
    """Whether the monitor shows a picture, and X has no timer that would end that."""
    file = root / "run/standins/blanking"
    lit = {"timeout": 0, "dpms": "Disabled", "saver": "off", "monitor": "On"}
    return file.exists() and json.loads(file.read_text()) == lit
