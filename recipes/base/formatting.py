"""Numbers and lists as people read them."""

from collections.abc import Sequence

MISSING = "–"


def number(value: float | None, decimals: int = 3) -> str:
    if value is None:
        return MISSING
    return f"{value:.3g}" if abs(value) >= 1e7 and decimals else f"{value:,.{decimals}f}"


def perplexity(value: float | None) -> str:
    return number(value, 2 if value is not None and abs(value) < 1000 else 1)


def percent(share: float | None, decimals: int = 1) -> str:
    return MISSING if share is None else f"{share:.{decimals}%}"


def scaled(value: float | None, unit: str = "") -> str:
    """1.33M, or with a unit 1.33 MB."""
    if value is None:
        return MISSING
    power = next((power for power in range(6, 0, -1) if abs(value) >= 999.5 * 1000 ** (power - 1)), 0)
    return f"{value / 1000**power:.3g}{' ' * bool(unit)}{' kMGTPE'[power].strip()}{unit}"


def duration(seconds: float) -> str:
    if seconds < 0.995:
        return f"{seconds * 1000:.0f} ms"
    if seconds < 100:
        return f"{seconds:.1f} s" if seconds < 10 else f"{seconds:.0f} s"
    return f"{seconds / 60:.1f} min" if seconds < 6000 else f"{seconds / 3600:.1f} h"


def interval(ends: list[float] | None, signed: bool = False) -> str:
    if ends is None:
        return MISSING
    return " to ".join("+" * (signed and end > 0) + perplexity(end).replace("-", "−") for end in ends)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def joined_by(conjunction: str, words: Sequence[str]) -> str:
    *others, last = words
    return f"{', '.join(others)} {conjunction} {last}" if others else last


def some_of(names: Sequence[str], shown: int = 3) -> str:
    more = len(names) - shown
    return joined_by("and", [*names[:shown], f"{more:,} more"] if more > 1 else names or ["none"])
