import contextlib
import os
import socket
from types import SimpleNamespace

import pytest

from assets.core.errors import DeckError
from demos.link.address import parse_address
from demos.link.console import SerialLink
from demos.link.discovery import candidates
from demos.link.login import Login
from demos.link.port import Port
from demos.link.saved import book


def test_a_local_port_that_answered_is_not_knocked_on_again():
    with socket.create_server(("127.0.0.1", 0)) as tunnel:
        address = f"ssh://root@127.0.0.1:{tunnel.getsockname()[1]}"
        with book().edit() as known:
            known.last = address
        assert candidates(listed=candidates())[-1].address == address
        tunnel.accept()[0].close()
        tunnel.setblocking(False)
        with pytest.raises(BlockingIOError):
            tunnel.accept()
    assert address not in [candidate.address for candidate in candidates()]


@pytest.mark.parametrize(("product", "listed"), [("Quad RS232-HS", 1), ("ML Carrier Card", 0)])
async def test_an_ftdi_chips_first_port_is_used_only_when_named(product, listed, monkeypatch):
    with contextlib.ExitStack() as stack:
        board, line = (stack.enter_context(open(end, "rb", 0)) for end in os.openpty())
        device = os.ttyname(line.fileno())
        chip = {"vid": 0x403, "pid": 0x6011, "interface_num": 0, "product": product}
        plugged = [SimpleNamespace(resolved_device=device, **chip)]
        monkeypatch.setattr("serialx.list_serial_ports", lambda: plugged)
        assert [(c.likely, c.console) for c in candidates()] == [(False, False)] * listed
        port = Port(parse_address(device))
        await port.open()
        await port.write(b"hello")
        await port.close()
        assert board.read(5) == b"hello"
        with pytest.raises(DeckError) as silent:
            await SerialLink(parse_address(device)).connect(Login(patience=0))
        assert silent.value.kind == ("link-hung" if listed else "jtag-port")
