"""Set-up that every test gets."""

import pytest


@pytest.fixture(scope="session", autouse=True)
def private_job_state(tmp_path_factory):
    """Keep the tests' jobs out of the user's job state, and away from the user's ZooKeeper."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PEERMEANS_STATE", str(tmp_path_factory.mktemp("state")))
        for name in ("PEERMEANS_ZOOKEEPER", "PEERMEANS_SECRET_FILE", "PEERMEANS_DEBUG"):
            patch.delenv(name, raising=False)
        yield
