"""A dumped library reads back equal, whatever order it was written in, and agrees with the JSON Schema."""

import json

import jsonschema
import pytest
import yaml
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from scipm_asp.library import dump_constraints, dump_library, library_schema, load_library, parse_library
from scipm_asp.resources import LIBRARIES

SCHEMA = jsonschema.Draft7Validator(library_schema())
BUNDLED = sorted(LIBRARIES.rglob("*.yaml"))

texts = st.text(st.sampled_from("ab #:'\"\n\t\\é{[,-\x85\xa0\u2028"), max_size=8) | st.sampled_from(
    ["null", "NO", "1e3"]
)
numbers = st.floats(allow_nan=False, allow_infinity=False)
ends = st.floats(-1e30, 1e30).filter(lambda end: not 0 < abs(end) < 1e-80)
ranges = st.lists(ends, min_size=2, max_size=2).map(sorted)
columns = st.sampled_from(["x", "null", "yes", "NO3 (µM)", "a: b"])


def some(required=None, **optional):
    return st.fixed_dictionaries(required or {}, optional=optional)


parameters = numbers | ranges | some({"range": ranges}, unit=texts) | some({"value": numbers}, description=texts)
initials = st.none() | numbers | ranges | columns | some({"range": ranges}, shared=st.booleans())
states = some(initial=initials, unit=texts, observed=st.none() | columns) | some(
    input=columns, interpolate=st.sampled_from(["hold", "linear"])
)
factors = some({"default": numbers}, combine=st.sampled_from(["sum", "product", "min"]), description=texts)
members = {"variables": some({"c": states, "NO": factors}), "parameters": some({"lambda": parameters})}
entities = st.just("on") | some({"type": st.just("on")}, **members, description=texts)
items = st.sampled_from(["p", "p(low)", "p(?S, _)", 'p("S", é)', "p(null, A)"])
documents = some(
    {
        "entity_types": some({"on": some(members, description=texts)}),
        "entities": some(dict.fromkeys(["S", "é", "null"], entities)),
        "processes": some(
            {
                "p": some(
                    {
                        "relates": st.just({"A": "on", "low": ["on"]}),
                        "parameters": some({"k": parameters}),
                        "equations": st.permutations(["d[A.c] = -f", "d[low.c] = f", "f = k * (A.c - low.c)"]),
                    },
                    when=st.just("0 < A.NO * low.NO < 1e-3"),
                    distinct=st.booleans(),
                    symmetric=st.just(["low", "A"]),
                )
            }
        ),
    },
    constraints=st.dictionaries(
        st.sampled_from(["no", "b"]),
        some({"type": st.just("exactly-one"), "processes": st.lists(items, min_size=1, max_size=3)}, description=texts),
    ),
    parameters=st.dictionaries(st.sampled_from(["p(é, S).k", "p(S, null).k", "é.lambda"]), parameters),
    rules=texts | st.lists(texts, max_size=2),
    start=numbers | st.just("first-row"),
    max_processes=st.integers(0, 9),
    description=texts,
)


def reordered(value):
    if not isinstance(value, dict):
        return value
    return {key: value[key] if key == "relates" else reordered(value[key]) for key in reversed(value)}


@settings(derandomize=True, max_examples=80, deadline=None, database=None, suppress_health_check=list(HealthCheck))
@given(documents)
def test_round_trip(document):
    library = parse_library(json.dumps(document))
    text = dump_library(library)
    assert parse_library(text) == library
    assert dump_library(parse_library(json.dumps(reordered(document)))) == text
    SCHEMA.validate(document)
    SCHEMA.validate(yaml.safe_load(text))


@pytest.mark.parametrize("path", BUNDLED, ids=lambda path: path.relative_to(LIBRARIES).as_posix())
def test_bundled_files_follow_the_schema_and_dump_to_one_file(path):
    SCHEMA.validate(yaml.safe_load(path.read_text(encoding="utf-8")))
    library = load_library(path)
    text = dump_library(library)
    assert parse_library(text) == library
    assert "include" not in yaml.safe_load(text)
    assert str(LIBRARIES) not in text


@pytest.mark.parametrize(
    "text",
    [
        "process: {}",
        "processes: {p: {equations: []}}",
        "entity_types: {a: {parameters: {k: [1, 2, 3]}}}",
        "entity_types: {a: {parameters: {k: fast}}}",
        "entity_types: {a: {variables: {c: {combine: mean}}}}",
        "entities: {field vole: prey}",
    ],
)
def test_the_schema_refuses_slips(text):
    assert not SCHEMA.is_valid(yaml.safe_load(text))


def test_the_schema_is_valid_and_suggests_the_types_of_the_encodings():
    jsonschema.Draft7Validator.check_schema(SCHEMA.schema)
    assert '"examples": ["always-together", "at-most-one", "exactly-one"' in json.dumps(SCHEMA.schema)


def test_dumped_constraints_are_ready_to_include():
    library = load_library("table1_2012")
    text = dump_constraints(library.constraints, {"loss_requirement": "Seen in 9 of 10.\nentities: {x: grazer}"})
    assert "  # Seen in 9 of 10.\n" in text
    again = parse_library(f"include: table1_2012\n{text}")
    assert (again.constraints, again.entities) == (library.constraints, library.entities)
    assert {constraint.where.file for constraint in again.constraints.values()} == {"<library>"}
    assert dump_constraints({}) == "constraints: {}\n"
