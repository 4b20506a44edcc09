"""The manual's examples run, and its links lead somewhere."""

import re
import runpy
import shlex
from pathlib import Path

import pytest
import typer
import yaml

from connectors.cli.main import app
from connectors.config_file import load_config, parse_config

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
SOME_MONITOR = {"monitors": {"some": {"kind": "event", "fields": ["x"]}}}


def blocks(page, language):
    return re.findall(rf"^```(?:{language})\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def pages_with(language):
    pages = [page for page in PAGES if blocks(page, language)]
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.name)


@pages_with("yaml")
def test_configurations_are_valid(page, monkeypatch):
    for block in blocks(page, "yaml"):
        for variable in re.findall(r"\$\{(\w+)\}", block):
            monkeypatch.setenv(variable, "http://127.0.0.1/a-long-enough-secret")
        keys = yaml.safe_load(block)
        assert parse_config(block, page.name, {} if "monitors" in keys else SOME_MONITOR).monitors


@pages_with("python")
def test_python_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "manual"}
    for block in blocks(page, "python"):
        exec(compile(block, page.name, "exec"), names)


@pages_with("console|sh|bash")
def test_commands_exist_with_their_options(page):
    for block in blocks(page, "console|sh|bash"):
        for line in re.findall(r"^(?:\$ )?oddwatch (.*)", block.replace("\\\n", ""), re.MULTILINE):
            words, command = shlex.split(line, comments=True), typer.main.get_command(app)
            while hasattr(command, "commands"):
                command = command.commands[words.pop(0)]
            options = {name for parameter in command.params for name in parameter.opts}
            assert {word for word in words if word.startswith("--")} <= options, line


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            slugs = [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]
            assert anchor in slugs, f"{path}#{anchor}"


def test_the_example_configuration_has_every_kind():
    monitors = load_config(ROOT / "examples/payments.yaml").monitors.values()
    assert {each.kind for each in monitors} == {"event", "embedding", "series", "graph"}


def test_the_embedded_engine_alerts_after_its_restart(capsys):
    runpy.run_path(str(ROOT / "examples/embed_the_engine.py"))
    assert "'row': 5001} amount is 9,400" in capsys.readouterr().out
