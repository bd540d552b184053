"""Ubuntu's account: sudo, and the change of password that PAM forces."""

from __future__ import annotations

import getopt
import getpass
import glob
import os
import re
import shutil
import signal
import sys

from . import board, shadow
from .board import RAM, ROOT, complain, fail
from .shadow import OWNER

# Beside the board's root: the hash of the run's password, which stands in for the image's.
RUN_PASSWORD = "password"
DEMAND = "You are required to change your password immediately (administrator enforced)."
TRIES = 3
KEPT = ("TERM", "TMPDIR", "INPUTRC", "LANG", "LANGUAGE", "DISPLAY", "DPUDECK_SIM_FOLDER")
PROFILE = 'for f in "$0"/etc/profile.d/*.sh; do [ -r "$f" ] && . "$f"; done; cd "$0/root"; '


def _ask(prompt: str) -> str:
    try:
        return getpass.getpass(prompt)
    except (EOFError, KeyboardInterrupt):
        fail("")


def _is_current(password: str) -> bool:
    stand_in = board.read(f"/../{RUN_PASSWORD}")
    is_the_runs = shadow.is_hash_of(stand_in, password) and shadow.matches(ROOT, OWNER)
    return is_the_runs or shadow.matches(ROOT, password)


def _weakness(password: str) -> str:
    if _is_current(password):
        return "is the same as the old one"
    if len(password) < 8:
        return "is shorter than 8 characters"
    if OWNER in password.lower():
        return "contains the user name in some form"
    if re.fullmatch(r"(?i)(password|computer|tangerine)\d*", password):
        return "fails the dictionary check - it is based on a dictionary word"
    return ""


def _change() -> str:
    """Returns PAM's reason if the password stays."""
    complain(f"Changing password for {OWNER}.")
    if not _is_current(_ask("Current password: ")):
        return "Authentication token manipulation error"
    for _ in range(TRIES):
        if weakness := _weakness(new := _ask("New password: ")):
            complain(f"BAD PASSWORD: The password {weakness}")
        elif new != _ask("Retype new password: "):
            complain("Sorry, passwords do not match.")
        else:
            shadow.store(ROOT, shadow.crypt(new))
            return ""
    return "Have exhausted maximum number of retries for service"


def expired() -> None:
    """What `login` or `sshd` does before a shell, or in place of one."""
    complain(DEMAND)
    if sys.argv[1] == "login":
        if reason := _change():
            fail(f"\n{reason}")
        return
    complain("WARNING: Your password has expired.")
    if not sys.stdin.isatty():
        fail("Password change required but no TTY available.")
    complain("You must change your password now and login again!")
    if reason := _change():
        fail(f"passwd: {reason}\npasswd: password unchanged", 10)
    complain("passwd: password updated successfully")


def _is_exempt() -> bool:
    names = (os.path.basename(it) for it in glob.glob(f"{glob.escape(ROOT)}/etc/sudoers.d/*"))
    rules = "\n".join(board.read(f"/etc/sudoers.d/{name}") for name in names if "." not in name)
    return bool(re.search(rf"(?m)^({OWNER}|%sudo)\s+ALL\s*=.*NOPASSWD:\s*ALL\s*$", rules))


def _authenticate(options: dict[str, str]) -> None:
    ticket = f"{RAM}/sudo/{os.getsid(0)}"
    if "-k" not in options and board.exists(ticket):
        return
    if "-n" in options:
        fail("sudo: a password is required")
    try:
        os.close(os.open("/dev/tty", os.O_RDWR))
    except OSError:
        fail("sudo: a terminal is required to read the password\nsudo: a password is required")
    for left in reversed(range(TRIES)):
        if _is_current(_ask(f"[sudo] password for {OWNER}: ")):
            break
        if not left:
            fail(f"sudo: {TRIES} incorrect password attempts")
        complain("Sorry, try again.")
    if shadow.has_expired(ROOT):
        complain("sudo: Account or password is expired, reset your password and try again")
        if reason := _change():
            fail(f"sudo: unable to change expired password: {reason}")
    if "-k" not in options:
        board.write(ticket, "")


def sudo(path: str) -> None:
    """Grants nothing: only the environment says root. `path` holds the host's programs."""
    try:
        given, command = getopt.getopt(sys.argv[1:], "Hikns")
    except getopt.GetoptError as error:
        fail(f"sudo: invalid option -- '{error.opt}'")
    options = dict(given)
    if not (command or options.keys() & {"-i", "-s"}):
        board.remove(f"{RAM}/sudo/{os.getsid(0)}")
        return
    if not (board.is_root() or _is_exempt()):
        _authenticate(options)
    env = {name: os.environ[name] for name in KEPT if name in os.environ}
    env.update(HOME=f"{ROOT}/home/root", PATH=f"{ROOT}/usr/bin:{ROOT}/usr/sbin:{path}")
    env.update(USER="root", LOGNAME="root", SHELL="/bin/bash", SUDO_USER=OWNER)
    # The real ids, so that a file can be given to them.
    env.update(SUDO_UID=str(os.getuid()), SUDO_GID=str(os.getgid()))
    command = command or ["env", f"PS1=root@{board.read('/etc/hostname')}:~# ", "bash", "--norc"]
    if "-i" in options:
        command = ["bash", "-c", f'{PROFILE}exec "$@"', ROOT, *command]
    if not (program := shutil.which(command[0], path=env["PATH"])):
        fail(f"sudo: {command[0]}: command not found")
    # Python ignores these, and the command would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.execve(program, command, env)
