"""Closes a board to visitors, in an order that cannot lock its owner out, and undoes that."""

from msgspec import Struct

from assets.core.asking import Asker
from assets.core.errors import DeckError, Misuse, Refused
from assets.core.events import Emit, Step, ignore
from demos.agent.tasks import wifi
from demos.agent.tasks.lockdown import ACCESS_POINT, SUDOERS
from demos.board.board import Board
from demos.board.shell import BoardPath, OnFailure
from demos.link.login import (
    NEW_PASSWORD_VARIABLE,
    kept_password,
    key_file,
    password_file,
    password_in,
    public_key,
)

STOCK_PASSWORD = "default password"
NOTHING_KNOWN = "nothing that dpudeck checks, though a serial cable still gets in"
# The Ultra96's access point, and its USB port, whose network may not start again after a boot.
BUILT_IN_ADDRESSES = ("192.168.2.1", "192.168.3.1")
WHAT_IT_DOES = (
    "This installs dpudeck's SSH key and tests it, sets root's password, and closes the access "
    "point, web app, telnet, ftp and tcf-agent. On Ubuntu it stops JupyterLab, and any notebook "
    "in it, if that has its stock password. It replaces the account's stock password, and sudo "
    "then asks for none. The link in use stays up, and it can be undone."
)
FAILED = OnFailure(
    "lockdown-failed",
    "The board could not do that",
    "Check that its card has room. 'dpudeck lockdown --undo' puts back what was changed.",
)


class _Survey(Struct):
    stock_password: bool
    open: list[str]
    locked: bool


def warning(name: str, exposed: list[str]) -> str:
    return f"Visitors can get into {name}: {', '.join(exposed)}."


async def open_doors(board: Board) -> list[str]:
    survey = await _survey(board)
    return [STOCK_PASSWORD, *survey.open] if survey.stock_password else survey.open


async def exposure(board: Board) -> list[str]:
    """Returns what visitors can get in by. An access point alone leads to no known service."""
    doors = await open_doors(board)
    return [] if doors == [ACCESS_POINT] else doors


async def is_locked(board: Board) -> bool:
    """Returns whether it has been locked down, by any computer, and that has not been undone."""
    return (await _survey(board)).locked


async def given_password(asker: Asker | None) -> str | None:
    """Returns the user's own choice, from the environment or else typed, if there is one."""
    password = password_in(NEW_PASSWORD_VARIABLE)
    if password is None and asker:
        own = f"dpudeck's own, kept in {password_file().path}"
        password = await asker.password(f"New password for the board, or Enter alone for {own}")
        if password is None:
            fix = "Type one when asked, or leave it empty."
            raise Refused("no-password", "There is no new password, so nothing was changed.", fix)
        if not password:
            return None
        if password != await asker.password("The same again"):
            raise Refused("no-password", "The two passwords differ.", "Try again.")
    if password is not None and not (8 <= len(password) <= 200 and password.isprintable()):
        raise Misuse("bad-password", "That password will not do.", "Use 8 to 200 characters.")
    return password


async def lock_down_unasked(board: Board, emit: Emit = ignore) -> str:
    """Locks it down with no question.

    So a password that is not the stock one stays, as does the access point, which may be needed.
    """
    before = await _survey(board)
    password = None
    if before.stock_password:
        password = await given_password(None) or kept_password(emit)
    await _lock(board, before, password, emit, keep_access_point=True)
    return "locked down"


async def lock_down(board: Board, given: str | None, emit: Emit = ignore) -> str:
    """With none `given`, the password is dpudeck's own. Returns the outcome in a few words.

    Safe to repeat.
    """
    before, password = await _survey(board), given or kept_password(ignore)
    account = _stock_account(board)
    if account and not (before.stock_password or (given and board.link.account == account)):
        await _lock(board, before, None, emit, keep_access_point=False)
        return "locked down, and keeps the password that it had"
    # Joining ends the access point, which comes back only while the network is missing.
    on_wifi = await joins_wifi(board)
    needed = on_wifi or await _reached_at_built_in_address(board)
    after = await _lock(board, before, password, emit, keep_access_point=needed)
    if not (after or on_wifi):
        return "locked down"
    detail = "comes up when the Wi-Fi network is missing" if on_wifi else "left open"
    first = "'dpudeck wifi --forget', and then " if on_wifi else ""
    fix = f"To close it, run {first}this again over serial or Ethernet."
    emit(Step("Access point", "warning", f"{detail}, since it may be the only way in", fix))
    return "locked down, but for the access point, which may be the only way in"


async def _lock(
    board: Board, before: _Survey, password: str | None, emit: Emit, *, keep_access_point: bool
) -> list[str]:
    """Returns what is left open. With no `password`, the board's stays."""
    if (account := board.link.account) and not _stock_account(board):
        raise Refused(
            "needs-root",
            f"A lock-down needs root's own login. It would give root a password, and leave "
            f"{account}'s as it is.",
            "Log in as root. If the image bars that, secure the board by hand, and give "
            "--no-lockdown where a command has it.",
        )
    await _install_key(board, emit, again=before.locked)
    is_own = account == _stock_account(board)
    # Anyone could use sudo with the stock password, so there the rule opens nothing.
    if account and is_own and before.stock_password:
        await _change(board, "allow_sudo")
        emit(Step("sudo", "done", f"{SUDOERS} lets {account} use it with no password"))
    if password is not None:
        await _change(board, "set_password", password)
        # A console asks for it at the next login, and so does sudo where it has no rule.
        if is_own and (board.link.serial or (account and not before.stock_password)):
            board.connection.login.known = password
    emit(Step("Password", "done", "set" if password else "not the stock one, so left as it is"))

    emit(Step("Services", "running"))
    await _change(board, "close", keep_access_point)
    after = await open_doors(board)
    closed = [service for service in before.open if service not in after]
    if still_open := [door for door in after if not (keep_access_point and door == ACCESS_POINT)]:
        emit(Step("Services", "failed"))
        raise DeckError(
            "still-open",
            f"The key and the password are in place, but this is open: {', '.join(still_open)}.",
            "Reboot the board, then see 'dpudeck lockdown --check'.",
        )
    emit(Step("Services", "done", f"closed {', '.join(closed)}" if closed else "none was open"))
    return after


async def undo(board: Board) -> bool:
    """Returns whether there was anything to undo."""
    locked = await is_locked(board)
    if locked:
        await _change(board, "undo", public_key() if key_file().exists() else "")
    return locked


async def _install_key(board: Board, emit: Emit, *, again: bool) -> None:
    emit(Step("SSH key", "running"))
    await _change(board, "add_key", public_key())
    works = await board.link.accepts_key()
    if works:
        emit(Step("SSH key", "done", "installed, and a login with it worked"))
    elif works is None:
        fix = "The serial console stays as your way in."
        emit(Step("SSH key", "warning", "installed, but SSH is out of reach for a test", fix))
    else:
        if not again:
            await _change(board, "undo", "")
        emit(Step("SSH key", "failed"))
        raise Refused(
            "key-refused",
            "The board did not accept a login with dpudeck's key, so nothing was changed.",
            f"Check that its sshd_config allows keys, and that only {board.link.account or 'root'} "
            f"can write {board.facts.platform.home}.",
        )


async def joins_wifi(board: Board) -> bool:
    """Returns whether it joins a network at each boot."""
    return await board.shell.test("test", "-e", BoardPath(board.facts.hook_files(wifi.HOOK)[1]))


async def _reached_at_built_in_address(board: Board) -> bool:
    if board.link.serial:
        return False
    connection = (await board.shell.output("printenv", "SSH_CONNECTION")).split()
    return len(connection) != 4 or connection[2].endswith(BUILT_IN_ADDRESSES)


def _stock_account(board: Board) -> str:
    """Returns the account whose password an Ubuntu image publishes. Empty on any other."""
    model = board.facts.model
    return (model.user if model else "ubuntu") if board.facts.platform.ubuntu else ""


async def _survey(board: Board) -> _Survey:
    model = board.facts.model
    request = _request(
        board, "survey", model.password if model else _stock_account(board) or "root"
    )
    return await board.shell.task("lockdown", request, reply=_Survey, error=FAILED)


async def _change(board: Board, action: str, *arguments: object) -> None:
    request = _request(board, action, *arguments)
    await board.shell.task("lockdown", request, reply=type(None), error=FAILED, timeout=150)


def _request(board: Board, action: str, *arguments: object) -> dict[str, object]:
    home, account = board.facts.platform.home, _stock_account(board)
    return {"home": home, "account": account, "action": action, "arguments": arguments}
