"""From the download to a written card. The image step runs on, hidden, while a card is chosen."""

from textual.app import ComposeResult

from dpudeck.flash import FlashRequest
from flasher.host.drives import WRITES_CARDS, wsl_advice
from tui.screens.other_writer import OtherWriterPanel
from tui.screens.wizard.screen import WizardStep, jump
from tui.widgets.card_writer import CardWriter
from tui.widgets.drive_picker import DrivePicker
from tui.widgets.image_fetcher import ImageFetcher, named_image
from tui.widgets.plain import Plain
from tui.work import as_work

WHICH = "Which card shall be erased and written?"


class ImageStep(WizardStep):
    def compose(self) -> ComposeResult:
        yield Plain(f"The image for the {self.model.title}", classes="question")
        yield ImageFetcher()

    @as_work()
    async def on_mount(self) -> None:
        image = await named_image(self.wizard.session, self.model.id)
        self.query_one(ImageFetcher).begin(image)

    def shown(self) -> None:
        if self.journey.image:
            self.offer(jump("Choose the card", "card", primary=True))
        self.query_one(ImageFetcher).focus_control()

    def on_image_fetcher_ready(self, ready: ImageFetcher.Ready) -> None:
        self.journey.image = ready
        source = ready.source
        if (source.form_file or source.is_own_evidence) and self.display:
            # The user should read how little could be checked.
            self.shown()
        else:
            self.done()

    def on_image_fetcher_failed(self) -> None:
        if self.wizard.step == "card":
            self.wizard.action_step("image")


class CardStep(WizardStep):
    DEFAULT_CSS = "CardStep #download { dock: bottom; height: auto; max-height: 2; }"

    def compose(self) -> ComposeResult:
        self._elsewhere = not (self.wizard.session.simulated or WRITES_CARDS)
        question = "Write the card with another program" if self._elsewhere else WHICH
        yield Plain(question, classes="question")
        if gigabytes := self.model.image.card_gb:
            yield Plain(f"This image asks for a card of {gigabytes} GB or more.")
        yield Plain(id="download", classes="muted")
        if not self._elsewhere:
            yield DrivePicker(self.wizard.session, source=self.model.id)

    def on_mount(self) -> None:
        self.journey.card = None
        self.set_interval(0.3, self._follow_download)
        for picker in self.query(DrivePicker):
            picker.focus()

    def _follow_download(self) -> None:
        for fetcher in self.screen.query(ImageFetcher):
            self.query_one("#download", Plain).update(fetcher.caption)
        if not (image := self.journey.image):
            return
        for picker in self.query(DrivePicker):
            if picker.need != image.size:
                picker.need, picker.policy = image.size, picker.policy.keeping(image.path)
        if self._elsewhere and not self.query(OtherWriterPanel):
            self.query_one("#download").display = False
            self.mount(OtherWriterPanel(image.source))

    def on_other_writer_panel_written(self) -> None:
        self.wizard.action_step("boot")

    def on_drive_picker_listed(self, listed: DrivePicker.Listed) -> None:
        elsewhere = "Write the card from Windows, then press 5"
        self.query_one(".question", Plain).update(elsewhere if wsl_advice(listed.drives) else WHICH)

    def on_drive_picker_chosen(self, chosen: DrivePicker.Chosen) -> None:
        self.journey.card = chosen
        self.done()


class WriteStep(WizardStep):
    def compose(self) -> ComposeResult:
        yield Plain(f"Writing the card for the {self.model.name}", classes="question")
        yield CardWriter()

    def shown(self) -> None:
        ready, card = self.journey.image, self.journey.card
        assert ready and card, "the wizard asks for both first"
        self.journey.card = None
        request = FlashRequest(
            source=ready.source,
            devices=tuple(card.drives),
            allow_fixed=card.policy.allow_fixed,
            allow_large=card.policy.allow_large,
        )
        self.query_one(CardWriter).write(request)

    def on_card_writer_finished(self, finished: CardWriter.Finished) -> None:
        if finished.ok:
            self.journey.written = True
            self.done()
        elif finished.declined:
            self.wizard.action_step("card")
        else:
            self.offer(jump("Choose a card and try again", "card", primary=True))
