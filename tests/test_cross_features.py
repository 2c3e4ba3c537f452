"""Seeded mixes of all features, through the command. Each has the bits of one plain peer on a plain file."""

import gzip
import random
from dataclasses import dataclass
from pathlib import Path

import h5py
import numpy as np
import polars as pl
import pytest
from rig import errands
from rig.jobs import bits

CASES_IN_A_BATCH = 12
TABLES = ("csv", "tsv.gz", "semicolons", "xlsx", "parquet", "csv shards", "parquet shards")
ARRAYS = ("npy", "fortran", "h5", "npy shards", "fvecs")


@dataclass
class Case:
    folder: Path
    source: Path
    fit: list  # the options that decide the bits, or may not: the memory and the checkpoints
    stop: int | None  # the log line at which the first run is interrupted
    threads: list  # for the first run, the second and predict; None stands for the batch's MPI ranks

    def errand(self, turn):
        peers = [] if self.threads[turn] is None else ["--threads", self.threads[turn]]
        result = self.folder / "result.h5"
        if turn == 2:
            return None, ["predict", result, self.source, "-o", self.folder / "predicted.npy", "-q", *peers]
        outputs = "-o", result, "--labels", self.folder / "labeled.csv"
        return None if turn else self.stop, ["fit", self.source, *self.fit, *outputs, *peers]


def draw_table(draw, words):
    """The columns, and the options that say what they are. Rounding makes ties, and fits a workbook's 16 digits."""
    rng = np.random.default_rng(draw.getrandbits(32))
    count, width = draw.choice([40, 300, 1500]), draw.choice([1, 2, 3, 9, 33])
    values = rng.normal(0, 3, (6, width))[rng.integers(6, size=count)] + rng.normal(size=(count, width))
    values = np.round(values * draw.choice([1, 10 ** rng.integers(3, size=width)]), draw.choice([0, 2, 5])) + 0.0
    options = ["--standardize"] if draw.random() < 0.4 else []
    missing = draw.choice([None, "mean", "drop"])
    if missing:
        values[rng.random(values.shape) < 0.1 / width] = np.nan
        options += ["--missing", missing]
    if width > 2 and draw.random() < 0.3:
        values[:3] = 0 if missing == "drop" else values[:3]  # only `drop` lets a row be without a direction
        values[(values[:, 0] == 0) & (missing != "drop"), 0] = 1
        options += ["--metric", "cosine"]
    columns = {f"x{at}": column for at, column in enumerate(values.T)}
    if draw.random() < 0.4:
        levels = rng.integers(draw.choice([2, 5, 90]), size=count).astype(float)
        levels[(rng.random(count) < 0.05) & bool(missing)] = np.nan
        columns["kind"] = [None if np.isnan(level) else f"é, {level:g}" for level in levels] if words else levels
        options += ["--categorical", len(columns)]
    if draw.random() < 0.4:
        columns["share"] = rng.integers(0, 9, size=count) * draw.choice([1.0, 0.125, 1000.0])
        options += ["--weights", len(columns)]
    return pl.DataFrame(columns).fill_nan(None), options


def write(table, form, folder, draw):
    """Returns the table in this form, and the same numbers in a plain file."""
    plain, source = folder / ("plain.csv" if form in TABLES else "plain.npy"), folder / f"input.{form}"
    if form in TABLES:
        table = table.with_columns(note=pl.lit("a note,\nin two lines"))  # no row is empty, and none is one line
        table.write_csv(plain)
    else:
        table = table.to_numpy(order="c").astype("f4" if form == "fvecs" else "f8")
        np.save(plain, table)
    match form.split():
        case ["csv"] | ["npy"]:
            source = plain
        case ["tsv.gz"]:
            source.write_bytes(gzip.compress(table.write_csv(separator="\t", null_value="NA").encode()))
        case ["semicolons"]:
            table.write_csv(source, separator=";", decimal_comma=True, line_terminator="\r\n", include_bom=True)
        case ["xlsx"]:
            table.write_excel(source)
        case ["parquet"]:
            table.write_parquet(source, row_group_size=97)
        case ["fortran"]:
            np.save(source := folder / "input.npy", np.asfortranarray(table.astype(">f8")))
        case ["h5"]:
            with h5py.File(source, "w") as file:
                file.create_dataset("x", data=table, compression=draw.choice([None, "gzip"]))
        case ["fvecs"]:
            np.column_stack([np.full(len(table), table.shape[1], "i4").view("f4"), table]).tofile(source)
        case [suffix, "shards"]:
            source.mkdir()
            edges = [0, *sorted(draw.sample(range(10, len(table)), 2)), len(table)]
            for number in range(3):
                shard, path = table[edges[number] : edges[number + 1]], source / f"part-{9 + number}.{suffix}"
                np.save(path, shard) if suffix == "npy" else getattr(shard, f"write_{suffix}")(path)
    return source, plain


def fit_plainly(*arguments):
    ((status, messages),) = errands.here([(None, ["fit", *arguments, "--threads", 1, "-q"])])
    assert status == 0, (arguments, messages)


def draw_case(seed, folder):
    """Also runs the plain peer, as the place to stop is drawn from its log."""
    draw = random.Random(seed)
    folder.mkdir()
    form = draw.choice(TABLES + ARRAYS)
    table, options = draw_table(draw, words=form in TABLES)
    source, plain = write(table, form, folder, draw)
    k = draw.choice([1, 2, 5, 12, 25, "2..5"])
    start = draw.choice(["auto", "auto", "k-means++", "random", "furthest", "start.csv", "start.h5"])
    if start.startswith("start"):
        k, start = str(k)[-1], folder / start
        earlier = "-o", folder / "start.h5", "--centers", folder / "start.csv", "--init", "random", "--max-iter", 0
        fit_plainly(plain, "-k", k, *options, *earlier)
    options += ["-k", k, "--init", start, "--seed", seed, "--restarts", draw.choice([1, 1, 3])]
    options += draw.choice([[], ["--tol", 0], ["--max-iter", 3], ["--min-improvement", 0.01]])
    fit_plainly(plain, *options, "-o", folder / "plain.h5", "--labels", folder / "plain-labeled.csv")
    with h5py.File(folder / "plain.h5") as file:
        lines = len(file["history/wcss"])
    options += draw.choice([[], [], ["--memory", "8K"], ["--memory", "400K"]])  # streamed with bounds on disk, or not
    stop = draw.randrange(lines - 2) if lines > 2 and draw.random() < 0.7 else None
    return Case(folder, source, options, stop, [draw.choice([None, None, 1, 2, 3, 5]) for _ in range(3)])


def take_turn(turn, cases, ranks, folder):
    """Each case with its exit status and messages."""
    on_ranks = [case for case in cases if case.threads[turn] is None]
    here = [case for case in cases if case.threads[turn] is not None]
    outcomes = errands.on_ranks(ranks, [case.errand(turn) for case in on_ranks], folder)
    return zip(on_ranks + here, outcomes + errands.here([case.errand(turn) for case in here]), strict=True)


def labeled(path):
    """The last two cells of each row, whichever separator and decimal mark the input had."""
    header = path.read_text("utf-8-sig").partition("\n")[0]
    semicolons = ";" in header
    table = pl.read_csv(path, separator=";" if semicolons else ",", decimal_comma=semicolons, infer_schema_length=None)
    return table["cluster"].to_list(), table["distance"].to_list()


@pytest.mark.parametrize("batch", [0, *(pytest.param(batch, marks=pytest.mark.long) for batch in range(1, 20))])
def test_any_mix_of_features_has_the_bits_of_one_plain_peer(batch, tmp_path):
    seeds = range(batch * CASES_IN_A_BATCH, (batch + 1) * CASES_IN_A_BATCH)
    cases = [draw_case(seed, tmp_path / f"seed-{seed}") for seed in seeds]
    ranks = [2 + (batch + turn) % 3 for turn in (1, 0, 3)]

    for case, (status, messages) in take_turn(0, cases, ranks[0], tmp_path):
        assert status == (0 if case.stop is None else 130), (case, messages)
    stopped = [case for case in cases if case.stop is not None]
    for case, (status, messages) in take_turn(1, stopped, ranks[1], tmp_path):
        assert status == 0 and "resuming" in messages, (case, messages)
    for case, (status, messages) in take_turn(2, cases, ranks[2], tmp_path):
        assert status == 0, (case, messages)
        found, plain = bits(case.folder / "result.h5"), bits(case.folder / "plain.h5")
        assert [name for name in plain if found[name] != plain[name]] == [], case
        assert np.load(case.folder / "predicted.npy").tobytes() == found["labels"], case
        clusters, distances = labeled(case.folder / "labeled.csv")
        assert clusters == np.frombuffer(found["labels"], np.int32).tolist(), case
        assert distances == labeled(case.folder / "plain-labeled.csv")[1], case
