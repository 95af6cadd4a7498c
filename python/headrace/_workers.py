"""Running the workbench's commands on a `concurrent.futures` executor."""

import copyreg
import fcntl
import os
import pickle
import secrets
import tempfile
import threading
from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, NamedTuple

from . import _definitions, _native
from ._errors import FailedPreconditionError
from ._graph import Graph

_IMPORT = secrets.token_hex(8)


class Job(NamedTuple):
    work: Callable[[], Any]
    needs: Collection[str] = ()  # names of passes and ops
    is_timing: bool = False


def _unpickle_graph(text: str, signatures: Any, path: str | None, pass_report: Any) -> Graph:
    graph = Graph.from_text(text)
    graph._path, graph.pass_report = path, pass_report
    for name, (inputs, outputs) in signatures.items():
        graph._add_signature(name, inputs, outputs)
    return graph


def _pickle_graph(graph: Graph) -> Any:
    """As .hr text, the one format that keeps fused and user-defined ops as they are."""
    signatures = {
        name: [{key: item.name for key, item in side.items()} for side in (inputs, outputs)]
        for name, (inputs, outputs) in graph.signatures.items()
    }
    return _unpickle_graph, (graph.to_text(), signatures, graph._path, graph.pass_report)


copyreg.pickle(Graph, _pickle_graph)


def _this_process() -> tuple[str, int]:
    return _IMPORT, os.getpid()


@contextmanager
def _turn_on_this_machine(is_timing: bool) -> Iterator[None]:
    """A timing runs alone. The lock is a file's, since the workers of a machine share its cores."""
    path = os.path.join(tempfile.gettempdir(), f"headrace-timing-{os.getuid()}.lock")
    lock = os.open(path, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o600)
    try:
        fcntl.flock(lock, fcntl.LOCK_EX if is_timing else fcntl.LOCK_SH)
        _native.hide_progress(True)
        yield
    finally:
        _native.hide_progress(False)
        fcntl.flock(lock, fcntl.LOCK_UN)  # closing is not enough if the process has forked
        os.close(lock)


class _Worker:
    """Has the definitions of one call at a time, however many threads run its jobs."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._call = ""
        self._running = 0
        self._problems: dict[str, str] = {}

    @contextmanager
    def serving(self, call: str, parcels: list[_definitions.Parcel]) -> Iterator[dict[str, str]]:
        with self._changed:
            self._changed.wait_for(lambda: self._call == call or self._running == 0)
            if self._call != call:
                self._call, self._problems = call, _definitions.unpack(parcels)
            self._running += 1
        try:
            yield self._problems
        finally:
            with self._changed:
                self._running -= 1
                self._changed.notify_all()


_worker = _Worker()


def _run_here(job: Job) -> Any:
    with _turn_on_this_machine(job.is_timing):
        return job.work()


class _Task:
    """A job as bytes, since its graph cannot be read before its ops are defined."""

    def __init__(self, job: Job, call: str, parcels: list[_definitions.Parcel]) -> None:
        self._needs, self._is_timing = job.needs, job.is_timing
        self._pickled = _definitions.dumps(job.work)
        self._sender, self._call, self._parcels = _this_process(), call, parcels
        self._identity = secrets.token_hex(8)  # or Dask would run equal tasks only once

    def run(self) -> Any:
        parcels = [] if self._sender == _this_process() else self._parcels
        with _worker.serving(self._call, parcels) as problems:
            # The worker may have an older definition, which must not be judged in its place.
            for name in problems.keys() & self._needs:
                raise FailedPreconditionError(problems[name])
            try:
                with _turn_on_this_machine(self._is_timing):
                    return pickle.loads(self._pickled)()
            except Exception as error:
                for problem in problems.values():
                    error.add_note(problem)
                raise


@contextmanager
def submitted(executor: Executor, jobs: Sequence[Job]) -> Iterator[list["Future[Any]"]]:
    """A future for each job, also for one that cannot be sent. Leaving cancels the unstarted."""
    if hasattr(executor, "get_executor"):  # a Dask client
        executor = executor.get_executor()
    if not hasattr(executor, "submit"):
        raise TypeError(f"expected a concurrent.futures executor, not {type(executor).__name__}")
    stays_here = isinstance(executor, ThreadPoolExecutor)
    call, parcels = secrets.token_hex(8), [] if stays_here else _definitions.pack()
    futures: list[Future[Any]] = []
    try:
        for job in jobs:
            if stays_here:
                futures.append(executor.submit(_run_here, job))
                continue
            try:
                futures.append(executor.submit(_Task.run, _Task(job, call, parcels)))
            except Exception as error:
                futures.append(Future())
                futures[-1].set_exception(error)
        yield futures
    finally:
        for future in futures:
            future.cancel()
