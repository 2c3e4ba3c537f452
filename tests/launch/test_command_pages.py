"""The shell examples in the pages on commands and clusters."""

import os
import re

import pytest
from rig.processes import Running
from support import BIN, ROOT

from peermeans.launch import cli


@pytest.mark.parametrize("page", ["commands.md", "cluster.md"])
def test_the_examples_run(page, tmp_path, zookeeper):
    script = "".join(re.findall(r"```sh\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL))
    script = "trap '[ -z \"$!\" ] || kill $!' EXIT\n" + re.sub(r"zk1:\S+", zookeeper.empty_part(), script)
    shell = Running(["bash", "-ec", script], cwd=tmp_path, env={**os.environ, "PATH": f"{BIN}:{os.environ['PATH']}"})
    try:
        assert shell.finish() == 0
        assert shell.stdout.count("WCSS") >= script.count("peermeans fit") > 0
    finally:
        shell.close()


def test_every_option_of_fit_is_documented():
    pages = "".join((ROOT / "docs" / page).read_text() for page in ("commands.md", "inputs.md"))
    options = [one.opts for one in cli.peermeans.get_command(None, "fit").params if one.param_type_name == "option"]
    assert [names for names in options if not any(re.search(f"[` ]{name}\\b", pages) for name in names)] == []
