"""md5sum and sha256sum, which a board has and macOS lacks."""

import hashlib
import sys


def checksum(algorithm: str) -> None:
    failed = False
    for name in sys.argv[1:] or ["-"]:
        try:
            with sys.stdin.buffer if name == "-" else open(name, "rb") as file:
                digest = hashlib.new(algorithm)
                while block := file.read(1 << 20):
                    digest.update(block)
            print(f"{digest.hexdigest()}  {name}")
        except OSError as error:
            print(f"{algorithm}sum: {name}: {error.strerror}", file=sys.stderr)
            failed = True
    sys.exit(int(failed))
