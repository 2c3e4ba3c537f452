import errno
import os
import stat
import subprocess
import sys
import threading

import pytest

from peermeans.kmeans.errors import InputError
from peermeans.kmeans.files import atomic_write, check_writable


def write(path, text, before_publish=None):
    with atomic_write(path, before_publish) as draft:
        draft.write_text(text)


def test_the_file_appears_only_when_it_is_whole(tmp_path):
    path = tmp_path / "a [1].csv"
    with atomic_write(path) as draft:
        draft.write_text("new")
        assert draft.name == path.name
        assert not path.exists()
    assert path.read_text() == "new"
    assert list(tmp_path.iterdir()) == [path]


def test_a_new_file_has_the_usual_permissions_and_a_replaced_one_keeps_its_own(tmp_path):
    (tmp_path / "plain").touch()
    write(tmp_path / "a", "first")
    assert (tmp_path / "a").stat().st_mode == (tmp_path / "plain").stat().st_mode
    (tmp_path / "a").chmod(0o600)
    write(tmp_path / "a", "second")
    assert stat.S_IMODE((tmp_path / "a").stat().st_mode) == 0o600


@pytest.mark.parametrize("failure", [RuntimeError, KeyboardInterrupt])
def test_a_failure_or_a_veto_leaves_the_earlier_file_and_nothing_else(tmp_path, failure):
    def fail():
        raise failure

    path = tmp_path / "a"
    path.write_text("earlier")
    with pytest.raises(failure), atomic_write(path) as draft:
        draft.write_text("half")
        fail()
    with pytest.raises(failure):
        write(path, "whole", before_publish=fail)
    assert path.read_text() == "earlier"
    assert list(tmp_path.iterdir()) == [path]


def test_a_full_disk_is_told_with_the_name_of_the_users_file(tmp_path):
    with pytest.raises(OSError, match=r"No space left on device: '.*/a\.h5'$"), atomic_write(tmp_path / "a.h5"):
        raise OSError(errno.ENOSPC, "a library's long story")


def test_the_draft_of_a_killed_writer_is_removed_and_that_of_a_live_one_is_not(tmp_path):
    path = tmp_path / "a [1]"
    killed = (
        "import os, sys; from peermeans.kmeans.files import atomic_write\n"
        "with atomic_write(sys.argv[1]) as draft: draft.write_text('half'); os.kill(os.getpid(), 9)"
    )
    assert subprocess.run([sys.executable, "-c", killed, path]).returncode == -9
    assert len(list(tmp_path.iterdir())) == 1
    with atomic_write(path) as draft:
        draft.write_text("slow")
        write(path, "quick")
    assert path.read_text() == "slow"
    assert list(tmp_path.iterdir()) == [path]


def test_a_link_stays_a_link_and_a_pipe_a_pipe(tmp_path):
    (tmp_path / "link").symlink_to("real")
    write(tmp_path / "link", "through")
    assert (tmp_path / "link").is_symlink()
    assert (tmp_path / "real").read_text() == "through"

    pipe, heard = tmp_path / "pipe", []
    os.mkfifo(pipe)
    reader = threading.Thread(target=lambda: heard.append(pipe.read_text()))
    reader.start()
    check_writable(pipe)
    write(pipe, "poured")
    reader.join()
    assert pipe.is_fifo()
    assert heard == ["poured"]


def test_the_longest_name_can_be_written(tmp_path):
    path = tmp_path / ("é" * 127)
    write(path, "long")
    assert path.read_text() == "long"


@pytest.mark.parametrize(
    ("name", "cause"),
    [(".", "is a folder"), ("absent/a", "does not exist"), ("file/a", "Not a directory"), ("a" * 300, "too long")],
    ids=["folder", "absent", "under a file", "long"],
)
def test_a_path_that_cannot_be_written_is_refused_with_the_cause(tmp_path, name, cause):
    (tmp_path / "file").touch()
    check_writable(tmp_path / "fine")
    with pytest.raises(InputError, match=cause):
        check_writable(tmp_path / name)
    assert list(tmp_path.iterdir()) == [tmp_path / "file"]
