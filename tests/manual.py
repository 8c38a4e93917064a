"""Runs the code of the README and the manual, to check or to renew what they show.

    python tests/manual.py [page.md ...]

puts each Python block's output in a text block right after it, and the pictures that the code
saves in docs/images. The blocks of one page run in order, in one process.
"""

import io
import os
import pickle
import re
import shutil
import subprocess
import sys
import tempfile
import textwrap
from contextlib import redirect_stdout
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
IMAGES = ROOT / "docs" / "images"
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]

EXAMPLE = re.compile(r"^```python\n(.*?)^```\n(?:\n```text\n.*?^```\n)?", re.S | re.M)
"""A Python block, with the output that follows it."""
STYLE = "figure.figsize: 7.5, 4\n"
"""About as wide as a page's text."""
TERMINAL_WIDTH = 120
"""Pandas leaves out the columns of a table that is wider than this, and a longer note wraps."""


def text_of(page):
    return page.read_text("utf-8")


def code_of(page):
    return EXAMPLE.findall(text_of(page))


def pictures_saved_by(page):
    return re.findall(r'savefig\("([^"]+)"\)', "".join(code_of(page)))


def pictures_shown_by(page):
    return re.findall(r"\]\([\w./]*images/([^)]+)\)", text_of(page))


def renewed(page, folder):
    """The page's text with the outputs of today. Its pictures are left in the folder."""
    shutil.copytree(ROOT / "examples" / "data", folder / "examples" / "data")
    (folder / "matplotlibrc").write_text(STYLE)
    outputs = iter(_run_apart(code_of(page), folder))

    def with_output(example):
        lines = [textwrap.fill(line, TERMINAL_WIDTH) for line in next(outputs).splitlines()]
        output = "\n```text\n" + "\n".join(lines) + "\n```\n" if lines else ""
        return f"```python\n{example[1]}```\n{output}"

    return EXAMPLE.sub(with_output, text_of(page))


def _run_apart(blocks, folder):
    """In a new process, since a page may register a rule. A warning there is an error."""
    command = [sys.executable, "-W", "error::UserWarning", "-W", "error::RuntimeWarning"]
    command += ["-c", "import manual; manual.serve()"]
    settings = {
        "PYTHONPATH": str(ROOT / "tests"),
        "MPLBACKEND": "Agg",
        "COLUMNS": f"{TERMINAL_WIDTH}",
    }
    subprocess.run(
        command, input=pickle.dumps(blocks), cwd=folder, env=os.environ | settings, check=True
    )
    return pickle.loads((folder / "outputs").read_bytes())


def serve():
    """Run the blocks that come on standard input as one script, and save what each prints."""
    script = vars(sys.modules["__main__"])
    outputs = []
    for block in pickle.load(sys.stdin.buffer):
        with redirect_stdout(io.StringIO()) as printed:
            exec(block, script)
        outputs.append(printed.getvalue())
        if "matplotlib.pyplot" in sys.modules:
            sys.modules["matplotlib.pyplot"].close("all")
    Path("outputs").write_bytes(pickle.dumps(outputs))


def renew(page):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        page.write_text(renewed(page, folder), "utf-8")
        for picture in pictures_saved_by(page):
            shutil.copy(folder / picture, IMAGES)


if __name__ == "__main__":
    for page in [Path(name) for name in sys.argv[1:]] or PAGES:
        if code_of(page):
            print(page.name)
            renew(page)
