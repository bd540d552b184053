"""Runs the image's own tools, none of which may hold the agent up for ever."""

from __future__ import annotations

import contextlib
import os
import signal
import subprocess

NOT_FOUND = 127
TIMED_OUT = 124


def add_sbin_to_path(prefix: str) -> None:
    """Dropbear gives a command no sbin, and a boot hook may have kept such a PATH."""
    given = os.environ.get("PATH", os.defpath).split(":")
    os.environ["PATH"] = ":".join(dict.fromkeys([*given, f"{prefix}/usr/sbin", f"{prefix}/sbin"]))


def leave_login() -> None:
    """Lets a forked child outlive the link that its parent was started over."""
    os.setsid()
    nowhere = os.open(os.devnull, os.O_RDWR)
    for stream in (0, 1, 2):
        os.dup2(nowhere, stream)
    os.close(nowhere)


def call(
    *argv: str, timeout: float, folder: str | None = None, env: dict[str, str] | None = None
) -> tuple[int, str]:
    """Returns the exit status, and both output streams together."""
    try:
        child = subprocess.Popen(
            argv,
            cwd=folder,
            env={**os.environ, "DISPLAY": ":0.0", **(env or {})},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
    except OSError as error:
        return NOT_FOUND, f"{error.filename}: {error.strerror}"
    try:
        output = child.communicate(timeout=timeout)[0]
    except subprocess.TimeoutExpired as late:
        with contextlib.suppress(OSError):
            os.killpg(child.pid, signal.SIGKILL)
        return TIMED_OUT, (late.output or b"").decode(errors="replace")
    return child.returncode, output.decode(errors="replace")
