"""The examples and the manual's code run, and what the manual lists is what the code has."""

import re
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

import bayesfit as bf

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
    listed = {(name, prior, law) for name, priors, law in rows for prior in priors.split(", ")}
    assert listed == set(bf.conjugacy.table().itertuples(index=False, name=None))


def test_every_note_code_is_in_the_manual():
    source = "".join(path.read_text("utf-8") for path in ROOT.glob("bayesfit/**/*.py"))
    used = set(re.findall(r'\b(?:[Ff]lag|Note|Identifiability)\(\s*"([a-z_]+)"', source))
    listed = set(re.findall(r"`([a-z_]+)`", (ROOT / "docs" / "notes.md").read_text("utf-8")))
    assert len(used) > 12 and used <= listed
