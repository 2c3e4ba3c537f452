"""The checkpoints of other runs that had the same result path. A mistyped command must not cost their work."""

import math
from pathlib import Path

from peermeans.launch.failures import say
from peermeans.launch.fitting import checkpoint

PLACES = 3


def bring_forward(path: Path, origin: checkpoint.Origin) -> None:
    """Put the checkpoint of this origin at `path`, if there is one, and set aside any that would be lost there."""
    places = [path.with_suffix(f".kept-{number}{path.suffix}") for number in range(1, PLACES + 1)]
    own = next((place for place in places if place.exists() and _objection(place, origin) is None), None)
    if path.exists():
        if (objection := _objection(path, origin)) is None:
            return
        if isinstance(objection, checkpoint.DamagedError):
            say(f"the checkpoint {path} {objection}, and is passed over")
            path.unlink()
        else:
            place = min((place for place in places if place != own), key=_seconds_of_work)
            displaced = ", in place of a shorter run's," if place.exists() else ""
            path.replace(place)
            say(f"the checkpoint {path} {objection}; it is kept as {place}{displaced} for its own command to resume")
    if own is not None:
        own.replace(path)


def _objection(path: Path, origin: checkpoint.Origin) -> checkpoint.UnusableError | None:
    try:
        found, _ = checkpoint.read(path)
    except checkpoint.UnusableError as reason:
        return reason
    if found == origin:
        return None
    return checkpoint.UnusableError(
        f"belongs to other {'settings' if found.data == origin.data else 'data or columns'}"
    )


def _seconds_of_work(path: Path) -> float:
    try:
        return float(checkpoint.read(path)[1]["history.seconds"][-1])
    except checkpoint.DamagedError:  # or absent
        return -math.inf
    except checkpoint.UnusableError:  # another release's
        return math.inf
