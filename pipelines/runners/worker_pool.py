"""Worker processes that fail a run when one of them dies, and that never outlive it.

The standard library's pools share one result pipe, and wait for ever if a worker is killed while it
writes to it. Here each worker has a pipe of its own, which closes when the worker does.
"""

import multiprocessing
import os
import signal
import sys
import threading
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from multiprocessing.connection import Connection, wait
from typing import Any

from threadshift.model.errors import JobError

# Forking saves each worker its own import of Beam, and is safe on Linux before we start any thread.
# Python counts the one that Arrow's jemalloc starts, which has its own fork handlers.
CONTEXT: Any = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)


class WorkerPool:
    def __init__(self, connections: list[Connection]) -> None:
        self._connections = connections

    def map[T](self, function: Callable[..., T], calls: Sequence[tuple[Any, ...]]) -> list[T]:
        """Results in the order of `calls`. The first failure is raised at once."""
        waiting, idle = list(enumerate(calls))[::-1], list(self._connections)
        busy: dict[Any, int] = {}
        results: dict[int, T] = {}
        while waiting or busy:
            with _death_fails_the_run():
                while waiting and idle:
                    connection = idle.pop()
                    busy[connection], arguments = waiting.pop()
                    connection.send((function, arguments))
                finished: Any = wait(self._connections)[0]
                result, error = finished.recv()
            if error:
                raise error
            results[busy.pop(finished)] = result
            idle.append(finished)
        return [results[index] for index in range(len(calls))]


class ThisProcess:
    def map[T](self, function: Callable[..., T], calls: Sequence[tuple[Any, ...]]) -> list[T]:
        return [function(*arguments) for arguments in calls]


Pool = WorkerPool | ThisProcess


@contextmanager
def _death_fails_the_run() -> Iterator[None]:
    try:
        yield
    except EOFError, OSError:
        raise JobError(
            "a worker process died, perhaps for want of memory; run the command again to resume"
        ) from None


@contextmanager
def worker_pool(size: int, prepare: Callable[[], None]) -> Iterator[WorkerPool]:
    processes, connections = [], []
    try:
        with stop_signals_held():  # A terminal signals the workers too, and a new one does not ignore it yet.
            for _ in range(size):
                ours, theirs = CONTEXT.Pipe()
                with theirs:
                    process = CONTEXT.Process(target=_serve, args=(theirs, prepare), daemon=True)
                    process.start()
                processes.append(process)
                connections.append(ours)
        yield WorkerPool(connections)
    finally:
        for process in processes:
            process.kill()
        for process, connection in zip(processes, connections, strict=True):
            process.join()
            connection.close()


@contextmanager
def stop_signals_held() -> Iterator[None]:
    before = signal.pthread_sigmask(signal.SIG_BLOCK, _STOP_SIGNALS)
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _serve(connection: Connection, prepare: Callable[[], None]) -> None:
    for number in _STOP_SIGNALS:
        signal.signal(number, signal.SIG_IGN)
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    prepare()
    try:
        while True:
            connection.send(_attempt(*connection.recv()))
    except EOFError, ConnectionError:
        os._exit(1)


def _attempt(function: Callable[..., Any], arguments: tuple[Any, ...]) -> tuple[Any, Exception | None]:
    try:
        return function(*arguments), None
    except Exception as error:
        if not isinstance(error, JobError | OSError):  # A bug of ours, and a traceback does not pickle.
            error.add_note("".join(traceback.format_tb(error.__traceback__)))
        return None, error


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
