"""Saves a card as an image that flashes back."""

from assets.core.asking import Asker
from assets.core.events import CancelFlag, Emit, Note, Progress, Step
from assets.core.running import stoppable
from assets.core.text import size
from assets.files.paths import typed_path
from assets.net.checksum import file_md5
from dpudeck.cards import Device, drive_of, one_password
from dpudeck.verb import Request, Result, confirm_replacing
from flasher.backup import CardReader
from flasher.host.safety import Policy
from flasher.saving import check_target, saving
from flasher.writer_client import start_writer

SECRETS = (
    "The backup holds the card's secrets: passwords, Wi-Fi keys and SSH keys. Share it only with"
    " people who may have those."
)


class BackupRequest(Request, frozen=True):
    device: Device
    file: str
    exact: bool = False


class BackupResult(Result, frozen=True):
    """`size` is the image's, and so that of the smallest card that it fits."""

    device: str
    path: str
    size: int
    file_size: int
    md5: str


async def backup(request: BackupRequest, emit: Emit, asker: Asker) -> BackupResult:
    drive, target = await drive_of(request.device), typed_path(request.file)
    replacing = target.is_file()
    check_target(target, replacing)
    await confirm_replacing(target, asker)

    def save(cancel: CancelFlag) -> BackupResult:
        policy = Policy().keeping(target)
        with start_writer([drive], policy, elevator, emit, cancel, reading=True) as writer:
            writer.open()
            card = CardReader(writer, request.exact, emit)
            checking = Progress("Check backup", 0, card.size, subject=drive.path)
            with saving(card.chunks(), target, checking, emit, cancel) as draft:
                md5 = file_md5(draft, emit, cancel)
                check_target(target, replacing)
        saved = BackupResult(drive.path, str(target), card.size, target.stat().st_size, md5)
        emit(Step(drive.path, "done", f"Saved as {target} ({size(saved.file_size)})."))
        emit(Note(f"It fits a card of {size(card.size)} ({card.size:,} bytes) or more."))
        emit(Note(SECRETS, "warning"))
        # A stop that comes this late must not hide that the file is there.
        emit(saved)
        return saved

    with one_password(asker) as elevator:
        return await stoppable(save)
