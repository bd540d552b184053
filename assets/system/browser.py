"""Opens a link in this computer's browser."""

import os
import subprocess
import sys
import threading


def open_browser(link: str) -> None:
    """Uses a process of its own, since a browser may print, or with TERM take the terminal."""
    env = {name: value for name, value in os.environ.items() if name != "TERM"}
    nowhere = subprocess.DEVNULL
    command = [sys.executable, "-Im", "webbrowser", link]
    browser = subprocess.Popen(
        command, stdin=nowhere, stdout=nowhere, stderr=nowhere, env=env, start_new_session=True
    )
    threading.Thread(target=browser.wait, daemon=True).start()
