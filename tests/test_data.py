"""Columns, experiments, inputs, initial values, start times and held-out data."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy import nan
from numpy.testing import assert_array_equal

from scipm_asp.data import dump_dataset, load_data, load_inputs, load_split, parse_dataset
from scipm_asp.errors import InputError
from scipm_asp.library import parse_library
from scipm_asp.library.types import InitialRange


def library(top="", **entities):
    """Entities with one variable `c` each, given its settings. All but inputs are states."""
    lines = [f"  {name}: {{type: pool, variables: {{c: {{{settings}}}}}}}" for name, settings in entities.items()]
    return parse_library(
        f"{top}\nentity_types: {{pool: {{variables: [c]}}}}\n"
        "processes: {decay: {relates: {P: pool}, equations: ['d[P.c] = -P.c']}}\nentities:\n" + "\n".join(lines)
    )


ONE, TWO = library(x=""), library(x="", y="")


def test_columns_are_tied_by_statement_full_name_or_entity():
    pools = library(a="observed: b", b="initial: 0", c="", d="")
    data = load_data(pools, {"t": [0], "b": [1], "c.c": [2], "c": [3], "D": [4], "note": ["<1"]})
    assert data.columns == {"a.c": "b", "c.c": "c.c", "d.c": "D"}
    assert data.unused_columns == ("c", "note")
    assert data.experiments[0].observed == {"a.c": [1], "c.c": [2], "d.c": [4]}


def test_an_entity_name_means_its_single_state_only():
    tanks = parse_library("""
entity_types: {tank: {variables: {h: {initial: 1}, flow: {}}}, pair: {variables: {a: {initial: 1}, b: {initial: 1}}}}
processes: {drain: {relates: {T: tank}, equations: ["T.flow = T.h"]}}
entities: {top: tank, both: pair}
""")
    data = load_data(tanks, {"t": [0], "top": [1], "top.flow": [2], "both": [3]})
    assert data.columns == {"top.flow": "top.flow", "top.h": "top"}


def test_letter_case_tells_names_apart_where_it_must():
    data = load_data(library(T="", S="", s="initial: 0"), {"t": [0], "T": [1], "S": [2]})
    assert data.columns == {"S.c": "S", "T.c": "T"}
    for pools in (library(x="", heat="input: T"), library(x="", T="")):
        with pytest.raises(InputError, match="no time column"):
            load_data(pools, {"T": [20], "x": [1]})
    with pytest.raises(InputError, match="may be 'Co' or 'co'"):
        load_data(library(Co="", co=""), {"t": [0], "CO": [1]})


@pytest.mark.parametrize(
    ("pools", "table", "words"),
    [
        (TWO, {"t": [0], "hare": [1]}, r"(?s)columns are: t, hare.*one of: x, y"),
        (library(x="observed: hares"), {"t": [0], "hare": [1]}, "Did you mean 'hare'"),
        (library(x="", u="input: light"), {"t": [0], "x": [1]}, "no column 'light'"),
        (library(x="initial: dose"), {"t": [0], "x": [1]}, "no column 'dose'"),
        (TWO, {"t": [0], "x": [1]}, "y.c is not observed and has no initial value"),
        (TWO, {"t": [0], "x": [1], "y": [nan]}, "no measurement of y.c"),
        (library(x="initial: data"), {"t": [0, 1], "x": [nan, 1]}, "no measurement of it at the start"),
        (library(x="", y="initial: data"), {"t": [0], "x": [1]}, "no measurement of it at the start"),
        (library(x="initial: 1"), {"t": [0.25], "x": [1]}, "start: first-row"),
        (library(x="initial: d"), {"t": [0.25], "x": [1], "d": [2]}, "start: first-row"),
        (library(x="initial: d"), {"t": [0, 1], "x": [1, 1], "d": [nan, 2]}, "empty in the earliest row"),
        (library(x="initial: d"), {"t": [0, 0], "x": [1, 1], "d": [1, 2]}, "both 1 and 2"),
        (library("start: 1", x=""), {"t": [0, 1], "x": [1, 1]}, "before the library's 'start: 1'"),
        (library(x="", u="input: u"), {"t": [0, 0], "x": [1, 1], "u": [1, 2]}, "both 1 and 2 at time 0"),
        (library(x="", u="input: u"), {"t": [0], "x": [1], "u": [nan]}, "has no value"),
        (ONE, {"t": [0, 1], "x": [1]}, "as long as the others"),
        (ONE, {"t": [0, 1], "x": [1, np.inf]}, r"<data>\[1\]"),
        (ONE, np.ones((2, 2)), "type ndarray"),
        (ONE, [], "no data source"),
        (ONE, [{"t": [0], "x": [1]}, {"t": ["2024-01-01"], "x": [1]}], "dates as times and others numbers"),
        (ONE, [{"t (h)": [0], "x": [1]}, {"t (min)": [0], "x": [1]}], "same unit"),
    ],
)
def test_errors(pools, table, words):
    with pytest.raises(InputError, match=words):
        load_data(pools, table)


def test_times_gaps_and_replicates_are_kept():
    data = load_data(TWO, {"Time": [1850, 1845, 1846, 1846], "x": [nan, nan, 3, 2], "y": [1, None, "NA", ""]})
    (experiment,) = data.experiments
    assert (experiment.start, experiment.time.tolist(), data.observations) == (1845, [1845, 1846, 1846, 1850], 3)
    assert_array_equal(experiment.observed["x.c"], [nan, 2, 3, nan])


def test_every_form_of_initial():
    shared = "initial: {range: [1, 2], shared: true}"
    pools = library(a="initial: 5", b="initial: [0, 9]", c=shared, d="initial: data", e="initial: Dose")
    data = load_data(pools, {"t": [1, 0, 0], "d": [9, 1, 2], "dose": [0, nan, 7]})
    assert data.experiments[0].initial == {"a.c": 5, "d.c": 1.5, "e.c": 7}
    assert data.fitted_initial == {"b.c": InitialRange(0, 9), "c.c": InitialRange(1, 2, shared=True)}


@pytest.mark.parametrize(("top", "start"), [("start: 0", 0), ("start: -1", -1), ("start: first-row", 0.25)])
def test_start(top, start):
    (experiment,) = load_data(library(top, x="initial: 1"), {"t": [0.25, 1], "x": [2, 1]}).experiments
    assert (experiment.start, experiment.time.tolist()) == (start, [0.25, 1])


@pytest.mark.parametrize(
    ("first", "curve"),
    [
        (0, lambda t: 3e10 * np.exp(-t)),
        (0, lambda t: 1e-9 * t),
        (0, lambda t: -4 * np.cos(t)),
        (2, lambda t: 500 * np.exp(-3 * t)),
        (2, lambda t: -500 * np.exp(-t)),
        (0.25, lambda t: 20 * np.exp(-9 * t) + np.exp(-t / 5)),
        (3, np.exp),
    ],
)
def test_a_range_from_the_data_holds_the_truth(first, curve):
    time = first + np.arange(12) / 4
    for seed in range(10):
        noisy = curve(time) * np.random.default_rng(seed).lognormal(0, 0.2, time.size)
        low, high, shared = load_data(library("start: 0", x=""), {"t": time, "x": noisy}).fitted_initial["x.c"]
        assert low <= curve(0) <= high and low < high and not shared


def test_inputs_skip_gaps_and_may_precede_the_start():
    pools = library("start: 0", x="", u="input: u, interpolate: hold")
    table = {"t": [-1, 0, 1, 1, 2], "x": [nan, 1, 2, 3, 4], "u": [5, nan, 6, 6, nan]}
    (experiment,) = load_data(pools, table).experiments
    time, value, hold = experiment.inputs["u.c"]
    assert (experiment.time.tolist(), time.tolist(), value.tolist(), hold) == ([0, 1, 1, 2], [-1, 1], [5, 6], True)


def test_new_inputs_need_no_other_column():
    pools = library(x="observed: x", u="input: u", v="input: v")
    time, signals, *_ = load_inputs(
        pools, {"day": ["2024-01-05", "2024-01-03"], "u": [2, 1]}, time="day", epoch="2024-01-01"
    )
    assert (time.tolist(), list(signals), signals["u.c"].value.tolist()) == ([2, 4], ["u.c"], [1, 2])


def test_files_are_experiments_with_names_of_their_own(tmp_path):
    paths = [tmp_path / folder / "run.csv" for folder in "ab"]
    for path, text in zip(paths, ["t,x,y\n0,1,2\n", "x,time\n3,0\n4,1\n"], strict=True):
        path.parent.mkdir()
        path.write_text(text)
    first, second = load_data(library(x="", y="observed: y"), paths).experiments
    assert (first.name, second.name, second.observed["x.c"].tolist()) == ("run", "run (2)", [3, 4])
    assert_array_equal(second.observed["y.c"], [nan, nan])
    with pytest.raises(InputError, match="given twice"):
        load_data(TWO, [paths[0], str(paths[0])])


def test_by_splits_in_natural_order():
    table = {"t": [0, 1, 0, 0], "x": [1, 2, 3, nan], "Plot": [10, 2, 2, 3], "d": [5, nan, 7, 8]}
    data = load_data(library(x="initial: d"), table, by="plot")
    assert [(e.name, e.initial["x.c"]) for e in data.experiments] == [("Plot 2", 7), ("Plot 10", 5)]
    with pytest.raises(InputError, match="Did you mean 'Plot'"):
        load_data(ONE, table, by="plots")
    with pytest.raises(InputError, match="values but no 'Plot'"):
        load_data(ONE, table | {"Plot": ["a", "", "b", "b"]}, by="Plot")


def test_labels_that_mean_the_same_are_one_experiment():
    data = load_data(ONE, {"t": [0, 1, 0, 1], "x": [1, 2, 3, 4], "g": ["1", "1.0", "é b", "e\u0301\xa0b"]}, by="g")
    assert [(e.name, e.observed["x.c"].tolist()) for e in data.experiments] == [("g 1", [1, 2]), ("g é b", [3, 4])]


def test_frames_and_arrays_equal_mappings():
    plain = {"time": [0, 1, 3], "x": [1, nan, 2]}
    frame = pd.DataFrame(plain)
    for source in (
        frame,
        frame.convert_dtypes(),
        frame.set_index("time"),
        frame.to_records(index=False),
        plain | {"x": np.ma.array([1, 99, 2], mask=[0, 1, 0])},
    ):
        assert dump_dataset(load_data(ONE, source)) == dump_dataset(load_data(ONE, plain))
    durations = load_data(ONE, frame[["x"]].set_index(pd.to_timedelta([-6, 12, 36], "h")))
    assert (durations.experiments[0].time.tolist(), durations.headers["time"]) == ([-0.25, 0.5, 1.5], "time (d)")


@pytest.mark.parametrize("zone", [None, "UTC"])
def test_a_datetime_index(zone):
    frame = pd.DataFrame({"x": [1, 2]}, pd.date_range("2024-03-01", periods=2, freq="36h", tz=zone))
    (experiment,) = load_data(ONE, frame).experiments
    assert (experiment.time.tolist(), experiment.epoch) == ([0, 1.5], "2024-03-01")


VALUES = st.sampled_from([nan, 0.0, -0.0, 0.1, 0.2, 0.3, 1e300, 5e-324])
ROWS = st.lists(st.tuples(st.sampled_from([0, 0.1, 2]), VALUES, VALUES, st.sampled_from("ab")), max_size=12)


@settings(derandomize=True, max_examples=60, deadline=None)
@given(ROWS, st.randoms())
def test_row_order_leaves_no_trace_and_the_dump_is_exact(rows, random):
    pools = library(x="initial: data", y="", u="input: u")
    rows = [(*row, row[0]) for row in [*rows, (0, 0.7, 1, "a"), (0, 0.7, 1, "b")]]
    one, other = (
        load_data(pools, dict(zip("txygu", zip(*order, strict=True), strict=True)), by="g")
        for order in (rows, random.sample(rows, len(rows)))
    )
    back = parse_dataset(dump_dataset(one))
    assert dump_dataset(one) == dump_dataset(other) == dump_dataset(back)
    assert one.observations == np.isfinite([row[1:3] for row in rows]).sum()
    assert back.fitted_initial == one.fitted_initial
    for read, stored in zip(one.experiments, back.experiments, strict=True):
        assert (read.initial, read.observed["y.c"].tobytes()) == (stored.initial, stored.observed["y.c"].tobytes())


def test_a_damaged_dump_is_bad_input():
    with pytest.raises(InputError, match="damaged"):
        parse_dataset('{"columns": {}}')


def test_holdout_takes_whole_late_times_and_leaks_nothing():
    pools = library(x="", y="initial: 3", u="input: u")
    table = {"t": [0, 1, 2, 3, 3], "x": [1, 2, 3, 4, 5], "u": [0, 1, 2, 3, 3]}
    training, held = load_split(pools, table, holdout=0.25)
    (early,), (late,) = training.experiments, held.experiments
    assert (early.time.tolist(), late.time.tolist(), late.observed["x.c"].tolist()) == ([0, 1, 2], [3, 3], [4, 5])
    assert (late.start, late.initial, late.inputs["u.c"].time.tolist()) == (0, {"y.c": 3}, [0, 1, 2, 3])
    assert held.fitted_initial == training.fitted_initial
    changed, _ = load_split(pools, table | {"x": [1, 2, 3, -1e9, 1e9]}, holdout=0.25)
    assert dump_dataset(changed) == dump_dataset(training)


def test_the_way_to_rest_never_begins_at_a_held_out_measurement():
    pools, both = library(x="", y="initial: steady"), {"t": [0, 1, 2, 3], "x": [1, 2, 3, 4]}
    tables = [both | {"y": [nan, 5, 6, 7]}, both | {"y": [nan, nan, nan, 99]}]
    for part in load_split(pools, tables, holdout=0.25):
        assert [experiment.initial for experiment in part.experiments] == [{"y.c": 5}, {"y.c": 0}]


def test_test_experiments_start_from_their_first_measurements():
    pools = library(w="initial: data", x="", y="", z="initial: {range: [0, 9], shared: true}")
    table = {"t": [0, 1], "w": [1, 1], "x": [1, 2], "y": [1, 2], "z": [1, 2]}
    test = {"t": [0, 0, 1], "w": [8, 8, 8], "x": [40, 60, 70], "z": [1, 2, 3]}
    training, held = load_split(pools, table, test=test)
    (experiment,) = held.experiments
    assert dump_dataset(training) == dump_dataset(load_data(pools, table))
    assert (experiment.initial, list(held.fitted_initial)) == ({"w.c": 8, "x.c": 50}, ["y.c", "z.c"])
    assert_array_equal(experiment.observed["x.c"], [nan, nan, 70])
    assert held.observations == 5


def test_test_dates_count_from_the_training_epoch():
    table, test = ({"t": [f"2024-01-{day}", "2024-01-20"], "x": [1, 2]} for day in (12, 10))
    (experiment,) = load_split(ONE, table, test=test)[1].experiments
    assert (experiment.time.tolist(), experiment.epoch) == ([-2, 8], "2024-01-12")


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"holdout": 0.2, "test": {}}, "together"),
        ({"holdout": 20}, "between 0 and 1"),
        ({"holdout": 0.5}, "no measurement of y.c"),
        ({"holdout": 0.5, "by": "g"}, "one time only"),
        ({"test": {"t": [0], "x": [1]}}, "no measurement after"),
        ({"test": {"t": ["2024-01-01"], "x": [1]}}, "dates as times"),
    ],
)
def test_split_errors(options, words):
    with pytest.raises(InputError, match=words):
        load_split(TWO, {"t": [0, 1], "x": [1, 2], "y": [nan, 1], "g": [1, 2]}, **options)
