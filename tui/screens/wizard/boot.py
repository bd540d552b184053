"""Switches, cables and power."""

from textual.app import ComposeResult
from textual.containers import VerticalScroll
from textual.content import Content
from textual.widgets import Button, Static

from assets.catalog.boards import BoardModel, Switch, platform_of
from tui.screens.wizard.screen import WizardStep
from tui.widgets.plain import Plain, literal

ON_UBUNTU = (
    "Ubuntu may be silent for three minutes as it boots. A new card then asks you for a new "
    "password, and needs the internet to install its DPU."
)


def switch_drawing(switch: Switch) -> Content:
    def row(label: str, on: bool) -> Content:
        slots = (("██", "$text-primary") if up == on else ("··", "$text-muted") for up in switch.on)
        return Content.assemble(
            f"{label:>3} │ ", Content(" ").join(literal(*s) for s in slots), " │"
        )

    edge = "─" * (3 * len(switch.on) + 1)
    numbers = " ".join(f"{n:<2}" for n in range(1, len(switch.on) + 1))
    return Content("\n").join(
        [
            Content(f"    ╭{edge}╮"),
            row("ON", True) + literal(f"  {switch.label}", "bold"),
            row("OFF", False) + f"  {switch.setting}",
            Content(f"    ╰─{numbers.replace(' ', '─')}─╯"),
        ]
    )


def cable_drawing(model: BoardModel) -> Content:
    width = max(len(model.name) + 1, *(len(port) for port, _ in model.cables))
    rows = [
        Content.assemble(literal(f"│ {port:>{width}} ├"), ("── ", "$text-primary"), literal(what))
        for port, what in model.cables
    ]
    top = literal(f"╭{f' {model.name} ':─<{width + 2}}╮")
    return Content("\n").join([top, *rows, Content(f"╰{'─' * (width + 2)}╯")])


class BootStep(WizardStep):
    DEFAULT_CSS = """
    .-tall BootStep .drawing { margin: 1 0; }
    """
    SCOPED_CSS = False

    def compose(self) -> ComposeResult:
        model = self.model
        question = Plain(classes="question")
        written = "✓ Card written and verified. " if self.journey.written else ""
        question.update(literal(written, "$text-success") + f"Get the {model.name} ready")
        yield question
        with VerticalScroll(can_focus=False):
            if model.boot_switch:
                yield Plain("With the power off, set the boot switch to SD:")
                yield Static(switch_drawing(model.boot_switch), classes="drawing")
            if model.cables:
                yield Plain("Connect:")
                yield Static(cable_drawing(model), classes="drawing")
            yield Plain(model.power_on)
            yield Plain("You need no monitor: the demo's picture shows here.", classes="muted")
            if platform_of(model).ubuntu:
                yield Plain(ON_UBUNTU, classes="muted")

    def shown(self) -> None:
        self.offer(Button("I have powered it on", "primary"))

    def on_button_pressed(self) -> None:
        self.journey.powered = self.journey.booted = True
        self.done()
