"""Checks a Library model's settings, which are a protocol buffer in its text form."""

import re

from assets.core.errors import Refused

_TOKEN = re.compile(
    r"""(?P<blank>(?:[ \t\r\n\f\v]|\#.*)+)
    |(?P<text>"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*')
    |(?P<number>-?[ ]*(?:0[xX][0-9a-fA-F]+|(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?[fF]?)(?![\w.])|-inf)
    |(?P<word>[A-Za-z_]\w*)
    |(?P<mark>.)""",
    re.VERBOSE | re.ASCII,
)
CLOSERS = {"{": "}", "<": ">"}
VALUES = ("text", "number", "word")
DEEPEST = 100
FIX = (
    "Start from the prototxt of a like model in the board's /usr/share/vitis_ai_library/models. "
    "Or give 'dpudeck run' the xmodel alone, which needs none."
)


class _Malformed(Exception):
    pass


class _Parser:
    def __init__(self, text: str) -> None:
        self._tokens = (it for it in _TOKEN.finditer(text) if it.lastgroup != "blank")
        self.token = next(self._tokens, None)

    def _take(self, *kinds: str) -> str:
        """Returns the next token if it is of one of these kinds or marks, and otherwise nothing."""
        token = self.token
        if not token or (token[0] if token.lastgroup == "mark" else token.lastgroup) not in kinds:
            return ""
        self.token = next(self._tokens, None)
        return token[0]

    def _need(self, what: str, *kinds: str) -> str:
        if taken := self._take(*kinds):
            return taken
        raise _Malformed(what)

    def fields(self, closer: str = "", depth: int = 0) -> list[str]:
        """Returns their names."""
        names = []
        while not (self._take(closer) if closer else not self.token):
            names.append(self._need(f"a name or '{closer}'" if closer else "a name", "word"))
            has_colon = bool(self._take(":"))
            if not self._take("["):
                self._value(has_colon, depth)
            elif not self._take("]"):
                self._value(has_colon, depth)
                while self._need("',' or ']'", ",", "]") == ",":
                    self._value(has_colon, depth)
            self._take(",", ";")
        return names

    def _value(self, has_colon: bool, depth: int) -> None:
        if depth < DEEPEST and (opener := self._take(*CLOSERS)):
            self.fields(CLOSERS[opener], depth + 1)
        elif not has_colon:
            raise _Malformed("':' or '{'")
        elif self._need("a value", *VALUES)[0] in "\"'":
            while self._take("text"):
                pass


def check_prototxt(name: str, text: str) -> None:
    parser = _Parser(text)
    try:
        names = parser.fields()
    except _Malformed as wanted:
        token = parser.token
        line = text.count("\n", 0, token.start() if token else len(text.rstrip())) + 1
        met = f"has '{token[0][:30]}'" if token else "ends"
        message = f"{name}, line {line}: it {met} where {wanted} belongs."
        raise Refused("bad-prototxt", message, FIX) from None
    if "model" not in names:
        problem = "has no 'model { ... }', so it is not the Library's" if names else "is empty"
        raise Refused("bad-prototxt", f"{name} {problem}.", FIX)
