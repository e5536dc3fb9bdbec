"""Lists, builds, runs and compares Tensmith's benchmarks. See docs/benchmarking.md."""

import math
import os
import signal
import sys
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections import Counter
from collections.abc import Callable
from pathlib import Path

from bench import compare
from bench.definitions.keyed_json import read_json, to_json
from bench.definitions.suite import Suite
from bench.definitions.toml_files import read_toml
from bench.paths import ROOT, write_whole
from bench.records import SuiteError
from bench.report import manual, markdown, tables
from bench.report.page import page
from bench.results import Outcome, Results, Status, Table


def _suite(args: Namespace) -> Suite:
    files: list[Path] = args.definitions
    if not any(file.suffix.lower() == ".json" for file in files):
        suite = read_toml(files)
    elif len(files) == 1:
        suite = read_json(files[0])
    else:
        raise SuiteError("a JSON file is a whole suite, and goes with no other definitions")
    return suite.select(args.preset, args.models)


def _status(outcomes: list[Outcome]) -> int:
    counts = Counter(outcome.status for outcome in outcomes)
    print(", ".join(f"{counts[status]} {status.value}" for status in Status), file=sys.stderr)
    return int(counts[Status.FAILED] > 0)


def _list(args: Namespace) -> int:
    suite = _suite(args)
    if args.preset or args.models:
        unrun = (m for m in suite.modules if all(run.module != m for run in suite.runs))
        for identity, name in [(c.composite_id, c.name) for c in suite.runs] + [
            (m.composite_id, m.name) for m in unrun
        ]:
            print(identity[:12], name)
        for study in suite.studies:
            print("study".ljust(12), study)
        return 0
    table = Table("Presets")
    for name, preset in suite.presets.items():
        own = suite.select([name])
        table.rows.append(
            {
                "Preset": name,
                "Modules": len(own.modules),
                "Runs": len(own.runs),
                "About": preset.description,
            }
        )
    print(markdown.grid(table))
    return 0


def _export(args: Namespace) -> int:
    text = to_json(_suite(args))
    if args.out:
        write_whole(args.out, text)
    else:
        sys.stdout.write(text)
    return 0


def _build(args: Namespace) -> int:
    suite = _suite(args)
    from bench.running.runner import Options, Runner

    runner = Runner(suite, Options(args.mirror))
    for config, module in runner.build():
        print(config.composite_id[:12], module.file)
    return _status(runner.outcomes)


def _write_reports(results: Results, folder: Path) -> None:
    write_whole(folder / "report.md", markdown.report(results))
    write_whole(folder / "report.html", page(results))


def _run(args: Namespace) -> int:
    suite = _suite(args)
    from bench.running.runner import Options, Runner

    runner = Runner(suite, Options(args.mirror, args.gpu_id, args.seconds, args.rounds, args.peers))
    args.out.mkdir(parents=True, exist_ok=True)
    runner.run(args.out / "results.json")
    results = Results.load(args.out)
    _write_reports(results, args.out)
    print(markdown.sections([tables.summary(results), tables.problems(results)]))
    print(f"The report is {args.out / 'report.html'}")
    return _status(runner.outcomes)


def _compare(args: Namespace) -> int:
    old, new = Results.load(args.old), Results.load(args.new)
    if old.machine != new.machine:
        print("warning: these results are from different machines", file=sys.stderr)
    if not old.runs.keys() & new.runs.keys() and not old.modules.keys() & new.modules.keys():
        raise SuiteError(f"{args.old} and {args.new} have no benchmark in common")
    findings = compare.compare(old, new, args.threshold / 100)
    if shown := [each for each in findings if args.all or each.verdict is not compare.Verdict.SAME]:
        print(markdown.grid(compare.table_of(shown)), end="\n\n")
    counts = Counter(each.verdict.value for each in findings)
    print(", ".join(f"{count} {verdict}" for verdict, count in counts.items()))
    return int(any(each.verdict.is_regression for each in findings))


def _publish(args: Namespace) -> int:
    results = Results.load(args.results)
    places = list(manual.publish(read_toml(), results, args.root))
    if not places:
        raise SuiteError(f"{args.results} has no whole preset that the manual shows")
    manual.keep(results, args.root / f"docs/results/{args.name}.json")
    print("\n".join(places))
    return 0


def _at_least(least: int, kind: type[int] | type[float]) -> Callable[[str], float]:
    def number(text: str) -> float:
        if not least <= kind(text) < math.inf:
            raise ArgumentTypeError(f"expected at least {least}, got {text!r}")
        return kind(text)

    return number


def _names(text: str) -> list[str]:
    if not (names := [name.strip() for name in text.split(",") if name.strip()]):
        raise ArgumentTypeError("expected names, separated by commas")
    return names


def _parser() -> ArgumentParser:
    parser = ArgumentParser("tensmith-suite", description=__doc__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(action: Callable[[Namespace], int], about: str) -> ArgumentParser:
        own = commands.add_parser(action.__name__.strip("_"), help=about, description=about)
        own.set_defaults(action=action)
        return own

    def choosing(
        action: Callable[[Namespace], int], about: str, *, fetches: bool = False
    ) -> ArgumentParser:
        own = command(action, about)
        own.add_argument(
            "--preset",
            type=_names,
            action="extend",
            default=[],
            required=fetches,
            metavar="P,...",
            help="`list` shows them",
        )
        own.add_argument(
            "--models",
            type=_names,
            action="extend",
            default=[],
            metavar="M,...",
            help="only these models or tags",
        )
        own.add_argument(
            "--definitions",
            type=Path,
            action="append",
            default=[],
            metavar="FILE",
            help="TOML that extends the suite, or JSON from `export` that replaces it",
        )
        if fetches:
            own.add_argument(
                "--mirror", type=Path, metavar="DIR", help="a folder with copies of downloads"
            )
        return own

    choosing(_list, "list the presets, or the benchmarks in some")
    export = choosing(_export, "write the definitions as IREE's keyed JSON")
    export.add_argument(
        "-o", "--out", type=Path, metavar="FILE", help="by default, standard output"
    )
    choosing(_build, "fetch models and compile modules, for any device", fetches=True)

    run = choosing(_run, "check and time benchmarks, and write a report", fetches=True)
    run.add_argument(
        "--out", type=Path, required=True, metavar="DIR", help="a run resumes what it finds here"
    )
    run.add_argument(
        "--seconds", type=_at_least(0, float), help="for each row, in place of the preset's"
    )
    run.add_argument(
        "--rounds", type=_at_least(1, int), help="turns for each engine; by default, 5 to 40"
    )
    run.add_argument(
        "--gpu-id", type=_at_least(0, int), metavar="N", help="by default, the first that fits"
    )
    run.add_argument(
        "--no-peers", dest="peers", action="store_false", help="time only Tensmith and the control"
    )

    both = command(_compare, "tell changes from noise; exit with 1 on a regression")
    both.add_argument("old", type=Path, metavar="OLD", help="a results.json, or its folder")
    both.add_argument("new", type=Path, metavar="NEW")
    both.add_argument(
        "--threshold",
        type=_at_least(0, float),
        default=5,
        metavar="PERCENT",
        help="the least change that counts (5)",
    )
    both.add_argument("--all", action="store_true", help="list what is the same too")

    publish = command(_publish, "write results into docs/performance.md and the README")
    publish.add_argument(
        "results", type=Path, metavar="RESULTS", help="a results.json, or its folder"
    )
    publish.add_argument("--name", default="cpu", help="keeps them as docs/results/NAME.json (cpu)")
    publish.add_argument("--root", type=Path, default=ROOT, metavar="DIR", help="the checkout")
    return parser


def main(words: list[str]) -> int:
    args = _parser().parse_args(words)
    # So that being ended tidies up as Ctrl-C does.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        status: int = args.action(args)
        sys.stdout.flush()
        return status
    except KeyboardInterrupt:
        print("\ninterrupted; the same command goes on from here", file=sys.stderr)
        return 130
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except ModuleNotFoundError as error:
        print(
            f"error: this needs the package {error.name}, which `make bench` installs",
            file=sys.stderr,
        )
    except (SuiteError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
    return 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
