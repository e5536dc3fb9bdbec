"""Threads, state and fork."""

import multiprocessing
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import tensmith

pytestmark = pytest.mark.filterwarnings("ignore:.*fork")

SQUARE = """
!T = tensor<256x256xf32>
func.func @main(%x: !T) -> !T {
  %y = stablehlo.dot %x, %x : (!T, !T) -> !T
  return %y : !T
}
"""
COUNTER = """
!T = tensor<i64>
ml_program.global private mutable @total(dense<100> : !T) : !T
func.func @add(%x: !T) -> !T {
  %old = ml_program.global_load @total : !T
  %new = arith.addi %old, %x : !T
  ml_program.global_store @total = %new : !T
  return %new : !T
}
func.func @read() -> !T {
  %total = ml_program.global_load @total : !T
  return %total : !T
}
"""


def filled(value):
    return np.full((256, 256), value, np.float32)


def test_threads_get_their_own_results():
    model = tensmith.compile(SQUARE)
    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(lambda n: np.unique(model(filled(n))).tolist(), range(64)))
    assert results == [[256 * n * n] for n in range(64)]


def test_a_call_releases_the_gil():
    """With no switch by time, the other thread can run only while this one is in a call."""
    model, x, go, ran = tensmith.compile(SQUARE), filled(1), threading.Event(), []
    out = model(x)
    thread = threading.Thread(target=lambda: go.wait() and ran.append(True))
    thread.start()
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)
    try:
        go.set()
        assert any(model(x, out=out) is out and ran for _ in range(20_000))
    finally:
        sys.setswitchinterval(interval)
        thread.join()


def test_a_future_gives_the_result_or_the_error():
    model = tensmith.compile(SQUARE)
    assert model.submit(filled(2)).result()[0, 0] == 1024
    with pytest.raises(ValueError, match='input "arg0"'):
        model.submit(filled(2)[:3]).result()


def test_functions_share_state_and_contexts_do_not():
    model = tensmith.compile(COUNTER)
    assert model.functions == ("add", "read")
    with pytest.raises(LookupError, match='"add", "read"'):
        model()
    other = model["add"].new_context()
    assert [model["add"](1), other(20), model["read"](), other["read"]()] == [101, 120, 101, 120]


def test_calls_with_state_take_turns():
    add = tensmith.compile(COUNTER)["add"]
    with ThreadPoolExecutor(8) as pool:
        totals = list(pool.map(lambda _: int(add(1)), range(2000)))
    assert sorted(totals) == list(range(101, 2101))
    futures = [add.submit(1) for _ in range(200)]
    assert [future.result() for future in futures] == list(range(2101, 2301))


def in_child(work):
    context = multiprocessing.get_context("fork")
    answers = context.Queue()
    child = context.Process(target=lambda: answers.put(work()), daemon=True)
    child.start()
    try:
        return answers.get(timeout=60)
    finally:
        child.kill()
        child.join()


def test_a_forked_worker_gets_threads_even_if_the_parent_was_in_a_call():
    model, stop = tensmith.compile(SQUARE), threading.Event()
    model.submit(filled(1)).result()

    def keep_calling():
        while not stop.is_set():
            model(filled(1))

    def serve():
        first = model(filled(2))[0, 0]
        threads = len(list(Path("/proc/self/task").iterdir()))
        return first, threads, model.submit(filled(3)).result()[0, 0]

    busy = threading.Thread(target=keep_calling)
    busy.start()
    try:
        for _ in range(5):
            assert in_child(serve) == (1024, model.threads, 2304)
    finally:
        stop.set()
        busy.join()


def test_a_forked_worker_keeps_the_state_and_can_compile():
    add = tensmith.compile(COUNTER)["add"]
    add(1)
    assert in_child(lambda: (add(1), tensmith.compile(COUNTER, cache=None)["read"]())) == (102, 100)
    assert add(0) == 101
