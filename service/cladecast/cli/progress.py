"""A progress bar over the bytes of some files."""

import contextlib
import shutil
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path


@contextlib.contextmanager
def progress_bar(paths: Sequence[Path]) -> Iterator[Callable[[int], object]]:
    """Yields a function to call with the bytes done since its last call. Shown on a terminal only."""
    if not sys.stderr.isatty():
        yield lambda _: None
        return
    from tqdm import tqdm

    total = sum(path.stat().st_size for path in paths) if all(path.is_file() for path in paths) else None
    width, height = shutil.get_terminal_size()  # Left to itself, tqdm draws nothing on a terminal of unknown size.
    with tqdm(total=total, unit="B", unit_scale=True, leave=False, ncols=width - 1, nrows=height) as bar:
        yield bar.update
