import dataclasses
import pickle
import subprocess
import sys
from pathlib import Path

import h5py
import numpy as np
import pytest
from support import command

from peermeans import KMeans, load
from peermeans.kmeans.clustering import K_SCORES, KChoice
from peermeans.kmeans.errors import InputError
from peermeans.kmeans.results import file as result
from peermeans.kmeans.results.model import Model

FIXTURE = Path(__file__).parent / "fixtures" / "format-1.h5"  # made from TABLE with OPTIONS; never make it anew
TABLE = "name,x,y,kind\na,0,10,low\nb,2,30,low\nc,,20,low\nd,20,110,high\ne,22,130,high\nf,24,120,low\n"
OPTIONS = ("-k", 2, "--standardize", "--categorical", "kind", "--missing", "drop", "--init", "k-means++")


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    table = tmp_path_factory.mktemp("result") / "table.csv"
    table.write_text(TABLE)
    done = command("fit", table, *OPTIONS, "--validation", table, "-o", table.with_suffix(".h5"), "--threads", 2)
    assert done.returncode == 0, done.stderr
    return table.with_suffix(".h5")


def flattened(value):
    if dataclasses.is_dataclass(value):
        return {field.name: flattened(getattr(value, field.name)) for field in dataclasses.fields(value)}
    return [flattened(part) for part in value] if isinstance(value, tuple) else np.asarray(value).tolist()


def test_the_file_has_the_documented_names_and_values(saved):
    with h5py.File(saved) as file:
        low, high = file["labels"][0], file["labels"][3]
        assert file["labels"][:].tolist() == [low, low, -1, high, high, high]
        assert (file["labels"].dtype, file["centers"].dtype) == (np.int32, np.float64)
        np.testing.assert_allclose(file["centers"][:][[low, high]], [[1, 20], [22, 120]])
        assert file["columns"].asstr()[:].tolist() == ["x", "y"]
        assert file["sizes"][:][[low, high]].tolist() == [2, 3]
        assert file["top_levels/names"].asstr()[:][[low, high], 0].tolist() == ["low", "high"]
        facts = file.attrs
        assert (facts["format_version"], facts["init"], facts["max_iter"]) == (1, "k-means++", 300)
        assert facts["total_ss"] == pytest.approx(2 * 5 + 2 * 5 * 0.4 * 0.6)  # two columns of variance 1, two levels
        assert facts["between_ss"] + facts["wcss"] == pytest.approx(facts["total_ss"])
        assert file["cluster_wcss"][:].sum() == pytest.approx(facts["wcss"])
        assert file["validation"].attrs["wcss"] == pytest.approx(facts["wcss"])
        assert file["history/wcss"][-1] == facts["wcss"]
        assert file["history/sizes"].shape == (len(file["history/moved"]), 2)
        assert len(file["peers/points"]) == facts["ranks"] > file["owner"][:].max()
        assert file["restarts/wcss"][:].tolist() == [facts["wcss"]]


def test_the_file_is_plain_hdf5_that_the_docs_describe_and_names_no_folder(saved):
    manual = (Path(__file__).parents[3] / "docs" / "result-format.md").read_text()
    with h5py.File(saved) as file:
        assert [name for name in [*file, *file.attrs] if f"`{name}`" not in manual and f"`/{name}" not in manual] == []
        kinds = set()
        file.visititems(lambda _, item: kinds.add(item.dtype.kind) if isinstance(item, h5py.Dataset) else None)
    assert kinds == {"f", "i", "O"}
    assert saved.parent.name.encode() not in saved.read_bytes()


def test_a_model_comes_back_as_it_was_saved(saved, tmp_path):
    model = result.load_model(saved)
    choice = KChoice(np.array([(2, 1.0, 2.0, 3.0, 0.5), (3, 0.5, 1.0, 4.0, 0.25)], K_SCORES), "k = 2, as", clear=False)
    model = dataclasses.replace(
        model,
        settings=dataclasses.replace(model.settings, last_k=3),
        clustering=dataclasses.replace(model.clustering, k_choice=choice, size_history=None),
    )
    result.save_result(tmp_path / "a.h5", model, [np.int32([1, 0]), np.int32([]), np.int32([-1])], 3)
    again, labels = result.load_result(tmp_path / "a.h5")
    assert flattened(again) == flattened(model)
    assert labels.tolist() == [1, 0, -1]


def test_a_model_without_a_finished_fit_can_be_saved_and_used(saved, tmp_path):
    model = result.load_model(saved, details=False)
    assert model.clustering is None
    result.save_result(tmp_path / "a.h5", Model(model.centers, model.preparation, model.settings))
    estimator = load(tmp_path / "a.h5")
    assert estimator.labels_ is None
    np.testing.assert_array_equal(estimator.cluster_centers_, load(saved).cluster_centers_)


def test_labels_are_written_in_blocks(tmp_path, monkeypatch):
    monkeypatch.setattr(result, "_LABELS_PER_BLOCK", 7)
    rows = np.random.default_rng(0).normal(size=(100, 2))
    np.save(tmp_path / "a.npy", rows)
    assert command("fit", tmp_path / "a.npy", "-k", 3, "--threads", 3, "-o", tmp_path / "a.h5").returncode == 0
    np.testing.assert_array_equal(load(tmp_path / "a.h5").labels_, KMeans(3).fit(rows).labels_)


def test_a_result_of_format_1_still_opens_predicts_and_reports(tmp_path):
    model = load(FIXTURE)
    np.testing.assert_allclose(model.cluster_centers_[model.labels_[[0, 3]]], [[1, 20], [22, 120]])
    (tmp_path / "table.csv").write_text(TABLE)
    assert command("predict", FIXTURE, tmp_path / "table.csv", "-o", tmp_path / "labels.npy").returncode == 0
    np.testing.assert_array_equal(np.load(tmp_path / "labels.npy"), model.labels_)
    assert command("report", FIXTURE, "-o", tmp_path / "a.html").returncode == 0


def test_loading_for_predict_reads_no_labels_and_imports_no_scikit_learn(saved, tmp_path):
    content = bytearray(saved.read_bytes())
    with h5py.File(saved) as file:
        content[file["labels"].id.get_chunk_info(0).byte_offset] ^= 1
    (tmp_path / "a.h5").write_bytes(content)
    with pytest.raises(InputError, match="damaged"):
        load(tmp_path / "a.h5")
    script = (
        "import sys; from peermeans.kmeans.results.file import load_model; load_model(sys.argv[1], details=False); "
        "print({'sklearn', 'matplotlib', 'polars', 'mpi4py', 'numba'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script, tmp_path / "a.h5"], text=True) == "set()\n"


def test_a_foreign_newer_or_absent_file_is_named_as_such(saved, tmp_path):
    (tmp_path / "text").write_text(TABLE)
    (tmp_path / "empty").touch()
    with h5py.File(tmp_path / "other", "w") as file:
        file["centers"], file.attrs["format_version"] = np.eye(2), 1
    (tmp_path / "newer").write_bytes(saved.read_bytes())
    with h5py.File(tmp_path / "newer", "r+") as file:
        file.attrs["format_version"] = 2
    causes = dict.fromkeys(("text", "empty", "other"), "is not a peermeans result")
    for name, cause in {**causes, "newer": "version 2.*Upgrade", "absent": "No such file", ".": "directory"}.items():
        with pytest.raises(InputError, match=cause):
            load(tmp_path / name)


def test_damage_is_told_and_never_gives_another_model(saved, tmp_path):
    def used(path):
        model, labels = result.load_result(path)
        return pickle.dumps((model.centers, model.preparation.means, model.clustering.sizes, labels))

    content, draws, path, told = saved.read_bytes(), np.random.default_rng(0), tmp_path / "a.h5", 0
    for length in (9, 100, len(content) // 2, len(content) - 1):
        path.write_bytes(content[:length])
        with pytest.raises(InputError, match="is damaged"):
            load(path)
    for place in draws.choice(np.flatnonzero(np.frombuffer(content, np.uint8)), 40):
        path.write_bytes(content[:place] + bytes([content[place] ^ 0x40]) + content[place + 1 :])
        try:
            assert used(path) == used(saved)
        except InputError:
            told += 1
    assert told > 30


@pytest.mark.parametrize("name", ["prepared_centers", "sizes", "history/moved", "picture/axes", "preparation/means"])
def test_parts_that_are_absent_or_do_not_fit_together_are_damage(saved, tmp_path, name):
    (tmp_path / "a.h5").write_bytes(saved.read_bytes())
    for replacement in (np.zeros((7, 7)), None):
        with h5py.File(tmp_path / "a.h5", "r+") as file:
            del file[name]
            if replacement is not None:
                file[name] = replacement
        with pytest.raises(InputError, match="is damaged"):
            load(tmp_path / "a.h5")


def test_only_an_earlier_result_or_an_empty_file_is_replaced(saved, tmp_path):
    model, path = load(saved), tmp_path / "a.h5"
    path.touch()
    model.save(path)
    model.save(path)
    assert load(path).inertia_ == model.inertia_
    with h5py.File(path, "w") as file:
        file["measurements"] = [1, 2]
    before = path.read_bytes()
    with pytest.raises(InputError, match="not a peermeans result, so it is not replaced"):
        model.save(path)
    assert path.read_bytes() == before


def test_a_disk_that_runs_full_at_any_point_gives_one_error_and_keeps_the_earlier_result(saved, tmp_path):
    script = """
import resource, sys, numpy as np
from peermeans.kmeans.results.file import load_model, save_result
model = load_model(sys.argv[1])
for limit in (0, 1_000, 20_000, 100_000, 400_000):
    resource.setrlimit(resource.RLIMIT_FSIZE, (limit, -1))
    try:
        save_result(sys.argv[1], model, [np.ones(50_000, np.int32)] * 2, 100_000)
    except OSError as error:
        print(error.strerror, error.filename == sys.argv[1])
"""
    path = tmp_path / "a.h5"
    path.write_bytes(saved.read_bytes())
    done = subprocess.run([sys.executable, "-c", script, path], capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, "File too large True\n" * 5, "")
    assert path.read_bytes() == saved.read_bytes()
    assert list(tmp_path.iterdir()) == [path]
