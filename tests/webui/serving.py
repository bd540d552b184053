"""The installed command, serving its pages."""

import contextlib
import json
import signal
import subprocess
import tempfile

from tests.support import DPUDECK, until


@contextlib.asynccontextmanager
async def serving(*words):
    """Gives the `web` event. Ctrl+C must then end the command, with no traceback."""
    with (
        tempfile.NamedTemporaryFile("w+") as out,
        open(out.name) as printed,
        subprocess.Popen([DPUDECK, *map(str, words), "--json"], stdout=out, stderr=out) as process,
    ):

        def links():
            printed.seek(0)
            assert process.poll() is None, printed.read()
            return next((json.loads(it) for it in printed if '"web"' in it and "\n" in it), None)

        try:
            yield await until(links)
        finally:
            process.send_signal(signal.SIGINT)
        assert process.wait(60) == 130
        printed.seek(0)
        assert [line for line in printed if not line.startswith('{"event"')] == []
