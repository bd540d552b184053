"""What Windows does differently. CI runs this file."""

import asyncio
import json
import subprocess
from pathlib import Path

from tests import support
from tests.browser import browse
from tests.support import until
from tests.terminal import Terminal
from tests.windows.wine import command, dpudeck, python, run, succeeds

IMPORT_ALL = """
import importlib, pkgutil
# These run only on Linux, or only on a board.
elsewhere = ("demos.sim.", "demos.agent.", "demos.inference.", "flasher.writer.")
for package in ("assets", "demos", "dpudeck", "flasher", "toolbox", "tui", "webui"):
    folders = importlib.import_module(package).__path__
    for module in pkgutil.walk_packages(folders, package + ".", onerror=str):
        if not module.name.startswith(elsewhere):
            importlib.import_module(module.name)
"""
SECOND_READER = """
import threading
from assets.files.paths import config_dir
from assets.files.store import Store, Versioned
store, saved = Store(config_dir() / "shared.json", Versioned), threading.Event()
def read():
    while not saved.is_set():
        store.load()
reader = threading.Thread(target=read)
reader.start()
try:
    for _ in range(30):
        with store.edit():
            pass
finally:
    saved.set()
"""
# The registry as FTDI's driver leaves it, and the ports as serialx then reports them.
FTDI_PORTS = r"""
import serialx, winreg
from types import SimpleNamespace
from demos.link.discovery import is_jtag, serial_ports
bus = r"SYSTEM\CurrentControlSet\Enum\FTDIBUS\VID_0403+PID_6010+"
ids = {"COM3": "1234-OJ1B", "COM4": "1234-OJ1A", "COM5": "6&2B&0&1&1", "COM6": "6&2B&0&1&2"}
for port, device in ids.items():
    key = winreg.CreateKey(winreg.HKEY_LOCAL_MACHINE, bus + device + r"\0000\Device Parameters")
    winreg.SetValueEx(key, "PortName", 0, winreg.REG_SZ, port)
pod = dict(vid=0x403, pid=0x6010, interface_num=None, product=None)
ports = [SimpleNamespace(resolved_device=port, **pod) for port in [*ids, "COM7"]]
serialx.list_serial_ports = lambda: ports
print(*(f"{port.device}={port.role}" for port in serial_ports()), is_jtag(r"\\.\com4"))
"""
AWAKE = """
import ctypes, queue
from assets.system.awake import awake
kernel32, calls = ctypes.windll.kernel32, queue.Queue()
real = kernel32.SetThreadExecutionState
kernel32.SetThreadExecutionState = lambda flags: calls.put(flags) or real(flags)
with awake(screen=True):
    print(hex(calls.get(timeout=60)), end=" ")
print(hex(calls.get(timeout=60)))
"""
# Wine's terminal passes Ctrl+C only as an interrupt, so this puts the key into the console.
SHELL_AND_CTRL_C = """
import ctypes, msvcrt, os, struct, subprocess, sys, time
shell = subprocess.Popen([os.path.join(sys.prefix, "Scripts", "dpudeck.exe"), "shell"])
while not os.path.exists(sys.argv[1]):
    time.sleep(0.05)
key = struct.pack("<HxxiHHHHI", 1, 1, 1, ord("C"), 0x2E, 3, 0x08)
console = ctypes.c_void_p(msvcrt.get_osfhandle(0))
ctypes.windll.kernel32.WriteConsoleInputW(console, key, 1, ctypes.byref(ctypes.c_ulong()))
sys.exit(shell.wait())
"""


def test_every_module_loads():
    python(IMPORT_ALL)


def test_piped_output_is_utf_8(tmp_path):
    (log := tmp_path / "boot.log").write_text("Kernel panic - not syncing: 板\n")
    done = dpudeck("explain", log)
    assert "✗" in done.out and "板" in done.out


def test_the_simulator_asks_for_wsl_at_once(tmp_path):
    done = dpudeck("--sim")
    assert (done.status, "needs WSL" in done.err) == (3, True)
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]


def test_a_stored_file_is_saved_beside_a_reader_where_xdg_says(tmp_path):
    python(SECOND_READER)
    assert (tmp_path / "config/dpudeck/shared.json").exists()


def test_settings_follow_a_variable_that_was_once_ignored(tmp_path):
    (tmp_path / "config/dpudeck").rmdir()
    usual = "import platformdirs; d = platformdirs.user_config_path('dpudeck', ensure_exists=True)"
    move = "from assets.files.paths import config_dir; config_dir()"
    python(f"{usual}; (d / 'old').write_text('kept'); {move}; (d / 'old').unlink()")
    assert (tmp_path / "config/dpudeck/old").read_text() == "kept"


def test_nul_is_no_terminal_to_ask_on(tmp_path):
    (bundle := tmp_path / "bundle.zip").touch()
    assert dpudeck("bundle", "-o", bundle, "--board", "COM9").status == 3


def test_a_bundle_hides_the_home_folder():
    home = "import json, pathlib; home = str(pathlib.Path.home())"
    hidden = "from demos.doctor.bundle import redact; print(redact(home + json.dumps(home), []))"
    assert python(f"{home}; {hidden}") == '~"~"'


def test_the_console_is_told_from_the_jtag_port():
    assert python(FTDI_PORTS) == "COM3=console COM6=console COM7=unknown COM4=jtag COM5=jtag True"


def test_windows_is_asked_to_stay_awake_and_then_let_go():
    assert python(AWAKE) == "0x80000003 0x80000000"


def test_a_command_goes_as_typed_with_its_input_and_output_whole(board):
    data = bytes(range(256)) + b"\r\n\n"
    done = dpudeck("shell", "-c", "echo '$PATH' %OS% '$$' '*'; cat", stdin=data)
    assert done.out.encode(errors="surrogateescape") == b"$PATH %OS% $$ *\n" + data


def test_keys_and_ctrl_c_reach_the_boards_shell(board):
    home = Path(support.dpudeck("shell", "-c", "pwd").out.strip())
    user = Terminal(*command("run", "-c", SHELL_AND_CTRL_C, home / "now"))
    try:
        user.expect("#")
        user.type("stty raw; touch ready; head -c 13 >keys; stty sane; touch now; sleep 100\r")
        asyncio.run(until((home / "ready").exists))
        user.type("\x1b[A\x1b[D\x1b[3~\x7fé")
        user.expect("^C")
        user.type("exit\r")
        assert user.wait() == 0
    finally:
        user.close()
    assert (home / "keys").read_bytes() == "\x1b[A\x1b[D\x1b[3~\x7fé".encode()


def test_a_closed_pipe_stops_the_demo_and_a_com_port_says_so(board):
    words = command("dpudeck", "run", "adas_detection", "--json")
    with subprocess.Popen(words, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE) as running:
        assert any(b'"rate"' in line for line in running.stdout)
    run("com", 9, board["serial"])
    assert succeeds("status", "--board", "COM9").result["running"] is None


def test_a_picture_is_saved_and_shown_in_a_browser(board, tmp_path):
    assert succeeds("look", "-o", tmp_path / "now.png").result["width"] >= 640
    words = command("dpudeck", "run", "facedetect", "--web", "--seconds", 120, "--json")
    # Leaving closes the pipe, which stops the demo.
    with (
        subprocess.Popen(words, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE) as process,
        browse(json.loads(process.stdout.readline())["url"]) as tab,
    ):
        tab.wait("document.querySelector('[data-state=live] .frame')?.width == 640")
