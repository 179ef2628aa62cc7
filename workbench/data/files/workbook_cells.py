"""What openpyxl's fast reader passes over in a worksheet: merged cells, and formulas that were never worked out."""

import re
from xml.etree.ElementTree import Element, iterparse

from openpyxl.utils import range_boundaries
from openpyxl.worksheet._read_only import ReadOnlyWorksheet
from openpyxl.xml.constants import SHEET_MAIN_NS

from workbench.api.errors import UserError, listed

TAG = f"{{{SHEET_MAIN_NS}}}"


def fill_merged(rows: list[list[str]], ranges: list[str]) -> None:
    """Each merged cell gets the value that it shows. Titles and notes, which span columns, stay single cells."""
    for left, top, right, bottom in sorted(map(range_boundaries, ranges), key=lambda box: box[1]):
        if top > len(rows) or left > len(rows[top - 1]):
            continue
        is_data = sum(map(bool, rows[top - 1])) > 1 and any(
            len(row) >= right and all(row[left - 1 : right]) for row in rows[: min(top - 1, 100)]
        )
        value = rows[top - 1][left - 1]
        if not is_data:
            right = left
        for row in rows[top - 1 : bottom]:
            row += [""] * (right - len(row))
            row[left - 1 : right] = [value] * (right - left + 1)


def merged_ranges(sheet: ReadOnlyWorksheet, name: str) -> list[str]:
    """List the sheet's merged ranges. It refuses formulas that have no value, as those that a program writes."""
    with sheet._get_source() as source:
        if not re.search(rb"[<:](?:mergeCell|f)[ >/]", source.read()):
            return []
    ranges, unsaved = [], []
    with sheet._get_source() as source:
        for _, element in iterparse(source):
            if element.tag == f"{TAG}mergeCell":
                ranges.append(element.attrib["ref"])
            elif element.tag == f"{TAG}row":
                unsaved += [cell.get("r") for cell in element if _lacks_value(cell)]
                element.clear()
    if unsaved:
        raise UserError(
            f"{name} has formulas with no saved value, in {listed(unsaved, 3)}. "
            "Open it in a spreadsheet and save it again, so that they are worked out."
        )
    return ranges


def _lacks_value(cell: Element) -> bool:
    value = cell.findtext(f"{TAG}v")
    is_empty_text = value == "" and cell.get("t") == "str"
    return cell.find(f"{TAG}f") is not None and not value and not is_empty_text and cell.find(f"{TAG}is") is None
