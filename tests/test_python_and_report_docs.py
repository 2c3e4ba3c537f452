"""The examples in the pages on Python, the result file and the report."""

import re
import shlex
import subprocess
import sys

from support import ROOT, command


def examples(page, language):
    return "".join(re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL))


def test_the_python_examples(tmp_path):
    script = examples("python.md", "python") + examples("result-format.md", "python")
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert sorted(path.name for path in tmp_path.iterdir()) == ["codebook.h5", "iris.h5"]


def test_the_report_examples(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for line in examples("report.md", "sh").splitlines():
        done = command(*shlex.split(line, comments=True)[1:])
        assert done.returncode == 0, done.stderr
    written = {path.name for path in tmp_path.iterdir()}
    assert {"report.html", "points.png", "points.svg", "comparison.html", "demo.html"} <= written
