"""The full-screen app and its themes. It only wires screens together."""

from textual.binding import Binding
from textual.screen import ModalScreen
from textual.theme import Theme

from assets.core.errors import DeckError
from tui.destinations import DESTINATIONS
from tui.screens.base import DeckScreen
from tui.screens.home import HomeScreen, saved_boards
from tui.session import Session
from tui.textual_fixes import FixedApp
from tui.work import as_work

# Stylesheets use the themes' variables and no colours of their own.
DARK = Theme(
    name="deck-dark",
    primary="#3fb8af",
    secondary="#6c8ebf",
    accent="#3fb8af",
    warning="#f2b84b",
    error="#ef5f6b",
    success="#5fd38d",
    foreground="#dfe6ee",
    background="#10151c",
    surface="#1a222d",
    panel="#263140",
    variables={
        "block-cursor-foreground": "#10151c",
        "footer-background": "#1a222d",
        "text-muted": "#8d99a8",
    },
)

LIGHT = Theme(
    name="deck-light",
    primary="#0b7a75",
    secondary="#3d5f94",
    accent="#0b7a75",
    warning="#b36b00",
    error="#c22f3d",
    success="#1d8348",
    foreground="#1c2530",
    background="#fafbfc",
    surface="#eceff3",
    panel="#d9dfe7",
    dark=False,
    variables={
        "block-cursor-foreground": "#fafbfc",
        "footer-background": "#eceff3",
        "text-muted": "#5c6875",
    },
)

PALETTE = "Any screen or action, and the light or dark theme"


class DeckApp(FixedApp):
    TITLE = "dpudeck"
    ENABLE_COMMAND_PALETTE = False
    CSS_PATH = "style.tcss"
    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (110, "-wide")]
    VERTICAL_BREAKPOINTS = [(0, "-short"), (34, "-tall")]
    BINDINGS = [
        Binding("f1", "help", "Help", id="help", tooltip="This help"),
        Binding("ctrl+p", "command_palette", "Go to", id="palette", tooltip=PALETTE),
        Binding("ctrl+q", "quit", "Quit", id="quit", priority=True, tooltip="Quit"),
        Binding("ctrl+c", "quit", "Quit", show=False, id="interrupt", tooltip="Quit"),
    ]

    def __init__(self, session: Session | None = None, first: DeckScreen | None = None) -> None:
        """`first` opens over the home menu."""
        super().__init__()
        self.session = session or Session()
        self._first = first
        self.register_theme(DARK)
        self.register_theme(LIGHT)
        self.start_with_theme((LIGHT if self.session.settings.theme == LIGHT.name else DARK).name)

    def on_mount(self) -> None:
        # Textual throws away what is drawn while the app mounts.
        self.call_later(self._open_first)

    def _open_first(self) -> None:
        if self._first or self.session.settings.introduced or saved_boards():
            self.push_screen(self._first or HomeScreen())
        else:
            self.action_go("wizard")
        if trouble := self.session.trouble:
            self.notify(f"{trouble.message} {trouble.fix}", severity="warning", timeout=20)

    async def on_unmount(self) -> None:
        await self.session.close()

    def leave_screen(self) -> None:
        if len(self.screen_stack) > 2:
            self.pop_screen()
        else:
            self.switch_screen(HomeScreen())

    def action_go(self, name: str, instead: bool = False) -> None:
        """Opens a screen; with `instead`, in place of the one that is open."""
        try:
            screen = DESTINATIONS[name].build()
        except DeckError as error:
            from tui.screens.dialogs import ErrorDialog

            if len(self.screen_stack) == 1:
                self.push_screen(HomeScreen())
            self.push_screen(ErrorDialog(error))
        else:
            (self.switch_screen if instead else self.push_screen)(screen)

    def action_help(self) -> None:
        from tui.screens.help import Help

        self.push_screen(Help(self.screen))

    @as_work("palette")
    async def action_command_palette(self) -> None:
        from tui.screens.help import open_palette

        await open_palette(self)

    def action_toggle_theme(self) -> None:
        self.theme = LIGHT.name if self.current_theme.dark else DARK.name
        self.session.remember(theme=self.theme)

    @as_work("quit")
    async def action_quit(self) -> None:
        from tui.screens.dialogs import Dialogs

        if await Dialogs(self).may_stop(self, "Quit?", "Stop and quit"):
            self.exit()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        if action in ("quit", "help", "command_palette", "go"):
            if any(
                isinstance(screen, DeckScreen) and screen.locked for screen in self.screen_stack
            ):
                return False
            return action == "quit" or not isinstance(self.screen, ModalScreen)
        return True
