"""The SSH link where asyncssh or the server has a limit or an error of its own."""

import errno

import asyncssh
import pytest

from assets.core.errors import DeckError, Misuse
from demos.board.board import open_board
from demos.link import ssh
from demos.link.address import parse_address
from demos.link.base import LinkDown
from demos.link.login import Login, key_file
from demos.link.saved import Pins
from demos.sim import simulated_board
from tests.demos.rig import Person, connected


@pytest.mark.slow
async def test_a_password_may_be_typed_after_the_server_has_lost_patience():
    class Slow(Person):
        async def password(self, question):
            await sim.inject("ssh-drop")
            return await super().password(question)

    async with simulated_board("u96v2") as sim:
        person = Slow(sim.password)
        async with open_board(sim.ssh, asker=person) as board:
            assert await board.link.run("echo in") == (0, "in\n")
    assert len(person.asked) == 1


@pytest.mark.slow
async def test_a_board_that_hangs_between_commands_is_told_from_a_closed_link(monkeypatch):
    async with connected(monkeypatch) as (sim, board):
        board.link._connection.set_keepalive(0.05, ssh.MISSED_KEEPALIVES)
        await sim.inject("kernel-hang")
        for _ in range(2):
            with pytest.raises(LinkDown) as down:
                await board.link.run("true")
            assert down.value.outage == "hung"


@pytest.mark.slow
async def test_any_command_that_times_out_is_ended(monkeypatch):
    async with connected(monkeypatch) as (sim, board):
        with pytest.raises(DeckError, match="did not end"):
            await board.link.run("sleep 500 | sleep 500", timeout=1)
        assert "sleep 500" not in str(await sim.processes())


@pytest.mark.slow
async def test_a_key_that_cannot_be_read_is_not_blamed_on_the_network():
    key_file().mkdir(parents=True)
    async with simulated_board("u96v2") as sim:
        with pytest.raises(DeckError) as caught:
            async with open_board(sim.ssh):
                pass
    assert (caught.value.kind, str(key_file()) in caught.value.message) == ("damaged-file", True)


@pytest.mark.parametrize("address", ["ssh://127.0..1", "root@.local", f"ssh://{'a' * 64}"])
async def test_a_host_that_no_resolver_takes_is_a_bad_address(address):
    with pytest.raises(Misuse, match="not a board's address"):
        async with open_board(address):
            pass


async def test_a_server_with_only_ssh_rsa_and_keyboard_interactive():
    class Hardened(asyncssh.SSHServer):
        def kbdint_auth_supported(self):
            return True

        def get_kbdint_challenge(self, *_):
            return "", "", "", [("Password: ", False)]

        def validate_kbdint_response(self, username, responses):
            return list(responses) == ["typed"]

    keys = {"server_host_keys": [asyncssh.generate_private_key("ssh-rsa")]}
    options = {"server_factory": Hardened, "server_host_key_algs": ["ssh-rsa"]}
    async with asyncssh.listen("127.0.0.1", 0, **keys, **options) as server:
        address = parse_address(f"ssh://127.0.0.1:{server.get_port()}")
        link, login = ssh.SshLink(address, Pins(address)), Login(asker=Person("wrong", "typed"))
        await link.connect(login)
        await link.close()
    assert login.known == "typed"


@pytest.mark.parametrize("macos", [True, False])
async def test_no_route_on_macos_names_its_local_network_setting(macos, monkeypatch):
    def no_route(*_):
        raise OSError(errno.EHOSTUNREACH, "No route to host")

    monkeypatch.setattr(ssh, "MACOS", macos)
    monkeypatch.setattr("socket.create_connection", no_route)
    with pytest.raises(LinkDown) as down:
        async with open_board("ssh://board.invalid"):
            pass
    assert ("Local Network" in down.value.fix) == macos
