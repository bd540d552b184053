"""Reads the date code of an Ultra96-V2's power chips. Nothing here writes to them."""

import re
from typing import Literal, NamedTuple

from demos.agent.tasks.pmic import CHIPS

TOOL = "/pmic-prog/pmic_prog"
# The code is a day and a month in BCD with no year, so only known releases can be ranked.
RELEASES = {(0x06, 0x03): "190306", (0x02, 0x08): "190802", (0x30, 0x10): "191030"}
CURRENT = "191030"
UPDATE = (
    'Update it as chapter 14, "PMIC Version Check and Update", '
    "of Avnet's Ultra96-V2 Getting Started Guide describes."
)


class Firmware(NamedTuple):
    state: Literal["current", "old", "unknown"]
    detail: str


def judge(output: str) -> Firmware:
    values = [int(value, 16) for value in re.findall(r"0x002[AB] : 0x([0-9A-F]+)", output, re.I)]
    if len(values) != 2 * len(CHIPS):
        return Firmware("unknown", "pmic_prog is missing or could not read the chips")
    codes = list(zip(values[::2], values[1::2], strict=True))
    if old := [RELEASES[code] for code in codes if RELEASES.get(code, CURRENT) != CURRENT]:
        return Firmware("old", f"release {old[0]}, older than {CURRENT}")
    if strange := [code for code in codes if code not in RELEASES]:
        return Firmware("unknown", "unknown date code, day {:02x} month {:02x}".format(*strange[0]))
    return Firmware("current", f"release {CURRENT}")
