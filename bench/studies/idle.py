"""How much of the CPU each engine's threads use when there is no work."""

from bench.engines.onnx_runtimes import OnnxRuntime, OpenVino
from bench.engines.tensmith import Tensmith
from bench.models.catalog import select
from bench.models.store import fetch
from bench.running.machine import cores
from bench.studies.study import Study
from bench.timing import busy_cores, settle


def run(study: Study) -> None:
    rows = study.table("Percent of a core in use after a call")
    for workload in map(fetch, select("mobilenet-v2", "minilm")):
        for engine in (Tensmith(), OnnxRuntime(), OpenVino()):
            with study.attempt(f"{engine.name} on {workload.name}", by_peer=engine.is_peer):
                engine.prepare(workload)
                call = engine.load(workload, cores())(workload.load_inputs())
                settle()
                call()
                shares = {"First 0.1 s": 100 * busy_cores(0.1), "Next 0.9 s": 100 * busy_cores(0.9)}
                rows.append({"Model": workload.name, "Engine": engine.name, **shares})
