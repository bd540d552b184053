"""asyncssh, imported without its slow search for C libraries that it does not need.

Each search that finds nothing runs the C compiler and the linker, which delays every login.
"""

import ctypes.util

__all__ = ["asyncssh"]

# liboqs adds a key exchange that no server insists on. The numbered names are Windows's, where
# asyncssh loads them without a search.
_SKIPPED = ("oqs", "liboqs", "nettle-9", "nettle-8")

_find = ctypes.util.find_library
ctypes.util.find_library = lambda name: None if name in _SKIPPED else _find(name)
try:
    import asyncssh.packet
finally:
    ctypes.util.find_library = _find
