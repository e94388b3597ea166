"""Hand batches of replicates to processes on this machine, or to the user's executor."""

import multiprocessing
import os
import pickle
import threading
import time
import warnings
from collections import deque
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Executor, Future, wait
from functools import cache
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Protocol

import cloudpickle
import loky

from pointpost.process import one_thread
from pointpost.results.study.records import Records

type Batches = Generator[tuple[range, Records]]

# Starting a worker takes about this many seconds, most of them importing PyMC.
START_UP = 4.0

# An executor does not say how many workers it has. This many batches keep that many busy.
IN_FLIGHT = 128

_IDLE_SECONDS = 60
_MOST_RESTARTS = 3
_THREAD_LIMITS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")

_this_thread = threading.local()


class Replicator(Protocol):
    """It is made from its `design` alone, which is all that workers are sent."""

    design: Any

    def __call__(self, numbers: range) -> Records: ...


def run_batch(design: bytes | Path, start: int, stop: int) -> Records:
    """What a worker runs. It builds the model once, and keeps it for the next batch."""
    with one_thread():
        if getattr(_this_thread, "design", None) != design:
            pickled = design.read_bytes() if isinstance(design, Path) else design
            kind, unpickled = pickle.loads(pickled)
            _this_thread.replicates, _this_thread.design = kind(unpickled), design
        return _this_thread.replicates(range(start, stop))


def _pickled(replicates: Replicator) -> bytes:
    return cloudpickle.dumps((type(replicates), replicates.design))


def on_executor(
    executor: Executor, replicates: Replicator, batches: Sequence[range], workers: int | None
) -> Batches:
    """Each batch once, as it finishes. The executor is left running."""
    design, waiting = _shared(executor, _pickled(replicates)), deque(batches)
    running: dict[Future[Records], range] = {}
    try:
        with one_thread():
            while waiting or running:
                while waiting and len(running) < (2 * workers if workers else IN_FLIGHT):
                    batch = waiting.popleft()
                    running[executor.submit(run_batch, design, batch.start, batch.stop)] = batch
                finished = wait(running, return_when=FIRST_COMPLETED).done
                for future in sorted(finished, key=_has_failed):
                    yield running.pop(future), future.result()
    finally:
        for future in running:
            future.cancel()


def _shared(executor: Executor, design: bytes) -> Any:
    """What to pass with each batch. On Dask that is a future, which each worker fetches once.

    It is a task's result and not scattered data, so that it outlives any worker.
    """
    # Dask's executor has no public way to its client.
    if (client := getattr(executor, "_client", None)) is None:
        return design
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        return client.submit(bytes, design, pure=False)


def _has_failed(future: Future[Records]) -> bool:
    return future.cancelled() or future.exception() is not None


class LocalWorkers:
    """This process and one more for each other core. It works while they start."""

    def __init__(self, cores: int | None) -> None:
        # A worker of a multiprocessing.Pool may start no processes, and its cores are shared out.
        alone = multiprocessing.current_process().daemon
        self._count = 0 if alone else (cores or loky.cpu_count()) - 1
        self._pool: Executor | None = None
        self._greetings: list[Future[None]] = []
        self._running: dict[Future[Records], range] = {}
        self._restarts = 0

    def start_for(self, seconds: float) -> None:
        """Start the other processes, unless this much work would be over before they could help."""
        if self._pool is None and self._count and seconds > START_UP:
            self._pool = loky.get_reusable_executor(
                self._count,
                timeout=_IDLE_SECONDS,
                initializer=_follow,
                initargs=(os.getpid(),),
                env=dict.fromkeys(_THREAD_LIMITS, "1"),
            )
            self._greetings = [self._pool.submit(_greet) for _ in range(self._count)]

    def run(self, replicates: Replicator, batches: Sequence[range]) -> Batches:
        """Each batch once, as it finishes."""
        waiting, began, own = deque(batches), time.monotonic(), 0
        folder = TemporaryDirectory(prefix="pointpost-")

        @cache
        def design() -> Path:
            """Workers read the model and its data once, from a file."""
            (file := Path(folder.name, "design")).write_bytes(_pickled(replicates))
            return file

        try:
            while waiting or self._running:
                try:
                    self._hand_out(design, waiting)
                    if waiting:
                        batch = waiting.popleft()
                        yield batch, replicates(batch)
                        own += 1
                        self.start_for((time.monotonic() - began) / own * (len(waiting) - 1))
                    else:
                        wait(self._running, return_when=FIRST_COMPLETED)
                    for future in sorted(filter(Future.done, self._running), key=_has_failed):
                        records = future.result()
                        yield self._running.pop(future), records
                except BrokenExecutor:
                    self._recover(waiting)
        finally:
            if self._running and self._pool is not None:
                self._pool.shutdown(kill_workers=True)  # type: ignore[call-arg]
            folder.cleanup()

    def _hand_out(self, design: Callable[[], Path], waiting: deque[range]) -> None:
        if self._pool is None or not any(map(Future.done, self._greetings)):
            return
        # Workers have batches queued to last while this process is busy, but fewer near the end.
        while len(waiting) > 1 and len(self._running) < min(4 * self._count, self._share(waiting)):
            future = self._pool.submit(run_batch, design(), waiting[0].start, waiting[0].stop)
            self._running[future] = waiting.popleft()

    def _share(self, waiting: deque[range]) -> int:
        """The workers' share of all the batches that are left."""
        return (len(waiting) + len(self._running)) * self._count // (self._count + 1)

    def _recover(self, waiting: deque[range]) -> None:
        """A worker died, perhaps for lack of memory. If that goes on, this process works alone."""
        waiting.extendleft(self._running.values())
        self._running, self._pool = {}, None
        self._restarts += 1
        if self._restarts >= _MOST_RESTARTS:
            self._count = 0


def _greet() -> None:
    """Done once a worker has made its slow imports."""
    import_module("pointpost.studies.replicates")


def _follow(parent: int) -> None:
    """End this worker when the study's process is killed."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
