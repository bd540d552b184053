"""Opens a page in Chromium, over its DevTools pipe."""

import base64
import contextlib
import itertools
import json
import subprocess
import tempfile
import time

from tests.support import need

# Chromium reads commands on descriptor 3 and answers on 4. Its sandbox refuses to run as root.
CHROMIUM = """export XDG_CONFIG_HOME="$1" XDG_CACHE_HOME="$1"
exec chromium --headless --no-sandbox --disable-gpu --remote-debugging-pipe \
    --disable-background-networking --host-resolver-rules='MAP * ~NOTFOUND, EXCLUDE 127.*' \
    --user-data-dir="$1" 3<&0 4>&1 </dev/null >/dev/null 2>&1"""


class Tab:
    def __init__(self, process):
        self._process = process
        self._numbers = itertools.count(1)
        self._session = {}
        self._events = []
        target = self.call("Target.createTarget", url="about:blank")
        self._session = self.call("Target.attachToTarget", **target, flatten=True)
        self.call("Page.enable")
        self.call("Network.enable")

    def _read(self):
        data = bytearray()
        while (byte := self._process.stdout.read(1)) != b"\0":
            assert byte, "Chromium ended"
            data += byte
        return json.loads(data)

    def call(self, method, **params):
        command = {"id": next(self._numbers), "method": method, "params": params, **self._session}
        self._process.stdin.write(json.dumps(command).encode() + b"\0")
        self._process.stdin.flush()
        while (message := self._read()).get("id") != command["id"]:
            self._events.append(message)
        assert "result" in message, message
        return message["result"]

    def open(self, place):
        """Takes a link or a file's path."""
        self.evaluate("window.old = true")
        self.call("Page.navigate", url=place if isinstance(place, str) else place.as_uri())
        self.wait("!window.old && document.readyState == 'complete'")

    def wait(self, script, timeout=60):
        """Waits for the script to give something true, and returns that."""
        deadline = time.monotonic() + timeout
        while not (value := self.evaluate(script)):
            assert time.monotonic() < deadline, f"never true: {script}\n{self.text}"
            time.sleep(0.05)
        return value

    def see(self, words):
        self.wait(f"document.body.innerText.includes({json.dumps(words)})")

    def tap(self, selector, words):
        """Puts a finger on the middle of the element that has these words."""
        x, y = self.evaluate(f"""{{
            const all = [...document.querySelectorAll({json.dumps(selector)})];
            const found = all.find((each) => each.innerText.includes({json.dumps(words)}));
            found.scrollIntoView({{block: "nearest"}});
            const box = found.getBoundingClientRect();
            [box.x + box.width / 2, box.y + box.height / 2]
        }}""")
        self.call("Input.dispatchTouchEvent", type="touchStart", touchPoints=[{"x": x, "y": y}])
        self.call("Input.dispatchTouchEvent", type="touchEnd", touchPoints=[])

    def press(self, key):
        typed = {"text": "\r", "windowsVirtualKeyCode": 13} if key == "Enter" else {}
        self.call("Input.dispatchKeyEvent", type="keyDown", key=key, **typed)
        self.call("Input.dispatchKeyEvent", type="keyUp", key=key)

    def screenshot(self):
        return base64.b64decode(self.call("Page.captureScreenshot")["data"])

    def evaluate(self, script):
        answer = self.call("Runtime.evaluate", expression=script, returnByValue=True)
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    @property
    def text(self):
        return self.evaluate("document.body.innerText")

    @property
    def requests(self):
        sent = (event for event in self._events if event["method"] == "Network.requestWillBeSent")
        return [event["params"]["request"]["url"] for event in sent]

    def fits(self, width, height=800):
        """Narrows the window, and returns whether the page needs no sideways scrolling."""
        metrics = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.call("Emulation.setDeviceMetricsOverride", **metrics)
        return self.evaluate("document.documentElement.scrollWidth") <= width

    def pdf(self):
        return base64.b64decode(self.call("Page.printToPDF")["data"])


@contextlib.contextmanager
def browse(place):
    need("chromium")
    with (
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile,
        subprocess.Popen(
            ["sh", "-c", CHROMIUM, "sh", profile], stdin=subprocess.PIPE, stdout=subprocess.PIPE
        ) as process,
    ):
        # Chromium ends when its pipe closes.
        tab = Tab(process)
        tab.fits(1024, 768)
        tab.open(place)
        yield tab
