"""Which board, and which release of its image?"""

from textual.app import ComposeResult
from textual.widgets import OptionList
from textual.widgets.option_list import Option

from assets.catalog.boards import BoardModel, board_model, board_models, releases_of
from tui.screens.wizard.step import WizardStep
from tui.text.legend import TERMS
from tui.widgets.plain import Plain, literal
from tui.work import start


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
        yield OptionList(*map(_option, board_models()))
        yield Plain(
            f"The DPU is {TERMS['DPU']}.\n"
            "Card already written? Press 5. Board running? Press 6.\n"
            "Esc opens the menu of everything else.",
            classes="muted",
        )

    def on_mount(self) -> None:
        self.screen.set_focus(self.query_one(OptionList))

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        model = board_model(event.option_id or "")
        if model.has_releases:
            start(self, self._ask_release(releases_of(model)))
        else:
            self._choose(model)

    async def _ask_release(self, releases: list[BoardModel]) -> None:
        lines = [f"Vitis-AI {model.release}" for model in releases]
        lines[0] += " (the newest)"
        question = f"Which release for the {releases[0].name}?"
        if (index := await self.wizard.dialogs.choose(question, lines)) is not None:
            self._choose(releases[index])

    def _choose(self, model: BoardModel) -> None:
        journey = self.journey
        journey.model = model
        journey.image = journey.card = None
        journey.written = False
        self.done()
