"""Find formulas that an .xlsx file holds without their results, which calamine reads as empty cells."""

import re
from pathlib import Path
from xml.etree import ElementTree
from zipfile import ZipFile

from urnbox.models.errors import UrnboxError


def _sheet_part(book: ZipFile, title: str) -> str:
    sheets = ElementTree.fromstring(book.read("xl/workbook.xml")).iterfind(".//{*}sheet")
    sheet = next(sheet for sheet in sheets if sheet.get("name") == title)
    link = next(value for name, value in sheet.items() if name.endswith("}id"))
    links = ElementTree.fromstring(book.read("xl/_rels/workbook.xml.rels"))
    target = next(part.attrib["Target"] for part in links if part.get("Id") == link)
    return target[1:] if target.startswith("/") else f"xl/{target}"


def refuse_bare_formulas(path: Path, title: str, header_row: int) -> None:
    """Scripts write such formulas. A result that is empty text is a result."""
    with ZipFile(path) as book, book.open(_sheet_part(book, title)) as part:
        for _, row in ElementTree.iterparse(part):
            if not row.tag.endswith("}row"):
                continue
            for cell in row.iterfind("{*}c/{*}f/.."):
                result, place = cell.findtext("{*}v"), cell.get("r", "")
                has_result = result or (result == "" and cell.get("t") == "str")
                if not has_result and int(re.sub(r"\D", "", place) or header_row) >= header_row:
                    raise UrnboxError(
                        f"Cell {place} holds the formula {'=' + cell.findtext('{*}f', '')!r} but not its "
                        "result. Open the workbook in Excel or LibreOffice, and save it again."
                    )
            row.clear()
