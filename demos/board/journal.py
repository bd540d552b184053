"""The journal that a board keeps on its card."""

from collections.abc import Iterable

import msgspec

from demos.agent.journal import Row


class JournalEntry(msgspec.Struct, frozen=True):
    """`kind` is boot, plan, once, resume, start, stop, total, fault, reset, reboot or aside.

    A total covers up to five minutes of one demo. Its figures are means over `seconds`.
    A fault's `seconds` are those of the silence before it. From `once` to the next `plan` or
    `resume`, the rows are those of a one-off run.
    """

    boot: str
    uptime: int
    kind: str
    demo: str
    seconds: float = 0
    rate: float | None = None
    unit: str = ""
    restarts: int = 0
    temperature: float | None = None
    power: float | None = None
    text: str = ""


def entries(rows: Iterable[Row]) -> list[JournalEntry]:
    """Converts the rows, oldest first. Each fault and each reset counts as one restart."""
    found = []
    for row in rows:
        fields = {**row.details, **row._asdict(), "restarts": int(row.kind in ("fault", "reset"))}
        if counted := row.details.get("unit"):
            fields["unit"] = "jobs/s" if counted == "jobs" else "fps"
        try:
            found.append(msgspec.convert(fields, JournalEntry))
        except msgspec.ValidationError:
            continue
    return found
