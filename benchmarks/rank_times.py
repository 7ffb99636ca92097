"""`python rank_times.py FOLDER WORDS...` is `aiparse WORDS...`, and leaves each rank's costs there.

They are those of `timing` in metrics.json, but count from the start of the process.
"""

import json
import sys
import time
from pathlib import Path

from aiparse_hpc.cli.main import aiparse
from aiparse_hpc.parallel.current import current_world

folder = Path(sys.argv.pop(1))
try:
    aiparse()
finally:
    world = current_world()
    costs = world.meter.take()
    metered = sum(seconds for name, seconds in costs.items() if name.endswith("_cpu_seconds"))
    costs["compute_cpu_seconds"] += time.process_time() - metered
    (folder / f"{world.rank}.json").write_text(json.dumps(costs))
