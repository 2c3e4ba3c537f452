"""The time and size of the report at k = 1,000 and ten million rows. Run as `python benchmarks/report.py`."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from peermeans import KMeans

with tempfile.TemporaryDirectory() as folder:
    result, page = Path(folder, "large.h5"), Path(sys.argv[1] if len(sys.argv) > 1 else f"{folder}/large.html")
    rows = np.random.default_rng(0).standard_normal((10_000_000, 3), np.float32)
    KMeans(1_000, init="random", max_iter=5).fit(rows).save(result)
    began = time.perf_counter()
    subprocess.run([sys.executable, "-m", "peermeans", "report", result, "-o", page, "--quiet"], check=True)
    print(f"{page.stat().st_size / 1e6:.1f} MB in {time.perf_counter() - began:.1f} s")
