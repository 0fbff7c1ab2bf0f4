"""Small files that would fill the memory. The limits are lowered, so that the tests cannot."""

import gzip
import zipfile

import pytest
import xlsxwriter
from inputs.reading import refusal

import offdiag as od
from offdiag.io import origin
from offdiag.io.formats import text_files, workbooks


def workbook(path, stray, value):
    with xlsxwriter.Workbook(path) as book:
        sheet = book.add_worksheet()
        for row, cells in enumerate([("label", "pred"), (0, 1), (1, 1)]):
            sheet.write_row(row, 0, cells)
        sheet.write(stray, value, book.add_format({"bold": True}))
    return path


def test_a_far_stray_cell(tmp_path, monkeypatch):
    monkeypatch.setattr(workbooks, "MOST_EMPTY_CELLS", 10_000)
    path = tmp_path / "p.xlsx"
    assert "row 500 and column 702" in refusal(data=workbook(path, "ZZ500", "x"))
    assert od.evaluate(data=workbook(path, "ZZ500", None)).rows == 2
    assert od.evaluate(data=workbook(path, "AB2", "x")).rows == 2


@pytest.mark.parametrize("stray", [True, False])
def test_a_far_stray_cell_in_opendocument(stray, tmp_path, monkeypatch):
    monkeypatch.setattr(workbooks, "MOST_EMPTY_CELLS", 10_000)
    cell = '<table:table-cell office:value-type="string"><text:p>{}</text:p></table:table-cell>'
    gap = '<table:table-cell table:number-columns-repeated="700"/>'
    content = f"""<table:table table:name="a">
        <table:table-row>{cell.format("label")}{cell.format("pred")}</table:table-row>
        <table:table-row>{cell.format("a")}{cell.format("b")}</table:table-row>
        <table:table-row table:number-rows-repeated="497">{gap}</table:table-row>
        <table:table-row>{gap}{cell.format("x") * stray}</table:table-row></table:table>"""
    with zipfile.ZipFile(path := tmp_path / "p.ods", "w") as book:
        book.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        book.writestr("META-INF/manifest.xml", "<manifest/>")
        book.writestr("content.xml", content)
    if stray:
        assert "row 500 and column 701" in refusal(data=path)
    else:
        assert od.evaluate(data=path).rows == 1


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("p.json", "[" + ",".join(['{"label": 0, "pred": 1}'] * 9000) + "]"),
        ("p.jsonl", '{"label": 0, "pred": 1}\n' * 9000),
    ],
    ids=["json", "jsonl"],
)
def test_text_that_is_read_whole(name, text, write, monkeypatch):
    monkeypatch.setattr(origin, "MOST_WHOLE_TEXT", 1000)
    assert "Unpack it first" in refusal(data=write(gzip.compress(text.encode()), f"{name}.gz"))
    assert od.evaluate(data=write(text, name)).rows == 9000


@pytest.mark.parametrize("cell", ["x" * 9000, '"' + "x\n" * 4500 + '"'], ids=["line", "lines"])
def test_one_huge_cell(cell, write, monkeypatch):
    monkeypatch.setattr(text_files, "LONGEST_ROW", 4000)
    message = refusal(data=write(f"label,pred,note\n0,1,{cell}\n"))
    assert "line 2 " in message and "longer than the limit" in message


@pytest.mark.parametrize(("rows", "length"), [(1, 90_000), (90, 1000)])
def test_text_that_is_read_in_parts(rows, length, write, monkeypatch):
    monkeypatch.setattr(origin, "SMALL_BYTES", 1000)
    text = "label,pred,note\n" + "0,1,x\n" * 500 + f"0,1,{'x' * length}\n" * rows
    assert od.evaluate(data=write(gzip.compress(text.encode()), "p.csv.gz")).rows == 500 + rows
    monkeypatch.setattr(origin, "MOST_STREAMED_TEXT", 4000)
    assert "Unpack it first" in refusal(data="p.csv.gz")


@pytest.mark.parametrize("above", [0, 200])
@pytest.mark.parametrize("separator", [",", " "], ids=["by Polars", "by the csv module"])
def test_too_many_blank_lines(above, separator, write, monkeypatch):
    monkeypatch.setattr(text_files, "MOST_BLANK_LINES", 1000)
    text = ("gold,pred\n" + "0,1\n" * above + "{}1,1\n").replace(",", separator)
    assert "blank lines" in refusal(data=write(text.format("\n" * 2000)))
    assert od.evaluate(data=write(text.format("\n" * 900))).rows == above + 1
