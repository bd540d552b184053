"""Runs a task from its source, and prints the answer as one line."""

from __future__ import annotations

import base64
import json
import os
import sys
import types
import zlib

MARK = "task-answer="


def run(parcel: str) -> None:
    """`parcel` lists each module after those that it imports, and the task's last."""
    modules, prefix, request = json.loads(parcel)
    # Dropbear gives a command no sbin. This file travels alone, so it cannot import `commands`.
    os.environ["PATH"] = f"{os.environ.get('PATH', os.defpath)}:{prefix}/usr/sbin:{prefix}/sbin"
    for name in ("agent", "agent.tasks"):
        sys.modules[name] = types.ModuleType(name)
    try:
        for name, source in modules.items():
            module = sys.modules[name] = types.ModuleType(name)
            module.__package__ = name.rpartition(".")[0]
            exec(compile(source, name, "exec"), vars(module))
        answer = {"value": module.main(prefix, **request)}
    except Exception as error:
        answer = {"error": str(error) if isinstance(error, OSError) else repr(error)}
    # Compressed, since a serial line is slow. A file's name need not be valid UTF-8.
    text = json.dumps(answer, ensure_ascii=False).encode(errors="surrogatepass")
    print(f"\n{MARK}{base64.b64encode(zlib.compress(text, 9)).decode()}")
