"""Throughput, tail latency and memory on a stream of changing shapes.

It sends MiniLM what an embedding service sees: 1 to 64 sentences padded to 8 to 512 tokens, both
log-uniform. Each engine has a process of its own, and they answer every request in turn. Memory is
the peak above that of the idle process; the largest request comes first, untimed, so a peak that
still grows afterwards is not bounded by the shapes.
"""

from argparse import ArgumentParser, Namespace
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, field
from time import perf_counter
from typing import NamedTuple

import numpy as np

from bench import options
from bench.contest import attempt, check
from bench.engines import Engine, Session
from bench.engines.peers import PEERS
from bench.engines.tensmith import TENSMITH
from bench.isolation import fresh_process, peak_megabytes
from bench.models.catalog import MINILM
from bench.models.inputs import Array, sentences
from bench.models.store import Workload, fetch
from bench.report import Report
from bench.timing import settle

SMALLEST, LARGEST = (1, 8), (64, 512)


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
_idle_megabytes: float


def _start(engine: Engine, workload: Workload, threads: int) -> None:
    global _session, _idle_megabytes
    engine.library()
    _idle_megabytes = peak_megabytes()
    _session = engine.load(engine.prepare(workload), threads)


def _answer(request: list[Array]) -> Answer:
    start = perf_counter()
    [states] = _session(request)()
    seconds = perf_counter() - start
    settle()
    return Answer(seconds, peak_megabytes() - _idle_megabytes, states[:, 0].copy())


def _serve(report: Report, requests: list[list[Array]], threads: int) -> list[Server]:
    """Returns the servers that answered every request as ONNX Runtime did."""
    workload = fetch(MINILM)
    with ExitStack() as processes:
        servers = []
        for engine in [*PEERS, TENSMITH]:
            process = processes.enter_context(fresh_process())
            with attempt(report, engine, workload.name):
                process.submit(_start, engine, workload, threads).result()
                servers.append(Server(engine, process))
        oracle = servers[0]
        for index, request in enumerate(requests):
            for server in servers:
                with attempt(report, server.engine, workload.name):
                    answer = server.process.submit(_answer, request).result()
                    if server is not oracle:
                        check([answer.embeddings], [oracle.answers[index].embeddings])
                    server.answers.append(answer)
            servers = [server for server in servers if len(server.answers) > index]
        return servers


def configure(parser: ArgumentParser) -> None:
    options.add_threads(parser, "2")
    parser.add_argument("--requests", type=options.positive, default=100, help="how many to time")


def run(args: Namespace, report: Report) -> None:
    random = np.random.default_rng(0)
    logs = random.uniform(np.log(SMALLEST), np.log(LARGEST), (args.requests, 2))
    shapes = np.exp(logs).round().astype(int)
    requests = [sentences(random, *shape, ragged=True) for shape in [LARGEST, *shapes]]

    table = report.table("Changing shapes")
    for threads in args.threads:
        for server in _serve(report, requests, threads):
            first, *timed = server.answers
            seconds = np.array([answer.seconds for answer in timed])
            table.add(
                {
                    "engine": server.engine.name,
                    "threads": threads,
                    "tokens/s": float(shapes.prod(axis=1).sum() / seconds.sum()),
                    "p50 ms": float(1e3 * np.percentile(seconds, 50)),
                    "p99 ms": float(1e3 * np.percentile(seconds, 99)),
                    "MB after the largest": first.megabytes,
                    "MB at the end": timed[-1].megabytes,
                }
            )
