"""Counts of bytes as people read them."""


def size_text(size: int) -> str:
    """Three significant digits in the largest unit that fits."""
    for unit, shift in (("TiB", 40), ("GiB", 30), ("MiB", 20), ("KiB", 10)):
        if (count := size / (1 << shift)) >= 1:
            return f"{count:.3g} {unit}" if count < 999 else f"{count:,.0f} {unit}"
    return f"{size:,} bytes"
