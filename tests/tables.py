"""Reading inputs in tests: all of a data set's prepared rows, on any number of threads."""

from types import SimpleNamespace

import numpy as np
import pytest

from peermeans import bsp
from peermeans.kmeans.errors import InputError
from peermeans.kmeans.inputs import InputOptions, open_data, open_dataset


def collect(peer, dataset):
    block = dataset.read(dataset.own.start, dataset.own.stop)
    assert block.values.flags.c_contiguous and block.values.dtype == dataset.dtype
    return SimpleNamespace(
        values=peer.share(block.values),
        weights=peer.share(block.weights) if dataset.weighted else None,
        names=list(dataset.preparation.columns),
        notes={column.name: column.note for column in dataset.summary.columns if column.note},
        dataset=dataset,
        preparation=dataset.preparation,
    )


def read(*sources, peers=1, preparation=None, **options):
    def program(peer):
        with open_dataset(peer, [*map(str, sources)], InputOptions(**options), preparation=preparation) as dataset:
            return collect(peer, dataset)

    return bsp.run(program, bsp.Threads(peers))[0]


def read_data(data, peers=1, sample_weight=None, preparation=None, **options):
    def program(peer):
        with open_data(peer, data, InputOptions(**options), sample_weight, preparation=preparation) as dataset:
            return collect(peer, dataset)

    return bsp.run(program, bsp.Threads(peers))[0]


def refusal(*sources, **options):
    with pytest.raises(InputError) as caught:
        read(*sources, **options)
    return str(caught.value)


def write(folder, content, name="table.csv"):
    path = folder / name
    if isinstance(content, np.ndarray):
        np.save(path := path.with_suffix(".npy"), content)
    else:
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def cut_small(monkeypatch):
    """Make a few kilobytes go through all the cutting that gigabytes do."""
    from peermeans.kmeans.inputs import exchange, layout, matrix, raw, statistics, table_files, table_input

    monkeypatch.setattr(table_files, "BATCH_BYTES", 700)
    monkeypatch.setattr(table_files, "SMALLEST_SHARE", 1)
    monkeypatch.setattr(table_input, "_SPOOL_MEMORY", 100)
    monkeypatch.setattr(layout, "_SAMPLE_ROWS", 20)
    monkeypatch.setattr(statistics, "_TILE_CELLS", 64)
    monkeypatch.setattr(raw, "_ROWS_PER_COUNT", 16)
    monkeypatch.setattr(matrix, "BLOCK_CELLS", 200)
    monkeypatch.setattr(exchange, "BLOCK_CELLS", 200)
    monkeypatch.setattr(exchange, "_VALUES_PER_SORT", 50)
