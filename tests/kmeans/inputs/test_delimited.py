"""Text as people save it gives the clean file's numbers, or a message that names the cause."""

import bz2
import csv
import gzip
import io
import lzma
import os
import pickle
import tarfile
import threading
import zipfile

import numpy as np
import pytest
import xlsxwriter
from tables import cut_small, read, refusal, write

from peermeans.kmeans.inputs import table_files

CLEAN = "name,x,y\na,1.5,2\nb,-3.25,4\nc,5,6000\n"
VALUES = [[1.5, 2], [-3.25, 4], [5, 6000]]
SAME = {
    "clean": CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "doubled cr": CLEAN.replace("\n", "\r\r\n"),
    "no last line end": CLEAN.rstrip(),
    "bom": "\ufeff" + CLEAN,
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "utf-16 without a mark": CLEAN.encode("utf-16-le"),
    "cp1252": CLEAN.replace("b,", "Größe,").encode("cp1252"),
    "gzip": gzip.compress(CLEAN.encode()),
    "bzip2": bz2.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN.encode("utf-16")),
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": 'name,x,y\na,"1,5",2\nb,"-3,25",4\nc,5,6000\n',
    "thousands": CLEAN.replace("6000", '"6,000"'),
    "thousands with points": CLEAN.replace(",", ";").replace(".", ",").replace("6000", "6.000"),
    "thousands with spaces": CLEAN.replace(",", "\t").replace("6000", "6\u00a0000"),
    "money": 'name,x,y\na,$1.50,2 €\nb,($3.25),4 €\nc,$5.00,"6,000.00 €"\n',
    "percent": "name,x,y\na,150%,2\nb,\u2212325%,4\nc,500 %,6e3\n",
    "tabs": CLEAN.replace(",", "\t"),
    "tabs lined up": "name\tx\ty\na\t\t1.5\t2\nb\t-3.25\t\t4\nc\t\t5\t\t6000\n",
    "bars": CLEAN.replace(",", "|"),
    "spaces": '  name     x  y\n"a  a"   1.5  2 \n  b  -3.25\t4\r\n  c      5  6000\n',
    "spaces around": CLEAN.replace(",", " , "),
    "space before quotes": 'x, name, y\n1.5, "a, b", 2\n-3.25, "c", 4\n5, "d", 6000\n',
    "all quoted": '"name","x","y"\n"a","1.5","2"\n"b","-3.25","4"\n"c","5","6000"\n',
    "line break in a cell": CLEAN.replace("b,", '"b\n\n#9,9,9\n",'),
    "inch marks": CLEAN.replace("a,1", '5" disk,1').replace("c,", '3" disk,'),
    "title": "Sales, by region\n\n" + CLEAN,
    "padded title": "Sales 2020,,\n,,\n" + CLEAN,
    "export details": "Exported by,Jo\nRows,3\nDate,2020-01-02\n" + CLEAN,
    "group names": ",size,size\n" + CLEAN,
    "units": CLEAN.replace("y\n", "y\n,mm,-\n"),
    "days as numbers": "Date,x,y\n20240131,1.5,2\n45323,-3.25,4\n20240202,5,6000\n",
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "comments": "# it's 5\" long\n" + CLEAN.replace("b,", "# b,7,7\nb,") + "# end\n",
    "commented header": "# " + CLEAN,
    "rows that start with #": CLEAN.replace("\na,", "\n#ff0000,").replace("\nb,", "\n#N/A,"),
    "only rows that start with #": "name,x,y\n#1042,1.5,2\n# 1043,-3.25,4\n#1044,5,6000\n",
    "colors below a comment": "# colors\nname,x,y\n#ff0000,1.5,2\n#00ff00,-3.25,4\n#0000ff,5,6000\n# end\n",
    "a row of numbers commented out": "x,y\n1.5,2\n#7.5,7\n-3.25,4\n# 8,8\n5,6000\n",
    "a whole number commented out": "x y\n1.5 2\n#7 7\n-3.25 4\n5 6000\n",
    "empty rows": CLEAN.replace("b,", "\n,,\n   \nb,") + ",,\n\n",
    "last separator": CLEAN.replace("\n", ",\n"),
    "last separator in rows only": CLEAN.replace("\n", ",\n").replace("y,", "y"),
    "last separator in the header only": CLEAN.replace("y", "y,"),
    "totals": CLEAN + "Total,3.25,6006\n",
    "average": CLEAN + "Average,1,2002\n",
    "pandas margins": CLEAN + "All,0.5,77\n",
    "totals in any language": CLEAN + "Yhteensä,3.25,6006\n",
    "means in any language": CLEAN + "Keskiarvo,1.083,2002.0\n",
    "sums and means": CLEAN + "\nRazem,3.25,6006\nŚrednia,1.0833333333333333,2002\nMax,5,6000\n",
    "a sum with no name": CLEAN + ",3.25,6006\n",
    "a sum beside a mean": "x,y\n1.5,2\n-3.25,4\n5,6000\n1.083,6006\n",
    "a total under the IDs": "id,x,y\n1,1.5,2\n2,-3.25,4\n3,5,6000\nToplam,3.25,6006\n",
    "statistics": CLEAN + "Min,-3.25,2\nMax,5,6000\nStd Dev,4.14,3462\n",
    "Max above the total": CLEAN.replace("c,", "Max,") + "Total,3.25,6006\n",
    "Max at the end": CLEAN.replace("c,", "Max,"),
    "a total on top": CLEAN.replace("y\n", "y\nTotal,3.25,6006\n"),
    "a note right below": CLEAN + "Source: a survey, 2020\n* estimated,,\n",
    "a word below the total": CLEAN + "Total,3.25,6006\nConfidential,,\n",
    "Power BI": CLEAN + 'Total,3.25,6006\n,,\n"Applied filters:\nYear is 2020",,\n',
    "footnote": CLEAN + ",,\nSource: a survey,,\n",
    "totals of a pivot table": CLEAN + "Gesamtergebnis,3.25,6006\n",
    "accounting": 'name,x,y\na, $1.50 , $ 2.00 \nb, $(3.25), $ 4.00 \nc, $   5.00 ," $ 6,000.00 "\n',
    "Fortran": "x y\n1.5D+00 0.2d+01\n-3.25D+00 4\n50D-1 6.0D+03\n",
    "pandas header of two rows": ",a,a\n,x,y\nname,,\n" + CLEAN.partition("\n")[2],
    "pandas header with merged cells": ",a,\n,x,y\nname,,\n" + CLEAN.partition("\n")[2],
    "pandas printed": "      x     y\n0  1.50     2\n1 -3.25     4\n2  5.00  6000\n\n[3 rows x 2 columns]\n",
    "indexes saved again": "Unnamed: 0.1,level_0,...1,x,y\n0,0,1,1.5,2\n1,1,2,-3.25,4\n2,2,3,5,6000\n",
    "R row names of a subset": '"x" "y"\n"3" 1.5 2\n"7" -3.25 4\n"51" 5 6000\n',
    "currencies in letters": "x;y\n1,50 zł;CHF 2\n-3,25 zł;CHF 4\n5,00 zł;CHF 6'000\n",
    "pasted with its fence": f"```csv\n{CLEAN}```\n",
    "Oracle": "\n   x    y\n---- ----\n 1.5    2\n-3.25   4\n   5 6000\n\n3 rows selected.\n\n",
    "psql": " name | x | y\n------+---+---\n a a | 1.5 | 2\n b | -3.25 | 4\n c | 5 | 6000\n(3 rows)\n\n",
    "sqlcmd": CLEAN.replace("y\n", "y\n----,-,-\n") + "\n(3 rows affected)\n",
    "sqlcmd with short names": CLEAN.replace("name,x,y", "id,x,y\n--,-,-"),
    "mysql": "+---+---+\n| x | y |\n+---+---+\n| 1.5 | 2 |\n| -3.25 | 4 |\n| 5 | 6000 |\n+---+---+\n"
    "3 rows in set (0.00 sec)\n",
    "a lone # as a name": CLEAN.replace("b,", "#,"),
    "a lone # as a word": "a 1.5 2\n# -3.25 4\n# version 2\nc 5 6000\n".replace("a 1.5", "name x y\na 1.5"),
    "a quoted # beside a comment": CLEAN.replace("b,", '#comment\n"# of rooms",'),
    "R row names": '"x" "y"\n"1" 1.5 2\n"2" -3.25 4\n"3" 5 6000\n',
    "pandas index": ",x,y\n0,1.5,2\n1,-3.25,4\n2,5,6000\n",
    "row numbers called #": "#,x,y\n1,1.5,2\n2,-3.25,4\n3,5,6000\n",
    "addresses": "address,x,y\n12345 Main St,1.5,2\n23456 High St,-3.25,4\n34567 Low St,5,6000\n",
    "lists in a cell": "tags,x,y\na;b|c,1.5,2\nc;d|e,-3.25,4\ne;f|g,5,6000\n",
}


@pytest.mark.parametrize("form", SAME)
def test_a_form_gives_the_clean_numbers(tmp_path, form):
    table = read(write(tmp_path, SAME[form]), peers=2)
    assert (table.names, table.values.tolist()) == (["x", "y"], VALUES)


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("0\n2\n4\n", [[0], [2], [4]]),
        ("7", [[7]]),
        ("0,1\n2.5,3.5\n", [[0, 1], [2.5, 3.5]]),
        ("1,2,3\n4,5,6\n", [[1, 2, 3], [4, 5, 6]]),
        ("0,1,2\n3,4,5\n", [[0, 1, 2], [3, 4, 5]]),
        ("100 200\n300 400\n", [[100, 200], [300, 400]]),
        ("1,5;2,5\n3,5;4,5\n", [[1.5, 2.5], [3.5, 4.5]]),
        ("1,5 2,5\n3,5 4,5\n", [[1.5, 2.5], [3.5, 4.5]]),
        ("1,5;a;b;c\n2,5;d;e;f\n", [[1.5], [2.5]]),
        ("x\n1,5\n2\n", [[1.5], [2]]),
        ("Points\n1.5 2\n3 4\n", [[1.5, 2], [3, 4]]),
        ("0,1,2\n0.5,1.5,2.5\n", [[0.5, 1.5, 2.5]]),
        (",0,1\n0,5,6\n1,7,8\n", [[5, 6], [7, 8]]),
        ("country,2005,2020\na,1,2\nb,3,4\n", [[1, 2], [3, 4]]),
        ("^x$,*\n1,NA\n2,3\n", [[1, 3], [2, 3]]),
        ("1 2 # a remark\n3 4\n5 6\n", [[1, 2], [3, 4], [5, 6]]),
        ("NA,NA\n1,2\n3,6\n", [[2, 4], [1, 2], [3, 6]]),
        ("#N/A,4\n1,2\n3,6\n", [[2, 4], [1, 2], [3, 6]]),
        (",0\n0,1.5\n1,2.5\n", [[1.5], [2.5]]),
        ("Sum of v,Column Labels,\nRow Labels,2020,2021\na,1,2\nb,3,9\nGrand Total,4,11\n", [[1, 2], [3, 9]]),
        ("A title\n\n1\t2\n3\t\t4\n5\t6\n", [[1, 2], [3, 4], [5, 6]]),
        ("x,name\n1,a\n3,b\n,c\n", [[1], [3], [2]]),
        ('x,name\n1,a\n3,"b\n\nNote: c"\n', [[1], [3]]),
        ("grade x\nAverage 1\nGood 7\nAverage 2\n", [[1], [7], [2]]),
        ("name,x\na,1\nb,3\nAll,2\n", [[1], [3]]),
        ("#1042,3.5,7\n#1043,4.5,8\n", [[3.5, 7], [4.5, 8]]),
        ("tag,x\n#a,1\n#b,\nc,3\n", [[1], [2], [3]]),
        ("x;y\n1,5;2\n#NV;3\n2,5;4\n", [[1.5, 2], [2, 3], [2.5, 4]]),
        ("x;y\n1,5;1,360\n2,5;2,125\n3,5;-999\n", [[1.5, 1.36], [2.5, 2.125], [3.5, -999]]),
        ("x,y\n-1,-1\n1,1\n-1,1\n1,-1\n0.0,0.0\n", [[-1, -1], [1, 1], [-1, 1], [1, -1], [0, 0]]),
        ("x\n1\n2\n3\n6\n", [[1], [2], [3], [6]]),
        ("x,y\n $-   ,1\n $2.00 , -   € \n", [[0, 1], [2, 0]]),
        ("sex,x\nMale,1\nTotal,3\nMale,2\nTotal,5\n", [[1], [3], [2], [5]]),
        ("name,x,y\na,,\nb,1,2\n", [[1, 2], [1, 2]]),
        ('x\n1\n""\n\n3\n', [[1], [2], [3]]),
        ("x\ty\n1\t\n\t4\n3\t6\n", [[1, 5], [2, 4], [3, 6]]),
    ],
)
def test_a_first_row_is_neither_lost_nor_made_up(tmp_path, text, values):
    assert read(write(tmp_path, text)).values.tolist() == values


@pytest.mark.parametrize("word", ["", "NA", "n/a", "NaN", "null", "None", "?", "-", "#N/A", " ", '""', "\\N"])
def test_spellings_of_a_missing_value(tmp_path, word):
    assert read(write(tmp_path, f"x,y\n0,0\n2,{word}\n10,4\n12,8\n")).values[1].tolist() == [2, 4]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "is empty"),
        ("\n\n", "is empty"),
        ("x,y\n", "has no rows"),
        ("Delta 15 N,Delta 13 C\n", "has no rows"),
        ("Sample No,x\n1,2\n1,3\nabout 2,4\n", "line 4, column 'Sample No'"),
        ("a,b\nc,d\ne,f\n", "no numeric column"),
        ("x,y\n1,2\n\n3,oops\n5,6\n", "line 4, column 'y': 'oops' is not a number"),
        ("name,x\na,oops\nb,2\nc,3\n", "line 2, column 'x': 'oops'"),
        ("1,oops\n3,4\n5,6\n", "line 1, column 'column_2': 'oops'"),
        ("x,y\n1,low\n2,low\n3,low\n4,1\n5,2\n", "line 2, column 'y': 'low'"),
        ('t,x\n"a\nb",1\nc,inf\n', "line 4, column 'x': infinity"),
        ("x,y\n1,2\n#####,3\n4,5\n", "line 3, column 'x': '#####'"),
        ("order,x\n1041,1\n#1042,3.5\n1043,2\n", "line 3 starts with '#1042' and could be a row or a comment"),
        ("#1042,3.5\n1043,2\n1044,3\n", "line 1 starts with '#1042'"),
        ("name,x\na,1\n# of rooms,3.5\nb,2\n", "line 3 starts with '# of rooms'"),
        ("tag,x,y\n#a,1,2\n#b,3\n#c,5,6\n", "line 3 has 2 cells"),
        ("name,x\nEast,4\na,1\nb,3\nWest,8\nc,7\nd,1\nGrand Total,12\n", "there are subtotals"),
        ("grade,x\nGood,9\nPoor,2\nAverage,4.5\n", "line 4: 'Average' does not hold the means"),
        ("x,y\n1,2\n3,4\n" * 2, "line 4, column 'x': the header stands here again"),
        ("# a remark\n# another\n", "only comments"),
        ("x;y\n1,5;1,360\n2,5;980\n3,5;75\n", "column 'y': '1,360' looks like thousands"),
        ("x,y\n<0.5,1\n<0.5,2\n<0.1,3\n0.7,4\n", "line 2, column 'x': '<0.5'"),
        ("x,y\n1,2\n3,4\n---,---\n5,6\n", "line 4, column 'x': '---'"),
        ('{"x": 1, "y": 2}\n{"x": 3, "y": 4}\n', "is JSON"),
        ("<html><table><tr><td>1</td></tr></table>", "is HTML"),
        (pickle.dumps([[1, 2]]), "pickle"),
        (gzip.compress(tarfile.TarInfo("a.csv").tobuf() + b"1,2\n"), "tar archive"),
        (gzip.compress(b"\x93NUMPY\x01\x00"), "only text may be packed"),
        (np.arange(99.0).tobytes(), "no format that can be read"),
        ("x,y\n1,2\n3,1e999\n", "line 3, column 'y': infinity"),
        ("x,y\n1,2\n3,1e200\n", "line 3, column 'y': 1e+200 is too large"),
        ("x,y,z\n1,2,3\n4,5,6\n7,8", "line 4 has 2 cells where the table has 3"),
        ("x,y,z\n1,2\n4,5\n", "line 2 has 2 cells where the table has 3"),
        ("1,2\n3,4,5\n6,7,8\n", "line 1 has 2 cells"),
        ("x,y\n1,2\n3,4,5\n6,7\n", "line 3 has 3 cells"),
        ("x,y\n1,5,2,5\n3,5,4,5\n", "line 2 has 4 cells"),
        ('x,t\n1,a\n2,"b\n3,c\n', "line 3: a quoted cell"),
        ('x,y\n1,"1,234"\n2,"5,678"\n', "--decimal"),
        ("x;y\n1;1.234\n2;5.678\n", "--decimal"),
        ("x;y\n" + "1;2\n" * 1500 + "1.500;2\n", "line 1502: '1.500' could have decimals or thousands"),
        ("x;y\n1,5;2,5\n2,5;3.5\n", "line 3, column 'y': '3.5' is not a number with the decimal mark ','"),
        ("x\n1,5\n2,5\n", "--separator"),
        ("[1, 2, 3]\n[4, 5, 6]\n", "'[1' is not a number"),
        ("name,2019\na,5\nb,7\n", "--header or --no-header"),
        ("400,402,404,406,408\n5,4,3,2,1\n", "--header or --no-header"),
        ("0,1,2\n5,3,9\n7,7,1\n", "--header or --no-header"),
        (gzip.compress(CLEAN.encode() * 50)[:-12], "truncated"),
        ("x,y\n1," + "9" * (5 << 20) + "\n", "line 2"),
        ("1," * 100_001, "limit is 100,000"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_refusals_name_the_cause(tmp_path, text, words):
    assert words in refusal(write(tmp_path, text), peers=2)


@pytest.mark.parametrize(
    ("text", "options", "values"),
    [
        ('x\n"1,234"\n', {"decimal": "."}, [[1234]]),
        ("x;y\n1.234;1,234\n", {"decimal": ","}, [[1234, 1.234]]),
        ("x\n1,5\n2,5\n", {"separator": ";"}, [[1.5], [2.5]]),
        ("x\n1,5\n2,5\n", {"separator": ","}, [[1, 5], [2, 5]]),
        ("7,1,2\n5,3,9\n", {"header": True}, [[5, 3, 9]]),
        ("0,1,2\n5,3,9\n", {"header": False}, [[0, 1, 2], [5, 3, 9]]),
        ("a,b\nGood,u\nAverage,v\n", {"categorical": ("b",)}, [[1, 0], [0, 1]]),
        ("9,9\nx,y\n1,2\n", {"skip_lines": 1}, [[1, 2]]),
        ("x,y\n1,-999\n3,4\n", {"missing_values": ("-999",)}, [[1, 4], [3, 4]]),
        ("x,y\n1,-999.00\n3,4\n", {"missing_values": ("-999",)}, [[1, 4], [3, 4]]),
        ("длина,y\n1,2\n".encode("cp1251"), {"encoding": "cp1251", "columns": ("длина",)}, [[1]]),
    ],
)
def test_options_settle_what_is_ambiguous(tmp_path, text, options, values):
    assert read(write(tmp_path, text), **options).values.tolist() == values


def test_floats_parse_exactly(tmp_path):
    draw = np.random.default_rng(0)
    values = draw.normal(size=(500, 3)) * 10.0 ** draw.integers(-300, 90, (500, 3))
    text = "\n".join(";".join(map(repr, row)) for row in values.tolist())
    for form in (
        text,
        text.replace(".", ","),
        text.replace(";", " ; "),
        text.replace("-", "\u2212").replace("e\u2212", "e-"),
    ):
        assert np.array_equal(read(write(tmp_path, form)).values, values)


@pytest.mark.parametrize("seed", range(8))
def test_any_split_of_a_messy_file_gives_its_rows(tmp_path, monkeypatch, seed):
    cut_small(monkeypatch)
    draw, text = np.random.default_rng(seed), io.StringIO()
    values = draw.normal(size=(150, 2)).round(4)
    texts = ["plain", 'a "quote"', "two\nlines", "1,2,3\n4,5,6\n", "", "é;\t"]
    writer = csv.writer(text, delimiter=",;\t"[seed % 3], lineterminator=["\n", "\r\n"][seed % 2])
    writer.writerow(["x", "y", "remark"])
    for row in values.tolist():
        writer.writerow([*row, draw.choice(texts)])
        text.write(draw.choice(["", "\n", "# a comment\n"], p=[0.96, 0.02, 0.02]))
    path = write(tmp_path, text.getvalue())
    tables = [read(path, peers=peers) for peers in (1, 2 + seed)]
    assert all(np.array_equal(table.values, values) for table in tables)
    assert tables[0].dataset.fingerprint == tables[1].dataset.fingerprint


@pytest.mark.parametrize("peers", [1, 3])
def test_the_total_of_a_long_table_is_found_by_its_numbers(tmp_path, monkeypatch, peers):
    monkeypatch.setattr(table_files, "SMALLEST_SHARE", 1)
    values = np.random.default_rng(0).random((20_000, 2)) * 100
    rows = "name,x,y\n" + "".join(f"a,{x:.2f},{y:.2f}\n" for x, y in values)
    x, y = values.sum(axis=0)
    table = read(write(tmp_path, f"{rows}Összesen,{x:.2f},{y:.2f}\n"), peers=peers)
    assert len(table.values) == 20_000 and "totals at the end are left out: 'Összesen'" in table.dataset.summary.notes
    assert len(read(write(tmp_path, f"{rows}A giant,{x + 50:.2f},{y - 50:.2f}\n"), peers=peers).values) == 20_001


def test_no_row_of_an_ordinary_table_passes_for_a_total(tmp_path):
    draw = np.random.default_rng(0)
    for _ in range(60):
        values = draw.integers(0, draw.choice([2, 6, 100]), (draw.integers(2, 30), draw.integers(1, 6)))
        lines = [",".join(map(str, ["a", *row])) for row in ["vwxyz"[: values.shape[1]], *values]]
        assert np.array_equal(read(write(tmp_path, "\n".join(lines))).values, values)


def test_what_only_the_last_peer_reads(tmp_path, monkeypatch):
    cut_small(monkeypatch)
    head = "x,late,remark,word\n" + "".join(f"{number},,,none yet\n" for number in range(200))
    table = read(write(tmp_path, head + "0.5,7,hello,none yet\n"), peers=3)
    assert (table.names, table.values[-1].tolist()) == (["x", "late"], [0.5, 7])
    assert "line 202, column 'x': 'oops'" in refusal(write(tmp_path, head + "oops,7,,a\n1,1,,a\n"), peers=3)
    assert "line 2, column 'word': 'none yet'" in refusal(write(tmp_path, head + "1,1,,2\n" * 300), peers=3)
    assert "line 202" in refusal(write(tmp_path, head.encode() + b"1,1,\xe9,a\n"), encoding="utf-8", peers=3)


def test_a_pipe_is_read_once_and_dealt_to_all_peers(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_bytes, args=(gzip.compress(CLEAN.encode()),), daemon=True).start()
    table = read(pipe, peers=3)
    assert table.values.tolist() == VALUES
    assert table.dataset.held == range(1)


def test_a_workbook(tmp_path):
    with xlsxwriter.Workbook(path := tmp_path / "book.xlsx") as book:
        book.add_worksheet("About").write(0, 0, "A cover")
        sheet = book.add_worksheet("Data")
        for number, row in enumerate([["A title"], [], ["id", "x", "y"], [1, 1 / 3, 1e-20], [2, "2.5", 7]]):
            sheet.write_row(number + 1, 1, row)
        bad = book.add_worksheet("Bad")
        bad.write_column(2, 0, ["x", 1, 2, "oops"])
    assert read(path).values.tolist() == read(f"{path}:Data").values.tolist() == [[1 / 3, 1e-20], [2.5, 7]]
    assert "row 6, column 'x'" in refusal(f"{path}:Bad")
    assert "it has About, Data, Bad" in refusal(f"{path}:Other")
    assert "truncated" in refusal(write(tmp_path, path.read_bytes()[:-99], "cut.xlsx"))


def test_a_sheet_has_no_comments_and_its_numbers_no_decimal_mark(tmp_path):
    rows = [["name", "x", "y"], ["a", 1.234, "2,5"], ["# of b", 2.345, "1,5"], ["c", 3, "4,25"]]
    with xlsxwriter.Workbook(path := tmp_path / "book.xlsx") as book:
        sheet = book.add_worksheet()
        for number, row in enumerate(rows):
            sheet.write_row(number, 0, row)
    assert (
        read(path).values.tolist() == read(path, decimal=",").values.tolist() == [[1.234, 2.5], [2.345, 1.5], [3, 4.25]]
    )


def test_a_file_is_judged_by_its_content(tmp_path):
    assert read(write(tmp_path, CLEAN.replace(",", "\t"), "export.xls")).values.tolist() == VALUES
    with zipfile.ZipFile(path := tmp_path / "table.csv.zip", "w") as archive:
        archive.writestr("table.csv", CLEAN)
    assert "unpack it" in refusal(path)


def test_a_later_shard_may_show_its_decimal_commas_late(tmp_path):
    write(tmp_path, "x\ty\n1\t2\n", "part-1.csv")
    write(tmp_path, "x\ty\n" + "1\t2\n" * 500 + "1,5\t2\n", "part-2.csv")
    assert read(tmp_path).values[-1].tolist() == [1.5, 2]


def test_a_glob_leaves_out_what_an_earlier_run_wrote(tmp_path):
    for name in ("part.csv", "part.clusters.h5", "part.h5.checkpoint"):
        write(tmp_path, CLEAN, name)
    assert read(tmp_path / "part*").values.tolist() == read(tmp_path).values.tolist() == VALUES
