"""Text from a language model, a token at a time."""

import os
from collections.abc import Iterator, Mapping, Sequence
from importlib import metadata
from pathlib import Path
from typing import Any, Literal, get_args

import numpy as np
import tokenizers
import transformers
from numpy.typing import NDArray

from tensmith._cache import Cache
from tensmith._compile import find_or_build
from tensmith._errors import Error
from tensmith._fingerprint import Fingerprint, stamp_of
from tensmith._model import Context, FilePath, Image, Model, Program
from tensmith._sampling import Sampler

Width = Literal["f32", "8-bit", "4-bit"]
Messages = Sequence[Mapping[str, str]]

_DEFAULT_CACHE = Cache()
_LONGEST_DEFAULT_CONTEXT = 4096
# A chunk of the prompt computes no scores for the tokens after it.
_CHUNK = 256


def _identity_of(model: str) -> object:
    """The stamps of a folder's files, or else a path that has the hub's revision in it."""
    if Path(model).is_dir():
        return sorted((str(file), stamp_of(file)) for file in Path(model).resolve().glob("*.*"))
    return transformers.utils.cached_file(model, "config.json")


def _image_of(model: str, width: Width, context: int, target: str, cache: Cache | None) -> Image:
    flags = [f"--target={target}", "--precision=" + ("f32" if width == "f32" else "i16")]

    def identify() -> Fingerprint:
        versions = [metadata.version(name) for name in ("torch", "transformers")]
        recipe = repr((_identity_of(model), width, context, versions))
        return Fingerprint(recipe.encode(), flags, sorted(Path(__file__).parent.glob("*.py")))

    def build(workspace: str) -> Path:
        # Only now, as this takes seconds that a module from the cache can do without.
        from tensmith._language_model import build_module

        module: Path = build_module(model, width, context, flags, workspace)
        return module

    return find_or_build(cache, identify, build)


def _context_of(config: Any, wanted: int | None) -> int:
    longest = getattr(config.get_text_config(), "max_position_embeddings", None)
    if wanted is None:
        return min(longest or _LONGEST_DEFAULT_CONTEXT, _LONGEST_DEFAULT_CONTEXT)
    shortest, longest = 8, longest or wanted
    if not shortest <= wanted <= longest:
        raise ValueError(f"the context must have {shortest} to {longest} tokens, got {wanted}")
    return wanted


def _end_tokens(model: str, config: Any) -> set[int]:
    try:
        settings = transformers.GenerationConfig.from_pretrained(model)
    except OSError:
        settings = transformers.GenerationConfig.from_model_config(config)
    return set() if settings.eos_token_id is None else set(np.ravel(settings.eos_token_id).tolist())


def _as_tokens(given: Sequence[int] | NDArray[np.int64]) -> NDArray[np.int64]:
    tokens = np.array(given)
    if tokens.size and tokens.dtype.kind not in "iu":
        raise TypeError(f"tokens must be integers, got {tokens.dtype}")
    return tokens.astype(np.int64)


class Generator:
    """A causal model of `transformers`, compiled. It writes one text at a time.

    `model` is a folder, or a name on the Hugging Face hub. `context` is the most tokens that a
    prompt and its continuation can have. The rest is as for `tensmith.compile`.
    """

    __module__ = "tensmith.generate"

    def __init__(
        self,
        model: FilePath,
        *,
        weights: Width = "f32",
        context: int | None = None,
        target: str = "cpu",
        threads: int = 0,
        cache: Cache | None = _DEFAULT_CACHE,
    ) -> None:
        if weights not in get_args(Width):
            raise ValueError(f"weights must be one of {get_args(Width)}, got {weights!r}")
        name = os.fspath(model)
        if name.startswith((".", "/", "~")) and not Path(name).is_dir():
            raise FileNotFoundError(f"{name}: no such folder")
        config = transformers.AutoConfig.from_pretrained(name, trust_remote_code=False)
        self.context = _context_of(config, context)
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(name, trust_remote_code=False)
        self._vocabulary = config.get_text_config().vocab_size
        self._end_tokens = _end_tokens(name, config)
        image = _image_of(name, weights, self.context, target, cache)
        self._prefill = Model(Context(Program(image, None, threads, (), None, None)), "prefill")
        self._decode = self._prefill["decode"]
        # The tokens whose keys and values are in the module's cache.
        self._cached: NDArray[np.int64] = np.zeros(0, np.int64)

    def logits(self, tokens: Sequence[int] | NDArray[np.int64]) -> NDArray[np.float32]:
        """Of the next token. What the last call's tokens began with is not computed again."""
        text = _as_tokens(tokens)
        self._check(text)
        shared = min(self._cached.size, text.size - 1)
        differing = np.flatnonzero(text[:shared] != self._cached[:shared])
        start = int(differing[0]) if differing.size else shared
        self._cached = text[:start]
        for first in range(start, text.size, _CHUNK):
            chunk = text[first : first + _CHUNK]
            step = self._decode if chunk.size == 1 else self._prefill
            logits: NDArray[np.float32] = step(chunk, text[: first + chunk.size])
        self._cached = text
        return logits

    def tokens(
        self,
        prompt: Sequence[int],
        *,
        max_tokens: int | None = None,
        temperature: float = 0,
        top_p: float = 1,
        seed: int | None = None,
    ) -> Iterator[int]:
        """Those after `prompt`, until the model ends its text or the context is full.

        A `temperature` of 0 takes the likeliest each time. Any other draws from the fewest
        likeliest whose probabilities reach `top_p`.
        """
        if max_tokens is not None and max_tokens < 0:
            raise ValueError(f"max_tokens must not be negative, got {max_tokens}")
        text, sampler = _as_tokens(prompt), Sampler(temperature, top_p, seed)
        self._check(text)
        room = self.context - text.size
        for _ in range(room if max_tokens is None else min(room, max_tokens)):
            token = sampler.draw(self.logits(text))
            if token in self._end_tokens:
                return
            yield token
            text = np.append(text, token)

    def stream(self, prompt: str | Messages, **options: Any) -> Iterator[str]:
        """Pieces of the text after a string, or of the reply to messages. See `tokens`."""
        ids = self.encode(prompt)
        decoder = tokenizers.decoders.DecodeStream(ids, skip_special_tokens=True)
        for token in self.tokens(ids, **options):
            if piece := decoder.step(self.tokenizer.backend_tokenizer, token):
                yield piece

    def encode(self, prompt: str | Messages) -> list[int]:
        if isinstance(prompt, str):
            return list(self.tokenizer.encode(prompt, verbose=False))
        return list(
            self.tokenizer.apply_chat_template(
                prompt,
                add_generation_prompt=True,
                return_dict=False,
                tokenizer_kwargs={"verbose": False},
            )
        )

    def _check(self, text: NDArray[np.int64]) -> None:
        if text.ndim != 1 or text.size == 0:
            raise Error("the prompt must be a sequence of at least one token")
        if text.size > self.context:
            raise Error(f"the prompt has {text.size} tokens, but the context holds {self.context}")
        if text.min() < 0 or text.max() >= self._vocabulary:
            raise Error(f"the prompt has a token outside the vocabulary of {self._vocabulary}")
