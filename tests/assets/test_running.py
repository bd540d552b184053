"""Blocking work under a command."""

import signal

import pytest

from assets.core.running import ONE_COMMAND, blocking, run_loop, stoppable


@pytest.mark.parametrize("run", [blocking, stoppable])
def test_no_work_begins_after_a_ctrl_c(run):
    begun = []

    async def command():
        ONE_COMMAND.set(True)
        signal.raise_signal(signal.SIGINT)
        await run(lambda *_: begun.append(True))

    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            run_loop(command())
    finally:
        signal.signal(signal.SIGINT, before)
    assert not begun
