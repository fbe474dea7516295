"""Workbooks, long tables, replicates and clocks give the values of the plain table, or a message with the cause."""

import io
import random
import zipfile
from contextlib import suppress
from datetime import date, datetime, time, timedelta

import openpyxl
import pandas as pd
import pytest

from scipm_asp import check
from scipm_asp.data import describe, dump_dataset, load_data, workbooks
from scipm_asp.errors import InputError
from scipm_asp.library import parse_library

TEXT = """
entity_types: {species: {variables: {c: {initial: [0, 10]}}}}
entities: {prey: species, hunter: species}
"""
LIBRARY = parse_library(TEXT)
PLAIN = [(0, 1.234), (1, 2), (2, 4)]
THRICE = [(t, x) for t in (0, 1) for x in (4 + t, 5 + t, 6 + t)]
LONG = {"names": "what", "values": "n"}


def pairs(dataset):
    return [(t, x) for e in dataset.experiments for t, x in zip(e.time, e.observed["prey.c"], strict=True) if x == x]


@pytest.fixture
def load(tmp_path):
    """Reads rows that are separated by ` / `."""

    def load(*texts, library=LIBRARY, **options):
        for number, text in enumerate(texts):
            (tmp_path / f"{number}.csv").write_text(text.replace(" / ", "\n"), encoding="utf-8")
        return load_data(library, [tmp_path / f"{number}.csv" for number in range(len(texts))], **options)

    return load


@pytest.fixture
def book(tmp_path):
    def book(merged=(), **sheets):
        workbook = openpyxl.Workbook()
        for name, rows in sheets.items():
            sheet = workbook.create_sheet(name)
            for row in rows:
                sheet.append(row)
            for cells in merged:
                sheet.merge_cells(cells)
        workbook.save(tmp_path / "plate.xlsx")
        return tmp_path / "plate.xlsx"

    return book


READ = {
    "another name for the time": ("Day,prey / 0,1.234 / 1,2 / 2,4", PLAIN),
    "a temperature called T": ("day,T (°C),prey / 0,20,1.234 / 1,21,2 / 2,19,4", PLAIN),
    "units with blanks": ("time,prey,note / ,1/ml, / 0,1.234 / 1,2 / 2,4", PLAIN),
    "units in another language": ("time,prey / Tage,10^6 Zellen/ml / 0,1.234 / 1,2 / 2,4", PLAIN),
    "units that are numbers": ("time,prey,od / days,1,600 nm / 0,1.234 / 1,2 / 2,4", PLAIN),
    "full-width digits": ("time,prey / 0,１．２３４ / 1,２ / 2,4", PLAIN),
    "units after the times": ("time,prey / 0 h,1.234 / 1 h,2 / 2h,4", PLAIN),
    "totals and a source": ("time,prey / 0,1.234 / 1,2 / 2,4 / Total,7.234 / Counted in 2020", PLAIN),
    "ISO weeks": ("week,prey / 2023-W52,1 / 2024-W01,2", [(0, 1), (7, 2)]),
    "weeks of one year": ("week,prey / 202419,1 / 202420,2", [(202419, 1), (202420, 2)]),
    "weeks in no order": ("week,prey / 52,3 / 1,1 / 30,2 / 0,0.5", [(0, 0.5), (1, 1), (30, 2), (52, 3)]),
    "a slash before the unit": ("t/min,prey / 0,1.234 / 1,2 / 2,4", PLAIN),
    "one series from two sources": ("time,by,prey / 0,a,1.234 / 1,a,2 / 2,b,4", PLAIN),
    "a total of the times too": ("tank,time,prey / a,0,1.234 / a,1,2 / a,2,4 / Total,3,7.234", PLAIN),
    "a series of means": ("what,time,prey / mean,0,1.234 / mean,1,2 / mean,2,4", PLAIN),
    "markdown": ("```\n| time | prey | / |---|--:| / | 0 | 1.234 | / | 1 | 2 | / | 2 | 4 | / ```", PLAIN),
    "row names": ('"time","prey" / "a 7",0,1.234 / "b",1,2 / "c",2,4', PLAIN),
    "bare row names": ("time prey / s1 0 1.234 / s2 1 2 / s3 2 4", PLAIN),
    "bare row numbers": ("time\tprey / 1\t0\t1.234 / 2\t1\t2 / 3\t2\t4", PLAIN),
    "a code for a gap": ("time,prey / 0,1.234 / 0.5,-999 / 1,2 / 1.5,-9999.0 / 2,4", PLAIN),
    "a value like a code": ("time,prey / 0,-999 / 1,-700 / 2,999", [(0, -999), (1, -700), (2, 999)]),
    "a comma in a note": ('time,prey,note / 0,1.234,"0,5" / 1,2,"1,5" / 2,4,', PLAIN),
    "clock": ("time,prey / 0:00:00,1 / 0:30:36,2 / 27:15:00,3", [(0, 1), (0.51, 2), (27.25, 3)]),
    "hours and minutes": ("time (h),prey / 0:30,1 / 1:45,2", [(0.5, 1), (1.75, 2)]),
    "minutes and seconds": ("time,prey / mm:ss, / 0:30,1 / 1:45,2", [(0.5, 1), (1.75, 2)]),
    "date and clock": ("Date,Time,prey / 31.01.2024,18:00,1 / 01.02.2024,06:00,2", [(0, 1), (0.5, 2)]),
    "dates and an empty row": ("time,prey / 20240131,1 / 20240201,2 / NA,NA", [(0, 1), (1, 2)]),
    "months": ("time,prey / 2001-02,1 / 2001-03,2", [(0, 1), (28, 2)]),
    "months as numbers": ("time,prey / 202312,1 / 202401,2", [(0, 1), (31, 2)]),
    "zones": ("time,prey / 1/13/2024 00:00 UTC,1 / 1/13/2024 13:00 UTC+1,2", [(0, 1), (0.5, 2)]),
    "numbered replicates": ("time,prey_1,prey_2,Prey rep3 / 0,4,5,6 / 1,7,6,5", THRICE),
    "a repeated title": ("time,prey,prey,prey / 0,4,5,6 / 1,7,6,5", THRICE),
    "a merged title": ("time,prey,,,hunter / 0,4,5,6,1 / 1,7,6,5,1", THRICE),
    "labelled replicates": ("time,prey,, / ,1,2,3 / 0,4,5,6 / 1,7,6,5", THRICE),
    "a column of replicates": ("time,Rep,prey / 0,a,4 / 0,b,5 / 0,c,6 / 1,a,5 / 1,b,6 / 1,c,7", THRICE),
    "notes on replicates": ("time,note,prey / 0,,4 / 0,wet,5 / 0,,6 / 1,,5 / 1,,6 / 1,dim,7", THRICE),
}


@pytest.mark.parametrize("form", READ)
def test_forms_give_the_right_values(load, form):
    text, expected = READ[form]
    assert pairs(load(text)) == expected


@pytest.mark.parametrize("form", sorted(READ.keys() - {"markdown", "bare row names", "bare row numbers"}))
def test_a_frame_gives_what_its_file_does(form):
    text, expected = READ[form]
    assert pairs(load_data(LIBRARY, pd.read_csv(io.StringIO(text.replace(" / ", "\n"))))) == expected


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        ("time,prey / O,1OO / 1,2 / 2,4", 2, "'O' in column 'time'"),
        ("time,prey / start,OVRFLW / 1,2 / 2,4", 2, "'start' in column 'time'"),
        ("time,prey / ,1OO / 1,2 / 2,4", 2, "'1OO' in column 'prey'"),
        ("time,prey / 0,1 / 1,2 / l2,4", 4, "'l2' in column 'time'"),
        ("T (°C),prey / 20,1", 1, "no time column"),
        ("day,T,prey / 0,20,1", 1, "any of the columns day, T"),
        ('time,prey,note / 0,987,"0,5" / 1,"1,205","0,5"', 3, "comma may mark"),
        ("time;prey;note / 0;987;0,5 / 1;1,205;0,5", 3, "comma may mark"),
        ("time,prey / 2001-02,1 / 2002-03,2", 2, "'2001-02' .* season"),
        ("time,prey / 1999/2000,1 / 2000/2001,2", 2, "season"),
        ("time,prey / 13/01/2024,1 / 01/14/2024,2", 2, "start with the day and others"),
        ("time,prey / 20240228,1 / 20240230,2", 3, "not a date"),
        ("time,prey / 1/13/2024 10:00 CST,1", 2, "not a date"),
        ("time,prey / 20:00:00,1 / 23:00:00,2 / 02:00:00,3 / 05:00:00,4", 4, "midnight"),
        ("day,time,prey / 1,09:00:00,1 / 2,09:30:00,2", 3, "times of day"),
        ("time,prey / 0,1 / 1,9999 / 2,4", 3, "code for a gap"),
        ("time,prey, / ,mean,sd / 0,1,0.9 / 1,2,1.9", 2, "labelled mean, sd"),
        ("time,prey, / 0,10,0.5 / 1,20,0.7", 1, "column 3 has no name"),
        ("time,prey_10,prey_20 / 0,1,2", 1, "no column holds"),
        ("time prey / 1 5 6 / 2 7 8", 2, "Name every column"),
        ("time,tank,prey / 0,a,1 / 0,b,2 / 1,a,3 / 1,b,4", 3, "Add --by tank"),
        ("time,what,prey / 0,prey,1 / 0,eel,2 / 1,prey,3 / 1,eel,4", 3, "Add --names what --values prey"),
        ("time,dvid,prey / 0,1,1 / 1,2,2 / 2,1,3 / 3,2,4", 3, "Add --names dvid"),
        ("time,tank,prey / 0,a,1 / 1,a,2 / 2,a,3 / 0.1,b,4 / 1.1,b,5 / 2.1,b,6", 5, "Add --by tank"),
        ("week,prey / 202351,1 / 202352,2 / 202401,3", 2, "a year and a week"),
        ("week,prey / 2024-01,1 / 2024-02,2 / 2024-03,3", 2, "a year and a week"),
        ("time,prey / 2012-13,1 / 2013-14,2", 2, "season"),
        ("week,prey / 51,1 / 52,2 / 1,3 / 2,4", 4, "New Year"),
        ("month,prey / 9,1 / 11,2 / 1,3", 4, "New Year"),
        ("day,prey / 341,1 / 355,2 / 4,3", 4, "New Year"),
        ("time,prey / 0,1 / 1,2 / time,prey / 0,7", 4, "header again"),
        ("time,prey / 0,1 ± 0.1", 2, "sd: COLUMN"),
        ("time,what,n / 0,prey,1", 1, "add --names what"),
        ("time,prey,EVID,BLQ / 0,1,0,0 / 1,0,0,1", 3, "below a limit"),
    ],
)
def test_refusals_name_the_line_and_the_cause(load, text, line, words):
    with pytest.raises(InputError, match=words) as caught:
        load(text)
    assert caught.value.where.line == line


def test_units_in_a_second_row_count(load):
    days, hours = (f"time,prey / {unit},1/ml / 0,1 / 1,2" for unit in ("days", "hours"))
    assert load(days, "Time (d),prey / 0,1").headers == {"time": "time (days)", "prey.c": "prey (1/ml)"}
    with pytest.raises(InputError, match="hours"):
        load(days, hours)


@pytest.mark.parametrize("titles", [("hour", "day"), ("t/min", "time (h)"), ("time_h", "time_s")])
def test_a_title_may_be_the_unit_of_time(load, titles):
    with pytest.raises(InputError, match="another unit"):
        load(*(f"{title},prey / 0,1 / 1,2" for title in titles))


def test_spaces_in_titles_are_no_delimiter(tmp_path):
    (tmp_path / "a.csv").write_text("t / min;prey (g);sd prey\n0;1,5;0,1\n1;2,5;0,1\n")
    assert pairs(load_data(LIBRARY, tmp_path / "a.csv")) == [(0, 1.5), (1, 2.5)]


def test_a_plate_readers_results_are_left_out(book):
    rows = [
        [None, "Time", "prey"],
        *([None, *pair] for pair in PLAIN),
        [],
        ["Results"],
        [None, None, 1],
        [None, "A", 7],
    ]
    dataset = load_data(LIBRARY, book(plate=rows))
    assert pairs(dataset) == PLAIN and dataset.notes[-1].endswith(":6 on are not data, and are left out.")


def test_a_long_table_is_the_wide_one(load):
    wide = load("time,prey (g),hunter / 0,1,<5 / 0,2, / 1,3,6")
    rows = "time,what,n,unit / 1,hunter,6, / 0,prey,2,g / 0,hunter,<5, / 0,prey,1,g / 1,prey,3,g"
    assert dump_dataset(load(rows, **LONG)) == dump_dataset(wide)
    assert load(rows + " / 0,eel,many,", **LONG).unused_columns == ("eel",)
    for more, words in [(" / 2,prey,4,kg", "'kg' .* is not 'g'"), (" / 2,,4,g", "has no 'what'")]:
        with pytest.raises(InputError, match=words):
            load(rows + more, **LONG)
    with pytest.raises(InputError, match="both --names and --values"):
        load(rows, names="what")


def test_cens_marks_detection_limits(load):
    (experiment,) = load("time,prey,EVID,CENS / 0,9,0,-1 / 1,5,0,0 / 2,1,0,1").experiments
    assert experiment.censored["prey.c"].tolist() == [1, 0, -1]


@pytest.mark.parametrize(
    ("times", "expected"),
    [
        ([0, 1.234], [0, 1.234]),
        ([date(2024, 1, 31), datetime(2024, 2, 1, 12)], [0, 1.5]),
        ([time(0, 30), timedelta(hours=30)], [0.5, 30]),
    ],
)
def test_a_workbook_keeps_numbers_dates_and_durations(book, times, expected):
    path = book(
        Notes=[["by", "hand"]], Counts=[["Plate 3"], [], [None, "time", "prey"], *([None, t, 1.205] for t in times)]
    )
    assert pairs(load_data(LIBRARY, path)) == [(t, 1.205) for t in expected]


def test_merged_cells(book):
    rows = [["tank", "time", "prey"], [None, None, "A", "B", "C"], ["x", 0, 4, 5, 6], [None, 1, 5, 6, 7]]
    assert pairs(load_data(LIBRARY, book(["A1:A2", "B1:B2", "C1:E1", "A3:A4"], a=rows), by="tank")) == THRICE


def test_sheets(book, load):
    path = book(
        first=[["time", "prey"], [0, 1]], second=[[], ["time", "prey"], [0, 2]], bad=[["t", "prey"], [0, "#DIV/0!"]]
    )
    assert pairs(load_data(LIBRARY, path, sheet="Second")) == pairs(load_data(LIBRARY, path, sheet=3)) == [(0, 2)]
    for sheet, words in [(None, "--sheet"), ("frist", "Did you mean 'first'"), ("bad", r"xlsx\[bad\]:2: '#DIV/0!'")]:
        with pytest.raises(InputError, match=words):
            load_data(LIBRARY, path, sheet=sheet)
    with pytest.raises(InputError, match="no file is a workbook"):
        load("time,prey / 0,1", sheet="a")


def test_an_opendocument_sheet(tmp_path):
    cell = '<table:table-cell office:value-type="{}" office:value="{}"><text:p>{}</text:p></table:table-cell>'
    rows = [[cell.format("string", 0, name).replace(' office:value="0"', "") for name in ("time", "prey")]]
    rows += ([cell.format("float", value, value) for value in row] for row in PLAIN)
    body = "".join(f"<table:table-row>{''.join(row)}</table:table-row>" for row in rows)
    with zipfile.ZipFile(tmp_path / "a.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        archive.writestr("content.xml", f'<office:body><table:table table:name="a">{body}</table:table></office:body>')
    assert pairs(load_data(LIBRARY, tmp_path / "a.ods")) == PLAIN


def test_the_size_of_a_workbook_is_limited(book, monkeypatch):
    path = book(a=[["time", "prey"], [0, 1]])
    monkeypatch.setattr(workbooks, "MAX_UNPACKED", 1000)
    with pytest.raises(InputError, match="limit of 1,000 bytes"):
        load_data(LIBRARY, path)


def test_the_reading_is_described(load):
    assert describe(load("Time (h),prey,hunter / 1,<2,0 / 2,-999,0 / 3,5,0", "time,prey,hunter / 0,1,2")) == [
        "Time is 'Time (h)', from 0 to 3, in 2 experiments.",
        "'hunter' observes hunter.c: 1 value.",
        "'prey' observes prey.c: 3 values, 1 below a detection limit.",
        "hunter.c is all zeros in '0', so it is absent there: it starts at 0, and the zeros are not fitted.",
        "-999 in column 'prey' is read as a gap.",
    ]


def test_check_describes_the_experiments():
    library = parse_library("""
entity_types: {body: {variables: [c], parameters: {v: [1, 9]}}}
processes: {loss: {relates: {B: body}, parameters: {k: {range: [0, 1], by: sex}}, equations: ["d[B.c] = -k * wt"]}}
entities: {man: {type: body, variables: {c: {observed: x, dose: amt, initial: 1 / v, noise: lognormal}}}}
""")
    assert "'wt' is read by 'loss'" in check(library).summary["Columns needed"]
    found = check(library, {"t": [0, 1], "x": [1, 2], "x_sd": [1, 1], "amt": [5, 0], "wt": [7, 7], "sex": ["f", "f"]})
    assert "man.c gets 1 dose of 5." in found.summary["Data"]
    described = [found.summary[heading] for heading in ("Groups", "Noise", "Initial values")]
    assert described == [["sex: f"], ["man.c is lognormal"], ["man.c is 1 / man.v"]]
    assert [slip.text.partition("give that variable ")[2] for slip in found.slips] == [
        "'noise: {family: normal, sd: x_sd}'."
    ]


def mutated(text, rng):
    pieces = [
        *',;\t "#\n:/-.<(',
        " / ",
        "inf",
        "1e999",
        "NA",
        "0",
        "12:00",
        "2024-01-31",
        "prey",
        "time",
        "EVID",
        "\0",
        "²",
    ]
    for _ in range(rng.randint(1, 4)):
        at = rng.randrange(len(text) + 1)
        text = text[:at] + rng.choice(["", *pieces]) + text[at + rng.choice([0, 0, 1, 3]) :]
    return text


def test_damaged_tables_are_read_or_refused(load):
    rng, read = random.Random(0), 0
    for text in [mutated(text, rng) for text, _ in READ.values() for _ in range(20)]:
        with suppress(InputError):
            read += bool(dump_dataset(load(text)))
    assert 0 < read < 20 * len(READ)
