"""The ready cards of one run, from the user's wishes to saved boards."""

import contextlib
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from msgspec.structs import replace

from assets.catalog.boards import BoardModel, find_model, platform_of
from assets.core.asking import Asker
from assets.core.errors import Refused
from assets.core.events import CancelFlag, Emit, Note
from assets.files.on_card import CardFiles, Fill, ImageContents
from assets.files.store import draft_folder
from demos.board.lockdown import given_password
from demos.board.network import supplicant_file, wifi_password
from demos.link.address import parse_address
from demos.link.login import kept_password, public_key
from demos.link.saved import Book, book
from demos.ready.cards import (
    PlannedCard,
    check_model,
    choose_cards,
    model_among,
    model_for,
    roles_for,
)
from demos.ready.contents import CardMaker, CardSecrets, Made
from demos.ready.image import recognise
from demos.ready.playlist import CardDemos
from demos.ready.wishes import Label, Wishes
from demos.run.choice import check_mode
from demos.run.launch import check_local_clip, own_clip
from demos.show.booth import check_clips, check_models, load_booth, remarks
from demos.show.file import saved_board

_ACCESS_POINT_STAYS = (
    "With no Wi-Fi network to join, the Ultra96 keeps its access point as the way in. "
    "'dpudeck lockdown' over a cable closes it."
)


def _no_wifi(model: BoardModel) -> Refused:
    fix = "Leave Wi-Fi out, and use Ethernet."
    return Refused("no-wifi", f"The {model.name} has no Wi-Fi. No card was touched.", fix)


class ReadyBatch:
    """Making one checks the wishes, and changes nothing.

    With no `count`, there is a card for each name, or else for each role that has no board,
    or else for each role. With no `source`, each gets the image of its role's model.
    """

    def __init__(self, wishes: Wishes, count: int | None, source: str | None) -> None:
        if wishes.mode is not None:
            check_mode(wishes.mode)
        self.wishes, self._locks = wishes, wishes.lockdown != "off"
        self._booth = booth = load_booth(wishes.show) if wishes.show else None
        self._show, self._known = booth.plan if booth else None, book().load()
        named = find_model(source) if source else None
        if count is None:
            every = roles_for(self._show, named, self._known) if self._show else ()
            waiting = [role for role in every if not saved_board(role, self._known)]
            count = len(wishes.names or wishes.ips or waiting or every) or 1
        self.cards = choose_cards(wishes, self._show, count, self._known, named)
        # For each card, if that is known before its image is read.
        self.models = [named if source else model_for(card, self._known) for card in self.cards]
        for card, model in zip(self.cards, self.models, strict=True):
            if model:
                check_model(card, model, self._known)
            if booth and card.role:
                check_clips(booth, card.role)
                if not source:
                    check_models(booth, card.role, self._known)
        if wishes.wifi is not None:
            supplicant_file(wishes.wifi, "")
            # Before a download, where the models are known.
            if self.models[0] and all(model and not model.wifi for model in self.models):
                raise _no_wifi(self.models[0])
        self._secrets = CardSecrets()
        self._made: dict[int, Made] = {}
        self._labels: dict[int, Label] = {}

    def by_model(self) -> list[tuple[BoardModel, list[int]]]:
        """Returns each model that is known, with the places of its cards."""
        models = {model.id: model for model in self.models if model}.values()
        return [(it, [n for n, of in enumerate(self.models) if of == it]) for it in models]

    async def check_own_files(self, emit: Emit) -> None:
        for note in remarks(self._booth) if self._booth else ():
            emit(note)
        for card in self.cards:
            for each in self._booth.turns_of(card.role) if card.role and self._booth else ():
                if file := own_clip(each.choice):
                    await check_local_clip(each.choice.row, file, emit)

    async def ask_secrets(self, asker: Asker) -> None:
        """Takes each from its environment variable, if that is set. Root's need not be given."""
        if (network := self.wishes.wifi) is not None:
            passphrase = await wifi_password(network, asker)
            self._secrets.wifi = supplicant_file(network, passphrase).decode()
        if self._locks:
            ask_root = self.wishes.lockdown == "ask"
            self._secrets.password = await given_password(asker if ask_root else None)

    @property
    def replaces_boards(self) -> bool:
        return any(self._known.find(card.name) for card in self.cards)

    def describe(self, places: Sequence[str]) -> str:
        """Says which card becomes which board, for the question before writing."""
        lines = []
        for place, card, model in zip(places, self.cards, self.models, strict=True):
            at = (f" at {card.ip}" if card.ip else "") + (
                f", for the {model.title}" if model else ""
            )
            instead = ", in place of the saved board" if self._known.find(card.name) else ""
            lines.append(f"{place} becomes '{card.name}'{at}{instead}.")
        if self._show and self.replaces_boards and len(self.cards) < len(self._show.boards):
            lines.append("To write another role of the show, give its name.")
        return "\n".join(lines)

    @contextlib.contextmanager
    def filling(self, places: Sequence[int], emit: Emit, cancel: CancelFlag) -> Iterator[Fill]:
        """For the cards at these places. The files that it names last until the block ends."""
        with draft_folder(Path(tempfile.gettempdir(), "ready cards")) as folder:
            yield lambda image: self._fill(image, places, folder, emit, cancel)

    def _fill(
        self,
        image: ImageContents,
        places: Sequence[int],
        folder: Path,
        emit: Emit,
        cancel: CancelFlag,
    ) -> list[CardFiles]:
        wishes, recognised = self.wishes, recognise(image)
        model = recognised.models[0]
        models = {
            n: model_among(recognised.models, self.cards[n], self.models[n], self._known)
            for n in places
        }
        for place in places:
            check_model(self.cards[place], models[place] or model, self._known)
        if not model.wifi and any(other and other.wifi for other in self.models):
            # The network is for the other cards.
            wishes = replace(wishes, wifi=None)
        if wishes.wifi is not None and not model.wifi:
            raise _no_wifi(models[places[0]] or model)
        if self._locks and model.wifi and wishes.wifi is None:
            emit(Note(_ACCESS_POINT_STAYS))
        # A card whose key, password or board could not be stored here would lock its owner out.
        public_key()
        if self._locks and self._secrets.password is None:
            self._secrets.password = kept_password(emit)
        with book().edit():
            pass
        demos = CardDemos(
            image, model, None if platform_of(model).ubuntu else self._booth, folder, emit
        )
        maker = CardMaker(image, recognised, wishes, self._secrets, demos, emit)
        demos.fetch_samples(cancel)
        self._made |= {place: maker.make(self.cards[place], models[place]) for place in places}
        return [self._made[place].files for place in places]

    def save_boards(self, places: Iterable[int], emit: Emit) -> None:
        """Saves the board of each of these verified cards, unless it is saved already."""
        if new := [n for n in places if n not in self._labels]:
            with book().edit() as known:
                labels = {n: self._save(self._made[n], known, emit) for n in new}
            self._labels |= labels

    def remember(self, verified: Sequence[bool], emit: Emit) -> list[Label | None]:
        """Saves the board of each card that was verified, and returns their labels."""
        failed = [card for card, good in zip(self.cards, verified, strict=True) if not good]
        for card in failed:
            emit(Note(self._how_to_go_on(card), "warning"))
        if not any(verified):
            return [None] * len(verified)
        self.save_boards((n for n, good in enumerate(verified) if good), emit)
        known = book().load()
        roles = self._show.boards if self._show and not (failed or self.wishes.spare) else ()
        if waiting := [role.label for role in roles if not saved_board(role, known)]:
            emit(Note(f"Still to be written, with the same show: {', '.join(waiting)}."))
        emit(Note(self._about_secrets(), "warning"))
        return [self._labels.get(n) for n in range(len(verified))]

    def _how_to_go_on(self, card: PlannedCard) -> str:
        name = card.role.label if card.role else card.name
        same = {
            "the same show": self._show,
            "--spare": self.wishes.spare,
            f"the name '{name}'": self.wishes.names,
            f"the address {card.ip or 'dhcp'}": self.wishes.ips,
        }
        given = " and ".join(words for words, was_given in same.items() if was_given)
        return f"The card for '{name}' failed. Write that one again{given and f', with {given}'}."

    def _save(self, made: Made, known: Book, emit: Emit) -> Label:
        saved, old = made.saved, known.find(made.saved.name)
        if old and not self._known.find(saved.name):
            # Nobody was asked about replacing this one.
            saved = replace(saved, name=f"{saved.name[:30]} {saved.id}")
            text = f"Another board was saved as '{old.name}' meanwhile, so this is '{saved.name}'."
            emit(Note(f"{text} Write it again, or the two will share a hostname.", "warning"))
        elif old:
            known.remove(old)
            emit(Note(f"The board that was saved as '{old.name}' is replaced."))
        known.add(saved)
        address = parse_address(saved.address)
        if address and address.kind == "ssh":
            known.host_keys.setdefault(address.endpoint, []).extend(saved.host_keys)
        return replace(made.label, name=saved.name)

    def _about_secrets(self) -> str:
        held = ["its host keys"]
        if self._locks:
            held.append("the password's hash")
        if "psk=" in self._secrets.wifi:
            held.append("the Wi-Fi key")
        return (
            f"Until its first boot, a ready card holds secrets that any computer can read: "
            f"{', '.join(held)}. An image file holds them until you delete it."
        )
