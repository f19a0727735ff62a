"""Progress bars on standard error."""

import sys

from tqdm.auto import tqdm


def bar(label: str, total: int, done: int = 0, unit: str = "steps", show: bool = True) -> tqdm:
    return tqdm(
        desc=label,
        total=total,
        initial=done,
        unit=f" {unit}",
        unit_scale=total > 1000,
        disable=not show,
        dynamic_ncols=True,
        mininterval=0.2 if sys.stderr.isatty() else 10,  # Keeps log files short.
    )
