"""A file's bytes, and those as text."""

import codecs
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import charset_normalizer
import pyarrow

from workbench.api.errors import UserError
from workbench.data.files.limits import check_expansion

BLOCK = 2**20  # bytes
ENCODINGS = ["utf_8", "utf_16", "cp1252"]  # strictest first
ESCAPE = re.compile(r'\\[",;|\t]')
ESCAPING_LINES = 20
GARBLED = 0.2  # on charset_normalizer's scale


@dataclass(frozen=True)
class StoredFile:
    """Bytes that can be read more than once."""

    name: str
    location: str | pyarrow.Buffer
    size: int
    is_gzipped: bool = False

    def open(self) -> pyarrow.NativeFile:
        return pyarrow.input_stream(self.location, compression="gzip" if self.is_gzipped else None)

    def blocks(self) -> Iterator[bytes]:
        """The expanded bytes, cut after lines where that is possible."""
        with io.BufferedReader(self.open(), BLOCK) as file:
            total = 0
            while block := file.read(BLOCK) + file.readline(BLOCK):
                check_expansion(total := total + len(block), self.size, self.name)
                yield block


@dataclass(frozen=True)
class DecodedText:
    stored: StoredFile
    encoding: str
    lines: int
    has_quotes: bool
    has_open_quotes: bool  # at the end of a line
    escaping_lines: list[str]  # the first few in which a backslash may be an escape
    notes: list[str]

    @property
    def name(self) -> str:
        return self.stored.name

    def open(self) -> io.TextIOWrapper:
        encoding = "utf-8-sig" if self.encoding == "utf8" else self.encoding
        return io.TextIOWrapper(io.BufferedReader(self.stored.open()), encoding, newline="")


def as_decoded(stored: StoredFile) -> DecodedText:
    """This reads the whole file, and so finds damage anywhere in it before any of it is used."""
    (encoding, notes), name = _encoding(stored), stored.name
    lines, text, has_quotes, has_open_quotes = 0, "", False, False
    escaping: list[str] = []
    try:
        for text in codecs.iterdecode(stored.blocks(), encoding):
            if "\0" in text:
                line = lines + text.count("\n", 0, text.index("\0")) + 1
                raise UserError(f"Line {line} of {name} holds a NUL character, so it is damaged or is not text.")
            lines += text.count("\n") + (text.count("\r") - text.count("\r\n") if "\r" in text else 0)
            if not has_open_quotes and '"' in text:
                has_quotes, has_open_quotes = True, any(line.count('"') % 2 for line in text.splitlines())
            if len(escaping) < ESCAPING_LINES and "\\" in text:
                escaping += islice(filter(ESCAPE.search, text.splitlines()), ESCAPING_LINES)
    except UnicodeError:
        raise UserError(f"{name} mixes encodings after line {lines:,}. Save it as UTF-8 CSV.") from None
    lines += not text.endswith(("\n", "\r"))
    return DecodedText(stored, encoding, lines, has_quotes, has_open_quotes, escaping, notes)


def _encoding(stored: StoredFile) -> tuple[str, list[str]]:
    """Judged on the first block that tells anything: ASCII reads the same in two of the encodings."""
    sample = next((block for block in stored.blocks() if not block.isascii() or b"\0" in block), b"")
    if len(sample) >= BLOCK:  # it may end in the middle of a character
        sample = sample[: max(sample.rfind(b"\n"), sample.rfind(b"\r"))]
        sample = sample[: len(sample) // 2 * 2] if b"\0" in sample else sample
    # With its usual threshold and ranking, it takes short files of symbols for the wrong encoding, or for none.
    matches = charset_normalizer.from_bytes(sample, cp_isolation=ENCODINGS, threshold=100)
    found = min(matches, key=lambda match: ENCODINGS.index(match.encoding), default=None)
    if found is None:
        raise UserError(f"{stored.name} is not text in UTF-8, UTF-16 or Windows-1252. Save it as UTF-8 CSV.")
    doubt = f"{stored.name} is read as Windows-1252. If its letters come out wrong, save it as UTF-8 CSV."
    is_doubtful = found.encoding == "cp1252" and found.chaos > GARBLED
    return "utf8" if found.encoding == "utf_8" else found.encoding, [doubt] * is_doubtful
