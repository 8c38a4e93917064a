"""The examples and the manual's code run, and what the manual lists is what the code has."""

import inspect
import re
import runpy
import shutil
import subprocess
import sys
import tomllib
from importlib import import_module
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

import bayesfit as bf
from bayesfit._inference import routes

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.S | re.M)


@pytest.mark.parametrize("script", sorted(ROOT.glob("examples/*.py")), ids=lambda path: path.name)
def test_an_example_runs_and_leaves_its_result(script, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(script))
    plt.close("all")
    assert any(path.stat().st_size for path in tmp_path.iterdir())


@pytest.mark.slow
@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "python")], ids=lambda p: p.name)
def test_a_pages_code_runs_and_prints_what_the_page_shows(page, tmp_path):
    shutil.copytree(ROOT / "examples" / "data", tmp_path / "examples" / "data")
    command = [sys.executable, "-W", "error::UserWarning", "-W", "error::RuntimeWarning", "-c"]
    code = "\n".join(blocks(page, "python"))
    printed = subprocess.check_output([*command, code], cwd=tmp_path, text=True)
    for shown in blocks(page, "text"):
        assert " ".join(shown.split()) in " ".join(printed.split())


def test_the_manuals_conjugacy_table_is_the_codes():
    section = (ROOT / "docs" / "models.md").read_text("utf-8").split("\n## ")[1]
    rows = re.findall(r"^\| (\S+) \| (.+) \| (\S+) \|$", section, re.M)[1:]
    listed = {
        (name, prior, posterior) for name, priors, posterior in rows for prior in priors.split(", ")
    }
    assert listed == set(bf.conjugacy.table().itertuples(index=False, name=None))


def test_every_note_code_is_in_the_manual():
    source = "".join(path.read_text("utf-8") for path in ROOT.glob("bayesfit/**/*.py"))
    used = set(re.findall(r'\b(?:[Ff]lag|Note|Identifiability)\(\s*"([a-z_]+)"', source))
    listed = set(re.findall(r"`([a-z_]+)`", (ROOT / "docs" / "notes.md").read_text("utf-8")))
    assert len(used) > 12 and used <= listed


def test_the_architecture_lists_the_routes_in_their_order():
    page = (ROOT / "docs" / "architecture.md").read_text("utf-8")
    for title, table in (("MAP", routes.MAP_ROUTES), ("posterior", routes.POSTERIOR_ROUTES)):
        rows = page.split(f"| Route to the {title} |")[1].split("\n\n")[0].splitlines()[2:]
        assert [row.split("|")[1].strip() for row in rows] == [route.name for route in table]


def test_the_architecture_lists_the_layers_that_are_checked():
    page = (ROOT / "docs" / "architecture.md").read_text("utf-8").split("## Layers")[1]
    listed = [re.findall(r"`(\w+)`", row) for row in re.findall(r"^\| (`.+?) \|", page, re.M)]
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))
    (contract,) = settings["tool"]["importlinter"]["contracts"]
    assert list(map(set, listed)) == [set(layer.split(" | ")) for layer in contract["layers"]]
    assert "ignored_imports" not in contract


def test_extending_uses_public_names_only():
    code = "".join(blocks(ROOT / "docs" / "extending.md", "python"))
    assert "class " in code and not re.search(r"(?<![\w])_[a-z]", code)


def public_names():
    modules = bf.conjugacy, bf.families, bf.likelihoods, bf.losses, bf.optimize, bf.parameters
    for module in (bf, *modules, bf.plots, bf.priors, import_module("bayesfit.sklearn")):
        for name in module.__all__:
            value = getattr(module, name)
            if inspect.isfunction(value) or inspect.isclass(value):
                yield pytest.param(value, id=f"{module.__name__}.{name}")


@pytest.mark.parametrize("value", list(public_names()))
def test_a_public_name_has_its_parameters_its_result_and_an_example(value):
    text = inspect.getdoc(value)
    sections = set(re.findall(r"^(\w+)\n-{3,}$", text, re.M))
    assert "Examples" in sections
    if inspect.isfunction(value):
        assert "Returns" in sections
    made_by_users = value not in (bf.Fit, bf.Tuning, bf.optimize.Objective)
    if made_by_users and not (inspect.isclass(value) and issubclass(value, Exception)):
        described = re.findall(r"^\*{0,2}(\w+(?:, \w+)*)$", text, re.M)
        shared = inspect.signature(bf.optimize.Solver).parameters if "`Solver`" in text else ()
        assert set(inspect.signature(value).parameters) <= {
            *", ".join(described).split(", "),
            *shared,
        }
