"""Asks which show gives a benchmark's page its company and its logo."""

import asyncio
from pathlib import Path

from demos.show import recent
from tui.screens.dialogs import Dialogs


async def choose_brand(dialogs: Dialogs) -> Path | None:
    """Asks only if a recent show has either."""
    plans = await asyncio.to_thread(recent.recent_plans)
    shows = {path: plan for path, plan in plans.items() if plan.company or plan.logo}
    options = [f"{plan.company or 'The logo'}, from {path}" for path, plan in shows.items()]
    question = "Whose name and logo go on the page?"
    chosen = await dialogs.choose(question, [*options, "Nobody's"]) if shows else None
    return None if chosen is None else [*shows, None][chosen]
