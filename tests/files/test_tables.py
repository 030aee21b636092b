import csv
import datetime
import io

import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ctxlab.errors import InputError
from ctxlab.files.numbers import decimal_mark, parse_number
from ctxlab.files.tables import read_table

WANTED = ["id", "prompt"]
ROWS = [{"id": "007", "prompt": "Café, or; not?"}, {"id": "NA", "prompt": "1.10"}]
SAVED = {
    "plain.csv": 'id,prompt\n007,"Café, or; not?"\nNA,1.10\n',
    "semicolons.csv": ' ID ;Prompt\r\n007;"Café, or; not?"\r\n;\r\nNA;1.10',
    "stated.csv": "sep=|\nid|prompt\n007|Café, or; not?\nNA|1.10\n",
    "title.csv": 'Tasks, March, v2\n\n;id;prompt;\n0;007;"Café, or; not?";\n1;NA;1.10\n',
    "typed.csv": 'id, prompt\r007, "Café, or; not?"\rNA, 1.10\r',
    "joined.tsv": "id\tprompt\n007\tCafé, or; not?\nid\tprompt\nNA\t1.10\t\t\n",
    "lines.jsonl": '{"ID": "007", "prompt": "Café, or; not?"}\n\n{"id": "NA", "prompt": 1.10}',
    "array.json": '[{"id": "007", "prompt": "Café, or; not?"},\n{"id": "NA", "prompt": 1.10}]',
    "list.yaml": "tasks:\n- id: 007\n  prompt: Café, or; not?\n- {id: NA, prompt: 1.10}",
}


def read(folder, name, text, encoding="utf-8"):
    (folder / name).write_bytes(text.encode(encoding))
    return read_table(folder / name, WANTED)


def workbook(folder, **sheets):
    book = openpyxl.Workbook()
    for name, cells in sheets.items():
        sheet = book.create_sheet(name)
        for address, value in cells.items():
            sheet[address] = value
    book.save(folder / "t.xlsx")
    return read_table(folder / "t.xlsx", WANTED)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("name", SAVED)
def test_however_it_was_saved_the_table_is_the_same(tmp_path, name, encoding):
    assert read(tmp_path, name, SAVED[name], encoding).rows == ROWS


CELLS = st.text(' ,;\t"\r\n\\{}x😀', max_size=12)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(CELLS, min_size=1, max_size=5), st.sampled_from(",;\t"))
def test_cell_text_is_untouched(tmp_path_factory, cells, delimiter):
    out = io.StringIO()
    csv.writer(out, delimiter=delimiter).writerows([WANTED, *(["a", cell] for cell in cells)])
    table = read(tmp_path_factory.getbasetemp(), "cells.csv", out.getvalue())
    assert [row["prompt"] for row in table.rows] == cells


def test_rows_are_numbered_as_a_spreadsheet_shows_them(tmp_path):
    table = read(tmp_path, "t.csv", f'sep=,\nTitle\nid,prompt\na,"x\n{"y" * 200_000}"\n\nb\n')
    assert table.place(1).endswith("t.csv row 5")
    assert table.rows[1] == {"id": "b", "prompt": ""}


def test_a_table_inside_a_cell_is_not_taken_for_the_header(tmp_path):
    (tmp_path / "t.csv").write_text('id,prompt\na,"Sort:\n| id | prompt | answer |\n| 1 | 2 | 3 |"')
    assert read_table(tmp_path / "t.csv", [*WANTED, "answer"]).columns == ("id", "prompt")


def test_nested_values_become_compact_json(tmp_path):
    table = read(tmp_path, "t.jsonl", '{"a": {"b": [1.10, true, "é"]}}\n{"c": false, "a": null}')
    assert table.rows == [{"a": '{"b":[1.10,true,"é"]}', "c": ""}, {"a": "", "c": "false"}]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("t.csv", 'id,prompt\na,"open\nb,x\n', "row 2: a quote .* never closed"),
        ("t.csv", 'id,prompt\na,"open\nb,"x"\n', "row 2: a quote .* does not end"),
        ("t.csv", "id,prompt\na,one, two\n", "row 2: cell 3 .* under no column"),
        ("t.csv", "id,prompt,\na,one, two\n", "row 2: cell 3 .* under no column"),
        ("t.csv", "id,prompt,Prompt \na,b,c\n", 'row 1: two columns are called "prompt"'),
        ("t.jsonl", '{"id": "a"}\n\n{"id": ', "line 3: not valid JSON"),
        ("t.yaml", "- id: a\n- just text", "line 2: a row should map"),
        ("t.json", '[{"id": "a"}, 3]', "line 1 item 2: a row should map"),
        ("t.csv", "```csv\nid,prompt\na,b\n```", "code fence"),
        ("t.xlsx", "PK\x03\x04broken", "damaged"),
    ],
)
def test_a_table_that_could_be_misread_is_refused(tmp_path, name, text, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, name, text)


def test_a_workbook_gives_the_text_that_it_shows(tmp_path):
    cells = {"A1": "Title", "B3": "Id", "C3": "Prompt", "B4": "007", "C4": 8080.0, "E4": "aside"}
    cells |= {"B6": datetime.datetime(2024, 1, 2), "C6": 0.1 + 0.2}
    table = workbook(tmp_path, notes={"A1": "Read me"}, tasks=cells)
    assert table.rows == [{"id": "007", "prompt": "8080"}, {"id": "2024-01-02", "prompt": "0.3"}]
    assert table.place(1).endswith("row 6")


def test_a_cell_merged_down_a_column_stands_for_each_of_its_rows(tmp_path):
    book = openpyxl.Workbook()
    rows = [["id", "prompt", "family"], [], ["a", "A?", "twins"], ["b", "B?"], [], ["c", "C?"]]
    for row in rows:
        book.active.append(row)
    for cells in ("A1:A2", "C3:C5"):
        book.active.merge_cells(cells)
    book.save(tmp_path / "t.xlsx")
    found = read_table(tmp_path / "t.xlsx", WANTED).rows
    assert [(row["id"], row["family"]) for row in found] == [
        ("a", "twins"),
        ("b", "twins"),
        ("c", ""),
    ]


def test_a_carriage_return_is_read_as_excel_saves_it(tmp_path):
    table = workbook(tmp_path, tasks={"A1": "prompt", "A2": "a_x000D_\nb_xD800_"})
    assert table.rows == [{"prompt": "a\r\nb_xD800_"}]


def test_two_fitting_sheets_are_ambiguous(tmp_path):
    with pytest.raises(InputError, match='"old" and "new"'):
        workbook(tmp_path, old={"A1": "prompt"}, new={"A1": "prompt"})


def test_a_stray_far_cell_is_refused_before_it_fills_the_memory(tmp_path):
    with pytest.raises(InputError, match="20,000,000 cells"):
        workbook(tmp_path, tasks={"A1": "prompt", "Z1048576": "x"})


NUMBERS = {"0,5": 0.5, "0,125": 0.125, "1.234": 1.234, "1.234,5": 1234.5, "1,234.5": 1234.5}
NUMBERS |= {"1\xa0234,5": 1234.5, "1,234,567": 1234567, " −2 ": -2, "7,5 %": 0.075, "1e-3": 0.001}


@pytest.mark.parametrize("text", NUMBERS)
def test_numbers_as_people_write_them(text):
    assert parse_number(text) == NUMBERS[text]


@pytest.mark.parametrize("text", ["1,234", "", ".", "nan", "inf", "1e999", "1_0", "1,2,3", "1 2"])
def test_what_is_not_one_finite_number_is_refused(text):
    with pytest.raises(InputError):
        parse_number(text)


def test_the_rest_of_a_column_settles_an_ambiguous_number():
    assert parse_number("1,234", decimal_mark(["1,234", "0,5"])) == 1.234
    assert parse_number("1.234", decimal_mark(["1.234", "0,5"])) == 1234
    assert parse_number("1,234", decimal_mark(["1,234", "0.5"])) == 1234
    assert decimal_mark(["0,5", "0.5"]) is None


@pytest.mark.parametrize(
    ("value", "cause"), [("#N/A", "a spreadsheet error"), ("=A2", "a formula with no result")]
)
def test_a_cell_that_would_silently_read_as_empty_is_refused(tmp_path, value, cause):
    cells = {"A1": "id", "B1": "prompt", "A2": "a", "B2": "Why?"}
    assert workbook(tmp_path, tasks=cells | {"D2": value}, other={"B2": value}).rows
    with pytest.raises(InputError, match=f'row 2: "prompt" holds {cause}'):
        workbook(tmp_path, tasks=cells | {"B2": value})


@pytest.mark.parametrize(
    ("value", "code", "text"),
    [
        (0.05, "0%", "5%"),
        (0.12345, "0.0 %", "12.345%"),
        (1, "0.00%", "100%"),
        (7, "000", "007"),
        (0.126, "0.00", "0.126"),
        (5, '0"%"', "5"),
        ("7", "0%", "7"),
    ],
)
def test_percentages_and_leading_zeros_read_as_the_sheet_shows_them(tmp_path, value, code, text):
    book = openpyxl.Workbook()
    book.active.append(WANTED)
    book.active.append(["a", value])
    book.active["B2"].number_format = book.active["F9"].number_format = code
    book.save(tmp_path / "t.xlsx")
    assert read_table(tmp_path / "t.xlsx", WANTED).rows == [{"id": "a", "prompt": text}]
