"""The arrays that the reassignment kernels share."""

from typing import NamedTuple

from peermeans.kmeans.arrays import Doubles, Ints, Longs, Singles, Values

NO_CLUSTER = -1
UNTOUCHED = -2

# A coded row is its bytes and then these four words.
NORM2, STEP, ERROR, FACTS = 0, 1, 2, 4


class Points(NamedTuple):
    """Rows in *slots*, each with its cluster and bounds. The labels and bounds are padded to whole vectors."""

    values: Values
    weights: Doubles  # empty if there are none
    labels: Ints
    upper: Singles  # in the frame: at least the distance to the row's center, or during a pass to a nearer rival
    lower: Singles  # groups x slots: at most the distance to any center of the group but the row's own
    stride: int  # slots in each group's part of the flat `lower`
    codes: Ints  # for the sieve; empty if that is not in use


class Rivals(NamedTuple):
    """Centers that a filter could not rule out for a row."""

    slot: Ints
    cluster: Ints
    lower: Singles


class Verdicts(NamedTuple):
    """What the reference distance has said of the rows of one block, by slot."""

    was: Ints  # the cluster before this pass, or UNTOUCHED
    was2: Doubles  # the squared distance to that center
    now2: Doubles  # and to the present one; negative while unknown
    changes: Doubles  # a list: what each move adds to the WCSS
    touched: Ints  # a list of the slots that are not UNTOUCHED


class Scratch(NamedTuple):
    """Working memory for one block of rows."""

    due: Ints  # a list of slots
    lowest: Singles  # by slot: the least of the row's lower bounds
    own: Ints  # by slot: the position of the row's center
    rows: Singles  # up to REGISTER rows in the frame, which stay in the first-level cache
    partial: Singles  # vectors that are yet to be summed across their lanes
    codes: Ints  # by slot: a coded row
    tile: Singles  # words x LANES: rows across the lanes
    scores: Singles  # PANEL x LANES
    lanes: Singles  # a few vectors, to be read lane by lane
    places: Longs  # by lane: a bit for each place in a panel
    counts: Longs  # see below


class Work(NamedTuple):
    scratch: Scratch
    rivals: Rivals
    verdicts: Verdicts


RIVALS, TOUCHED, SCORED, REFERENCES, FLOAT_BLOCKS, PATIENCE, SIFTED, UNSIFTED, WORK, COUNTS = range(10)
