"""`tensmith.generate` against `transformers`."""

import os
import subprocess
import sys

import pytest

pytestmark = pytest.mark.full
torch = pytest.importorskip("torch")

import gguf
import numpy as np
import tensmith
import transformers
from tensmith.generate import Generator

from bench.paths import BUILD
from tests.tutorials import follow

CHAT = "HuggingFaceTB/SmolLM2-135M-Instruct"
SIZES = {
    "vocab_size": 320,
    "hidden_size": 64,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "max_position_embeddings": 300,
    "initializer_range": 0.2,
    "bos_token_id": None,
    "eos_token_id": None,
    "pad_token_id": None,
}
GROUPED = {"intermediate_size": 96, "num_key_value_heads": 2}
FAMILIES = {
    "gpt2": {},
    "gpt_neox": {"intermediate_size": 96},
    "llama": GROUPED,
    "mistral": GROUPED | {"sliding_window": 7},
    "qwen3": GROUPED | {"head_dim": 32},
    "gemma2": GROUPED | {"head_dim": 16, "sliding_window": 9, "attn_logit_softcapping": 2.0},
}
TEXT = np.random.default_rng(0).integers(0, 320, 300)


def saved_model(folder, family, **settings):
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(family, **SIZES, **settings)
    model = transformers.AutoModelForCausalLM.from_config(config, attn_implementation="eager")
    model.save_pretrained(folder)
    transformers.GPT2Tokenizer().save_pretrained(folder)
    return model.eval()


@torch.no_grad()
def assert_logits_agree(generator, model):
    """For prompts of one chunk and of two, single steps, a full context, and a change of mind."""
    other = np.concatenate([TEXT[:20], TEXT[100:110]])
    for text in *(TEXT[:n] for n in (1, 2, 3, 270, 271, 299, 300, 300, 25)), other, TEXT[:31]:
        expected = model(torch.tensor(text)[None]).logits[0, -1].numpy()
        np.testing.assert_allclose(generator.logits(text), expected, 0, 2e-4 * abs(expected).max())


@pytest.mark.parametrize("family", FAMILIES)
def test_families(family, tmp_path):
    model = saved_model(tmp_path, family, **FAMILIES[family])
    assert_logits_agree(Generator(tmp_path), model)


@pytest.mark.parametrize(("width", "blocks"), [("8-bit", "Q8_0"), ("4-bit", "Q4_0")])
def test_narrow_weights_are_those_of_gguf(width, blocks, tmp_path):
    model = saved_model(tmp_path, "llama", **GROUPED)
    for name, weight in model.named_parameters():
        if weight.ndim == 2:
            kind = gguf.GGMLQuantizationType[blocks if "layers" in name else "Q8_0"]
            rounded = gguf.dequantize(gguf.quantize(weight.detach().numpy(), kind), kind)
            weight.data = torch.from_numpy(rounded)
    assert_logits_agree(Generator(tmp_path, weights=width), model)


def test_the_limits_of_a_prompt(tmp_path):
    saved_model(tmp_path, "gpt2")
    generator = Generator(tmp_path, context=16)
    assert [len(list(generator.tokens(TEXT[:n]))) for n in (10, 16)] == [6, 0]
    for prompt, message in (
        (TEXT[:17], "the prompt has 17 tokens, but the context holds 16"),
        ([], "at least one token"),
        ([1, 320], "outside the vocabulary of 320"),
    ):
        with pytest.raises(tensmith.Error, match=message):
            next(generator.tokens(prompt))
    with pytest.raises(ValueError, match="the context must have 8 to 300 tokens, got 301"):
        Generator(tmp_path, context=301)


def test_a_model_with_other_state_is_refused(tmp_path):
    saved_model(tmp_path, "lfm2", **GROUPED, layer_types=["conv", "full_attention"])
    with pytest.raises(tensmith.CompileError, match="lfm2 models are not supported"):
        Generator(tmp_path)


def test_a_changed_folder_is_compiled_again(tmp_path):
    for width in 32, 96:
        model = saved_model(tmp_path, "gpt2", n_inner=width)
        assert_logits_agree(Generator(tmp_path), model)


@pytest.mark.parametrize("name", ["openai-community/gpt2", CHAT])
def test_greedy_tokens_are_those_of_transformers(name):
    generator = Generator(name)
    model = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
    prompts = ["The history of Rome began", "def fibonacci(n):", "Très bien! 東京 " * 40]
    if generator.tokenizer.chat_template:
        prompts.append([{"role": "user", "content": "Name a colour."}])
    for prompt in prompts:
        ids = generator.encode(prompt)
        expected = model.generate(torch.tensor([ids]), max_new_tokens=64)[0, len(ids) :].tolist()
        if expected[-1] == model.generation_config.eos_token_id:
            expected.pop()
        assert list(generator.tokens(ids, max_tokens=64)) == expected
        text = "".join(generator.stream(prompt, max_tokens=64))
        # A last token that ends inside a character is held back.
        while generator.tokenizer.decode(expected).endswith("\ufffd"):
            expected.pop()
        assert text == generator.tokenizer.decode(expected)


def run_command(*arguments, typed=""):
    command = [sys.executable, "-m", "tensmith.generate", *map(str, arguments)]
    environment = os.environ | {"PYTHONPATH": str(BUILD / "python")}
    return subprocess.run(command, input=typed, env=environment, capture_output=True, text=True)


def test_a_chat_remembers_its_turns():
    result = run_command(CHAT, typed="My name is Ada.\r\n\r\nWhat is my name?\r\n")
    assert result.returncode == 0, result.stderr
    assert "Ada" in result.stdout.splitlines()[-1]


def test_the_command_fails_in_one_line(tmp_path):
    for arguments, message in (
        ([CHAT, "word " * 5000], "tokens, but the context holds 4096"),
        ([tmp_path, "Hello"], str(tmp_path)),
    ):
        result = run_command(*arguments)
        assert (result.returncode, result.stdout) == (1, "")
        assert result.stderr.count("\n") == 1 and message in result.stderr


def test_the_page_prints_what_it_shows(tmp_path):
    follow("generating-text.md", tmp_path)
