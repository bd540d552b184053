"""The addresses in a show, checked with no board at hand."""

from assets.catalog.advice import FLASH_TARGET
from assets.catalog.boards import board_model, board_models
from assets.core.errors import Misuse
from demos.link.address import parse_address
from demos.link.saved import book, check_name


def destination(text: str, new_names: bool = False) -> str | None:
    """Returns the same text for two spellings of one board, or None for sim:MODEL."""
    address = parse_address(text)
    if address is None:
        # Saved boards are told apart by their ids, and may well share an address.
        name = check_name(text) if new_names else _saved_name(text)
        return f"saved {name.casefold()}"
    if address.kind == "sim":
        board_model(address.place)
        return None
    return address.endpoint if address.port else address.place


def _saved_name(text: str) -> str:
    try:
        return book().load().named(text).name
    except Misuse as error:
        flash = f"'dpudeck flash --show FILE BOARD {FLASH_TARGET}'"
        error.fix += f" If its card is not written yet, {flash} saves the name."
        raise


def known_addresses() -> list[str]:
    saved = [board.name for board in book().load().boards]
    return [*saved, *(f"sim:{model.id}" for model in board_models())]
