"""Tables in LaTeX, whose names stay text."""

import shutil
import string
import subprocess
from pathlib import Path

import pytest

import analysis
from analysis import latex
from analysis.verdict import group_cells
from tests.support.commands import qsweep_here, run

NAMES = ["[a_b] 5% & $x^2$ #1", r"*{~}\input{none} é α 湖"]


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    envs = [{"id": "FrozenLake-v1", "name": NAMES[0]}, {"id": "CliffWalking-v1", "name": NAMES[1], "time_limit": 50}]
    return run({"env": envs, "group_by": "env"}, tmp_path_factory.mktemp("names"))


@pytest.mark.quick
@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a_b 5% & c", r"a\_b 5\% \& c"),
        (r"\x{}", r"\textbackslash{}x\{\}"),
        ("[1]*", "{[}1]{*}"),
        ("-2 to -1e-05 Taxi-4 q=-1", "$-$2 to $-$1e-05 Taxi-4 q=$-$1"),
        ("a--b\n\nc", "a-{}-b  c"),
        ("e\u0301 í ß λ", r"\'{e} \'{\i} \ss{} $\lambda$"),
        ("湖\x1b", "{[}U+6E56]{[}U+001B]"),
    ],
)
def test_text_is_escaped(text, expected):
    assert latex.escaped(text) == expected


def test_the_command_writes_the_reports_tables(results, capsys):
    assert qsweep_here("export", results.folder, "--latex", "--out", "paper").split() == [
        "paper/leaderboard.tex",
        "paper/groups.tex",
    ]
    assert "Warning: pdflatex has no glyph for some characters in the tables (湖)" in capsys.readouterr().err
    lines = Path("paper/groups.tex").read_text(encoding="ascii").splitlines()
    assert lines[5].split(" & ")[:5] == [
        r"{[}a\_b] 5\% \& \$x\textasciicircum{}2\$ \#1",
        *group_cells(results)[1][0][1:5],
    ]
    with pytest.warns(UserWarning, match="U\\+6E56"):
        leaderboard = analysis.export_latex(results, top=2)[0]
    assert leaderboard.parent == results.folder / "latex" and leaderboard.read_text().count(r"\\") == 3
    with pytest.raises(analysis.ResultsError, match="top is 0"):
        analysis.export_latex(results, top=0)


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="no pdflatex")
@pytest.mark.parametrize("preamble", ["", r"\usepackage[T1]{fontenc}"])
def test_pdflatex_compiles_any_name(results, preamble):
    qsweep_here("export", results.folder, "--latex", "--out", ".")
    characters = [*string.printable, *latex.SYMBOLS, *map(chr, range(0x80, 0x250)), "ọ", "Ж", "🙂"]
    Path("characters.tex").write_text(latex.tabular(["[", "*"], [[f"{one}x", one * 2] for one in characters]))
    tables = "\n\n".join(rf"\input{{{name}}}" for name in ("leaderboard", "groups", "characters"))
    opening = rf"\documentclass{{article}}{preamble}\usepackage{{booktabs}}\begin{{document}}"
    Path("paper.tex").write_text(rf"{opening}{tables}\end{{document}}")
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "-draftmode", "paper.tex"]
    done = subprocess.run(command, capture_output=True, text=True, errors="replace", timeout=120)
    assert done.returncode == 0, done.stdout
    assert "Missing character" not in Path("paper.log").read_text(errors="replace")
