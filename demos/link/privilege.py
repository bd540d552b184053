"""Logs in and becomes root. This is the one place that runs `sudo` on a board.

It runs once for each connection. A `sudo` for each command would check the password, and write to
the card's log, several times a second for as long as a demo is watched.
"""

import contextlib
import re
from shlex import quote

from assets.core.errors import DeckError, Refused
from assets.core.events import Note
from demos.agent.protocol import HOME
from demos.link.base import Link, PasswordExpired
from demos.link.login import PASSWORD_VARIABLE, Login
from demos.link.prompts import Prompts, converse, last_words

# Prints the account that logged in, unless it is root. A simulated root is known by its home.
_WHO = (
    f'case $HOME in *{HOME}) ;; *) [ "$(id -u)" = 0 ] || {{ echo =$(id -un); exit 1; }};; esac; '
    "echo =$SUDO_USER"
)
_BEGAN, _ENDED = "sudo-began-0", r"sudo-ended-\d"


async def log_in(link: Link, login: Login) -> None:
    """Connects, so that every command runs as root. Failing that, `link.no_root` says why."""
    link.no_root = None
    await link.connect(login)
    try:
        answer = await link.run(_WHO)
    except PasswordExpired:
        await link.change_password(login)
        answer = await link.run(_WHO)
    link.account = answer.output.rpartition("=")[2].strip()
    if not answer.status:
        return
    login.use(link.account)
    try:
        await _sudo(link, login)
    except DeckError as error:
        if error.kind == "login-refused":
            fix = (
                f"Run this in a terminal to be asked, or set {PASSWORD_VARIABLE} to the right one."
            )
            error = _no_root(login, "It wants a password that dpudeck lacks.", fix)
        if error.kind != "needs-root":
            raise
        link.no_root = error
        login.emit(Note(f"{error.message} Only shell, put and get will work.", "warning"))


async def _sudo(link: Link, login: Login) -> None:
    program = quote(f"echo sudo-began-$?; exec {link.root_program}")
    # With -k, the next person at the console is asked for the password too. The shell around it
    # ends, or commands might later run there, without root.
    script = f"LANGUAGE=en sudo -kH sh -c {program}; echo sudo-ended-$?; exit"
    prompts = Prompts(login, link.where)
    said = ""
    while _BEGAN not in said:
        with contextlib.suppress(PasswordExpired):
            async with link.root_terminal(script) as terminal:
                said = await converse(terminal, prompts, f"{_BEGAN}|{_ENDED}")
                if _BEGAN not in said:
                    raise _failure(login, prompts, re.split(_ENDED, said)[0])
    prompts.keep()
    if (await link.run(_WHO)).status:
        raise _no_root(login, "Its shell ended at once.", "Try again.")


def _failure(login: Login, prompts: Prompts, said: str) -> DeckError:
    if prompts.gave_up(said):
        return PasswordExpired("password-change", "sudo took no new password.", "Try again.")
    fix = "Log in as root, or as an account that may use sudo."
    return _no_root(login, f"It said: {(last_words(said) or 'nothing').rstrip('.')}.", fix)


def _no_root(login: Login, cause: str, fix: str) -> DeckError:
    return Refused("needs-root", f"sudo did not make {login.user} root on the board. {cause}", fix)
