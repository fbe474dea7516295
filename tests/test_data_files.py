"""Files as people save them give the clean file's result, or a message that names the line and the cause."""

import csv
from datetime import datetime, timedelta

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from scipm_asp.data import dump_dataset, load_data, table
from scipm_asp.data.sources import read_table
from scipm_asp.errors import InputError
from scipm_asp.files import read_text
from scipm_asp.library import parse_library

LIBRARY = parse_library("""
entity_types: {species: {variables: {c: {initial: [0, 10]}}}}
entities: {prey: species, räuber: species}
""")
CLEAN = "time,prey,räuber\n0,1.5,20\n0.5,,1234.5\n2,-0.003,7\n"


@pytest.fixture
def load(tmp_path):
    def load(text, encoding="utf-8", **options):
        path = tmp_path / "pond.csv"
        path.write_bytes(text.encode(encoding))
        return load_data(LIBRARY, path, **options)

    return load


def assert_clean(dataset):
    (experiment,) = dataset.experiments
    assert experiment.time.tolist() == [0, 0.5, 2]
    np.testing.assert_array_equal(experiment.observed["prey.c"], [1.5, np.nan, -0.003])
    assert experiment.observed["räuber.c"].tolist() == [20, 1234.5, 7]


SAVED = {
    "clean": CLEAN,
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "semicolons and points": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "tabs and decimal commas": CLEAN.replace(",", "\t").replace(".", ","),
    "bars": CLEAN.replace(",", "|"),
    "spaces": "  time  prey räuber\n0   1.5 20\n 0.5  NA\t1234.5 \n2 -0.003   7\n",
    "spaces and decimal commas": "time prey räuber\n0 1,5 20\n0,5 NA 1234,5\n2 -0,003 7\n",
    "spaces after commas": CLEAN.replace(",", ", "),
    "tabs after commas": CLEAN.replace(",", ",\t"),
    "quoted decimal commas": 'time,prey,räuber\n0,"1,5",20\n"0,5",,"1.234,5"\n2,"-0,003",7\n',
    "thousands": CLEAN.replace("1234.5", '"1,234.5"'),
    "spaced thousands": CLEAN.replace("1234.5", "1\u202f234.5"),
    "typeset minus": CLEAN.replace("-", "−"),
    "exponents": CLEAN.replace("-0.003", "-3.0E-03"),
    "windows line ends": CLEAN.replace("\n", "\r\n"),
    "old mac line ends": CLEAN.replace("\n", "\r"),
    "comments": "# pond 1, 2020\n" + CLEAN.replace("20\n", "20  # odd, check\n#1,2,3\n") + "# end",
    "title": "Time, as seen in pond 1\n\n" + CLEAN,
    "padded title": "Time series of prey,,\n,,\n" + CLEAN,
    "preamble": "Exported,2024-01-05,12:00\nTime,12:00\n" + CLEAN,
    "separator hint": "sep=;\n" + CLEAN.replace(",", ";"),
    "empty rows": CLEAN.replace("\n", "\n\n,,\n"),
    "closing commas": CLEAN.replace("\n", ",\n"),
    "empty first column": "".join("," + line for line in CLEAN.splitlines(True)),
    "letter case": CLEAN.upper(),
    "decomposed accent": CLEAN.replace("ä", "a\u0308"),
    "units in the header": CLEAN.replace("time,prey", "Time (d),prey [1/ml]"),
    "row of units": CLEAN.replace("räuber\n", "räuber\nd,1/ml,g/m2\n"),
    "spreadsheet gap": CLEAN.replace(",,", ",#N/A,"),
    "numpy": "# made by savetxt\n# time prey räuber\n0 1.5 20\n0.5 nan 1234.5\n2 -3e-3 7\n",
    "r": '"time" "prey" "räuber"\n"1" 0 1.5 20\n"2" 0.5 NA 1234.5\n"3" 2 -0.003 7\n',
    "notes": 'note,time,prey,räuber\n"wet,\ncold",0,1.5,20\nday 2 # odd,0.5,,1234.5\n<1,2,-0.003,7\n',
}


@pytest.mark.parametrize("form", SAVED)
def test_saved_forms_give_the_clean_values(load, form):
    assert_clean(load(SAVED[form]))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"])
def test_encodings(load, encoding):
    assert dump_dataset(load(CLEAN, encoding)) == dump_dataset(load(CLEAN))


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        ("time,prey\n0,1\n\n# c\n1,<LOD\n", 5, "detection limit"),
        ("time,prey\n<0.1,1\n1,2\n", 2, "'<0.1' in column 'time'"),
        ("time,prey\n0,1\n1,inf\n", 3, "not a finite number"),
        ("time,prey\n0,1\n1,1e999\n", 3, "not a finite number"),
        ("time,prey\n0,1\n1,1_0\n", 3, "not a finite number"),
        ("time,prey\n0,1\n#DIV/0!,2\n", 3, "#DIV/0!"),
        ("time,prey\n0,1\ntime,prey\n1,2\n", 3, "the header again"),
        ('time,prey\n0,987\n1,"1,234"\n', 3, "ambiguous"),
        ('time,prey\n0,0.5\n1,"1,234"\n', 3, "ambiguous"),
        ("time;prey\n0;987\n1;1.234\n", 3, "ambiguous"),
        ("time;prey\n0,5;987\n1;2,500\n", 3, "ambiguous"),
        ("time\tprey\n0,5\t987\n1\t1.234\n", 3, "ambiguous"),
        ("time,prey\n01/02/2024,1\n01/03/2024,2\n", 2, "2024-02-01 or 2024-01-02"),
        ("time,prey\n13/02/24,1\n", 2, "four-digit year"),
        ("time,prey\n2024-02-28,1\n2024-02-30,1\n", 3, "not a date"),
        ("time,prey\n00:30,1\n01:00,1\n", 2, "plain numbers"),
        ("time,prey\n2024-01-01T00:00Z,1\n2024-01-02T00:00,1\n", 3, "time zone"),
        ("time,prey\n0,1\n1,2,5\n", 3, "3 cells"),
        ("time prey räuber\n0 1 2\n1 2\n2 1 1\n", 3, "write NA"),
        ("time,prey\n0,1\n,2\n", 3, "no 'time'"),
        ('time,prey,note\n0,1,"wet\n1,2,x\n', 2, "quote"),
        ('time,prey,note\n0,1,"\n1,2,"\n2,3,x\n', 2, "takes in the rows"),
        ("tank,time,prey\ncontrol,0,1\n#2,0,1\n", 3, "a comment or a row"),
        ("prey,time,prey\n1,0,2\n", 1, "any of the columns"),
        ("when,prey\n0,1\n", 1, "--time"),
        ("0,1\n1,2\n", 1, "no header"),
        ("time,prey\n", 1, "no row"),
        ("# nothing\n", None, "empty"),
    ],
)
def test_bad_files_name_the_line_and_the_cause(load, text, line, words):
    with pytest.raises(InputError) as caught:
        load(text)
    assert caught.value.where.line == line
    assert caught.value.where.file.endswith("pond.csv")
    assert words in str(caught.value)


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("time,prey\n0,1.234\n1,987\n", [1.234, 987]),
        ("time;prey\n0;1,234\n0,5;987\n", [1.234, 987]),
        ("time;prey\n0;1,234\n1;0,5\n", [1.234, 0.5]),
        ("time;prey\n0;1.234\n1;1.234.567\n", [1234, 1234567]),
        ('time,prey\n0,"1,234"\n1,"2,345.5"\n', [1234, 2345.5]),
        ("time prey\n0\n1 2\n", [np.nan, 2]),
    ],
)
def test_other_cells_settle_a_doubtful_one(load, text, values):
    np.testing.assert_array_equal(load(text).experiments[0].observed["prey.c"], values)


@pytest.mark.parametrize(
    "form", ["%Y-%m-%d", "%Y/%m/%d", "%d.%m.%Y", "%m/%d/%Y", "%d-%b-%Y", '"%B %d, %Y"', "%Y%m%d", "%Y-%m-%dT%H:%MZ"]
)
def test_dates_become_days(load, form):
    rows = [f"{datetime(2024, 2, 3) + timedelta(days):{form}},1" for days in (30, 0, 12)]
    (experiment,) = load("\n".join(["time,prey", *rows])).experiments
    assert (experiment.time.tolist(), experiment.epoch) == ([0, 12, 30], "2024-02-03")


@pytest.mark.parametrize(
    ("first", "second"),
    [("1/13/2024 12:00 AM", "1/13/2024 6:00 PM"), ("2024-01-13T01:00+01:00", "2024-01-13T20:00+02:00")],
)
def test_times_of_day(load, first, second):
    (experiment,) = load(f"time,prey\n{first},1\n{second},2\n").experiments
    assert (experiment.time.tolist(), experiment.epoch) == ([0, 0.75], "2024-01-13")


@settings(derandomize=True, max_examples=60, deadline=None)
@given(
    st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1, max_size=5),
    st.sampled_from([(",", "."), (";", ","), (";", "."), ("\t", ","), (" ", "."), (",", ",")]),
)
def test_any_number_comes_back_exactly(tmp_path_factory, values, marks):
    delimiter, decimal = marks
    path = tmp_path_factory.mktemp("numbers") / "table.txt"
    rows = [[repr(number).replace(".", decimal) for number in (at + 0.5, value)] for at, value in enumerate(values)]
    with path.open("w", newline="") as file:
        csv.writer(file, delimiter=delimiter).writerows([["time", "prey"], *rows])
    assert (read := read_table(path)).parse(1, read.columns[1]).tolist() == values


@pytest.mark.parametrize("delimiter", [",", ";", "\t"])
def test_cells_may_hold_delimiters_or_nothing(tmp_path, delimiter):
    rows = [("grow(a); die(a)", "1.5"), ("", "2"), ("eat(a, b); die(b)", "-3"), ("grow(a); die(b)", "4")]
    with (tmp_path / "scores.csv").open("w", newline="") as file:
        csv.writer(file, delimiter=delimiter).writerows([("processes", "score"), *rows])
    read = read_table(tmp_path / "scores.csv")
    assert (read.header, read.lines.tolist()) == (["processes", "score"], [2, 3, 4, 5])
    assert list(zip(*read.columns, strict=True)) == rows
    assert read.numbers(1).tolist() == [1.5, 2, -3, 4]


def test_files_that_are_not_tables(tmp_path):
    for name in ("book.xlsx", "renamed.csv"):
        (tmp_path / name).write_bytes(b"PK\x03\x04\x14\x00\x00\x00\x08\x00")
    for name, words in [("book.xlsx", "workbook"), ("renamed.csv", "workbook"), ("x", "no such"), ("", "folder")]:
        with pytest.raises(InputError, match=words):
            read_table(tmp_path / name)


def test_limits(tmp_path, monkeypatch):
    path = tmp_path / "pond.csv"
    path.write_bytes(b"t,x\n0,1\n1,2\n")
    assert read_text(path, 12) == "t,x\n0,1\n1,2\n"
    with pytest.raises(InputError, match="limit of 11 bytes"):
        read_text(path, 11)
    monkeypatch.setattr(table, "MAX_CELLS", 3)
    with pytest.raises(InputError, match="limit of 3 cells"):
        read_table(path)
