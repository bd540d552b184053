"""The signs and the trade's terms that a newcomer meets, and what they stand for."""

import re

TERMS = {
    "DPU": "the neural-network processor in the board's FPGA",
    "VART": "the Vitis AI Runtime, which hands work to the DPU",
    "xmodel": "a model compiled for one kind of DPU",
    "QoS": "memory priorities that keep the DPU from making the monitor flicker",
}


def explain_terms(text: str) -> list[str]:
    """Returns a line for each term that the text uses."""
    used = (term for term in TERMS if re.search(rf"\b{term}s?\b", text))
    return [f"{term}: {TERMS[term]}." for term in used]


MARKS = {"running": "●", "done": "✓", "warning": "!", "failed": "✗", "skipped": "–"}

OPEN_TO_NETWORK = "The pages are not encrypted, so use a network that you trust."
