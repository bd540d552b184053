"""What the app remembers between runs."""

from assets.paths import config_dir
from assets.store import Store, Versioned


class Settings(Versioned):
    theme: str = "deck-dark"
    # The wizard's board model, its next step, and whether it has ever been finished or left.
    model: str = ""
    step: str = "board"
    introduced: bool = False


def settings_store() -> Store[Settings]:
    return Store(config_dir() / "settings.json", Settings)
