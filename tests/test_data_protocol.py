"""Doses, detection limits, constants, groups and absent states, and how they are stored and held out."""

import json
from dataclasses import replace

import pytest
from numpy import inf, nan
from numpy.testing import assert_array_equal

from scipm_asp.data import dump_dataset, load_data, load_inputs, load_split, parse_dataset
from scipm_asp.errors import InputError
from scipm_asp.library import parse_library


def library(top="", rate="k", k="[0, 1]", **entities):
    """Entities with one state `c` each, given its settings."""
    lines = [f"  {name}: {{type: pool, variables: {{c: {{{settings}}}}}}}" for name, settings in entities.items()]
    return parse_library(
        "entity_types: {pool: {variables: [c], parameters: {volume: [1, 9]}}, spare: {variables: [c]}}\nprocesses:\n"
        f"  decay: {{relates: {{P: pool}}, parameters: {{k: {k}}}, equations: ['d[P.c] = -{rate} * P.c']}}\n"
        "  idle: {relates: {S: spare}, equations: ['d[S.c] = unread']}\n"
        f"{top}\nentities:\n" + "\n".join(lines),
        "pools.yaml",
    )


PLAIN, DOSED = library(x=""), library(x="initial: 0, dose: AMT")
ROUTES = library(
    x="initial: 0, dose: {column: AMT, compartment: 1}", y="initial: 0, dose: {column: AMT, compartment: 2}"
)
ACCUMULATED = parse_library("""
entity_types: {town: {variables: {cases: {observed: x, accumulate: true}}}}
processes: {spread: {relates: {T: town}, equations: ["T.cases = t"]}}
entities: {a: town}
""")


@pytest.fixture
def file(tmp_path):
    def file(rows):
        (tmp_path / "data.csv").write_text("\n".join(rows.split()))
        return tmp_path / "data.csv"

    return file


def lists(arrays):
    return [array.tolist() for array in arrays if not isinstance(array, bool)]


def test_a_measurement_comes_before_the_dose_of_its_time(file):
    (e,) = load_data(DOSED, file("t,AMT,x 0,5,. 1,0,4 2,7,. 2,,3 3,,8")).experiments
    assert (lists(e.doses["x.c"]), e.turn, e.time.tolist()) == ([[0, 2], [5, 7], [0, 0]], None, [0, 1, 2, 3])


def test_with_evid_the_order_of_rows_decides(file):
    rows = "t,AMT,x,EVID,MDV 0,5,0,101,0 0,.,5,0,0 1,.,9,0,1 2,.,3,0,0 2,7,0,1,1 2,.,10,0,0 2,1,0,1,1 3,.,9,2,0"
    data = load_data(DOSED, file(rows))
    (e,) = data.experiments
    measured = e.observed["x.c"] > -1
    assert lists(e.doses["x.c"]) == [[0, 2, 2], [5, 7, 1], [0, 0, 1]]
    assert lists(a[measured] for a in (e.time, e.turn, e.observed["x.c"])) == [[0, 2, 2], [1, 0, 1], [5, 3, 10]]
    assert (e.lines["x.c"][measured].tolist(), data.unused_columns) == ([3, 5, 7], ())


def test_infusions_add_up_and_addl_repeats(file):
    (e,) = load_data(DOSED, file("t,AMT,RATE,ADDL,II,x 0,6,2,1,2,. 0,1,0,3,0.1,. 9,.,.,.,.,1")).experiments
    assert lists(e.infusions["x.c"]) == [[-1, 0, 2, 3, 5], [0, 2, 4, 2, 0]]
    assert lists(e.doses["x.c"])[:2] == [[0, 0.1, 0.2, 0.3], [1] * 4]


def test_cmt_routes_doses(file):
    (e,) = load_data(ROUTES, file("t,AMT,CMT,x 8,5,1,. 9,7,2,. 10,.,1,3")).experiments
    assert (e.start, e.doses["x.c"].amount.tolist(), e.doses["y.c"].amount.tolist()) == (8, [5], [7])


def test_new_doses_can_be_read_alone(file):
    new = load_inputs(ROUTES, file("t,AMT,CMT,ADDL,II 0,5,1,1,12 9,.,.,.,."))
    assert (new.time.tolist(), new.dosed, list(new.doses)) == ([0, 9, 12], ("x.c", "y.c"), ["x.c"])


@pytest.mark.parametrize(
    ("pools", "rows", "line", "words"),
    [
        (DOSED, "t,x 0,1", 1, "no column 'AMT'"),
        (library(x="initial: 0, dose: {column: AMT, rate: R}"), "t,x,AMT 0,1,1", 1, "no column 'R'"),
        (DOSED, "t,x,AMT,SS 0,.,1,1 1,1,.,.", 2, "SS"),
        (DOSED, "t,x,AMT,EVID 0,1,.,0 1,.,1,4", 3, "reset"),
        (DOSED, "t,x,AMT,EVID 0,1,.,0 1,.,1,10101", 3, "EVID 10101"),
        (DOSED, "t,x,AMT,EVID 0,1,.,0 1,1,1,0", 3, "no dose"),
        (DOSED, "t,x,AMT,RATE 0,.,1,-2 1,1,.,.", 2, "negative RATE"),
        (DOSED, "t,x,AMT,ADDL 0,.,1,2 1,1,.,.", 2, "positive II"),
        (DOSED, "t,x,AMT,ADDL,II 0,.,1,1e12,1 1,1,.,.,.", 2, "limit"),
        (DOSED, "t,x,AMT,CMT 0,1,1,1 1,.,1,2", 3, "more than one CMT"),
        (DOSED, "t,x,AMT 0,1,4 0,2,4 1,1,.", 3, "one dose or several"),
        (DOSED, "t,x,AMT 0,1,4 1,2,4 8,1,4", 3, "initial: AMT"),
        (DOSED, "t,x,AMT 0,1,. inf,1,4", 3, "time inf"),
        (DOSED, "t,x,AMT,ID 0,.,1,1 1,2,.,1 0,.,1,2 3,1,.,2", 4, "Add --by ID"),
        (DOSED, "t,x,AMT,RATE 0,1,.,. 1,1,1,1e30", 3, "too small"),
        (ROUTES, "t,x,AMT,CMT 0,1,1,1 1,.,1,3", 3, "none has its CMT"),
        (ROUTES, "t,x,AMT 0,1,1", 1, "no column 'CMT'"),
        (PLAIN, "t,x,AMT,EVID 0,1,.,0 1,.,1,1", 3, "no variable takes doses"),
        (library("start: 1", x="dose: AMT"), "t,x,AMT 0,.,1 1,1,.", 2, "before the library's 'start: 1'"),
        (library(x="initial: d"), "t,x,d 0,1,5 1,1, 2,1,5", 4, "'dose: d'"),
        (library(x="initial: d"), "t,x,d 0,1,5 1,1,5 2,1,6", 4, "'dose: d'"),
        (library(x="initial: d / volume"), "t,x,d 0,1,5 1,1, 2,1,5", 4, "'dose: d'"),
        (library(rate="k * heat", x=""), "t,x,heat 0,1,5 1,1, 2,1,6", 4, "must be constant"),
        (library(rate="k * heat", x=""), "t,x,heat 0,1, 1,1,", 2, "empty"),
        (library(rate="k * kk", x=""), "t,x 0,1", 3, "not declared under 'parameters'. Did you mean 'k'"),
        (library(k="{range: [0, 1], by: g}", x=""), "t,x,g 0,1,a 1,1,b", 3, "Add --by g"),
        (library(x="noise: {family: normal, sd: e}"), "t,x,e 0,., 1,1,", 3, "is empty here"),
        (library(x="noise: {family: normal, sd: e}"), "t,x,e 0,1,1 1,1,0", 3, "positive"),
        (library(x="noise: poisson"), "t,x 0,1 1,1.5", 3, "whole number"),
        (library(x="noise: negative-binomial"), "t,x 0,-1 1,1", 2, "whole number"),
        (library(x="noise: lognormal"), "t,x 0,1 1,0", 3, "above 0"),
        (ACCUMULATED, "t,x 7,3 14,5", 2, "at the start time 7 itself"),
        (PLAIN, "t,x 0,0 1,0", None, "every measurement is 0"),
    ],
)
def test_refusals_name_the_line_and_the_cause(file, pools, rows, line, words):
    with pytest.raises(InputError, match=words) as caught:
        load_data(pools, file(rows))
    assert caught.value.where.line == line


@pytest.mark.parametrize("later", ["5", "0", ""])
def test_an_initial_value_may_be_repeated_or_followed_by_nothing(file, later):
    (e,) = load_data(library(x="initial: d"), file(f"t,x,d 0,1,5 1,1,{later} 2,1,{later}")).experiments
    assert e.initial == {"x.c": 5}


def test_a_shared_initial_value_needs_one_start():
    shared, tables = "initial: {range: [0, 9], shared: true}", [{"t": [first, 9], "x": [1, 2]} for first in (0, 4)]
    with pytest.raises(InputError, match="'start: 0'"):
        load_data(library(x=shared), tables)
    with pytest.raises(InputError, match="'start: 0'"):
        load_split(library(x=shared), tables[0], test=tables[1])
    assert [e.start for e in load_data(library("start: 0", x=shared), tables).experiments] == [0, 0]


@pytest.mark.parametrize(("noise", "values"), [("normal", [2, 2, 3, 3, 1]), ("poisson", [2, 3, 3, 2, 1])])
def test_detection_limits(file, noise, values):
    (e,) = load_data(library(x=f"noise: {noise}"), file("t,x 0,<2 1,<=2 2,>3 3,≥3 inf,1")).experiments
    assert lists([e.observed["x.c"], e.censored["x.c"], e.time]) == [values, [-1, -1, 1, 1, 0], [0, 1, 2, 3, inf]]


def test_a_zero_at_the_start_is_no_accumulated_measurement(file):
    assert_array_equal(load_data(ACCUMULATED, file("t,x 0,0 7,5")).experiments[0].observed["a.cases"], [nan, 5])


def test_formulas_and_rest_are_not_fitted():
    pools = library(x="initial: d / volume", y="initial: steady", z="initial: {steady: true, from: 2}")
    data = load_data(pools, {"t": [0, 1], "x": [1, 2], "y": [1, 2], "d": [5, nan]})
    assert (data.experiments[0].initial, data.fitted_initial, data.experiments[0].constants) == (
        {"y.c": 1, "z.c": 2},  # where the way to rest begins
        {},
        {"d": 5},
    )


def test_groups_and_several_by_columns(file):
    pools = library(k="{range: [0, 1], by: heat}", x="")
    rows = "t,x,Heat,flask 0,1,20,a 0,2,10.0,b 0,3,10,a"
    data = load_data(pools, file(rows), by=["heat", "flask"])
    assert [(e.name, e.groups["heat"]) for e in data.experiments] == [
        ("Heat 10, flask a", "10"),
        ("Heat 10, flask b", "10"),
        ("Heat 20, flask a", "20"),
    ]
    with pytest.raises(InputError, match="heat '30', for which no value is fitted"):
        load_split(pools, file(rows), by="heat", test={"t": [0, 1], "x": [1, 1], "heat": [30, 30]})


def test_errors_stay_with_their_measurements(file):
    noise = "noise: {family: normal, sd: e}"
    (e,) = load_data(library(x=noise, y=noise), file("t,x,y,e 0,2,,0.2 0,,3,0.3 0,1,,0.1")).experiments
    for column in e.observed.values():
        assert_array_equal(column[column > 0] / 10, e.row_values["e"][column > 0])


def test_a_column_of_zeros_means_absent():
    pools = library(x="noise: lognormal", y="noise: lognormal")
    alone, mixed, blank = ({"t": [0, 1], "x": [x, x], "y": [y, y]} for x, y in [(1, 0), (1, 2), (0, 0)])
    data = load_data(pools, [alone, mixed, blank])
    assert [(e.initial, e.absent, e.observations) for e in data.experiments] == [({"y.c": 0}, ("y.c",), 2), ({}, (), 4)]
    assert (list(data.fitted_initial), data.left_out) == (["x.c", "y.c"], ("data 3",))
    data, test = load_split(pools, alone, test=mixed)
    assert (list(data.columns), list(data.fitted_initial), data.experiments[0].initial) == (
        ["x.c"],
        ["x.c"],
        {"y.c": 0},
    )
    assert (test.experiments[0].initial, list(test.experiments[0].observed)) == ({"x.c": 1, "y.c": 2}, ["x.c"])
    assert load_data(library(x="initial: 3"), blank).observations == 2


def test_held_out_rows_do_not_decide_what_is_absent():
    tables = [{"t": [0, 1, 2], "x": [1, 2, 3], "y": [0, 0, last]} for last in (0, 5)]
    assert len({dump_dataset(load_split(library(x="", y=""), table, holdout=0.3)[0]) for table in tables}) == 1


RICH = library(rate="k * w", k="{range: [0, 1], by: g}", x="dose: AMT, noise: {family: normal, sd: e}", u="input: u")
RICH_ROWS = "t,x,e,AMT,RATE,EVID,w,g,u 0,.,.,4,2,1,7,a,1 0,1,1,,,0 1,<2,2,,,0 2,.,.,5,0,1 2,>3,3,,,0 inf,4,4,,,0"


def test_every_field_is_held_out_and_stored(file):
    for data in load_split(RICH, file(RICH_ROWS), holdout=0.5):
        back = parse_dataset(dump_dataset(data))
        assert repr(back) == repr(replace(data, experiments=(replace(data.experiments[0], file="", lines={}),)))
    (late,) = back.experiments
    assert lists([late.time, late.turn, late.censored["x.c"]]) == [[2, 2, inf], [0, 1, 0], [0, 1, 0]]
    assert (late.constants, late.groups, late.measured_until) == ({"w": 7}, {"g": "a"}, {"x.c": 1})
    assert_array_equal(late.row_values["e"], [nan, 3, 4])


def test_stored_data_of_another_type_or_shape_are_refused(file):
    document = json.loads(dump_dataset(load_data(RICH, file(RICH_ROWS))))

    def places(node):
        for key, child in node.items() if isinstance(node, dict) else enumerate(node):
            yield node, key
            yield from places(child) if isinstance(child, dict | list) else ()

    for node, key in list(places(document)):
        right = node[key]
        wrong = [[["x"]], 1 if isinstance(right, str) else "print(1)"]
        for node[key] in wrong + ([right[:-1]] if isinstance(right, list) and right else []):
            with pytest.raises(InputError, match="damaged"):
                parse_dataset(json.dumps(document))
        node[key] = right


@pytest.mark.parametrize("title", ["mouse", "replicate"])
def test_the_doses_of_several_animals_are_not_added_up(file, title):
    rows = f"{title},time,AMT,x a,0,10, a,1,,5 b,0,12, b,2,,3"
    with pytest.raises(InputError, match=f"two doses at time 0 differ in '{title}'"):
        load_data(DOSED, file(rows))
    assert [e.doses["x.c"].amount.tolist() for e in load_data(DOSED, file(rows), by=title).experiments] == [[10], [12]]


def test_a_total_after_a_gap_is_pointed_out(file):
    weeks = "t,x 0, 7,1 14,2 21,{} 28,4 35,3 42,2 49,1"
    assert load_data(ACCUMULATED, file(weeks.format(3))).notes == ()
    assert load_data(ACCUMULATED, file(weeks.format("NA"))).notes == (
        "a.cases at time 28 is taken as the total since time 14, though most values cover about 7.",
    )


@pytest.mark.parametrize(("rows", "words"), [("t/min,AMT 0,1", "another unit"), ("date,AMT 2024-01-01,1", "dates")])
def test_new_inputs_must_have_the_fitted_time(file, rows, words):
    with pytest.raises(InputError, match=words):
        load_inputs(DOSED, file(rows), headers={"time": "time (h)"})
