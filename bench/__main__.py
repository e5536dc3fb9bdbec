"""Measures Tensmith against other runtimes. With no subcommand, it runs `speed`."""

import subprocess
import sys
from argparse import ArgumentDefaultsHelpFormatter, ArgumentParser
from pathlib import Path

from bench.commands import (
    bandwidth,
    chart,
    compiling,
    dynamic,
    embedding,
    export,
    gpu,
    iree,
    matmul,
    parameters,
    pool,
    quantized,
    speed,
    startup,
    stream,
    tflite,
    xla,
)
from bench.engines.tensmith import TENSMITH
from bench.report import Report

COMMANDS = [
    speed,
    quantized,
    tflite,
    iree,
    xla,
    matmul,
    bandwidth,
    dynamic,
    stream,
    compiling,
    startup,
    pool,
    parameters,
    embedding,
    gpu,
    chart,
    export,
]


def main(words: list[str]) -> int:
    parser = ArgumentParser("python -m bench", description=__doc__)
    subparsers = parser.add_subparsers(required=True, metavar="COMMAND")
    for command in COMMANDS:
        subparser = subparsers.add_parser(
            command.__name__.rpartition(".")[2],
            help=str(command.__doc__).partition("\n")[0],
            description=command.__doc__,
            formatter_class=ArgumentDefaultsHelpFormatter,
        )
        command.configure(subparser)
        if command is not chart:
            subparser.add_argument("--json", type=Path, help="also write the results to this file")
        subparser.set_defaults(run=command.run, json=None)
    if not words or (words[0].startswith("-") and words[0] not in ("-h", "--help")):
        words = ["speed", *words]
    args = parser.parse_args(words)

    report = Report()
    try:
        args.run(args, report)
        if report.tables:
            print(report.markdown())
        if args.json:
            args.json.write_text(report.json())
    except subprocess.CalledProcessError as error:
        sys.exit(f"{error.stderr}{error}")
    except OSError as error:
        sys.exit(str(error))
    # A peer's failure is a finding; ours is a fault.
    return int(any(failure.engine.startswith(TENSMITH.name) for failure in report.failures))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
