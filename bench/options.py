"""The flags that several subcommands share."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace

from bench.models import catalog
from bench.timing import Schedule


def positive(text: str) -> int:
    if not text.strip().isdecimal() or int(text) == 0:
        raise ArgumentTypeError(f"expected a positive whole number, got {text!r}")
    return int(text)


def _models(text: str) -> list[catalog.Model]:
    try:
        return catalog.select(text)
    except LookupError as error:
        raise ArgumentTypeError(str(error)) from None


def add_models(parser: ArgumentParser, default: str) -> None:
    groups = ", ".join(catalog.GROUPS)
    text = f"models, or the groups {groups}, separated by commas"
    parser.add_argument("--models", type=_models, default=default, help=text)


def add_threads(parser: ArgumentParser, default: str = "1,2") -> None:
    parser.add_argument(
        "--threads",
        type=lambda text: [positive(count) for count in text.split(",")],
        default=default,
        help="thread counts, separated by commas",
    )


def add_schedule(parser: ArgumentParser, seconds: float) -> None:
    parser.add_argument("--rounds", type=positive, default=5, help="turns for each contestant")
    parser.add_argument("--seconds", type=float, default=seconds, help="time to spend on each row")


def schedule(args: Namespace) -> Schedule:
    return Schedule(args.rounds, args.seconds)
