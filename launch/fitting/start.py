"""The starting centers in the file that --init names."""

import numpy as np

from peermeans.kmeans.arrays import Doubles
from peermeans.kmeans.errors import InputError
from peermeans.kmeans.inputs import InputOptions, Preparation
from peermeans.kmeans.inputs.centers import read_centers
from peermeans.kmeans.results.file import is_result, load_model


def read_start(path: str, preparation: Preparation, options: InputOptions) -> Doubles:
    """Prepared centers, from a table, an earlier result or a checkpoint."""
    if not is_result(path):
        return read_centers(path, preparation, options)
    model = load_model(path, details=False)
    earlier, centers = model.preparation, model.preparation.to_input_units(model.centers)
    if _layout(earlier) == _layout(preparation) and np.array_equal(centers, preparation.to_input_units(model.centers)):
        return model.centers  # to the last bit, and with the categories' parts
    if earlier.named and preparation.named:
        positions = {name: position for position, name in enumerate(earlier.columns)}
        if absent := [name for name in preparation.columns if name not in positions]:
            raise InputError(f"the centers in {path} have no column {absent[0]!r}; leave it out with --ignore")
        centers = centers[:, [positions[name] for name in preparation.columns]]
    elif centers.shape[1] != len(preparation.columns):
        raise InputError(
            f"the centers in {path} have {centers.shape[1]} columns, but the rows have {len(preparation.columns)}"
        )
    return preparation.from_input_units(centers)


def _layout(preparation: Preparation) -> object:
    levels = [(category.name, category.levels) for category in preparation.categories]
    return preparation.columns, levels, preparation.metric
