"""The search strategies, callbacks, failures, and the commands `solve` and `show`."""

import json
import re
import sys
from itertools import permutations

import numpy as np
import pytest
from systems import (
    DECAY,
    HUNT,
    HUNTED,
    decay_data,
    hunt_data,
    library,
    library_text,
    process,
    seen,
    structure,
    write_table,
)

from scipm_asp import InputError, Interrupted, Space, open_run, parse_library, solve
from scipm_asp.cli import main
from scipm_asp.scoring import CRITERIA, LOSSES, Criterion
from scipm_asp.search.solve import STRATEGIES
from scipm_asp.space.limits import QUICK

BURST = process("d[y] = k * y^2", k=[5, 10])
UNDEFINED = process("d[y] = log(-k * y)", k=[1, 2])
FROM_TEN = {"y": seen("y", 10)}


def fits(run):
    return [model.to_dict() for model in run.models]


@pytest.fixture(scope="module")
def hunted(tmp_path_factory):
    return solve(parse_library(HUNT), hunt_data(), out=tmp_path_factory.mktemp("hunt"), jobs=1, loss="gaussian")


@pytest.fixture
def command(monkeypatch, capfd, tmp_path):
    """Runs the command in an empty folder, and gives its exit code, its output and its messages."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["scipm-asp", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, *capfd.readouterr()

    return run


def test_the_planted_model_ranks_first(hunted):
    assert (hunted.structures, hunted.fitted, hunted.failed, hunted.complete) == (64, 64, 0, True)
    assert hunted.best.structure == HUNTED
    truth = {"grow(x).r": 1.1, "eat(x).a": 0.5, "eat(x).e": 0.4, "die(x).m": 0.7}
    assert hunted.best.parameters == pytest.approx(truth, rel=0.03)


def test_a_structure_never_fits_worse_than_one_that_it_contains(hunted):
    errors = {frozenset(model.structure): model.error for model in hunted.models}
    assert [(a, b) for a, b in permutations(errors, 2) if a > b and errors[a] > errors[b] * (1 + 1e-3)] == []


def powers(count):
    return {f"power{n}": process(f"d[y] = -q * y^{n / 2}", q=[0, 3]) for n in range(count)}


def test_a_screened_space_also_has_the_right_leader_and_nesting(solved):
    run = solved(library({"y": seen("y")}, powers(7)), decay_data(spread=0.02, seed=3), effort=0.5, loss="gaussian")
    errors = {frozenset(model.structure): model.error for model in run.models}
    assert (run.fitted, run.best.structure) == (128, structure("power2"))
    assert [(a, b) for a, b in permutations(errors, 2) if a > b and errors[a] > errors[b] * 1.02] == []


def test_the_order_of_a_librarys_entries_changes_nothing(solved):
    def backwards(node):
        return {key: backwards(node[key]) for key in reversed(node)} if isinstance(node, dict) else node

    texts = HUNT, json.dumps(backwards(json.loads(HUNT)))
    first, second = (solved(parse_library(text), hunt_data(), search="sample", max_fits=5) for text in texts)
    assert fits(first) == fits(second)


def test_guided_search_finds_the_planted_model_in_part_of_the_space(solved):
    whole = json.loads(HUNT)
    for name in "yz":
        extras = library_text(
            {name: {}}, {f"{name}{n}": process(f"d[{name}] = -q * {name}^{n}", q=[0, 1]) for n in (3, 4, 5)}
        )
        whole["processes"] |= json.loads(extras)["processes"]
    run = solved(parse_library(json.dumps(whole)), hunt_data(), max_fits=120, effort=0.5)
    assert (run.search, run.structures, run.complete, run.best.structure) == ("guided", 4096, False, HUNTED)
    assert run.fitted <= 120 and f"{run.fitted} of 4,096" in str(run)


def test_guided_search_moves_where_only_swaps_are_valid(solved):
    names, data = "abc", {"time": decay_data()["time"]}
    processes, constraints = {}, {}
    for k, name in enumerate(names):
        laws = {f"{name}{n}": process(f"d[{name}] = -q * {name}^{n / 2}", q=[0, 3]) for n in range(10)}
        processes, constraints[name] = processes | laws, {"type": "exactly-one", "processes": list(laws)}
        data[name] = decay_data(spread=0.02, seed=k)["y"]
    known = library({name: seen(name, 10) for name in names}, processes, constraints=constraints)
    run = solved(known, data, search="guided", max_fits=100, effort=0.5)
    assert (run.structures, run.best.structure) == (1000, structure("a2", "b2", "c2"))


def test_guided_search_of_a_tiny_space_ends_having_tried_it_all(solved):
    run = solved(library(FROM_TEN, powers(2)), decay_data(), search="guided")
    assert run.complete and "max-fits" not in str(run)


def test_a_sample_is_the_spaces_own_for_that_seed(solved):
    known = library(FROM_TEN, powers(20))
    run = solved(known, decay_data(), search="sample", max_fits=6, seed=3)
    assert {structure for structure, _ in run.scores()} == set(Space(known).sample(6, 3))


def test_failed_structures_are_counted_and_the_search_goes_on(solved, capfd):
    one = {"one": {"type": "exactly-one", "processes": "burst, decay, undefined"}}
    run = solved(
        library(FROM_TEN, {"burst": BURST, "decay": DECAY, "undefined": UNDEFINED}, constraints=one), decay_data()
    )
    assert (run.fitted, run.failed, run.complete, [m.processes for m in run.models]) == (3, 2, True, [["decay(x)"]])
    reasons = {str(failed): reason.partition(":")[0] for failed, reason in run.failed_structures()}
    assert reasons == {"burst(x)": "blew up", "undefined(x)": "undefined"}
    assert capfd.readouterr() == ("", "")


def test_a_candidate_that_only_oscillates_wildly_ends_within_its_budget(solved):
    wild = process("d[y] = 1e8 * k * z", "d[z] = -1e8 * y", k=[1, 2])
    run = solved(library(FROM_TEN | {"z": {"initial": 0}}, {"wild": wild}), decay_data(rows=4))
    assert [reason.partition(":")[0] for reason in run.failures] == ["too many steps"]


def test_a_model_that_is_finite_in_a_corner_of_its_range_is_kept(solved):
    time = np.linspace(0, 9, 10)
    known = library({"y": seen("y", 1)}, {"burst": process("d[y] = k * y^2", k=[0, 1e3])}, necessary=["burst"])
    assert solved(known, {"time": time, "y": 1 / (1 - 0.1 * time)}).best.parameters == pytest.approx(
        {"burst(x).k": 0.1}, rel=1e-3
    )


def test_when_every_candidate_fails_the_command_gives_the_reasons(command, tmp_path):
    (tmp_path / "bad.yaml").write_text(
        library_text(FROM_TEN, {"burst": BURST, "undefined": UNDEFINED}, necessary=["burst"])
    )
    write_table(tmp_path / "data.csv", decay_data())
    code, printed, messages = command("solve", "bad.yaml", "data.csv", "--out", "run")
    assert code == 1 and "1  blew up" in printed and "1  undefined" in printed and "warning" not in messages
    assert json.loads(command("show", "run", "--json")[1])["models"] == []
    assert command("show", "run", "--failed")[1].startswith("burst(x)\tblew up")


def test_on_model_sees_every_model(solved):
    models = []
    run = solved(library(FROM_TEN, powers(3)), decay_data(), on_model=models.append)
    latest = {model.structure: model.error for model in models}
    assert latest == pytest.approx({model.structure: model.error for model in run.models}, rel=0.01)
    assert "d[x]" in str(models[0])


@pytest.mark.parametrize("kind", [bool, np.bool_])
def test_on_model_can_stop_the_search_and_the_same_call_resumes(solved, tmp_path, kind):
    known, models = library(FROM_TEN, powers(3)), []
    cut = solved(
        known, decay_data(), out=tmp_path / "cut", on_model=lambda m: kind(models.append(m) or len(models) < 3)
    )
    assert (cut.fitted, len(models), cut.ending, cut.complete) == (3, 3, "stopped", False)
    assert fits(solved(known, decay_data(), out=cut.folder)) == fits(solved(known, decay_data()))


@pytest.mark.parametrize(
    ("raised", "caught"), [(KeyboardInterrupt, Interrupted), (ZeroDivisionError, ZeroDivisionError)]
)
def test_an_exception_in_on_model_loses_no_fit(solved, tmp_path, command, raised, caught):
    def fail(model):
        raise raised

    known, out = library(FROM_TEN, powers(3)), tmp_path / "cut"
    solved(known, decay_data(), out=out, time_limit=1e-9)
    with pytest.raises(caught):
        solved(known, decay_data(), out=out, on_model=lambda model: len(model.structure) == 3 and fail(model) or None)
    shown = json.loads(command("show", out, "--json")[1])
    assert shown["ending"] == "unfinished" and any(len(model["processes"]) == 3 for model in shown["models"])


def test_a_time_limit_cuts_the_run_and_progress_is_reported(solved):
    reports = []
    run = solved(library(FROM_TEN, powers(12)), decay_data(), time_limit=1e-9, on_progress=reports.append)
    assert run.ending == "time-limit" and 0 < run.fitted < 100
    assert (reports[-1].tried, reports[-1].best_structure) == (run.fitted, run.best.structure)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"loss": "gausian"}, "gaussian"),
        ({"search": "guide"}, "guided"),
        ({"rank": "aicx"}, "aic"),
        ({"only": "decai(x)"}, "decay"),
        ({"only": ""}, "not a valid structure"),
        ({"effort": 0}, "effort"),
        ({"time_limit": 0}, "time-limit"),
    ],
)
def test_bad_options_are_refused_before_a_folder_is_made(solved, tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        solved(library(FROM_TEN, {"decay": DECAY}, necessary=["decay"]), decay_data(), **options)
    assert list(tmp_path.iterdir()) == []


def test_the_command_prints_what_the_api_gives_and_show_repeats_it(command, solved, tmp_path):
    (tmp_path / "powers.yaml").write_text(library_text({"y": seen("y")}, powers(3)))
    data = write_table(tmp_path / "data.csv", decay_data())
    options = "--loss", "sse", "--rank", "test", "--holdout", "0.2", "--seed", "4", "--effort", "0.5", "--no-report"
    code, printed, _ = command("solve", "powers.yaml", data, *options, "--top", "0", "--json")
    whole = json.loads(printed)
    run = solved(tmp_path / "powers.yaml", data, loss="sse", rank="test", holdout=0.2, seed=4, effort=0.5)
    assert code == 0 and whole["models"] == run.to_dict()["models"] and len(whole["models"]) == 8
    assert command("show", whole["folder"], "--top", "0", "--json")[1] == printed
    assert command("show", whole["folder"])[1] == f"{run}\n"


def test_show_filters_and_keeps_the_ranks(command, hunted):
    def ranks(*options):
        return [model["rank"] for model in json.loads(command("show", hunted.folder, "--json", *options)[1])["models"]]

    wanted = [
        m.rank for m in hunted.models if {"eat(x)", "leave(x)"} <= set(m.processes) and "die(x)" not in m.processes
    ]
    assert ranks("--with", "eat", "--with", "leave(x)", "--without", "die", "--top", "0") == wanted
    assert ranks("--model", hunted.models[6].structure.id) == ranks("--model", "7") == [7]
    code, _, messages = command("show", hunted.folder, "--model", "65")
    assert code == 2 and "1 to 64" in messages
    assert "No model" in command("show", hunted.folder, "--with", "eat", "--without", "eat")[1]


def test_a_failing_report_loses_nothing(command, tmp_path, monkeypatch):
    monkeypatch.setattr("scipm_asp.api.Run.report", lambda run: 1 / 0)
    (tmp_path / "decay.yaml").write_text(library_text(FROM_TEN, {"decay": DECAY}))
    code, printed, messages = command(
        "solve", "decay.yaml", write_table(tmp_path / "d.csv", decay_data()), "--out", "run"
    )
    assert code == 0 and "report could not be written" in messages
    assert "Model 1" in printed and command("show", "run")[1] == printed


@pytest.mark.parametrize("options", [{"search": "auto"}, {"search": "exhaustive"}, {"only": "power0(x)"}])
def test_a_capped_search_needs_no_count(solved, monkeypatch, options):
    monkeypatch.setattr("scipm_asp.space.counting.QUICK", QUICK._replace(nodes=200, answers=100))
    processes = {f"power{k}": process(f"d[y] = -k * y^{1 + k / 40}", k=[0, 3]) for k in range(40)}
    known = library(FROM_TEN, processes, rules=":- #count { Name : uses(Name) } = 20.")
    run = solved(known, decay_data(), max_fits=4, effort=0.1, **options)
    assert (run.structures, run.complete, len(run.models)) == (None, False, 1 if "only" in options else 4)
    assert all(len(model.structure) != 20 for model in run.models)


@pytest.mark.parametrize("rank", ["bic", "error"])
def test_a_guided_search_resumes_to_the_same_ranking(solved, tmp_path, rank):
    given, options = (library(FROM_TEN, powers(6)), decay_data()), {"search": "guided", "max_fits": 30, "rank": rank}
    options["effort"] = 0.25
    for stop in 3, 14:
        left = iter(range(stop, -1, -1))
        cut = solved(*given, **options, out=tmp_path / "cut", on_model=lambda _, left=left: next(left) > 0)
        assert cut.to_dict()["ending"] == "stopped"
    assert list(solved(*given, **options, out=tmp_path / "cut").scores()) == list(solved(*given, **options).scores())


@pytest.mark.parametrize("search", ["exhaustive", "sample", "guided"])
def test_a_search_that_is_cut_at_max_fits_says_so(solved, search):
    run = solved(parse_library(HUNT), hunt_data(), search=search, max_fits=3)
    assert (run.fitted, run.ending) == (3, "max-fits")


def test_options_that_would_be_ignored_are_refused(command, hunted):
    assert command("show", hunted.folder, "--model", "1", "--without", "eat")[0] == 2
    assert command("show", hunted.folder, "--failed", "--with", "eat")[0] == 2
    assert command("export", hunted.folder, "--format", "csv", "--model", "2")[0] == 2


def test_the_help_names_every_loss_criterion_and_strategy(command):
    words = set(re.findall(r"\w+", command("solve", "--help")[1]))
    assert {*LOSSES, *CRITERIA, *STRATEGIES} <= words


def test_a_new_criterion_needs_only_its_entry(hunted, monkeypatch, tmp_path):
    monkeypatch.setitem(CRITERIA, "size", Criterion("Size", lambda score: score.k, evidence="size"))
    run = open_run(hunted.folder, "size")
    assert run.best.k == min(model.k for model in hunted.models)
    assert "Ranked by Size" in str(run) and "Size" in run.report(tmp_path / "page.html").read_text("utf-8")


def test_a_run_with_a_loss_from_a_later_version_is_named(hunted, monkeypatch):
    monkeypatch.delitem(LOSSES, "gaussian")
    with pytest.raises(InputError, match="loss 'gaussian'"):
        open_run(hunted.folder)
