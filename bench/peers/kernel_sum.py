"""Print the count and the nanoseconds of a trace's device work, found with orjson.

kernel_sum.py TRACE CATEGORY...
"""

import gc
import os
import sys
from pathlib import Path

import orjson


def main(trace: Path, categories: set[str]) -> None:
    # The collector would walk millions of objects that are no garbage, again and again.
    gc.disable()
    events = orjson.loads(trace.read_bytes())["traceEvents"]
    times = [
        round(max(event.get("dur", 0), 0) * 1000)
        for event in events
        if event.get("cat") in categories and event.get("ph") == "X"
    ]
    print(len(times), sum(times), flush=True)
    # Nor is freeing them part of the answer.
    os._exit(0)


if __name__ == "__main__":
    main(Path(sys.argv[1]), set(sys.argv[2:]))
