"""How a command that takes several boards prints one board's result, or the table of them."""

from typing import TYPE_CHECKING

from tui.cli.output import Output
from tui.text.legend import MARKS

if TYPE_CHECKING:
    from demos.doctor.overview import Action


async def report_boards(
    out: Output, addresses: tuple[str, ...], everything: bool, action: "Action"
) -> None:
    from demos.board import fleet
    from demos.board.board import open_board
    from demos.doctor import overview

    rows = [overview.BoardRow(name) for name in fleet.chosen_boards(addresses, everything)]
    if len(addresses) <= 1 and not everything:
        row = rows[0]
        try:
            async with open_board(row.name, asker=out, emit=out.emit) as board:
                await overview.fill_one(board, row, action, out.emit)
        finally:
            out.result(**row.fields)
        for line in (row.result, *row.trouble, *row.facts):
            out.say(line)
        return
    error = await overview.fill(rows, action, out, out.emit)
    outcomes = {row.name: row.error for row in rows}
    out.result(boards=fleet.fields(outcomes, {row.name: row.fields for row in rows}))
    cells = [(MARKS[row.state], row.name, row.model or "-", row.result) for row in rows]
    out.table(("", "BOARD", "MODEL", "RESULT"), cells)
    for row in rows:
        for line in row.trouble:
            out.say(f"{row.name}: {line}")
    if error:
        raise error
