"""The download and its check. It runs, hidden, while the card is chosen."""

from textual.app import ComposeResult

from tui.screens.sources import named_image
from tui.screens.wizard.step import WizardStep, jump
from tui.widgets.image_fetcher import ImageFetcher
from tui.widgets.plain import Plain
from tui.work import start


class ImageStep(WizardStep):
    def compose(self) -> ComposeResult:
        yield Plain(f"The image for the {self.model.title}", classes="question")
        yield ImageFetcher()

    def on_mount(self) -> None:
        start(self, self._begin())

    async def _begin(self) -> None:
        image = await named_image(self.wizard.session, self.model.id)
        self.query_one(ImageFetcher).begin(image)

    def shown(self) -> None:
        if self.journey.image:
            self.offer(jump("Choose the card", "card", primary=True))
        self.query_one(ImageFetcher).focus_control()

    def on_image_fetcher_ready(self, ready: ImageFetcher.Ready) -> None:
        self.journey.image = ready
        if ready.image.source.form_file and self.display:
            # The user should read how little could be checked.
            self.shown()
        else:
            self.done()

    async def on_image_fetcher_failed(self) -> None:
        if self.screen.query("CardStep"):
            await self.screen.run_action("step('image')")
