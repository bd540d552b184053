"""Writing and verifying the card."""

from textual.app import ComposeResult

from tui.screens.wizard.step import WizardStep, jump
from tui.widgets.card_writer import CardWriter
from tui.widgets.plain import Plain


class WriteStep(WizardStep):
    def compose(self) -> ComposeResult:
        yield Plain(f"Writing the card for the {self.model.name}", classes="question")
        yield CardWriter()

    def shown(self) -> None:
        image, card = self.journey.image, self.journey.card
        assert image and card, "the wizard asks for both first"
        self.journey.card = None
        self.query_one(CardWriter).write_chosen(image.image, card)

    async def on_card_writer_finished(self, finished: CardWriter.Finished) -> None:
        if finished.ok:
            self.journey.written = True
            self.done()
        elif finished.declined:
            await self.screen.run_action("step('card')")
        else:
            self.offer(jump("Choose a card and try again", "card", primary=True))
