"""Numbers and names as a reader wants to see them."""

import math

_LONGEST_NAME = 48
_STOP_REASONS = {
    "converged": "no point moved",
    "tol": "the centers came to rest",
    "min_improvement": "WCSS stopped improving",
    "max_iter": "stopped at the limit",
}


def number(value: float, digits: int = 4) -> str:
    """With thousands separators, and in scientific form only when very large or small."""
    if not math.isfinite(value):
        return "\N{EN DASH}"
    if value == 0:
        return "0"
    if not 1e-4 <= abs(value) < 10.0 ** max(digits, 9):
        return f"{value:.{digits}g}"
    decimals = max(0, digits - 1 - math.floor(math.log10(abs(value))))
    text = f"{value:,.{decimals}f}"
    return text.rstrip("0").rstrip(".") if decimals else text


def measurement(value: float, spread: float) -> str:
    """With enough digits to tell apart values that lie `spread` apart, such as timestamps, and no more."""
    if value and spread and math.isfinite(ratio := abs(value / spread)) and ratio > 10:
        return number(value, min(17, 3 + int(math.log10(ratio))))
    return number(round(value, 3 - math.floor(math.log10(spread))) if 0 < spread < math.inf else value)


def whole(value: int) -> str:
    return f"{value:,}"


def percent(share: float) -> str:
    if not math.isfinite(share):
        return "\N{EN DASH}"
    return f"{share:.1%}" if share == 0 or 0.01 <= share < 10 else f"{number(100 * share, 2)}%"


def duration(seconds: float) -> str:
    return f"{number(seconds * 1000, 3)} ms" if seconds < 1 else f"{number(seconds, 3)} s"


def stop_reason(code: str) -> str:
    return _STOP_REASONS.get(code) or name(code)


def name(text: str, longest: int = _LONGEST_NAME) -> str:
    """A user's text on one line, cut in the middle, and without the control characters that SVG forbids."""
    if len(text) > longest:
        text = f"{text[: longest // 2]}\N{HORIZONTAL ELLIPSIS}{text[-(longest // 2 - 1) :]}"
    return "".join(letter if letter.isprintable() else " " for letter in text)
