"""A zip to send to whoever helps. Only what is listed here goes in, and no file with a secret."""

import contextlib
import importlib.metadata
import io
import os
import platform
import re
import zipfile
from pathlib import Path
from shlex import quote

import msgspec

from assets.core.errors import DeckError
from assets.core.events import ignore
from assets.core.links import hide_secrets
from assets.core.running import blocking
from assets.files.error_log import log_path
from assets.files.store import write_whole
from demos.agent.protocol import CARD, RAM
from demos.board.board import Board
from demos.doctor.examine import examine
from demos.link.discovery import serial_ports
from demos.link.login import password_file

FROM_BOARD = {
    "system.txt": "uname -a; cat $p/proc/cmdline $p/proc/uptime $p/etc/vart.conf; df -k ~",
    "kernel.txt": "dmesg | tail -n 300",
    "dpu.txt": f"cat $p{RAM}/query",
    "demo.txt": f"cat $p{RAM}/log",
    "agent.txt": f"cd $p{RAM} && tail -n +1 status detail steps outcome fault crash",
    "journal.txt": f"tail -n 300 $p{CARD}/journal",
}
# Each keeps its group, and loses the rest.
SECRETS = (
    r"(://[^/\s:@]+:)[^/\s@]+(?=@)",
    r"(https?://[^\s?]+\?)\S+",
    r"(?i)((?:passw(?:or)?d|passphrase|psk|ssid|token|secret)\w*\W{0,2}[=:]\s*)\S.*",
)


def redact(text: str, passwords: list[str]) -> str:
    text = hide_secrets(text)
    for password in passwords:
        text = text.replace(password, "[removed]")
    for pattern in SECRETS:
        text = re.sub(pattern, r"\1[removed]", text)
    home = str(Path.home())
    if home.count(os.sep) < 2:
        return text
    # JSON and tracebacks double each backslash.
    return text.replace(home, "~").replace(home.replace("\\", "\\\\"), "~")


async def save_bundle(path: Path, board: Board | DeckError) -> list[str]:
    """Saves the zip, and returns the names in it. `board` is an error if none was reached."""
    names = ("dpudeck", "textual", "asyncssh", "serialx")
    about = {name: importlib.metadata.version(name) for name in names}
    about |= {"python": platform.python_version(), "system": platform.platform()}
    files = {"laptop.json": _json(**about, ports=await blocking(serial_ports))}
    if (log := log_path()).exists():
        files["errors.log"] = log.read_text("utf-8", errors="replace")[-100_000:]
    passwords = [value for name, value in os.environ.items() if re.match("DPUDECK.*PASSW", name)]
    with contextlib.suppress(DeckError):
        passwords += password_file().load().every()
    if isinstance(board, DeckError):
        files["no-board.json"] = _json(error=board.fields())
    else:
        passwords.append(board.connection.login.known or "")
        files["doctor.json"] = _json(checks=await examine(board, ignore))
        for name, script in FROM_BOARD.items():
            script = f"p={quote(board.facts.prefix)}; IFS=; {script}"
            files[f"board/{name}"] = (await board.link.run(script, timeout=60)).output
    # The image's own password is public, and removing it would remove every path of root's.
    passwords = [password for password in passwords if password not in ("", "root")]
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in files.items():
            archive.writestr(name, redact(text, passwords))
    await blocking(lambda: write_whole(path, buffer.getvalue()))
    return list(files)


def _json(**fields: object) -> str:
    return msgspec.json.format(msgspec.json.encode({"format": 1, **fields})).decode()
