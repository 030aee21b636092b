"""What calamine does not tell of a sheet: cells that have no value, formats and merges."""

import re
from collections.abc import Iterator
from decimal import Decimal
from xml.etree import ElementTree
from zipfile import ZipFile

Address = tuple[int, int]
"""Row and column, from 1."""

_CELL = rb"<(?:\w+:)?c(?=\s)"
_ADDRESS = rb"""(?=[^<>]*\sr=["']([A-Za-z]{1,3})(\d{1,9})["'])"""
_ERROR = re.compile(_CELL + rb"""(?=[^<>]*\st=["']e["'])""" + _ADDRESS)
_UNCOMPUTED = re.compile(
    _CELL
    + rb"""(?=[^<>]*>\s*<f\b[^<>]*(?:/>|>[^<]*</f>)\s*(?:<v\s*/>|<v></v>)?\s*</c>)"""
    + rb"""(?![^<>]*\st=["']str["'])"""  # a formula may well give empty text
    + _ADDRESS
)
_MERGED = re.compile(
    rb"""<(?:\w+:)?mergeCell\s+ref=["']([A-Z]{1,3})(\d{1,9}):[A-Z]{1,3}(\d{1,9})["']"""
)
_LITERAL = re.compile(r'"[^"]*"|[\\_*].')
_PERCENT = {"9": "0%", "10": "0.00%"}
"""Built-in formats, which a workbook does not spell out."""


class SheetXml:
    def __init__(self, archive: ZipFile, name: str) -> None:
        book = ElementTree.fromstring(archive.read("xl/workbook.xml"))
        links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
        sheets = {sheet.get("name"): sheet for sheet in book.iterfind(".//{*}sheet")}
        ids = [value for key, value in sheets[name].items() if key.endswith("}id")]
        [target] = (link.attrib["Target"] for link in links if link.get("Id") in ids)
        self._xml = archive.read("xl/" + target.removeprefix("/").removeprefix("xl/"))
        self._formats = _telling_formats(archive)

    def valueless(self) -> Iterator[tuple[Address, str]]:
        """Cells that calamine reads as empty though they are not, each with cause and fix."""
        for found in _ERROR.finditer(self._xml):
            yield _address(found), "holds a spreadsheet error, such as #N/A. Mend or clear it."
        for found in _UNCOMPUTED.finditer(self._xml):
            yield _address(found), "holds a formula with no result. Open the file and save it."

    def formatted(self) -> Iterator[tuple[Address, str]]:
        """Number cells whose format changes what they say, each with that format."""
        if self._formats:
            styles = "|".join(self._formats).encode()
            styled = rb"""(?=[^<>]*\ss=["'](?P<style>%s)["'])(?![^<>]*\st=["'][^n])""" % styles
            for found in re.finditer(_CELL + _ADDRESS + styled, self._xml):
                yield _address(found), self._formats[found["style"].decode()]

    def merged(self) -> Iterator[tuple[Address, int]]:
        """Merged cells, each with its last row. Only its first row holds the value."""
        for found in _MERGED.finditer(self._xml):
            yield _address(found), int(found[3])


def as_shown(number: str, code: str) -> str:
    """0.05 as 5%, or 7 as 007. No digit is rounded away."""
    if not re.fullmatch(r"-?\d+(\.\d+)?", number):
        return number
    return f"{Decimal(number).scaleb(2):f}%" if "%" in code else number.zfill(len(code))


def column_number(letters: bytes) -> int:
    number = 0
    for letter in letters.upper()[:8]:
        number = number * 26 + letter - ord("A") + 1
    return number


def _address(found: re.Match[bytes]) -> Address:
    return int(found[2]), column_number(found[1])


def _telling_formats(archive: ZipFile) -> dict[str, str]:
    """By style number, the formats of percentages and of leading zeros."""
    if "xl/styles.xml" not in archive.namelist():
        return {}
    styles = ElementTree.fromstring(archive.read("xl/styles.xml"))
    codes = _PERCENT | {
        custom.get("numFmtId", ""): _LITERAL.sub("", custom.get("formatCode", ""))
        for custom in styles.iterfind("{*}numFmts/{*}numFmt")
    }
    used = (codes.get(xf.get("numFmtId", ""), "") for xf in styles.iterfind("{*}cellXfs/{*}xf"))
    return {str(n): code for n, code in enumerate(used) if re.search("%|^0{2,30}$", code)}
