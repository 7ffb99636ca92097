"""The one training loop: progress, history, stopping and checkpoints for every model."""

import contextlib
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from math import inf
from typing import Any

import numpy as np

from aiparse_hpc.corpus.shares.writing import SMALL_BYTES, write_in_order
from aiparse_hpc.errors import AiparseError, Stopped
from aiparse_hpc.interfaces.recipe import Data, Recipe, StagePlan
from aiparse_hpc.interfaces.stage import Record, Stage
from aiparse_hpc.parallel.allocation import job_identity
from aiparse_hpc.parallel.world import World
from aiparse_hpc.training.checkpoint import Saved
from aiparse_hpc.training.display import Display, format_duration
from aiparse_hpc.training.folder import TEST, RunFolder
from aiparse_hpc.training.history import format_scores
from aiparse_hpc.training.stopping import REASONS, Stopper

_STATUS_SECONDS = 5.0
# The next stage may run out of memory, so a finished one is saved, unless it is as quick as this.
_UNSAVED_STAGE_SECONDS = 1.0
# Work is not broken off before it has taken this long, so even the shortest job gets a step done.
_UNBROKEN_SECONDS = 2.0


@dataclass
class Loop:
    """Runs on every rank. Only the root has a `folder`, and only its `saved` holds arrays."""

    world: World
    recipe: Recipe[Any]
    data: Data
    saved: Saved
    folder: RunFolder | None
    display: Display
    stopper: Stopper
    overwrote: bool
    hosts: dict[str, int]
    _timing: dict[str, list[dict[str, float]]] = field(default_factory=dict)
    _last_save: float = field(default_factory=time.monotonic)
    _last_status: float = field(default_factory=time.monotonic)
    # When the present step began, when it last paused, and the stage's progress at the last save.
    _step_began: float = 0.0
    _paused: float = 0.0
    _saved_progress: float = -1.0

    def run(self) -> None:
        plans = self.recipe.stages()
        started = self.world.broadcast(len(self.saved.trained))
        for plan in plans[:started]:
            self.saved.trained.setdefault(plan.name, {})
        self._write(lambda folder: self._write_status(folder, "running"))
        self._note_timing("start-up")
        for index in range(max(started - 1, 0), len(plans)):
            self._run_stage(plans[index], resumed=index < started, last=index == len(plans) - 1)
        self._finish(plans[-1].name)

    def _run_stage(self, plan: StagePlan, resumed: bool, last: bool) -> None:
        saved, name = self.saved, plan.name
        model = saved.trained.pop(name, {})
        saved.scores = {k: scores for k, scores in saved.scores.items() if k not in (name, TEST)}
        earlier = {key: arrays if self.folder else {} for key, arrays in saved.trained.items()}
        stage = plan.build(self.world, self.data, earlier)
        if resumed:
            stage.restore(model, saved.state)
            self.display.say(f"resuming {name} at {stage.progress:.0%}")
        model, saved.state = {}, {}
        stage.pause = partial(self._pause, name, stage)
        self._saved_progress = stage.progress if resumed else -1.0
        self.display.begin_stage(name, stage.progress)
        while not stage.finished:
            self._step(name, stage, last)
        self.display.end_stage()
        saved.progress["seconds_into_step"] = 0.0  # A teacher's steps end in no record.
        self._step_began = self._paused = time.monotonic()
        if scores := self.recipe.scores(stage, self.data):
            saved.scores[name] = scores
            for row in saved.history.stage(name)[-1:]:
                row |= scores | row  # A parser's last epoch keeps its own scores, not the best's.
            self.display.say(f"{name}: {format_scores(scores)}")
        if last:
            self._write_outputs(name, stage)
        with self.world.meter.during("checkpoint"):
            saved.trained[name], saved.state = stage.model(), stage.state() if last else {}
        vars(stage).clear()  # Reference cycles would keep the stage's tables in memory.
        if not last:
            self._note_timing(name)

    def _step(self, name: str, stage: Stage, last: bool) -> None:
        self._step_began = self._paused = time.monotonic()
        record = stage.step()
        self._record(name, stage, record, has_advanced=True)
        if record and self.recipe.settings.checkpoint.snapshots:
            self._save(name, stage, RunFolder.write_snapshot)
        if last and stage.finished:
            return
        every = self.recipe.settings.checkpoint.every
        every = min(every, _UNSAVED_STAGE_SECONDS if stage.finished else inf)
        self._act(name, stage, *self._agree(self._own_reason(), every))

    def _pause(self, name: str, stage: Stage) -> None:
        """What happens between two steps, in the middle of one."""
        has_advanced = stage.progress > self._saved_progress
        self._record(name, stage, None, has_advanced)
        every = self.recipe.settings.checkpoint.every
        # A checkpoint is smaller between two steps, so a short step is finished first.
        if not has_advanced or time.monotonic() - self._step_began < every / 2:
            every = inf
        self._act(name, stage, *self._agree(self._reason_to_break(), every))
        self._paused = time.monotonic()

    def _act(self, name: str, stage: Stage, reason: str, checkpoint_due: bool) -> None:
        if reason or checkpoint_due:
            self._save(name, stage, RunFolder.write_checkpoint)
            self._last_save, self._saved_progress = time.monotonic(), stage.progress
        if reason:
            self._note_timing(name)
            self._write(lambda folder: self._write_status(folder, "stopped", reason=reason))
            again = "the same command" + ", without --overwrite," * self.overwrote
            raise Stopped(f"stopped by {reason} with a checkpoint; run {again} to continue")
        if self.folder and time.monotonic() - self._last_status > _STATUS_SECONDS:
            with contextlib.suppress(AiparseError):  # The next checkpoint reports any trouble.
                self._write_status(self.folder, "running")

    def _record(self, name: str, stage: Stage, record: Record | None, has_advanced: bool) -> None:
        history, progress, row = self.saved.history, self.saved.progress, None
        seconds = time.monotonic() - self._paused
        self.stopper.note_step(seconds)
        seconds += progress.get("seconds_into_step", 0.0)
        if record:
            follows = history and history[-1]["stage"] == name
            row = {
                "stage": name,
                "step": history[-1]["step"] + 1 if follows else stage.first_step,
                "objective": float(record.objective),
                "evaluations": int(record.evaluations),
                "seconds": round(seconds, 6),
                **{score: float(value) for score, value in record.scores.items()},
            }
            history.append(row)
        progress |= {
            "stage": name,
            "stage_progress": float(stage.progress),
            "work_done": progress.get("work_done", 0) + has_advanced,
            "seconds_into_step": 0.0 if record else seconds,
        }
        self.display.show_step(float(stage.progress), row)

    def _own_reason(self) -> str:
        """The first of REASONS that this rank has, if any."""
        request = self.folder and self.folder.lease.stop_request
        own = (self.stopper.reason(self.recipe.settings.walltime), request)
        return next((reason for reason in REASONS if reason in own), "")

    def _reason_to_break(self) -> str:
        return (
            self._own_reason() if time.monotonic() - self._step_began >= _UNBROKEN_SECONDS else ""
        )

    def _agree(self, own_reason: str, every: float) -> tuple[str, bool]:
        """Why to stop, if any rank has a reason, and whether the root's clock asks for a save."""
        due = self.world.is_root and time.monotonic() - self._last_save >= every
        votes = [*(reason == own_reason for reason in REASONS), due]
        *stops, checkpoint_due = self.world.sum(np.array(votes, np.int64))
        reason = next((reason for reason, stop in zip(REASONS, stops, strict=True) if stop), "")
        return reason, bool(checkpoint_due)

    def _save(self, name: str, stage: Stage, write: Callable[[RunFolder, Saved], None]) -> None:
        begin = time.monotonic()
        with self.world.meter.during("checkpoint"):
            trained = self.saved.trained | {name: stage.model()}
            saved = replace(self.saved, trained=trained, state=stage.state())
        self._write(lambda folder: write(folder, saved))
        self.stopper.note_save(time.monotonic() - begin)

    def _write_outputs(self, name: str, stage: Stage) -> None:
        try:
            with self.world.meter.during("checkpoint"):
                self._write_extra_files(stage)
        except Stopped as stop:
            self._act(name, stage, str(stop), checkpoint_due=True)
        except AiparseError:
            self._save(name, stage, RunFolder.write_checkpoint)  # There may be room for that.
            raise

    def _finish(self, name: str) -> None:
        """The last stage is gone by now, which leaves its memory to the model's file."""
        self._conclude(name)
        self._note_timing(name)
        self.saved.progress["stage_progress"] = 1.0
        self._write(lambda folder: self._write_status(folder, "finished"))
        elapsed = format_duration(self.stopper.elapsed)
        self.display.say(f"finished in {elapsed}; the model is in {self.recipe.settings.output}")

    def _conclude(self, name: str) -> None:
        world, saved, trained = self.world, self.saved, self.saved.trained
        trained[name] = trained[name] | self.recipe.conclude(world, self.data, trained)
        if scores := self.recipe.test_scores(world, self.data, trained):
            saved.scores[TEST] = scores
            self.display.say(f"test: {format_scores(scores)}")
        lasting = {plan.name: plan.lasting(trained[plan.name]) for plan in self.recipe.stages()}
        self._write(lambda folder: folder.write_results(saved, lasting))

    def _write_extra_files(self, stage: Stage) -> None:
        def vouch(crc: int) -> None:
            """A file that bears no mark is on record as ours before it appears."""
            self.saved.progress.setdefault("checksums", []).append(crc)
            self._write(lambda folder: self._write_status(folder, "running"))

        self._step_began = time.monotonic()
        for name, output in self.recipe.extra_files(stage, self.data).items():
            if output.size > SMALL_BYTES:
                output = output._replace(blocks=self._until_stopped(output.blocks))
            write_in_order(self.world, self.recipe.settings.output / name, output, vouch)

    def _until_stopped(self, blocks: Iterable[bytes]) -> Iterator[bytes]:
        for block in blocks:
            if reason := self._reason_to_break():
                raise Stopped(reason)
            yield block

    def _write(self, action: Callable[[RunFolder], None]) -> None:
        self.world.on_root(lambda: action(self.folder) if self.folder else None, "checkpoint")

    def _note_timing(self, name: str) -> None:
        self._timing[name] = self.world.gather(self.world.meter.take())

    def _write_status(self, folder: RunFolder, status: str, **details: Any) -> None:
        details |= {"ranks": self.world.size, "seconds": round(self.stopper.elapsed, 3)}
        details |= {"hosts": self.hosts, **job_identity()}
        details["skipped_sentences"] = self.recipe.skipped
        details["sizes"] = self.recipe.sizes
        folder.write_status(self.saved, status, **details, timing=self._timing)
        self._last_status = time.monotonic()
