"""Tokens a second from `tensmith.generate`, against llama.cpp and, on a GPU, `transformers`."""

import shutil
import tempfile
from itertools import product
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
import torch
import transformers

from bench.records import SuiteError
from bench.studies.study import Study, use_built_package
from bench.timing import elapsed, median_seconds, settle

MODELS = {"SmolLM2-135M": "HuggingFaceTB/SmolLM2-135M-Instruct", "GPT-2": "openai-community/gpt2"}
# As `llama-bench` has them.
PROMPT, ANSWER = 512, 128
THREADS, ROUNDS = (1, 2), 3


def _generator(model: str | Path, **options: Any) -> Any:
    use_built_package()
    from tensmith.generate import Generator

    return Generator(model, context=1024, **options)


def _rates(generator: Any, random: np.random.Generator) -> tuple[float, float]:
    """Random tokens, so that the cache has none of them, and no text ends early."""
    prompt, answer = (random.integers(1000, 30000, size) for size in (PROMPT, ANSWER))
    prefill = elapsed(lambda: generator.logits(prompt))
    decode = elapsed(lambda: [generator.logits(answer[: n + 1]).argmax() for n in range(ANSWER)])
    settle()
    return PROMPT / prefill, ANSWER / decode


def on_cpu(study: Study) -> None:
    from bench.engines import llama_cpp

    if not shutil.which("llama-bench"):
        raise SuiteError("llama.cpp's llama-bench is not on the PATH")
    rows = study.table(f"Tokens a second, for a prompt of {PROMPT} and for decoding {ANSWER}")
    random = np.random.default_rng(0)
    for (label, name), width in product(MODELS.items(), llama_cpp.FORMATS):
        with study.attempt(f"{label}, {width}"), tempfile.TemporaryDirectory() as scratch:
            model = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
            llama_cpp.write_model(model, Path(scratch, "model.gguf"))
            theirs = llama_cpp.quantized(Path(scratch, "model.gguf"), width)
            for threads in THREADS:
                generator = _generator(name, weights=width, threads=threads)
                generator.logits([1, 2])
                turns = [
                    (_rates(generator, random), llama_cpp.rates(theirs, threads, PROMPT, ANSWER))
                    for _ in range(study.schedule.rounds or ROUNDS)
                ]
                rows.append({"Model": label, "Weights": width, "Threads": threads})
                for n, phase in enumerate(("Prefill", "Decode")):
                    rows[-1] |= {
                        phase: median(ours[n] for ours, _ in turns),
                        f"llama.cpp {phase.lower()}": median(peer[n] for _, peer in turns),
                        f"{phase} speedup": median(ours[n] / peer[n] for ours, peer in turns),
                    }


def _seeded_models() -> dict[str, Any]:
    """Of the real ones' sizes, for a machine that cannot download."""
    torch.manual_seed(0)
    smol = transformers.LlamaConfig(
        vocab_size=49152,
        hidden_size=576,
        intermediate_size=1536,
        num_hidden_layers=30,
        num_attention_heads=9,
        num_key_value_heads=3,
        tie_word_embeddings=True,
        initializer_range=0.1,
        eos_token_id=None,
    )
    gpt = transformers.GPT2Config(initializer_range=0.1, eos_token_id=None)
    build = transformers.AutoModelForCausalLM.from_config
    return dict(zip(MODELS, (build(smol).eval(), build(gpt).eval()), strict=True))


def _against_transformers(study: Study, model: Any, folder: str) -> dict[str, float]:
    model.save_pretrained(folder)
    transformers.GPT2Tokenizer().save_pretrained(folder)
    generator, prompt = _generator(folder, target="cuda", cache=None), list(range(1000, 1016))
    inputs = torch.tensor([prompt]).cuda()
    model.cuda()

    def ours() -> list[int]:
        return list(generator.tokens(prompt, max_tokens=ANSWER))

    def theirs() -> Any:
        return model.generate(inputs, max_new_tokens=ANSWER)[0, len(prompt) :].tolist()

    if ours() != theirs():
        raise SuiteError("its tokens differ from those of transformers")
    seconds = median_seconds({"Tensmith": ours, "transformers": theirs}, study.schedule)
    rates = {name: ANSWER / time for name, time in seconds.items()}
    return {**rates, "Speedup": rates["Tensmith"] / rates["transformers"]}


def on_cuda(study: Study) -> None:
    rows = study.table(f"Tokens a second, for the same {ANSWER} greedy ones in f32")
    for label, model in _seeded_models().items():
        with study.attempt(label), tempfile.TemporaryDirectory() as folder:
            rows.append({"Model": label, **_against_transformers(study, model, folder)})
