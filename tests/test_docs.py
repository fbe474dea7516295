"""The manual's examples run, page by page, in an empty folder, and print what the page says.

A block after `<!-- file: NAME -->` is written to that file. In a `console` block, a line that starts with `$ ` is a
command and the lines under it are its output, where `...` stands for anything. `python` blocks are executed.
"""

import contextlib
import doctest
import io
import re
import shlex
import sys
from pathlib import Path

import pytest

import scipm_asp
from scipm_asp.cli import main

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^(?:<!-- (.*?) -->\n)?```(\w*)\n(.*?)^```", re.M | re.S)


def run_command(line, expected, monkeypatch):
    command, _, target = line.partition(" > ")
    words, output = shlex.split(command, comments=True), io.StringIO()
    assert words[0] == "scipm-asp", f"only scipm-asp commands belong in a console block: {line}"
    monkeypatch.setattr(sys, "argv", words)
    with contextlib.redirect_stdout(output), pytest.raises(SystemExit) as ending:
        main()
    status = ending.value.code
    assert not status, f"{line} exited with {status}"
    if target:
        Path(target.strip()).write_text(output.getvalue(), encoding="utf-8")
    elif expected.strip():
        flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
        assert doctest.OutputChecker().check_output(expected, output.getvalue(), flags), f"{line}\n{output.getvalue()}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run_and_links_lead_somewhere(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")  # the examples are too small to repay workers beside other tests
    text, scope = page.read_text(encoding="utf-8"), {}
    for note, language, body in BLOCK.findall(text):
        if note.startswith("file: "):
            path = Path(note.removeprefix("file: "))
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(body, encoding="utf-8")
        elif language == "console":
            for step in re.split(r"^\$ ", body.replace("\\\n", " "), flags=re.M)[1:]:
                run_command(*step.split("\n", 1), monkeypatch)
        elif language == "python" and note != "needs a cluster":
            exec(body, scope)
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", BLOCK.sub("", text)):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(encoding="utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def test_the_api_page_lists_the_public_names():
    table = (ROOT / "docs/api.md").read_text(encoding="utf-8").partition("\n## ")[0]
    first_cells = " ".join(re.findall(r"^\| (.*?) \|", table, re.M))
    assert sorted(re.findall(r"`(\w+)[^`]*`", first_cells)) == sorted(scipm_asp.__all__)
