"""Worker processes that never outlive kfix, and whose death loses no answer."""

from __future__ import annotations

import gc
import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Generator, Sequence
from contextlib import suppress
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from typing import Any, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


def in_processes(
    function: Callable[[Item], Result], items: Sequence[Item], order: Sequence[int], count: int
) -> Generator[Result, None, None]:
    """`map(function, items)`, begun in `order`. What no worker answers is computed here."""
    workers: dict[Any, BaseProcess] = {}
    waiting, busy, done = list(reversed(order)), dict[Any, int](), dict[int, Result]()

    def hand_out(pipe: Connection) -> None:
        if waiting:
            number = waiting.pop()
            with suppress(OSError):
                pipe.send(items[number])
                busy[pipe] = number

    try:
        with suppress(OSError):  # the system may allow fewer processes, or none
            for _ in range(count):
                pipe, process = _start(function)
                workers[pipe] = process
        for pipe in workers:
            hand_out(pipe)
        for wanted, item in enumerate(items):
            while wanted not in done and busy:
                ready = wait(list(busy))
                for pipe in [pipe for pipe in busy if pipe in ready]:
                    number = busy.pop(pipe)
                    with suppress(EOFError, OSError):
                        done[number] = pipe.recv()
                        hand_out(pipe)
            yield done.pop(wanted) if wanted in done else function(item)
    finally:
        for pipe, process in workers.items():
            process.kill()
            process.join()
            pipe.close()


def _start(function: Callable[[Any], object]) -> tuple[Any, BaseProcess]:
    may_fork = sys.platform == "linux" and threading.active_count() == 1
    context: Any = multiprocessing.get_context("fork" if may_fork else "spawn")
    ours, theirs = context.Pipe()
    with theirs:
        process = context.Process(
            target=_serve, args=(function, theirs, gc.get_threshold()), daemon=True
        )
        process.start()
    return ours, process


def _serve(function: Callable[[Any], object], pipe: Connection, threshold: Sequence[int]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent answers Ctrl-C for all
    gc.set_threshold(*threshold)
    gc.freeze()  # a collection would copy every page that the parent left
    threading.Thread(target=_end_with_parent, daemon=True).start()
    with suppress(Exception):  # the parent meets the same fault, and reports it in order
        while True:
            pipe.send(function(pipe.recv()))


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
