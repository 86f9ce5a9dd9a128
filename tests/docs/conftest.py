"""The manual as the tests read it. CONTRIBUTING.md explains what a block's first line means."""

import re
import shlex
from functools import cache
from pathlib import Path
from typing import NamedTuple

import pytest
from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/*.md"))]
FIRST_LINE = re.compile(
    r"(?:#|//) (?:Not run in CI: (?P<reason>\S.+)|Run in CI by (?P<test>tests/\S+\.py)\b.*|(?P<file>[\w/-]+\.\w+))$"
)


class Block(NamedTuple):
    line: int
    language: str
    text: str
    reason: str | None = None  # why it does not run
    test: str | None = None  # the test that runs it instead
    file: str | None = None  # the file that it is, or is a part of

    @property
    def excluded(self):
        return bool(self.reason or self.test)

    @property
    def is_excerpt(self):
        return "/" in (self.file or "")

    @property
    def runs(self):
        return self.language in ("sh", "python") and not (self.excluded or self.file)

    def commands(self):
        """A shell block's lines, as words."""
        lines = self.text.replace("\\\n", " ").splitlines()
        return [words for line in lines if (words := shlex.split(line, comments=True))]


class Page:
    def __init__(self, path):
        self.path, self.root = path, ROOT
        self.tokens = MarkdownIt("commonmark").enable("table").parse(path.read_text("utf-8"))
        self.inline = [child for token in self.tokens for child in token.children or []]
        self.blocks = []
        for token in self.tokens:
            if token.type in ("fence", "code_block"):
                said = FIRST_LINE.match(token.content.partition("\n")[0])
                self.blocks.append(Block(token.map[0] + 1, token.info, token.content, *(said.groups() if said else ())))


_read = cache(Page)


@pytest.fixture(scope="session")
def read_page():
    return _read


def pytest_generate_tests(metafunc):
    """`page` is each page, and `runnable` each that has something to run."""
    for name in {"page", "runnable"} & set(metafunc.fixturenames):
        pages = [page for page in map(_read, PAGES) if name == "page" or any(block.runs for block in page.blocks)]
        metafunc.parametrize(name, pages, ids=lambda page: page.path.stem)
