"""A booth's folder, with every kind of demo that its owner can bring."""

import os

from PIL import Image

from assets.catalog.boards import board_model
from tests.demos.run.models import model_file, network_file

SHOW = """# Hall 3
title = "Stand 4B"
company = "Acme & <Sons>"
logo = "logo.png"

[[boards]]
name = "Left"
address = "left"
model = "kv260"

[[boards.demos]]
demo = "models/net.xmodel"
title = "Street"
labels = "models/names.txt"
source = "street.webm"

[[boards.demos]]
demo = "models/net.xmodel"
title = "Yard"
labels = "models/names.txt"
source = "yard.webm"

[[boards]]
name = "Middle"
address = "middle"
model = "zcu104"
demos = ["hard_hats", "resnet50"]

[[boards]]
name = "Right"
address = "right"
model = "u96v2"
demos = [{ demo = "facedetect", source = "yard.webm" }, "count/count.py"]
"""
DEMOS = """[[demos]]
id = "hard_hats"
title = "Hard hats"
folder = "hats"
command = ["./detect", "{xmodel}"]
models = ["helmets"]
display = true
figure = 'fps=([0-9.]+)'
"""
DETECT = '#!/bin/sh\nwhile test -s "$1"; do echo fps=21.5; sleep 0.3; done\n'
COUNT = "import time\nimport words\nwhile True:\n    print(words.HELLO)\n    time.sleep(0.3)\n"


def fingerprint(model):
    return board_model(model).dpu.fingerprint


def logo(folder):
    Image.new("RGB", (90, 30), "#e4002b").save(folder / "logo.png")
    return folder / "logo.png"


def booth_folder(folder, clip_size=100):
    """Returns the show's file."""
    for name in ("models", "hats", "count"):
        (folder / name).mkdir(parents=True)
    network_file(folder / "models", fingerprint=fingerprint("kv260"))
    model_file(folder / "hats", fingerprint=fingerprint("zcu104"), name="helmets.xmodel")
    texts = {"booth.toml": SHOW, "demos.toml": DEMOS, "hats/detect": DETECT}
    texts |= {"models/names.txt": "car\nbus\nbike\n", "count/words.py": "HELLO = 'counting'\n"}
    for name, text in (texts | {"count/count.py": COUNT}).items():
        (folder / name).write_text(text)
    (folder / "street.webm").write_bytes(b"\0" + os.urandom(clip_size))
    (folder / "yard.webm").write_bytes(b"\0yard")
    logo(folder)
    return folder / "booth.toml"
