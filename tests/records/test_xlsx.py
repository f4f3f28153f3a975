"""Workbooks in and out. XlsxWriter makes the inputs, and the outputs are also checked as XML."""

import csv
import datetime
import zipfile

import pytest
import xlsxwriter
from hypothesis import example, given, settings
from hypothesis import strategies as st

import nlpcli
from nlpcli.errors import DataError, UsageError
from nlpcli.records.formats import xlsx_writer

DATE_FORMATS = {
    datetime.date: "dd/mm/yyyy",
    datetime.datetime: "m/d/yy h:mm",
    datetime.time: "h:mm",
    datetime.timedelta: "[h]:mm:ss",
}


def write_workbook(path, **sheets):
    with xlsxwriter.Workbook(path, {"strings_to_formulas": False}) as workbook:
        for name, rows in sheets.items():
            worksheet = workbook.add_worksheet(name)
            if name == "hidden":
                worksheet.hide()
            for row, values in enumerate(rows):
                for column, value in enumerate(values):
                    number_format = DATE_FORMATS.get(type(value))
                    worksheet.write(
                        row,
                        column,
                        value,
                        number_format and workbook.add_format({"num_format": number_format}),
                    )
    return path


def read_all(path, **options):
    return list(nlpcli.read_records(path, **options))


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        (3.0, 3),
        (0, 0),
        (2.5, 2.5),
        (123456789012345, 123456789012345),
        (1.23456789012345e19, 12345678901234500000),
        ("007", "007"),
        ("'=1", "'=1"),
        (True, True),
        (None, ""),
        (datetime.date(2024, 2, 1), "2024-02-01"),
        (datetime.datetime(2024, 2, 1, 13, 5), "2024-02-01T13:05:00"),
        (datetime.time(13, 5), "13:05:00"),
        (datetime.timedelta(hours=26, seconds=5), "26:00:05"),
    ],
)
def test_cells_are_read_as_people_expect(tmp_path, cell, expected):
    [record] = read_all(write_workbook(tmp_path / "a.xlsx", data=[["text", "value"], [42, cell]]))
    assert record == {"id": 2, "text": "42", "value": expected}
    assert type(record["value"]) is type(expected)


def test_a_number_among_the_answers_is_a_text(tmp_path):
    path = write_workbook(tmp_path / "a.xlsx", data=[["ID", "Answer"], [1, "Too slow"], [2, 42]])
    records = nlpcli.tokenize_texts(path, field="answer")
    assert [(record["id"], record["tokens"]) for record in records] == [(1, ["Too", "slow"]), (2, ["42"])]


@pytest.mark.filterwarnings("ignore:skipped a row")
@pytest.mark.parametrize(
    ("rows", "options"),
    [
        (
            [
                ["Survey of 2024", ""],
                ["", ""],
                [" Text", "LABEL"],
                ["a, b", " pos "],
                ["", ""],
                ["c\nd", "neg"],
            ],
            {},
        ),
        ([["", "", ""], ["", "text", ""], ["", "a", "note"], ["", "text", ""], ["", "b", ""]], {}),
        ([["pos", "A fine film."], ["neg", "A dull film."], ["pos", "Good fun."]], {}),
        ([["x", "y"], ["p", "q"], ["r", "s"]], {"header_row": 2}),
        ([["x", "y"], ["p", "q"]], {"columns": ["_", "text"]}),
        ([["text", "tokens"], ["a", '["a"]'], ["b", ""]], {}),
    ],
)
def test_the_header_rules_are_those_of_csv(tmp_path, rows, options):
    with open(tmp_path / "a.csv", "w", newline="") as file:
        csv.writer(file).writerows(rows)
    expected = read_all(tmp_path / "a.csv", **options)
    assert expected
    assert read_all(write_workbook(tmp_path / "a.xlsx", data=rows), **options) == expected


def test_the_worksheet_is_selected_and_never_guessed(tmp_path):
    rows = {name: [["text"], [name]] for name in ("first", "hidden", "Second")}
    path = write_workbook(tmp_path / "a.xlsx", **rows)
    for sheet, expected in [("second", "Second"), (2, "Second"), ("1", "first"), ("hidden", "hidden")]:
        assert read_all(path, sheet=sheet)[0]["text"] == expected
    with pytest.raises(DataError, match=r"2 worksheets have data \(first, Second\); select one with `sheet`"):
        read_all(path)
    with pytest.raises(UsageError, match="but it has first, hidden, Second"):
        read_all(path, sheet="third")
    write_workbook(path, empty=[], hidden=rows["hidden"], first=rows["first"])
    assert read_all(path.rename(tmp_path / "no_extension")) == [{"id": 2, "text": "first"}]


def test_a_worksheet_of_notes_is_skipped_with_a_warning(tmp_path):
    path = write_workbook(tmp_path / "a.xlsx", notes=[["Collected in May"]], answers=[["Text"], ["Fine"]])
    with pytest.warns(UserWarning, match='read only the worksheet "answers"'):
        assert read_all(path) == [{"id": 2, "text": "Fine"}]


def test_text_stays_text(tmp_path):
    texts = ["=1+1", "{=A1}", "+1", "@a", "007", "1e5", "http://example.org", "<r><t>a</t></r>", "TRUE"]
    nlpcli.write_records(texts, path := tmp_path / "a.xlsx")
    with zipfile.ZipFile(path) as archive:
        xml = archive.read("xl/worksheets/sheet1.xml").decode()
    assert xml.count('t="inlineStr"') == len(texts) + 2
    assert not any(markup in xml for markup in ("<f", "hyperlink", "<r>"))
    assert [record["text"] for record in read_all(path)] == texts


def test_numbers_keep_their_digits(tmp_path):
    records = [
        {"id": 2**60 + 1, "size": 0.1 + 0.2, "count": 3, "is_new": False, "tokens": ["a"], "user": [1]}
    ]
    nlpcli.write_records(records, path := tmp_path / "a.xlsx")
    assert read_all(path) == [records[0] | {"id": str(2**60 + 1), "user": "[1]"}]


def test_the_limits_of_excel_are_errors(tmp_path, monkeypatch):
    nlpcli.write_records(["a" * 32_767], path := tmp_path / "a.xlsx")
    with pytest.raises(DataError, match='record 2: "text" is longer than the 32,767'):
        nlpcli.write_records(["a", "😀" * 16_384], path)
    with pytest.raises(DataError, match="16,385 fields"):
        nlpcli.write_records([dict.fromkeys(map(str, range(16_385)), 1)], path)
    monkeypatch.setattr(xlsx_writer, "MAX_ROWS", 3)
    with pytest.raises(DataError, match="3 records, but a worksheet holds 2"):
        nlpcli.write_records(["a", "b", "c"], path)
    assert read_all(path) == [{"id": 1, "text": "a" * 32_767}]


FRAGMENTS = [
    "text",
    "label",
    "'",
    "=",
    " ",
    "\r",
    "\n",
    "\0",
    '"',
    ",",
    "_x0041_",
    "_x",
    "1",
    "[]",
    "é",
    "\ufeff",
]
TEXTS = st.text(max_size=5) | st.lists(st.sampled_from(FRAGMENTS), max_size=3).map("".join)
NAMES = st.sampled_from(["text", "label", "Text", "tokens", "logprob", " a", "'=a", "a, b", "1", "Dear Sir."])


@settings(max_examples=100, derandomize=True, deadline=None)
@given(
    st.lists(NAMES, unique=True, max_size=3), st.lists(st.lists(TEXTS, min_size=4, max_size=4), max_size=4)
)
@example(["text"], [["id", "text", "", ""], ["", "", "", ""]])
@example(["text"], [["1", "_x0041_x0042_", "", ""]])
def test_texts_round_trip(tmp_path_factory, names, rows):
    records = [dict(zip([*names, "id"], row, strict=False)) for row in rows]
    nlpcli.write_records(records, path := tmp_path_factory.getbasetemp() / "round_trip.xlsx")
    assert read_all(path) == records
