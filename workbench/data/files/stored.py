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
ENCODINGS = ["utf_8", "utf_16", "cp1252"]
ESCAPE = re.compile(r'\\[",;|\t]')
ESCAPING_LINES = 20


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
                total += len(block)
                check_expansion(total, self.size, self.name)
                yield block


@dataclass(frozen=True)
class DecodedText:
    stored: StoredFile
    encoding: str
    lines: int
    has_quotes: bool
    has_open_quotes: bool  # at the end of a line
    escaping_lines: list[str]  # the first few in which a backslash may be an escape

    @property
    def notes(self) -> list[str]:
        """Almost any bytes are valid Windows-1252, so a file in another code page is read as that too."""
        if self.encoding != "cp1252":
            return []
        return [f"{self.name} is read as Windows-1252. If its letters come out wrong, save it as UTF-8 CSV."]

    @property
    def name(self) -> str:
        return self.stored.name

    def open(self) -> io.TextIOWrapper:
        encoding = "utf-8-sig" if self.encoding == "utf8" else self.encoding
        return io.TextIOWrapper(io.BufferedReader(self.stored.open()), encoding, newline="")


def as_decoded(stored: StoredFile) -> DecodedText:
    """Look the whole file over as text, and so find damage anywhere in it before any of it is used."""
    name = stored.name
    encoding = _encoding(stored)
    lines = 0
    text = ""
    has_quotes = False
    has_open_quotes = False
    escaping: list[str] = []
    try:
        for text in codecs.iterdecode(stored.blocks(), encoding):
            if "\0" in text:
                line = lines + text.count("\n", 0, text.index("\0")) + 1
                raise UserError(f"Line {line} of {name} holds a NUL character, so it is damaged or is not text.")
            lines += text.count("\n") + (text.count("\r") - text.count("\r\n") if "\r" in text else 0)
            if not has_open_quotes and '"' in text:
                has_quotes = True
                has_open_quotes = any(line.count('"') % 2 for line in text.splitlines())
            if len(escaping) < ESCAPING_LINES and "\\" in text:
                escaping += islice(filter(ESCAPE.search, text.splitlines()), ESCAPING_LINES)
    except UnicodeError:
        raise UserError(f"{name} mixes encodings after line {lines:,}. Save it as UTF-8 CSV.") from None
    if not text.endswith(("\n", "\r")):
        lines += 1
    return DecodedText(stored, encoding, lines, has_quotes, has_open_quotes, escaping)


def _encoding(stored: StoredFile) -> str:
    # The whole sample must decode, but its looks do not count: with cells such as ½ or ✓, UTF-8 would lose on those.
    found = charset_normalizer.from_bytes(
        _sample(stored), cp_isolation=ENCODINGS, steps=1, chunk_size=1, threshold=100, preemptive_behaviour=False
    ).best()
    if found is None:
        raise UserError(f"{stored.name} is not text in UTF-8, UTF-16 or Windows-1252. Save it as UTF-8 CSV.")
    return "utf8" if found.encoding == "utf_8" else found.encoding


def _sample(stored: StoredFile) -> bytes:
    """Return the first block that is not plain ASCII, in whole characters."""
    block = next((block for block in stored.blocks() if not block.isascii() or b"\0" in block), b"")
    if len(block) < BLOCK:
        return block
    end = max(block.rfind(b"\n"), block.rfind(b"\r"))
    return block[: end - end % 2] if b"\0" in block else block[:end]
