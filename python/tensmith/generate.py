"""Streams text from a causal language model. Without a prompt, it chats on the terminal."""

import argparse
import signal
import sys
from collections.abc import Iterator
from typing import get_args

from tensmith._errors import Error

try:
    import transformers

    from tensmith._generator import Generator, Messages, Width
except ModuleNotFoundError as missing:
    missing.msg += '; generating text needs `pip install "tensmith[generate]"`'
    if __name__ == "__main__":
        sys.exit(f"error: {missing}")
    raise

__all__ = ["Generator"]


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("python -m tensmith.generate", description=__doc__)
    add = parser.add_argument
    add("model", help="a folder, or a name on the Hugging Face hub")
    add("prompt", nargs="?")
    add("--weights", type=str.lower, choices=get_args(Width), default="f32")
    add("--context", type=int, help="tokens in all (default: the model's, up to 4096)")
    add("--max-tokens", type=int, default=256, help="of each answer (default: 256)")
    add("--temperature", type=float, default=0, help="default: 0, the likeliest token each time")
    add("--top-p", type=float, default=1)
    add("--seed", type=int)
    add("--raw", action="store_true", help="continue the prompt, without a chat template")
    add("--target", default="cpu")
    add("--threads", type=int, default=0)
    return parser


def _typed_lines() -> Iterator[str]:
    try:
        while True:
            if line := input("> " if sys.stdin.isatty() else "").strip():
                yield line
    except EOFError:
        return


def _print_answer(generator: Generator, prompt: str | Messages, given: argparse.Namespace) -> str:
    options = {name: vars(given)[name] for name in ("max_tokens", "temperature", "top_p", "seed")}
    answer = ""
    for piece in generator.stream(prompt, **options):
        print(piece, end="", flush=True)
        answer += piece
    print(flush=True)
    if len(generator.encode(prompt)) + len(generator.encode(answer)) >= generator.context:
        print(f"note: the context of {generator.context} tokens is full", file=sys.stderr)
    return answer


def _run(given: argparse.Namespace) -> None:
    if not sys.stderr.isatty():
        transformers.logging.disable_progress_bar()
    generator = Generator(
        given.model,
        weights=given.weights,
        context=given.context,
        target=given.target,
        threads=given.threads,
    )
    messages: list[dict[str, str]] = []
    for prompt in _typed_lines() if given.prompt is None else [given.prompt]:
        if given.raw or not generator.tokenizer.chat_template:
            _print_answer(generator, prompt, given)
            continue
        messages.append({"role": "user", "content": prompt})
        messages.append({"role": "assistant", "content": _print_answer(generator, messages, given)})


def _main() -> None:
    for number in signal.SIGINT, signal.SIGPIPE:
        signal.signal(number, lambda number, _: sys.exit(128 + number))
    try:
        _run(_parser().parse_intermixed_args())
    except (Error, OSError, ValueError) as error:
        sys.exit(f"error: {error}".splitlines()[0])


if __name__ == "__main__":
    _main()
