"""Latency of int8 models against ONNX Runtime and OpenVINO, and against our own f32.

An error is the root mean square of the difference from the f32 model's results, over theirs. The
reference is ONNX Runtime with its optimizations off, which computes what the file says.
"""

from argparse import ArgumentParser, Namespace

from bench import options
from bench.accuracy import rms_error
from bench.contest import Outcome, attempt
from bench.engines import Call
from bench.engines.peers import PEERS, OnnxRuntime
from bench.engines.tensmith import TENSMITH
from bench.models.catalog import Quantized
from bench.models.store import fetch
from bench.report import Report, ratio
from bench.timing import take_turns

TITLE = "Latency in int8"
F32 = f"{TENSMITH.name} f32"
# Roundings that fall the other way move a deep network's results about as far as quantizing did.
MOST_ERROR_OVER_REFERENCE = 1.25


def configure(parser: ArgumentParser) -> None:
    options.add_models(parser, "int8")
    options.add_threads(parser)
    options.add_schedule(parser, seconds=6)


def run(args: Namespace, report: Report) -> None:
    engines = [TENSMITH, *PEERS]
    table = report.table(TITLE)
    for model in args.models:
        if not isinstance(model.source, Quantized):
            raise OSError(f"{model.name} is not quantized")
        workload, original = fetch(model), fetch(model.source.original)
        inputs = workload.load_inputs()
        exact = OnnxRuntime().load(original.onnx, 1)(inputs)()
        expected = rms_error(OnnxRuntime(optimized=False).load(workload.onnx, 1)(inputs)(), exact)
        for threads in args.threads:
            outcome = Outcome()
            calls: dict[str, Call] = {}
            for engine in engines:
                with attempt(report, engine, model.name):
                    call = engine.load(engine.prepare(workload), threads)(inputs)
                    error = outcome.errors[engine.name] = rms_error(call(), exact)
                    # A peer whose sums saturate is still timed.
                    if engine is TENSMITH and error > MOST_ERROR_OVER_REFERENCE * expected:
                        raise ValueError(f"its error is {error:.2g}, for {expected:.2g} expected")
                    calls[engine.name] = call
            calls[F32] = TENSMITH.load(TENSMITH.prepare(original), threads)(inputs)
            outcome.turns = take_turns(calls, options.schedule(args))
            table.add(
                {
                    "model": model.name,
                    "threads": threads,
                    **outcome.columns(engines),
                    "speedup": outcome.speedup(TENSMITH.name, PEERS),
                    "over our f32": ratio(outcome.ms(F32), outcome.ms(TENSMITH.name)),
                    "reference error": expected,
                    **{f"{name} error": error for name, error in outcome.errors.items()},
                }
            )
    report.summarize(table, "speedup")
