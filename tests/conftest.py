"""Set-up that every test gets."""

import contextlib

import pytest

pytest.register_assert_rewrite("rig")


@pytest.fixture(scope="session", autouse=True)
def private_job_state(tmp_path_factory):
    """Keep the tests' jobs out of the user's job state, and away from the user's ZooKeeper."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PEERMEANS_STATE", str(tmp_path_factory.mktemp("state")))
        for name in ("PEERMEANS_ZOOKEEPER", "PEERMEANS_SECRET_FILE", "PEERMEANS_DEBUG"):
            patch.delenv(name, raising=False)
        yield


@pytest.fixture(scope="session")
def zookeeper(tmp_path_factory):
    """One server, for tests that leave it running."""
    from rig.zookeeper import Ensemble

    with Ensemble(tmp_path_factory.mktemp("zookeeper")) as ensemble:
        yield ensemble


@pytest.fixture
def site(tmp_path):
    from rig.jobs import Site

    with contextlib.closing(Site(tmp_path)) as made:
        yield made
