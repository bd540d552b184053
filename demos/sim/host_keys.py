"""The simulated board's SSH host keys, in OpenSSH's files or in Dropbear's."""

import contextlib
import hashlib
from pathlib import Path
from typing import cast

from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa
from cryptography.hazmat.primitives.asymmetric.types import PrivateKeyTypes

from assets.catalog.boards import platform_of
from assets.system.ssh_library import asyncssh
from demos.sim.card import SimulatedCard
from demos.sim.folder import write_file

ALGORITHMS = {"ed25519": "ssh-ed25519", "ecdsa": "ecdsa-sha2-nistp256", "rsa": "ssh-rsa"}
CLONED_PRIMES = (3 << 1022) + 1037, (7 << 1021) + 309


class HostKeys:
    def __init__(self, card: SimulatedCard) -> None:
        platform = platform_of(card.model)
        self.dropbear = platform.ssh_server == "dropbear"
        self.made_at_connection = self.dropbear and platform.init == "systemd"
        self.read_once = self.dropbear and not self.made_at_connection
        self._root = card.root
        self._kinds = ("rsa",) if self.dropbear else ("ed25519", "ecdsa")

    def make(self, *, cloned: bool, renew: bool) -> list[str]:
        """Makes those that are missing, or all with `renew`. Returns their types."""
        missing = [kind for kind in self._kinds if renew or not self._file(kind).exists()]
        for kind in missing:
            key = _cloned_key(kind) if cloned else asyncssh.generate_private_key(ALGORITHMS[kind])
            if self.dropbear:
                write_file(self._file(kind), _to_dropbear(key), 0o600)
            else:
                write_file(self._file(kind), key.export_private_key(), 0o600)
                write_file(self._file(kind).with_suffix(".pub"), key.export_public_key())
        return missing

    def read(self) -> list[asyncssh.SSHKey]:
        decode = _from_dropbear if self.dropbear else asyncssh.import_private_key
        keys = []
        for kind in self._kinds:
            with contextlib.suppress(OSError, ValueError):
                keys.append(decode(self._file(kind).read_bytes()))
        return keys

    def _file(self, kind: str) -> Path:
        if self.dropbear:
            return self._root / f"etc/dropbear/dropbear_{kind}_host_key"
        return self._root / f"etc/ssh/ssh_host_{kind}_key"


def _to_dropbear(key: asyncssh.SSHKey) -> bytes:
    secret = cast(rsa.RSAPrivateKey, key.pyca_key).private_numbers()
    return key.public_data + b"".join(map(asyncssh.packet.MPInt, (secret.d, secret.p, secret.q)))


def _from_dropbear(data: bytes) -> asyncssh.SSHKey:
    packet = asyncssh.packet.SSHPacket(data)
    packet.get_string()
    e, _, _, p, q = (packet.get_mpint() for _ in range(5))
    return _imported(_rsa_key(e, p, q))


def _rsa_key(e: int, p: int, q: int) -> rsa.RSAPrivateKey:
    d, public = pow(e, -1, (p - 1) * (q - 1)), rsa.RSAPublicNumbers(e, p * q)
    numbers = rsa.RSAPrivateNumbers(p, q, d, d % (p - 1), d % (q - 1), pow(q, -1, p), public)
    return numbers.private_key()


def _cloned_key(kind: str) -> asyncssh.SSHKey:
    seed = hashlib.sha256(b"a card that was booted before it was copied").digest()
    if kind == "rsa":
        return _imported(_rsa_key(65537, *CLONED_PRIMES))
    if kind == "ed25519":
        return _imported(ed25519.Ed25519PrivateKey.from_private_bytes(seed))
    return _imported(ec.derive_private_key(int.from_bytes(seed[:31]), ec.SECP256R1()))


def _imported(key: PrivateKeyTypes) -> asyncssh.SSHKey:
    form = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8
    return asyncssh.import_private_key(key.private_bytes(*form, serialization.NoEncryption()))
