"""`python step_times.py WORDS...` is `aiparse train WORDS...`, with more `timing` in metrics.json.

It has each stage's set-up and each iteration apart, and its start-up counts the first imports too.
"""

import sys
import time

from aiparse_hpc.cli.main import aiparse
from aiparse_hpc.parallel.current import current_world
from aiparse_hpc.training import run

IMPORT_SECONDS = time.process_time()


class TimedLoop(run.Loop):
    def run(self):
        current_world().meter._totals["compute_cpu_seconds"] += IMPORT_SECONDS
        super().run()

    def _step(self, name, stage, last):
        if f"{name} set-up" not in self._timing:
            self._note_timing(f"{name} set-up")
        rows = len(self.saved.history)
        super()._step(name, stage, last)
        if len(self.saved.history) > rows:
            self._note_timing(f"{name} {self.saved.history[-1]['step']}")


run.Loop = TimedLoop
sys.argv.insert(1, "train")
aiparse()
