"""Which card?"""

from textual.app import ComposeResult

from flasher.host.drives import WRITES_CARDS, wsl_advice
from tui.screens.other_writer import OtherWriterPanel
from tui.screens.wizard.step import WizardStep
from tui.widgets.drive_picker import DrivePicker
from tui.widgets.image_fetcher import ImageFetcher
from tui.widgets.plain import Plain
from tui.work import start

WHICH = "Which card shall be erased and written?"


class CardStep(WizardStep):
    DEFAULT_CSS = "CardStep #download { dock: bottom; height: 1; }"

    def compose(self) -> ComposeResult:
        yield Plain(WHICH, classes="question")
        yield Plain(id="download", classes="muted")

    def on_mount(self) -> None:
        self.journey.card = None
        self.set_interval(0.3, self._follow_download)
        start(self, self._list_drives())

    async def _list_drives(self) -> None:
        session = self.wizard.session
        if session.simulated or WRITES_CARDS:
            picker = DrivePicker(card_file=await session.card_file(), source=self.model.id)
            await self.mount(picker)
            picker.focus()
        else:
            self.query_one(".question", Plain).update("Write the card with another program")

    def _follow_download(self) -> None:
        for fetcher in self.screen.query(ImageFetcher):
            self.query_one("#download", Plain).update(fetcher.caption)
        if not (image := self.journey.image):
            return
        for picker in self.query(DrivePicker):
            if picker.need != image.size:
                picker.need, picker.policy = image.size, picker.policy.keeping(image.path)
        if not (WRITES_CARDS or self.wizard.session.simulated or self.query(OtherWriterPanel)):
            self.query_one("#download").display = False
            self.mount(OtherWriterPanel(image.image))

    async def on_other_writer_panel_written(self) -> None:
        await self.screen.run_action("step('boot')")

    def on_drive_picker_listed(self, listed: DrivePicker.Listed) -> None:
        elsewhere = "Write the card from Windows, then press 5"
        self.query_one(".question", Plain).update(elsewhere if wsl_advice(listed.drives) else WHICH)

    def on_drive_picker_chosen(self, chosen: DrivePicker.Chosen) -> None:
        self.journey.card = chosen
        self.done()
