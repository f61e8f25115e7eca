"""The manual's commands parse, its quick ones run, its links resolve, and it omits no option."""

import re
import shlex
import shutil
from pathlib import Path

import pytest
import typer

from plantseg.cli.app import app
from plantseg.settings import flatten
from plantseg.tasks import all_tasks

ROOT = Path(__file__).parents[1]
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("plantseg/weights/*.md")]
QUICK = "<!-- These run in CI. -->\n"


def commands(page, marker=""):
    for block in re.findall(re.escape(marker) + r"```sh\n(.*?)```", page.read_text(), re.DOTALL):
        for line in block.replace("\\\n", " ").splitlines():
            if line.startswith("plantseg "):
                yield shlex.split(line, comments=True)[1:]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_commands_parse_and_links_resolve(page):
    known = typer.main.get_command(app).commands
    for name, *arguments in commands(page):
        assert known[name].make_context(name, arguments).args == []
    for target, _, anchor in re.findall(r"\]\((?!http)([^)#]*)(#([^)]*))?\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def test_the_manual_names_every_option():
    manual = " ".join(page.read_text() for page in ROOT.glob("docs/*.md"))
    named = set(re.findall(r"--[a-z-]+", manual))
    for name, command in typer.main.get_command(app).commands.items():
        for option in command.get_params(command.context_class(command)):
            if option.param_type_name == "option" and not option.hidden:
                assert named & {*option.opts, *option.secondary_opts}, (name, option.opts)


@pytest.mark.parametrize("task", all_tasks(), ids=lambda task: task.name)
def test_the_reference_names_every_setting(task):
    named = set(re.findall(r"`([\w.]+)`", (ROOT / "docs/networks.md").read_text()))
    keys = {key.removeprefix("loss.") for key in flatten(task.settings.resolve({}).model_dump())}
    assert keys - named == set()


@pytest.mark.parametrize("page", [p for p in PAGES if QUICK in p.read_text()], ids=lambda p: p.name)
def test_quick_commands_run(cli, page):
    for folder in ("examples", "configs"):
        shutil.copytree(ROOT / folder, folder)
    quick = list(commands(page, QUICK))
    assert quick
    for arguments in quick:
        ran = cli(*arguments)
        assert ran.code == 0, ran.err
