"""/etc/shadow, with MD5-crypt hashes that the C library also understands."""

from __future__ import annotations

import hashlib
import os

OWNER = "ubuntu"
ALPHABET = "./0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
ORDER = (11, 4, 10, 5, 3, 9, 15, 2, 8, 14, 1, 7, 13, 0, 6, 12)


def crypt(password: str, salt: str = "") -> str:
    salt = salt or os.urandom(4).hex()
    key, spice = password.encode(errors="surrogateescape"), salt.encode()
    mixed = hashlib.md5(key + spice + key).digest() * len(key)
    bits = bytes(0 if len(key) >> n & 1 else key[0] for n in range(len(key).bit_length()))
    digest = hashlib.md5(key + b"$1$" + spice + mixed[: len(key)] + bits).digest()
    for turn in range(1000):
        first, last = (key, digest) if turn % 2 else (digest, key)
        middle = (spice if turn % 3 else b"") + (key if turn % 7 else b"")
        digest = hashlib.md5(first + middle + last).digest()
    groups = [ORDER[n : n + 3] for n in (13, 10, 7, 4, 1)] + [ORDER[:1]]
    values = (int.from_bytes(bytes(digest[n] for n in group), "big") for group in groups)
    text = "".join(ALPHABET[value >> shift & 63] for value in values for shift in (0, 6, 12, 18))
    return f"$1${salt}${text[:22]}"


def _read(root: str) -> tuple[dict[str, list[str]], str]:
    """Returns the fields of each account, and the account that logs in."""
    lines = []
    if os.path.exists(f"{root}/etc/shadow"):
        with open(f"{root}/etc/shadow") as file:
            lines = file.read().split()
    accounts = {line.partition(":")[0]: line.split(":") for line in lines}
    return accounts, OWNER if OWNER in accounts else "root"


def store(root: str, hashed: str, user: str = "", changed: int = 19025) -> None:
    accounts, usual = _read(root)
    accounts[user or usual] = [user or usual, hashed, f"{changed}:0:99999:7:::"]
    with open(f"{root}/etc/shadow", "w") as file:
        file.writelines(":".join(fields) + "\n" for fields in accounts.values())


def _fields(root: str) -> list[str]:
    accounts, usual = _read(root)
    return accounts.get(usual, [usual, "", ""])


def expire(root: str) -> None:
    store(root, _fields(root)[1], changed=0)


def has_expired(root: str) -> bool:
    return _fields(root)[2] == "0"


def is_hash_of(hashed: str, password: str) -> bool:
    return hashed.startswith("$1$") and crypt(password, hashed.split("$")[2]) == hashed


def matches(root: str, password: str) -> bool:
    return is_hash_of(_fields(root)[1], password)
