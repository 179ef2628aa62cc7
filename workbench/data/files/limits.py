"""The most that a table may hold. docs/input.md states these."""

from workbench.api.errors import UserError

MOST_COLUMNS = 50_000
LONGEST_CELL = 1_000_000  # bytes
MOST_CLASSES = 1000
MOST_CELLS = 2_000_000_000
MOST_EXPANSION = 200  # times a compressed file's size
ALWAYS_ALLOWED = 200 * 2**20  # expanded bytes


def check_width(columns: int, name: str) -> None:
    if columns > MOST_COLUMNS:
        raise UserError(f"{name} has {columns:,} columns, and the limit is {MOST_COLUMNS:,}.")


def check_expansion(expanded: int, stored: int, name: str) -> None:
    if expanded > max(MOST_EXPANSION * stored, ALWAYS_ALLOWED):
        raise UserError(f"{name} expands to over {MOST_EXPANSION} times its size. If it is sound, save it as CSV.")


def long_cell(name: str) -> UserError:
    return UserError(f"{name} has a cell of over {LONGEST_CELL:,} bytes, which is the limit. Look for a stray quote.")
