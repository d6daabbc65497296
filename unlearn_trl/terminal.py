"""Progress bars and log messages, on standard error. Text from users and models is never read as markup."""

import logging
import math
import os
import re
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TypeVar

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, TextColumn, TimeElapsedColumn, TimeRemainingColumn
from rich.progress import Progress as Bar

logger = logging.getLogger(__name__)

STAGES = ("writing records", "training", "evaluating")

T = TypeVar("T")
R = TypeVar("R")
CHUNK = 32  # items between two updates of a bar, where the work is done in batches
LINE_EVERY = 6  # seconds between progress lines, where no terminal can redraw a bar
LONGEST_SILENCE = 9  # seconds, after which a line says that the work goes on

errors = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


def inert(text: str) -> str:
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]", lambda m: ascii(m[0])[1:-1], text)


def is_main() -> bool:
    return os.environ.get("RANK", "0") == "0"


class _Screen:
    written = -math.inf  # when the last line was
    progress: "Progress | None" = None  # the one that is under way
    stage = ""  # named beside each step, whose time left is only its own


class ConsoleHandler(logging.Handler):
    """Writes log messages above the progress bar, in the main process only."""

    def emit(self, record: logging.LogRecord) -> None:
        if is_main():
            _Screen.written = time.monotonic()
            errors.print(inert(self.format(record)))


@contextmanager
def never_silent() -> Iterator[None]:
    """Show that the work goes on through steps that report nothing for long, such as loading a large model."""
    began, over = time.monotonic(), threading.Event()
    enter_stage(STAGES[0])

    def watch() -> None:
        while not over.wait(LONGEST_SILENCE / 10):
            now, progress = time.monotonic(), _Screen.progress
            if now - max(_Screen.written, began) > LONGEST_SILENCE and (not progress or progress.bar.disable):
                doing = f"{progress.label}: {progress.done}/{progress.total}" if progress else _Screen.stage
                logger.info(f"{doing}, {_clock(now - began)} into the run")

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield
    finally:
        over.set()
        _Screen.stage = ""


def enter_stage(stage: str) -> None:
    _Screen.stage = f"Stage {STAGES.index(stage) + 1}/{len(STAGES)}, {stage}"


class Progress:
    """A bar on a terminal, and a line now and then elsewhere."""

    def __init__(self, label: str, total: int, done: int = 0) -> None:
        self.label, self.total, self.done = inert(label), total, done
        self.began = self.shown = self.updated = time.monotonic()
        columns = TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn(), TimeElapsedColumn()
        self.bar = Bar(
            *columns, TimeRemainingColumn(compact=True), TextColumn(_Screen.stage), console=errors,
            transient=True, get_time=time.monotonic, speed_estimate_period=math.inf,
            disable=not (errors.is_terminal and is_main()),
        )  # fmt: skip
        self.task = self.bar.add_task(self.label, total=total, completed=done)
        self.bar.advance(self.task, 0)  # rich measures the pace from its first sample
        self.outer, _Screen.progress = _Screen.progress, self
        if not self.bar.disable:
            self.bar.start()

    def update(self, done: int) -> None:
        # Results come in bursts, and the first of a burst bears its whole wait. So the estimate is the one before it.
        now, remaining = time.monotonic(), self.bar.tasks[0].time_remaining
        if self.bar.disable and now - self.shown > LINE_EVERY and done < self.total:
            left = f", about {_clock(max(remaining - (now - self.updated), 1))} left of this step" if remaining else ""
            self.shown = now
            logger.info(f"{self.label}: {done}/{self.total}{left}" + f" ({_Screen.stage})" * bool(_Screen.stage))
        self.done, self.updated = done, now
        self.bar.update(self.task, completed=done)

    def close(self) -> None:
        _Screen.progress = self.outer
        if not self.bar.disable:
            self.bar.stop()
        logger.info(f"{self.label}: {self.done}/{self.total} in {_clock(time.monotonic() - self.began)}")


def _clock(seconds: float) -> str:
    return f"{int(seconds // 60)}:{int(seconds % 60):02}"


def tracked(items: Iterable[T], label: str, total: int) -> Iterator[T]:
    progress = Progress(label, total)
    try:
        for done, item in enumerate(items, 1):
            yield item
            progress.update(done)
    finally:
        progress.close()


def in_chunks(work: Callable[[Sequence[T]], list[R]], items: Sequence[T], label: str) -> Iterator[R]:
    """Yield what `work` makes of each item, with a bar."""
    results = (result for i in range(0, len(items), CHUNK) for result in work(items[i : i + CHUNK]))
    return tracked(results, label, len(items))


@contextmanager
def step(label: str) -> Iterator[None]:
    """Show work that cannot be counted, such as loading a model, as a bar of one step."""
    progress = Progress(label, 1)
    try:
        yield
        progress.update(1)
    finally:
        progress.close()
