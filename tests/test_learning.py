"""Learning and evaluating constraints, through the API and the command."""

import math
import random
import runpy
from pathlib import Path
from types import SimpleNamespace

import pytest
from typer.testing import CliRunner

from scipm_asp import Run, solve
from scipm_asp.cli import app
from scipm_asp.errors import InputError
from scipm_asp.learning import evaluate, learn
from scipm_asp.learning.rivals import rival_weights
from scipm_asp.library import load_library, parse_library
from scipm_asp.space import Space
from scipm_asp.structure import Instance, Structure

Study = runpy.run_path(str(Path(__file__).parents[1] / "benchmarks" / "learning.py"))["Study"]

TEXT = """
entity_types: {prey: {}, predator: {}}
processes:
  growth: {relates: {S: [prey, predator]}}
  loss: {relates: {S: [prey, predator]}}
  monod: {relates: {G: predator, P: prey}}
  ivlev: {relates: {G: predator, P: prey}}
  holling: {relates: {G: predator, P: prey}}
  refuge: {relates: {P: prey}}
entities: {hare: prey, Lynx: predator}
"""
LIBRARY = parse_library(TEXT)
STRUCTURES = list(Space(LIBRARY))


def has(structure, label):
    return Instance.parse(label) in structure


def responses(structure):
    return sum(instance.process in ("monod", "ivlev", "holling") for instance in structure)


def ranking(penalty, seed=0):
    rng = random.Random(seed)
    return [(structure, penalty(structure) + rng.random()) for structure in STRUCTURES]


def wording(result):
    return {f"{c.type} {', '.join(map(str, c.items))}" for c in result.constraints.values()}


NEEDS_GROWTH = ranking(lambda s: not has(s, "growth(hare)"))


@pytest.mark.parametrize(("rates", "size"), [(7, 100), (13, 250), (7, 3000)])
def test_the_papers_constraints_are_recovered(rates, size):
    study = Study(rates)
    result = learn(study.library, study.ranking(size, seed=3))
    assert study.recovered(result)
    assert (result.before, result.after) == (2 ** (10 + 4 * rates), 144 * rates**4)


def test_always_together_does_not_pose_as_two_necessary_constraints():
    study = Study()
    assert study.recovered(learn(study.library, study.ranking(100, seed=9), beam=1))


def test_the_true_constraint_outranks_its_generalisations():
    study = Study()
    kind = type(study.choice)
    given = {"true": study.choice} | {f"{k}": kind("at-most-one", study.choice.items[:k]) for k in (6, 2)}
    fits = evaluate(study.library, given, study.ranking(4000, seed=0)).fits
    assert fits["true"].auc == pytest.approx(13 / 16, abs=0.01)
    assert fits["true"].auc > fits["6"].auc > fits["2"].auc


@pytest.mark.parametrize(
    ("penalty", "expected"),
    [
        (lambda s: not has(s, "loss(Lynx)"), {'necessary loss("Lynx")'}),
        (lambda s: has(s, "loss(hare)"), {"forbidden loss(hare)"}),
        (lambda s: has(s, "refuge(hare)") != has(s, "monod(Lynx, hare)"), {"always-together monod, refuge"}),
        (lambda s: has(s, "growth(hare)") == has(s, "refuge(hare)"), {"exactly-one growth(hare), refuge(P)"}),
        (lambda s: responses(s) > 1, {"at-most-one holling(G, P), ivlev(G, P), monod(G, P)"}),
        (
            lambda s: 5 * (responses(s) != 1) + (not has(s, "growth(hare)")),
            {"exactly-one holling(G, P), ivlev(G, P), monod(G, P)", "necessary growth(hare)"},
        ),
    ],
)
def test_each_type_is_learned_and_nothing_else(penalty, expected):
    assert wording(learn(LIBRARY, ranking(penalty))) == expected


def test_the_order_of_models_already_ruled_out_does_not_count():
    """A refuge helps the good models and harms the hopeless ones, which also differ by their loss."""

    def penalty(s):
        return -has(s, "refuge(hare)") if has(s, "growth(hare)") else 9 + has(s, "refuge(hare)") + has(s, "loss(hare)")

    assert wording(learn(LIBRARY, ranking(penalty))) == {"necessary growth(hare)", "necessary refuge"}


@pytest.mark.parametrize("failing", [0, 0.95])
def test_chance_yields_nothing(failing):
    for seed in range(6):
        rng = random.Random(seed)
        result = learn(LIBRARY, [(s, math.inf if rng.random() < failing else rng.random()) for s in STRUCTURES])
        assert (result.constraints, result.reduction) == ({}, 1)
    assert str(result).endswith("\nconstraints: {}")


def test_ties_to_entities_can_be_turned_off():
    assert wording(learn(LIBRARY, NEEDS_GROWTH)) == {"necessary growth(hare)"}
    general = learn(LIBRARY, NEEDS_GROWTH, tie_entities=False)
    assert general.constraints
    assert "hare" not in str(general)


@pytest.mark.parametrize(
    "addition",
    [
        "constraints: {necessary_loss: {type: necessary, processes: growth(hare)}}",
        "rules: ':- not uses(growth, hare).'",
    ],
)
def test_what_the_library_enforces_is_not_learned_again(addition, caplog):
    models = ranking(lambda s: (not has(s, "growth(hare)")) + (not has(s, "loss(Lynx)")))
    result = learn(parse_library(TEXT + addition), models)
    assert wording(result) == {'necessary loss("Lynx")'}
    assert (result.before, result.after) == (128, 64)
    assert "left out 128 of 256" in caplog.text


def test_the_best_model_is_kept_even_against_the_trend():
    odd = next(s for s in STRUCTURES if not has(s, "growth(hare)"))
    result = learn(LIBRARY, [*NEEDS_GROWTH, (odd, -1.0)], recall=0)
    assert odd in Space(result.library)


def test_recall_trades_against_reduction():
    models = ranking(lambda s: (not has(s, "growth(hare)")) + 0.9 * has(s, "refuge(hare)"), seed=1)
    rivals = [s for s in STRUCTURES if has(s, "growth(hare)") and has(s, "refuge(hare)")][:4]
    best = min(score for _, score in models)
    models += [(structure, best + 1e-9) for structure in rivals]
    safe, bold = learn(LIBRARY, models), learn(LIBRARY, models, recall=0.6)
    assert safe.reduction < 4
    assert safe.recalls[0].best_10 == 1
    assert (bold.reduction, bold.recalls[0].best_10) == (4, 0.6)


def test_a_rival_that_additions_to_the_best_model_crowd_out_is_kept():
    """`loss(Lynx)` wins narrowly over `refuge(hare)`, and its useless additions fill the best places."""

    def criterion(s):
        explained = 0 if has(s, "loss(Lynx)") else 6 if has(s, "refuge(hare)") else 200
        return explained + 300 * (not has(s, "growth(hare)")) + len(s)

    scores = ranking(criterion)
    assert 'necessary loss("Lynx")' in wording(learn(LIBRARY, scores))
    run = Run.__new__(Run)
    vars(run).update(search="exhaustive", rank="bic", observations=50, settings=SimpleNamespace(loss="sse"))
    run.scores = lambda rank=None: scores
    learned = learn(LIBRARY, run)
    assert "necessary growth(hare)" in wording(learned)
    assert Structure.parse("growth(hare); refuge(hare)") in Space(learned.library)


def test_rivals_leave_out_what_contains_a_better_model():
    scores = {"a(x)": 10, "a(x); b(x)": 11, "b(x)": 26, "c(x); d(x)": 10, "c(x)": 42, "d(x)": math.inf}
    criterion = {Structure.parse(text): score for text, score in scores.items()}
    weights = rival_weights(list(criterion), criterion, 50)
    assert weights / weights[0] == pytest.approx([1, 0, math.exp(-1), 1, math.exp(-2), 0])


def test_a_constraint_needs_support():
    assert learn(LIBRARY, NEEDS_GROWTH, support=128).fits["necessary_growth"] == (1, 128)
    assert all(fit.support > 128 for fit in learn(LIBRARY, NEEDS_GROWTH, support=129).fits.values())


def test_failed_fits_rank_last():
    models = ranking(lambda s: math.nan if has(s, "refuge(hare)") else 0)
    assert wording(learn(LIBRARY, models)) == {"forbidden refuge"}


def test_several_runs_add_up_and_keep_their_own_scales():
    rng = random.Random(0)
    small = [[(s, 100 * k + score) for s, score in rng.sample(NEEDS_GROWTH, 10)] for k in range(6)]
    assert not any(learn(LIBRARY, one).constraints for one in small)
    together = learn(LIBRARY, small)
    assert wording(together) == {"necessary growth(hare)"}
    assert together.fits["necessary_growth"].auc == 1


def test_a_run_is_ranked_as_asked_and_a_guided_one_is_flagged(caplog):
    scores = {None: NEEDS_GROWTH, "error": ranking(lambda s: has(s, "refuge(hare)"))}
    assert wording(learn(LIBRARY, SimpleNamespace(search="sample", scores=scores.get))) == {"necessary growth(hare)"}
    assert not caplog.text
    guided = SimpleNamespace(search="guided", scores=scores.get)
    assert wording(learn(LIBRARY, guided, rank="error")) == {"forbidden refuge"}
    assert "biased sample" in caplog.text


def test_scores_may_be_a_mapping_from_labels():
    assert wording(learn(LIBRARY, {str(s): score for s, score in NEEDS_GROWTH})) == {"necessary growth(hare)"}


def test_a_run_folder_gives_what_its_scores_give(tmp_path):
    text = """
    entity_types: {pool: {variables: [c]}}
    processes:
      decay: {relates: {X: pool}, parameters: {k: [0, 2]}, equations: ["d[X.c] = -k * X.c"]}
      inflow: {relates: {X: pool}, parameters: {k: [0, 2]}, equations: ["d[X.c] = k"]}
    entities: {x: pool}
    """
    library, data = parse_library(text), tmp_path / "data.csv"
    data.write_text("time,x\n" + "".join(f"{t},{math.exp(-t / 3):.2f}\n" for t in range(9)))
    run = solve(library, data, out=tmp_path / "run", jobs=1)
    given = parse_library(text + "constraints: {c: {type: necessary, processes: decay}}").constraints
    for source in run, tmp_path / "run", run.scores():
        assert evaluate(library, given, source).fits["c"] == (1, 2)


def test_recall_splits_ties_and_leaves_out_failures():
    given = parse_library(TEXT + "constraints: {c: {type: necessary, processes: refuge}}").constraints
    kept, lost = ([s for s in STRUCTURES if has(s, "refuge(hare)") == wanted] for wanted in (True, False))
    models = [(lost[0], 0), *((s, 1) for s in kept[:5] + lost[1:14]), *((s, math.inf) for s in kept[5:])]
    (recall,) = evaluate(LIBRARY, given, models).recalls
    assert (recall.keeps_best, recall.best_10, recall.best_50) == (False, 0.25, pytest.approx(5 / 19))


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("library.yaml").write_text(TEXT)
    Path("scores.csv").write_text("processes,score\n" + "".join(f'"{s}",{score}\n' for s, score in NEEDS_GROWTH))


def command(*arguments):
    return CliRunner().invoke(app, ["learn", "library.yaml", *arguments], catch_exceptions=False).stdout


def test_the_output_can_be_included_and_evaluated(folder):
    output = command("scores.csv")
    assert "heuristics" in output
    assert "# AUC 1.000, support 128 of 256" in output
    assert "Reduction factor 2.00: from 256 structures to 128" in output
    Path("learned.yaml").write_text(output)
    Path("both.yaml").write_text("include: [library.yaml, learned.yaml]")
    assert list(Space(load_library("both.yaml"))) == [s for s in STRUCTURES if has(s, "growth(hare)")]
    assert command("scores.csv", "--evaluate", "learned.yaml") == output
    assert command("scores.csv", "--evaluate", "both.yaml") == output
    with pytest.raises(InputError, match="has these constraints already"):
        evaluate("both.yaml", "learned.yaml", "scores.csv")


def test_a_table_as_a_spreadsheet_saves_it(folder):
    rows = [
        f'{k};{str(score).replace(".", ",") if score < 1.9 else "Inf"};"{";".join(reversed(s.labels))}"\r\n'
        for k, (s, score) in enumerate(NEEDS_GROWTH)
    ]
    clean = command("scores.csv")
    Path("scores.csv").write_text("Id;Score;Processes\r\n" + "".join(reversed(rows)), encoding="utf-8-sig", newline="")
    assert command("scores.csv") == clean


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("processes,error\ngrowth(hare),1\n", r"bad.csv:1: there is no column 'score'"),
        ("processes,score\nloss(hare),1\ngrowht(hare),2\n", r"(?s)bad.csv:3: unknown process 'growht'.*'growth'"),
        ("processes,score\nloss(hare),1\ngrowth(hare),low\n", r"bad.csv:3: 'low' in column 'score'"),
        ("processes,score\nloss(hare),1\nmonod(Lynx, hare),2\n", r"(?s)bad.csv:3: .*quotes"),
        ("processes,score\nloss(hare),inf\n", r"no model here has a score"),
    ],
)
def test_bad_tables_are_refused_at_their_line(folder, table, message):
    Path("bad.csv").write_text(table)
    with pytest.raises(InputError, match=message):
        learn(LIBRARY, "bad.csv")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["scores.csv"], "the same ranking as scores.csv"),
        (["--rank", "bic"], "cannot be ranked by bic"),
        (["--recall", "90"], "not a share"),
        (["--evaluate", "missing.yaml"], "missing.yaml: no such file"),
    ],
)
def test_bad_options_are_refused(folder, arguments, message):
    with pytest.raises(InputError, match=message):
        command("scores.csv", *arguments)


def test_a_users_own_type_of_constraint_is_evaluated_by_its_own_rule(tmp_path):
    library = parse_library("""
entity_types: {prey: {}}
processes: {eaten: {relates: {P: prey}}}
entities: {a: prey, b: prey, c: prey, d: prey, e: prey}
rules: |
  constraint_type("at-most-two").
  violated(Group) :- group_type(Group, "at-most-two"), #count { I : in_group(Group, I), chosen(I) } > 2.
""")
    (tmp_path / "diet.yaml").write_text("constraints: {diet: {type: at-most-two, processes: eaten}}")
    result = evaluate(library, tmp_path / "diet.yaml", [(structure, len(structure)) for structure in Space(library)])
    assert result.fits["diet"] == (1.0, 1 + 5 + 10)
