"""What can be checked without running a page: its links, its blocks' form, and the options that it names."""

import ast
import re
import shlex
import tomllib
from collections import Counter
from pathlib import Path
from urllib.parse import unquote, urlsplit

import typer

from v2xlab.experiments.cli import app

ROOT = Path(__file__).parents[2]
COMMANDS = typer.main.get_command(app).commands


def anchors(page):
    """As GitHub makes them from the headings."""
    seen = Counter()
    for opening, heading in zip(page.tokens, page.tokens[1:], strict=False):
        if opening.type == "heading_open":
            text = "".join(child.content for child in heading.children)
            slug = re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-")
            yield f"{slug}-{seen[slug]}" if seen[slug] else slug
            seen[slug] += 1


def targets(page):
    for token in page.tokens + page.inline:
        yield from (token.attrs[key] for key in ("href", "src") if key in token.attrs)
        if token.type.startswith("html"):
            yield from re.findall(r'(?:href|src)="([^"]+)"', token.content)


def test_links_resolve(page, read_page):
    broken = []
    for target in targets(page):
        if not (url := urlsplit(target)).scheme:
            path = (page.path.parent / unquote(url.path)).resolve() if url.path else page.path
            if not path.exists() or (url.fragment and unquote(url.fragment) not in anchors(read_page(path))):
                broken.append(target)
    assert not broken


def test_the_readme_links_every_page(read_page):
    linked = {urlsplit(target).path for target in targets(read_page(ROOT / "README.md"))}
    assert not {f"docs/{path.name}" for path in ROOT.glob("docs/*.md")} - linked


def test_pages_that_the_source_names_exist():
    folders = ("agents", "benchmarks", "bridge", "docker", "examples", "experiments", "ns3_scenarios", "sumo_maps")
    files = [path for name in folders for path in (ROOT / name).rglob("*") if path.is_file() and path.suffix != ".pyc"]
    named = {name.decode() for path in files for name in re.findall(rb"docs/[\w-]+\.md", path.read_bytes())}
    assert named
    assert not [name for name in named if not (ROOT / name).exists()]


def test_blocks_are_well_formed(page):
    for block in page.blocks:
        where = f"{page.path.name}:{block.line}"
        assert block.language in ("sh", "python", "toml", "cpp", "text"), f"{where} needs a fence with a language"
        if block.test:
            assert (ROOT / block.test).is_file(), where
        if block.is_excerpt:
            assert block.text.partition("\n")[2] in (ROOT / block.file).read_text("utf-8"), f"{where} differs"
        elif block.language == "python":
            ast.parse(block.text, where)
        elif block.language == "toml":
            tomllib.loads(block.text)
        elif block.language == "cpp":
            assert block.file or block.excluded, f"{where} needs a file's name, or a reason why it is not built"


def test_commands_parse(page):
    """Also those of excluded blocks, and those that a container's command line ends with."""
    for words in (words for block in page.blocks if block.language == "sh" for words in block.commands()):
        if words[0] == "python" and words[1].startswith(("benchmarks/", "docs/", "examples/")):
            assert (ROOT / words[1]).is_file()
        for at, word in enumerate(words[:-1]):
            if word == "v2xlab" and (at == 0 or words[at + 1] in COMMANDS):
                COMMANDS[words[at + 1]].make_context(words[at + 1], words[at + 2 :])


def test_commands_in_prose_name_real_options(page):
    """These may be incomplete, and hold placeholders such as NAME."""
    for token in page.inline:
        if token.type == "code_inline" and re.match(r"v2xlab [a-z]", token.content):
            _, name, *words = shlex.split(token.content)
            assert name in COMMANDS, token.content
            known = {option for parameter in COMMANDS[name].params for option in parameter.opts} | {"--help"}
            assert {word for word in words if word.startswith("--")} <= known, token.content
