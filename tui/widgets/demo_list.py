"""The demos, grouped, with the running one marked and the impossible ones greyed."""

from textual.content import Content
from textual.widgets import OptionList
from textual.widgets.option_list import Option

from demos.run.choice import Choice, check_demo, matches, menu_choices
from demos.run.inventory import Inventory
from tui.widgets.plain import literal


class DemoList(OptionList):
    DEFAULT_CSS = "DemoList { height: 1fr; }"

    def __init__(self) -> None:
        super().__init__(classes="one-line")
        self._choices = {choice.demo: choice for choice in menu_choices()}
        self._drawn: tuple[str, Inventory | None, Choice | None] | None = None
        self._roomy = False

    def on_resize(self) -> None:
        """Lays the list out again. A narrow screen shows the talking point only below the list."""
        if self._roomy != (roomy := self.size.width >= 100):
            self._roomy = roomy
            if self._drawn:
                self._fill(self.chosen)

    @property
    def chosen(self) -> Choice | None:
        option = self.highlighted_option
        return self._choices.get(option.id or "") if option else None

    def line_of(self, demo: str | None) -> Choice | None:
        """Returns the line that stands for a running demo, which may have another model."""
        return (
            self._choices.get(demo or "")
            or self._choices.get(Choice(demo or "").id)
            or next((choice for choice in self._choices.values() if choice.id == demo), None)
        )

    def draw(self, search: str, inventory: Inventory | None, running: str | None) -> None:
        playing = self.line_of(running)
        if self._drawn == (search, inventory, playing):
            return
        searched = not self._drawn or self._drawn[0] != search
        self._drawn = search, inventory, playing
        # A demo's own name leads to it, though others mention the word.
        self._fill(self.line_of(search.strip().lower()) if searched else self.chosen)

    def _fill(self, before: Choice | None) -> None:
        assert self._drawn
        search, inventory, playing = self._drawn
        options, group = [], ""
        shown = []
        for choice in self._choices.values():
            if matches(choice, search) and (not inventory or inventory.offers(check_demo(choice))):
                shown.append(choice)
                if group != (group := check_demo(choice).group):
                    options.append(Option(literal(group, "bold $text-muted"), disabled=True))
                reason = inventory.why_not(choice) if inventory else None
                line = _line(choice, reason, playing=choice == playing, talk=self._roomy)
                options.append(Option(line, choice.demo))
        self.set_options(options or [Option(literal("No demo matches that."), disabled=True)])
        if options:
            listed = before in shown
            self.highlighted = self.get_option_index(before.demo) if before and listed else 1


def _line(choice: Choice, reason: str | None, *, playing: bool, talk: bool) -> Content:
    demo = check_demo(choice)
    name = f"{'▶' if playing else ' '} {demo.title:30} "
    if reason:
        return literal(f"{name}cannot run: {reason}", "dim")
    about = f"{choice.demo:42}{demo.talking_point}" if talk else choice.demo
    return literal(name, "bold" if playing else "") + literal(about, "dim")
