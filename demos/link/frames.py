"""Commands over a console that loses bytes and is shared with the kernel.

A shell function takes a command in pieces and gives its output in slices. Both are base64 with
a checksum, and each request may be repeated safely: the function runs a command once.
"""

import base64
import hashlib
import re
from typing import NamedTuple

# Arguments: checksum, command id, where this piece goes, total length, the slice wanted, piece.
# What `sh` says as it starts, such as of a missing locale, is no part of the output.
BODY = r"""() {
case $(echo "$2 $3 $4 $5 $6 $7"|md5sum) in "${1:-x}"*);; *) echo '{no}';return;; esac
[ "$2" = "$__c" ]||{ __c=$2;__i=;__o=;}
[ "$3" = ${#__i} ]&&__i=$__i$7
[ -z "$__o" ]&&[ "$4" = ${#__i} ]&&__o=$({ echo "${__i#*.}"|base64 -d|
sh -c "exec 2>&1
$(echo "${__i%%.*}"|base64 -d)";echo "=$?";} 2>/dev/null|base64|tr -d '\n')
set -- "$2,${#__i},${#__o},$5,${__o:$5:$6}"
set -- "$1" $(echo "$1"|md5sum);echo "{$1,${2:0:8}}"
}"""
# A shell that another version left behind does not have this name.
NAME = f"__deck{hashlib.md5(BODY.encode(), usedforsecurity=False).hexdigest()[:3]}"
FUNCTION = (
    f"{NAME}{BODY};unset HISTFILE TMOUT PS0;PS2='> ';stty echo rows 50 cols 2000;set +o history"
)
# dpudeck works in a shell of its own, which has no start-up files and asks nothing at its prompt.
_OURS = "DPUDECK_CONSOLE"
SHELL = f"env -u PS1 -u PROMPT_COMMAND -u ENV {_OURS}=1 $(command -v bash||echo sh) --norc"
# fish and csh can parse none of our other lines.
FROM_ANY_SHELL = f"env {_OURS}=1 bash --norc"
LEAVE = f"[ ${{{_OURS}-}} ]&&exit"

_KERNEL_LINE = re.compile(r"\[ *\d+\.\d+\][^\n]*\n")
_REPLY = re.compile(r"\{((\w+),(\d+),(\d+),(\d+),([A-Za-z0-9+/=]*)),([0-9a-f]{8})\}")


class FrameReply(NamedTuple):
    command: str
    # How much of the command has arrived, and the size of its output: 0 until it has run.
    have: int
    size: int
    start: int
    data: str


def enter(proof: str) -> str:
    """Returns a command that starts our shell, and that prints `proof` and 0 if run in there."""
    return f"[ ${{{_OURS}-}} ]&&echo {proof}$?||{SHELL}"


def typed(command: str) -> bytes:
    """Returns the keys for it. If a program takes the first of them, the rest is a syntax error."""
    return f"\x15 {{ {command};}}\r".encode()


def checksum(text: str) -> str:
    return hashlib.md5(f"{text}\n".encode(), usedforsecurity=False).hexdigest()[:8]


def pack(script: str, stdin: bytes) -> str:
    parts = script.encode(errors="surrogateescape"), stdin
    return ".".join(base64.b64encode(part).decode() for part in parts)


def unpack(output: str) -> tuple[int, bytes]:
    data, _, status = base64.b64decode(output).rpartition(b"=")
    return int(status), data


def request(command: str, at: int, total: int, start: int, length: int, piece: str) -> str:
    fields = f"{command} {at} {total} {start} {length} {piece}"
    return f"{NAME} {checksum(fields)} {fields}"


def replies(text: str) -> list[FrameReply]:
    """Returns those whose checksums hold. A kernel line may have landed anywhere."""
    found = _REPLY.findall(_KERNEL_LINE.sub("", text))
    return [
        FrameReply(command, int(have), int(size), int(start), data)
        for fields, command, have, size, start, data, check in found
        if checksum(fields) == check
    ]
