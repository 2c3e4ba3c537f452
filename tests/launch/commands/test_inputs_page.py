import re
import shlex

from support import ROOT, command


def test_the_examples_of_the_inputs_page_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    lines = re.findall(r"(?m)^peermeans (.*)", (ROOT / "docs" / "inputs.md").read_text())
    assert [command(*shlex.split(line)).returncode for line in lines] == [0] * 5
    assert {"labeled.csv", "nearest.parquet", "cube.clusters.h5"} <= {path.name for path in tmp_path.iterdir()}
