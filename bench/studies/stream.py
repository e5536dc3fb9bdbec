"""Throughput, tail latency and memory on a stream of changing shapes.

It sends MiniLM what an embedding service sees: 1 to 64 sentences padded to 8 to 512 tokens, both
log-uniform. Each engine has a process of its own, and they answer every request in turn. Memory is
the peak above that of the idle process; the largest request comes first, untimed, so a peak that
still grows afterwards is not bounded by the shapes.
"""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, field
from time import perf_counter
from typing import NamedTuple

import numpy as np

from bench.engines import Engine, Session
from bench.engines.onnx_runtimes import OnnxRuntime, OpenVino
from bench.engines.tensmith import Compiled, Tensmith
from bench.isolation import peak_bytes
from bench.models.catalog import select
from bench.models.inputs import Array, sentences
from bench.models.store import Workload, fetch
from bench.studies.study import Study, check
from bench.timing import settle

SMALLEST, LARGEST = (1, 8), (64, 512)
THREADS, REQUESTS = 2, 100


class Answer(NamedTuple):
    seconds: float
    megabytes: float
    embeddings: Array


@dataclass
class Server:
    engine: Engine
    process: ProcessPoolExecutor
    answers: list[Answer] = field(default_factory=list)


# The state of a server's process.
_session: Session
_idle_bytes: int


def _start(engine: Engine, workload: Workload) -> None:
    global _session, _idle_bytes
    engine.library()
    _idle_bytes = peak_bytes()
    _session = engine.load(workload, THREADS)


def _answer(request: list[Array]) -> Answer:
    start = perf_counter()
    [states] = _session(request)()
    seconds = perf_counter() - start
    settle()
    return Answer(seconds, (peak_bytes() - _idle_bytes) / 1e6, states[:, 0].copy())


def _serve(study: Study, requests: list[list[Array]]) -> list[Server]:
    """Returns the servers that answered every request as ONNX Runtime did."""
    workload, ours = fetch(select("minilm")[0]), Tensmith()
    ours.prepare(workload)
    with ExitStack() as processes:
        servers = []
        for engine in (OnnxRuntime(), OpenVino(), Compiled(ours.file)):
            process = processes.enter_context(
                ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
            )
            with study.attempt(engine.name, by_peer=engine.is_peer):
                process.submit(_start, engine, workload).result()
                servers.append(Server(engine, process))
        oracle = servers[0]
        for index, request in enumerate(requests):
            for server in servers:
                with study.attempt(server.engine.name, by_peer=server.engine.is_peer):
                    answer = server.process.submit(_answer, request).result()
                    if server is not oracle:
                        check([answer.embeddings], [oracle.answers[index].embeddings])
                    server.answers.append(answer)
            servers = [server for server in servers if len(server.answers) > index]
        return servers


def run(study: Study) -> None:
    random = np.random.default_rng(0)
    count = study.schedule.rounds or REQUESTS
    shapes = (
        np.exp(random.uniform(np.log(SMALLEST), np.log(LARGEST), (count, 2))).round().astype(int)
    )
    requests = [sentences(random, *shape, ragged=True) for shape in [LARGEST, *shapes]]

    rows = study.table(f"MiniLM on changing shapes, with {THREADS} threads")
    for server in reversed(_serve(study, requests)):
        first, *timed = server.answers
        seconds = np.array([answer.seconds for answer in timed])
        rows.append(
            {
                "Engine": server.engine.name,
                "Tokens/s": float(shapes.prod(axis=1).sum() / seconds.sum()),
                "Median ms": float(1e3 * np.percentile(seconds, 50)),
                "p99 ms": float(1e3 * np.percentile(seconds, 99)),
                "MB after the largest request": first.megabytes,
                "MB at the end": timed[-1].megabytes,
            }
        )
