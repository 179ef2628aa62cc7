"""Commands for the user to paste, written for the shell of the system at hand."""

import re
import shlex
import sys
from collections.abc import Iterable


def quote(word: str) -> str:
    if sys.platform != "win32":
        return shlex.quote(word)
    if re.fullmatch(r"[\w+=:./\\-]+", word):
        return word
    # Double quotes suit both cmd and PowerShell, unless they would expand the text. Only PowerShell can stop that.
    if re.search(r'[$`%"\u201c-\u201e]|\\$', word):
        return "'" + re.sub("['\u2018-\u201b]", r"\g<0>\g<0>", word) + "'"
    return f'"{word}"'


def join(words: Iterable[str]) -> str:
    return " ".join(map(quote, words))
