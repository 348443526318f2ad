"""Finding what only the garbage collector would free."""

import contextlib
import gc
from collections import Counter


@contextlib.contextmanager
def cycles():
    """Counts, by the full names of their classes, the objects that the block leaves in reference cycles."""
    found = Counter()
    gc.collect()
    gc.set_debug(gc.DEBUG_SAVEALL)
    try:
        yield found
        gc.collect()
        found.update(f"{type(each).__module__}.{type(each).__name__}" for each in gc.garbage)
    finally:
        gc.set_debug(0)
        gc.garbage.clear()
