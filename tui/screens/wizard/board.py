"""Which board?"""

from textual.app import ComposeResult
from textual.widgets import OptionList
from textual.widgets.option_list import Option

from assets.catalog import BoardModel, board_model, board_models
from tui.screens.wizard.step import WizardStep
from tui.widgets.plain import Plain, literal


def _option(model: BoardModel) -> Option:
    dpu = model.dpu
    size = next((part for part in dpu.arch.split("_") if part[1:].isdigit()), dpu.arch)
    facts = f"{dpu.cores} × {size} DPU at {dpu.mhz} MHz"
    about = " · ".join(filter(None, (model.summary, facts)))
    return Option(literal(model.name, "bold") + literal(f"\n{about}"), id=model.id)


class BoardStep(WizardStep):
    DEFAULT_CSS = "BoardStep OptionList { height: auto; max-height: 14; margin-bottom: 1; }"

    def compose(self) -> ComposeResult:
        yield Plain("Which board do you have?", classes="question")
        yield OptionList(*(row for model in board_models() for row in (_option(model), None)))
        yield Plain(
            "Card already written? Press 5.\nBoard already running? Press 6.\n"
            "Esc opens the menu of everything else.",
            classes="muted",
        )

    def on_mount(self) -> None:
        self.screen.set_focus(self.query_one(OptionList))

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        journey = self.journey
        journey.model = board_model(event.option_id or "")
        journey.image = journey.card = None
        journey.written = False
        self.done()
