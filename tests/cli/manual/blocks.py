"""The examples of the README and the manual: each command of a shell block, and each other block as a whole."""

import re
import shlex
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from textwrap import dedent

from conftest import ROOT

PAGES = ["README.md", *sorted(str(path.relative_to(ROOT)) for path in ROOT.glob("docs/**/*.md"))]
RUNNABLE = ("sh", "sql", "python")
BLOCK = re.compile(r"^ *```(\w*)\n(.*?)^ *```$", re.MULTILINE | re.DOTALL)


@dataclass(frozen=True)
class Example:
    place: str
    language: str
    text: str


@dataclass(frozen=True)
class Note:
    """What the prose around an example asks of its reader. It is for all examples of a page that start with `start`."""

    start: str
    not_run: str = ""  # Why not.
    slow: bool = False  # Left to the stage manual-long.
    before: str | Callable[..., None] = ""  # Shell commands, or a function of the Reader.
    after: str | Callable[..., None] = ""
    replace: Mapping[str, str] = field(default_factory=dict)  # Placeholders and system paths. Values may hold $NAME.
    typed: str = ""  # Answers to a command's prompts.
    file: str = ""  # The block is this file, from the start of the page.
    printed_by: str = ""  # The block is among what these commands print,
    varies: Sequence[str] = ()  # but for these patterns.


def is_whole(command: str) -> bool:
    try:
        shlex.split(command, comments=True)
    except ValueError:
        return False
    here_document = re.search(r"<<'?(\w+)", command)
    return not command.endswith("\\\n") and (not here_document or command.endswith(f"\n{here_document[1]}\n"))


def commands_of(block: str) -> Iterator[tuple[int, str]]:
    command, first = "", 0
    for number, line in enumerate(block.splitlines(keepends=True)):
        first = first if command else number
        command += line
        if is_whole(command):
            if shlex.split(command, comments=True):
                yield first, command.strip()
            command = ""
    assert not command, f"this command never ends: {command}"


def examples_of(page: str, text: str | None = None) -> list[Example]:
    text = (ROOT / page).read_text() if text is None else text
    assert 2 * len(BLOCK.findall(text)) == text.count("```"), f"{page} has a fence that is not understood"
    found = []
    for block in BLOCK.finditer(text):
        language, body, line = block[1], dedent(block[2]), text.count("\n", 0, block.start()) + 2
        parts = commands_of(body) if language == "sh" else [(0, body.strip())]
        found += [Example(f"{page}:{line + offset}", language, part) for offset, part in parts]
    return found


def note_on(example: Example, notes: Sequence[Note]) -> Note:
    return next((note for note in notes if example.text.startswith(note.start)), Note(""))


def gaps(examples: Sequence[Example], notes: Sequence[Note]) -> list[str]:
    """Examples that nothing would check, and notes that are about no example."""
    noted = [(example, note_on(example, notes)) for example in examples]
    unchecked = [
        f"{example.place}: this block is not run, and no note says why"
        for example, note in noted
        if example.language not in RUNNABLE and not (note.not_run or note.file or note.printed_by)
    ]
    used = [note for _, note in noted]
    return unchecked + [f"no example starts with {note.start!r}" for note in notes if note not in used]
