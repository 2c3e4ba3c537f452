"""The examples in the README, and in the pages on Python, the result file and the report."""

import os
import re
import shlex
import subprocess
import sys

from support import BIN, ROOT, command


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


def test_the_readme_examples(tmp_path):
    commands = [line for line in examples("../README.md", "sh").splitlines() if not line.startswith("make ")]
    environment = {**os.environ, "PATH": f"{BIN}:{os.environ['PATH']}"}
    for program in (["bash", "-ec", "\n".join(commands)], [sys.executable, "-c", examples("../README.md", "python")]):
        done = subprocess.run(program, capture_output=True, text=True, cwd=tmp_path, env=environment)
        assert done.returncode == 0, done.stderr
    assert {"labeled.csv", "report.html", "table.clusters.h5", "labels.csv"} <= {
        path.name for path in tmp_path.iterdir()
    }
