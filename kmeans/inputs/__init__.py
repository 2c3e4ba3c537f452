"""From files, arrays and data frames to the rows that the algorithm sees."""

from peermeans.kmeans.inputs.dataset import Dataset
from peermeans.kmeans.inputs.memory import open_data, prepare
from peermeans.kmeans.inputs.opening import open_dataset
from peermeans.kmeans.inputs.options import InputOptions
from peermeans.kmeans.inputs.preparation import Preparation
from peermeans.kmeans.inputs.sources import default_name

__all__ = ["Dataset", "InputOptions", "Preparation", "default_name", "open_data", "open_dataset", "prepare"]
