"""`python step_times.py WORDS...` is `aiparse train WORDS...`, with more `timing` in metrics.json.

It has each stage's set-up and each iteration apart, and its start-up counts the first imports too.
"""

import sys
import time

from aiparse_hpc.cli.main import aiparse
from aiparse_hpc.parallel.launcher import cores
from aiparse_hpc.training import loop, run, stopping

IMPORT_SECONDS = time.process_time()


class TimedLoop(run.Loop):
    def run(self):
        self.world.meter._totals["compute_cpu_seconds"] += IMPORT_SECONDS
        # Chores go by the clock, which runs faster for ranks that share a core.
        crowding = max(1, self.world.size / len(cores()))
        stopping._WATCH_SECONDS *= crowding
        loop._STATUS_SECONDS *= crowding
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
