"""Kill a rank at seeded random moments, and measure what checkpoints cost.

python benchmarks/recovery.py kills [--first 0] [--count 100]   appends to out/kills.jsonl and sums it up
python benchmarks/recovery.py checkpoints
"""

import argparse
import collections
import contextlib
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

import h5py
import numpy as np
import psutil

RANKS = 2
RECORD = Path("out/kills.jsonl")
FIT = [sys.executable, "-m", "peermeans", "fit", "points.npy"]
KILLED_JOB = ["-k", "64", "--init", "k-means++", "--tol", "0", "--ranks", str(RANKS), "--checkpoint-every", "0.1"]


def bits(folder):
    with h5py.File(folder / "points.clusters.h5") as file:
        return [file[name][()].tobytes() for name in ("centers", "labels", "history/wcss")]


def rank_process(supervisor, rank):
    with contextlib.suppress(psutil.Error):
        for process in supervisor.children(recursive=True):
            if process.environ().get("PMI_RANK") == str(rank):
                return process
    return None


def run(folder, rank=None, moment=0.0, iterating=False):
    """Run the job, and kill a rank `moment` seconds after its start, or after the first iteration.

    Returns None if the job ended before that.
    """
    (folder / "points.clusters.h5").unlink(missing_ok=True)
    job = psutil.Popen([*FIT, *KILLED_JOB], cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    lines = []
    reader = threading.Thread(target=lambda: lines.extend((time.monotonic(), line) for line in job.stdout))
    reader.start()
    while (victim := rank_process(job, rank or 0)) is None and job.poll() is None:
        time.sleep(0.005)
    began, killed = time.monotonic(), None
    if rank is not None and victim is not None:
        while iterating and job.poll() is None and not any(line.endswith("lloyd\n") for _, line in lines[:20]):
            time.sleep(0.002)
        time.sleep(moment)
        with contextlib.suppress(psutil.NoSuchProcess):
            if victim.status() != psutil.STATUS_ZOMBIE:
                victim.kill()
                killed = time.monotonic()
    status = job.wait()
    reader.join()
    logged = [at for at, line in lines if line.endswith("lloyd\n")]
    if rank is None:
        return {False: logged[0] - began, True: time.monotonic() - logged[0]}  # how long both parts take
    if killed is None:
        return None
    restart = next((at for at, line in lines if "restarting" in line), None)
    phase = "before the first iteration" if killed < logged[0] else "iterating or writing"
    later = [at - killed for at in logged if restart is not None and at > restart]
    return {"status": status, "phase": phase if restart else "after the result", "recovery": min(later, default=None)}


def kills(folder, first, count):
    np.save(folder / "points.npy", np.random.default_rng(0).random((200_000, 8), np.float32))
    (folder / "tmp").mkdir()
    os.environ["TMPDIR"] = str(folder / "tmp")
    run(folder)  # it may compile
    seconds = run(folder)
    expected, clean = bits(folder), set(folder.rglob("*"))
    RECORD.parent.mkdir(exist_ok=True)
    for seed in range(first, first + count):
        draws, memory = random.Random(seed), set(Path("/dev/shm").glob("mpich_*"))
        iterating = draws.random() < 0.75  # starting takes most of this small job's time, and little of a real one's
        while (outcome := run(folder, draws.randrange(RANKS), draws.uniform(0, seconds[iterating]), iterating)) is None:
            pass
        same = outcome.pop("status") == 0 and bits(folder) == expected
        left = (set(folder.rglob("*")) - clean) | (set(Path("/dev/shm").glob("mpich_*")) - memory)
        with RECORD.open("a") as record:
            print(json.dumps({"seed": seed, "same": same, "left": sorted(map(str, left)), **outcome}), file=record)
    done = {trial["seed"]: trial for trial in map(json.loads, RECORD.read_text().splitlines())}.values()
    times = [trial["recovery"] for trial in done if trial["recovery"] is not None]
    print(f"{len(done)} kills: {dict(collections.Counter(trial['phase'] for trial in done))}")
    print(f"same bits: {sum(trial['same'] for trial in done)}; left files: {sum(bool(t['left']) for t in done)}")
    print(f"kill to next iteration: median {statistics.median(times):.2f} s, longest {max(times):.2f} s")


def checkpoints(folder):
    """Whole runs differ by more than a checkpoint costs, so many are written and the extra time is divided."""
    np.save(folder / "points.npy", np.random.default_rng(0).random((100_000, 32), np.float32))
    job = [*FIT, "-k", "1000", "--init", "random", "--tol", "0", "--max-iter", "40", "-q", "--checkpoint-every"]
    seconds = collections.defaultdict(list)
    for every in ("inf", "0") * 5:
        subprocess.run([*job, every], cwd=folder, check=True)
        with h5py.File(folder / "points.clusters.h5") as file:
            lines = file["history/seconds"][:]
        seconds[every].append((lines[-1] - lines[0]) / (len(lines) - 1))
    cost = statistics.median(seconds["0"]) - statistics.median(seconds["inf"])
    print(f"a checkpoint adds {1000 * cost:.1f} ms, which is {cost / 2:.2%} of the default 2 s between two")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("what", choices=["kills", "checkpoints"])
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--count", type=int, default=100)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryDirectory() as state:
        os.environ["PEERMEANS_STATE"] = state
        if options.what == "kills":
            kills(Path(folder), options.first, options.count)
        else:
            checkpoints(Path(folder))


if __name__ == "__main__":
    main()
