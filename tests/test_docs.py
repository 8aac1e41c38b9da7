"""Run the manual: every python and sh block of README.md and docs/, and every file in examples/.

Each page runs in a folder of its own that holds only flows.csv, with its blocks in order and its python
blocks in one namespace. A `text` block is output. A `console` block cannot run there; its names are checked.
"""

import os
import re
import runpy
import shlex
import subprocess
import sys
from pathlib import Path

import click
import pytest
from click.testing import CliRunner
from markdown_it import MarkdownIt

from confide.cli import main
from confide.tables.synthetic import network_flows

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md")), *sorted(ROOT.glob("examples/*.md"))]
EXAMPLES = sorted(path for path in ROOT.glob("examples/*") if path.suffix in (".py", ".sh"))
NOT_RUN = ("text", "console", "json", "toml", "csv")

SHELL_SYNTAX = re.compile(r"[\n|&;<>()$`*?{~]")
# Lines that leave something behind in the shell, or that go on in the next line.
KEEPS_STATE = re.compile(
    r"^\s*(for|while|if|case|cd|export|\w+=\S*\s*$|\w+=\$)(?!\w)|<<|[&|{(]\s*$", re.MULTILINE
)


def name_of(path):
    return str(path.relative_to(ROOT))


def blocks_of(page):
    """Each fenced block's language, code and first line."""
    fences = [token for token in MarkdownIt().parse(page.read_text("utf-8")) if token.type == "fence"]
    return [(fence.info.strip(), fence.content, fence.map[0] + 1) for fence in fences]


def commands_of(script):
    lines = [line.strip() for line in script.replace("\\\n", " ").splitlines()]
    return [line for line in lines if line and not line.startswith("#")]


def run_shell(script):
    """Run plain `confide` commands in this process, which spares them the imports, and the rest in bash."""
    for command in [script] if KEEPS_STATE.search(script) else commands_of(script):
        if command.startswith("confide ") and not SHELL_SYNTAX.search(command):
            result = CliRunner().invoke(main, shlex.split(command, comments=True)[1:], catch_exceptions=False)
            status, output = result.exit_code, result.output
        else:
            done = subprocess.run(
                ["bash", "-e", "-o", "pipefail", "-c", command],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                timeout=600,
            )
            status, output = done.returncode, done.stdout.decode(errors="replace")
        assert status == 0, f"{command}\nexited with {status}:\n{output}"


def run_page(page):
    namespace = {"__name__": "__main__"}
    for language, code, line in blocks_of(page):
        assert language in ("python", "sh", *NOT_RUN), f"{page.name}:{line} would go unrun as {language!r}"
        if language == "python":
            exec(
                compile("\n" * line + code, str(page), "exec"), namespace
            )  # a traceback gives the page's line
        elif language == "sh":
            run_shell(code)


@pytest.fixture(scope="module")
def flows_csv():
    return network_flows(5000, 0).to_csv(index=False)


@pytest.fixture
def in_empty_folder(flows_csv, tmp_path, monkeypatch):
    (tmp_path / "flows.csv").write_text(flows_csv, "utf-8")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", os.path.dirname(sys.executable), prepend=os.pathsep)


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_a_pages_blocks_run(page, in_empty_folder):
    run_page(page)


@pytest.mark.parametrize("example", EXAMPLES, ids=name_of)
def test_an_example_runs(example, in_empty_folder, monkeypatch):
    monkeypatch.setattr(sys, "argv", [str(example)])
    if example.suffix == ".py":
        runpy.run_path(str(example), run_name="__main__")
    else:
        run_shell(example.read_text("utf-8"))


@pytest.mark.parametrize(
    "block",
    [
        "```python\n1 / 0\n```",
        "```sh\nconfide fit absent.csv --out m\n```",
        "```sh\nfalse | cat\n```",
        "```bash\n:\n```",
    ],
)
def test_a_broken_block_is_noticed(block, in_empty_folder):
    Path("page.md").write_text(block)
    with pytest.raises((AssertionError, ZeroDivisionError)):
        run_page(Path("page.md"))


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_commands_that_cannot_run_here_name_things_that_exist(page):
    targets = re.findall(r"^([\w-]+):", (ROOT / "Makefile").read_text(), re.MULTILINE)
    for command in (
        line for kind, code, _ in blocks_of(page) if kind == "console" for line in commands_of(code)
    ):
        for module in re.findall(r"-m (benchmarks[\w.]*)", command):
            path = ROOT / module.replace(".", "/")
            assert path.with_suffix(".py").is_file() or path.is_dir(), command
        for target in re.findall(r"^(?:\$ )?make ([\w-]+)", command):
            assert target in targets, command
        for name, rest in re.findall(r"(?:^|^\$ |\| *|bin/)confide ([a-z]+)([^|#]*)", command):
            subcommand = main.get_command(click.Context(main), name)
            assert subcommand, command
            options = {"--help"}.union(*(param.opts + param.secondary_opts for param in subcommand.params))
            assert set(re.findall(r" (--[\w-]+)", rest)) <= options, command


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_within_the_project_lead_somewhere(page):
    tokens = [
        child
        for token in MarkdownIt("js-default").parse(page.read_text("utf-8"))
        for child in token.children or ()
    ]
    links = [token.attrs.get("href") or token.attrs.get("src") for token in tokens]
    files = [link.partition("#")[0] for link in links if link and "://" not in link]
    assert [file for file in files if not (page.parent / file).exists()] == []
