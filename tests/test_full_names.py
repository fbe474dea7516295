"""Names are taken apart whatever a header or a group's label holds."""

import pytest

from scipm_asp.full_names import FullName


@pytest.mark.parametrize(
    ("name", "parts", "process"),
    [
        ("t", ("", "t", ""), ""),
        ("dose (mg) [oral]", ("", "dose (mg) [oral]", ""), ""),
        ("algae.c", ("algae", "c", ""), ""),
        ("monod(a, b).half", ("monod(a, b)", "half", ""), "monod"),
        ("noise(x.y).sd", ("noise(x.y)", "sd", ""), "noise"),
        ("half_life[pH=7.5]", ("", "half_life", "[pH=7.5]"), ""),
        ("x.k[file=a (1).csv]", ("x", "k", "[file=a (1).csv]"), ""),
        ("decay(x).k[pH [in]=7.5]", ("decay(x)", "k", "[pH [in]=7.5]"), "decay"),
    ],
)
def test_a_name_is_its_parts(name, parts, process):
    parsed = FullName.parse(name)
    assert (parsed, parsed.process, str(parsed)) == (parts, process, name)
