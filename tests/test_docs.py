"""The examples and the manual's code run, and what the manual lists is what the code has."""

import inspect
import re
import runpy
import tomllib
from importlib import import_module

import manual
import matplotlib.pyplot as plt
import pytest
from manual import PAGES, ROOT

import bayesfit as bf
from bayesfit._inference import routes


@pytest.mark.parametrize("script", sorted(ROOT.glob("examples/*.py")), ids=lambda path: path.name)
def test_an_example_runs_and_leaves_its_result(script, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(script))
    plt.close("all")
    assert any(path.stat().st_size for path in tmp_path.iterdir())


def words(text):
    """Pandas pads its columns differently from one version to the next, and -0.0 is 0.0."""
    return [re.sub(r"-(0\.0+)\b", r"\1", line).split() for line in text.splitlines()]


@pytest.mark.slow
@pytest.mark.parametrize("page", [p for p in PAGES if manual.code_of(p)], ids=lambda p: p.name)
def test_each_block_of_a_page_is_followed_by_what_it_prints(page, tmp_path):
    assert words(manual.text_of(page)) == words(manual.renewed(page, tmp_path))
    assert all((tmp_path / name).exists() for name in manual.pictures_saved_by(page))


def test_each_picture_is_shown_and_comes_from_the_code_of_one_page():
    saved = [name for page in PAGES for name in manual.pictures_saved_by(page)]
    shown = {name for page in PAGES for name in manual.pictures_shown_by(page)}
    assert sorted(saved) == sorted(shown) == sorted(path.name for path in manual.IMAGES.iterdir())


def test_the_gallery_has_every_kind_of_picture():
    gallery = manual.text_of(ROOT / "docs" / "gallery.md")
    assert [name for name in bf.plots.__all__ if not re.search(rf"[.`]{name}\b", gallery)] == []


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
    code = "".join(manual.code_of(ROOT / "docs" / "extending.md"))
    assert "class " in code and not re.search(r"(?<![\w])_[a-z]", code)


MODULES = [bf, bf.conjugacy, bf.families, bf.likelihoods, bf.losses, bf.optimize, bf.parameters]
MODULES += [bf.plots, bf.priors, import_module("bayesfit.sklearn")]


@pytest.mark.parametrize("module", MODULES, ids=lambda module: module.__name__)
def test_a_module_has_its_page_in_the_reference(module):
    page = ROOT / "docs" / "reference" / f"{module.__name__.split('.')[-1]}.md"
    assert f"::: {module.__name__}\n" in manual.text_of(page)


def test_the_reference_lists_every_top_level_function_and_class():
    page = manual.text_of(ROOT / "docs" / "reference" / "bayesfit.md")
    public = {name for name in bf.__all__ if not inspect.ismodule(getattr(bf, name))}
    assert set(re.findall(r"^ +- (\w+)$", page, re.M)) == public


def public_names():
    for module in MODULES:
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
