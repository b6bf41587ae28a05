"""Runs the examples of each page as they are written. notes.py has what they need, or why they are not run."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from blocks import PAGES, SLOW, Note, examples_of, gaps, note_on
from conftest import BINARY, ROOT
from notes import NOTES
from serving import kudu_environment, kudu_home

# The examples keep their ports and host names, and can reach only what they start. It all ends with the first process.
UNSHARE = ["unshare", "--net", "--mount", "--pid", "--mount-proc", "--kill-child"]
UNSHARE += ["--map-root-user"] if os.geteuid() else []


def has_work(page: str) -> bool:
    notes = [note_on(example, NOTES.get(page, [])) for example in examples_of(page)]
    return any(not (note.not_run or note.run_by) and note.slow == SLOW for note in notes)


def follow(page: str, folder: Path) -> subprocess.CompletedProcess[str]:
    if subprocess.run([*UNSHARE, "true"], capture_output=True).returncode:
        pytest.skip("this user may not make namespaces")
    programs = folder / "programs"
    programs.mkdir()
    tool = programs / "kudu"
    tool.write_text(f'#!/bin/sh\nSASL_PATH="{kudu_environment()["SASL_PATH"]}" exec "{kudu_home()}/bin/kudu" "$@"\n')
    tool.chmod(0o755)
    if SLOW:
        prometheus = subprocess.check_output([ROOT / "scripts/fetch-prometheus"], text=True).strip()
        (programs / "prometheus").symlink_to(f"{prometheus}/prometheus")
    environment = {
        "PATH": f"{BINARY.parent}:{programs}:{Path(sys.executable).parent}:{os.environ['PATH']}:/usr/sbin",
        "PYTHONPATH": f"{ROOT / 'tests/cli'}:{BINARY.parent.parent / 'python'}",
        "PYTHONDONTWRITEBYTECODE": "1",
        "NYALA_BIN": str(BINARY),
        "KUDU_HOME": str(kudu_home()),
        "HOME": str(folder),
        "LANG": "C.UTF-8",
    }
    command = [*UNSHARE, sys.executable, str(Path(__file__).with_name("follow.py")), page, "slow" if SLOW else "quick"]
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, timeout=1800)


@pytest.mark.parametrize("page", [page for page in PAGES if has_work(page)])
def test_examples_run(page: str, tmp_path: Path) -> None:
    result = follow(page, tmp_path)
    if result.returncode:
        pytest.fail(result.stdout + result.stderr, pytrace=False)


def test_every_example_is_run_or_has_a_reason() -> None:
    assert set(NOTES) <= set(PAGES)
    assert [f"{page}: {gap}" for page in PAGES for gap in gaps(examples_of(page), NOTES.get(page, []))] == []


def test_other_tests_look_for_the_examples_left_to_them() -> None:
    left = [note for notes in NOTES.values() for note in notes if note.run_by]
    assert [
        note for note in left if not re.search(f'"\\^?{re.escape(note.start)}', (ROOT / note.run_by).read_text())
    ] == []


def test_gaps_are_found() -> None:
    examples = examples_of("page", "```sh\n# first\necho 'a\nb' \\\n  c\n\ntrue\n```\n```java\nint i;\n```\n")
    assert [(example.place, example.text) for example in examples] == [
        ("page:3", "echo 'a\nb' \\\n  c"),
        ("page:7", "true"),
        ("page:10", "int i;"),
    ]
    assert gaps(examples, [Note("false")]) == [
        "page:10: this block is not run, and no note says why",
        "no example starts with 'false'",
    ]
    assert gaps(examples, [Note("int", not_run="a fragment")]) == []


def anchors_of(path: Path) -> list[str]:
    headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def test_links_lead_somewhere() -> None:
    broken = []
    for page in PAGES:
        for file, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", (ROOT / page).read_text()):
            target = (ROOT / page).parent / file if file else ROOT / page
            if not target.exists() or (anchor and anchor not in anchors_of(target)):
                broken.append(f"{page}: {file}#{anchor}")
    assert not broken, "\n".join(broken)


def first_column(page: str, heading: str) -> list[str]:
    """The names in backquotes with which the rows of a section's first table begin."""
    table = (ROOT / page).read_text().split(f"\n## {heading}\n")[1].split("\n|---")[1].split("\n\n")[0]
    return re.findall(r"`([\w-]+)`", " ".join(row.split("|")[1] for row in table.splitlines()))


def test_the_layers_are_those_of_the_build() -> None:
    layers = (ROOT / "cmake/Layers.cmake").read_text().split("set(NYALA_LAYERS")[1].split(")")[0].split()
    assert first_column("docs/architecture.md", "Layers") == layers


def test_the_stages_are_those_of_the_script() -> None:
    stages = re.findall(r"^    ([a-z-]+)\)", (ROOT / "scripts/check").read_text(), re.MULTILINE)
    assert sorted(first_column("docs/development.md", "Stages")) == sorted(stages)


def test_every_flag_is_named() -> None:
    flags = re.findall(r"^ +(?:SWITCH|NUMBER|TEXT)\((\w+),", (ROOT / "src/runtime/flags.h").read_text(), re.MULTILINE)
    named = set(re.findall(r"\w+", " ".join((ROOT / page).read_text() for page in PAGES)))
    assert "fs_wal_dir" in flags
    assert [flag for flag in flags if not {flag, f"no{flag}"} & named] == []


def test_no_merge_is_left_unfinished() -> None:
    assert [page for page in PAGES if re.search(r"^(<{7}|>{7}) ", (ROOT / page).read_text(), re.MULTILINE)] == []
