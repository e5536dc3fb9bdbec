"""llama.cpp, through its own `llama-bench` and `llama-quantize`, which must be on the PATH."""

import json
from pathlib import Path
from typing import Any

import gguf

from bench.isolation import run_tool

FORMATS = {"f32": "F32", "8-bit": "Q8_0", "4-bit": "Q4_0"}


def write_model(model: Any, path: Path) -> None:
    """A Llama or a GPT-2, good only for timing: it lacks a tokenizer and ggml's rotary order."""
    config, kind = model.config, model.config.model_type
    writer = gguf.GGUFWriter(path, kind)
    writer.add_tokenizer_model("none")
    writer.add_vocab_size(config.vocab_size)
    writer.add_context_length(config.max_position_embeddings)
    writer.add_embedding_length(config.hidden_size)
    writer.add_block_count(config.num_hidden_layers)
    writer.add_head_count(config.num_attention_heads)
    if kind == "llama":
        writer.add_head_count_kv(config.num_key_value_heads)
        writer.add_feed_forward_length(config.intermediate_size)
        writer.add_layer_norm_rms_eps(config.rms_norm_eps)
    else:
        writer.add_feed_forward_length(4 * config.hidden_size)
        writer.add_layer_norm_eps(config.layer_norm_epsilon)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH[kind.upper()], config.num_hidden_layers)
    for name, weight in model.named_parameters():
        is_transposed = kind == "gpt2" and ".h." in name
        values = (weight.t() if is_transposed else weight).detach().contiguous().numpy()
        writer.add_tensor(names.get_name(name, (".weight", ".bias")) or name, values)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def quantized(model: Path, width: str) -> Path:
    if width == "f32":
        return model
    result = model.with_stem(f"{model.stem}-{width}")
    run_tool("llama-quantize", model, result, FORMATS[width])
    return result


def rates(model: Path, threads: int, prompt: int, answer: int) -> tuple[float, float]:
    """Tokens a second, of a prompt and of decoding from an empty cache."""
    sizes = map(str, ("-t", threads, "-p", prompt, "-n", answer, "-r", 1))
    prefill, decode = json.loads(run_tool("llama-bench", "-m", model, *sizes, "-o", "json"))
    return prefill["avg_ts"], decode["avg_ts"]
