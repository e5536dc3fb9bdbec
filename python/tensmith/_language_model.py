"""Compiles a causal model of `transformers` to a module with two functions and a cache.

The model's own code is traced. Only its attention is replaced, through the hook that the library
has for that, by one that keeps the keys and values in buffers.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import gguf
import torch
import transformers
from torch import Tensor, nn

from tensmith._compile import run_compiler
from tensmith._errors import CompileError
from tensmith._torch_export import lower, save_weights

_ATTENTION = "tensmith"
_BLOCK_FORMATS = {"8-bit": gguf.GGMLQuantizationType.Q8_0, "4-bit": gguf.GGMLQuantizationType.Q4_0}
_BLOCK = 32


class _Decoder(nn.Module):
    def __init__(self, model: Any, context: int) -> None:
        super().__init__()
        self.model, self.context = model, context
        self.windows: set[int | None] = set()

    def forward(self, tokens: Tensor, text: Tensor) -> Tensor:
        """The logits after `tokens`, which end `text`. Of that, only the length counts."""
        length = text.shape[0]
        positions = torch.arange(tokens.shape[0]) + (length - tokens.shape[0])
        transformers.AttentionInterface.register(_ATTENTION, _Attention(self, positions, length))
        outputs = self.model(
            tokens[None], position_ids=positions[None], use_cache=False, logits_to_keep=1
        )
        logits: Tensor = outputs.logits[0, -1]
        return logits

    def cache(self, name: str, like: Tensor) -> Tensor:
        if not hasattr(self, name):
            # With a spare row, PyTorch need not treat a full cache as a case of its own.
            self.register_buffer(name, torch.zeros(like.shape[1], self.context + 1, like.shape[3]))
        return self.get_buffer(name)


class _Attention:
    """That of every layer in one step."""

    def __init__(self, decoder: _Decoder, positions: Tensor, length: int) -> None:
        self._decoder, self._positions, self._length = decoder, positions, length
        self._layer = 0

    def __call__(
        self,
        module: nn.Module,
        query: Tensor,
        key: Tensor,
        value: Tensor,
        mask: Tensor | None,
        scaling: float | None = None,
        sliding_window: int | None = None,
        softcap: float | None = None,
        **others: Any,
    ) -> tuple[Tensor, None]:
        keys, values = self._extended("keys", key), self._extended("values", value)
        self._layer += 1
        self._decoder.windows.add(sliding_window)
        # Query heads that share keys get an axis of their own, so that the keys are not repeated.
        scores = query[0].unflatten(0, (keys.shape[0], -1)) @ keys.transpose(2, 3)
        scores = scores * (query.shape[-1] ** -0.5 if scaling is None else scaling)
        if softcap:
            scores = softcap * torch.tanh(scores / softcap)
        distance = self._positions[:, None] - torch.arange(self._length)
        is_hidden = (
            (distance < 0) | (distance >= sliding_window) if sliding_window else distance < 0
        )
        weights = scores.masked_fill(is_hidden, -torch.inf).softmax(-1)
        return (weights @ values).flatten(0, 1).transpose(0, 1)[None], None

    def _extended(self, kind: str, latest: Tensor) -> Tensor:
        cache = self._decoder.cache(f"{kind}_{self._layer}", latest)
        cache[:, self._positions] = latest[0]
        return cache[:, None, : self._length]


def _use_linear_layers(model: Any) -> None:
    """GPT-2 stores its matrices transposed, and a block of codes should lie along the sum."""
    for name, layer in list(model.named_modules()):
        if isinstance(layer, transformers.Conv1D):
            linear = nn.Linear(*layer.weight.shape, device="meta")
            linear.weight, linear.bias = nn.Parameter(layer.weight.T), layer.bias
            model.set_submodule(name, linear)


def _checked_decoder(model: Any, context: int) -> _Decoder:
    """Refuses a model that carries more from token to token than plain attention does."""
    config = model.config.get_text_config()
    refusal = f"{config.model_type} models are not supported"
    if kinds := set(getattr(config, "layer_types", ())) - {"full_attention", "sliding_attention"}:
        raise CompileError(f"{refusal}: they have layers of {', '.join(sorted(kinds))}")
    if not model.is_backend_compatible():
        raise CompileError(f"{refusal}: their attention cannot be replaced")
    text = torch.arange(10, 16)[:context] % config.vocab_size
    expected = model(text[None]).logits[0, -1]
    transformers.AttentionInterface.register(_ATTENTION, _Attention)
    model.set_attn_implementation(_ATTENTION)
    decoder = _Decoder(model, context)
    decoder(text[:-1], text[:-1])
    error = (decoder(text[-1:], text) - expected).abs().max()
    if not error <= 1e-3 * expected.abs().max():
        raise CompileError(f"{refusal}: a cache of keys and values alone changes their results")
    # So short a text cannot show a window that only the model's mask knows of.
    window = getattr(config, "sliding_window", None) or context
    is_sliding = "sliding_attention" in getattr(config, "layer_types", ["sliding_attention"])
    if is_sliding and window < context and decoder.windows == {None}:
        raise CompileError(f"{refusal} with a context of more than {window} tokens")
    for cache in decoder.buffers(recurse=False):
        cache.zero_()
    return decoder


def _block_formats(decoder: _Decoder, width: str) -> dict[str, gguf.GGMLQuantizationType]:
    """By the weights' names. The tables of tokens lose too much in 4 bits, and so keep 8."""
    tables = decoder.model.get_input_embeddings(), decoder.model.get_output_embeddings()
    return {
        f"{name}.weight": _BLOCK_FORMATS["8-bit" if layer in tables else width]
        for name, layer in decoder.named_modules()
        if width in _BLOCK_FORMATS
        and (isinstance(layer, nn.Linear) or layer in tables)
        and layer.weight.shape[1] % _BLOCK == 0
    }


def _save_blocks(
    weights: Mapping[str, Tensor], formats: Mapping[str, gguf.GGMLQuantizationType], path: Path
) -> Path:
    writer = gguf.GGUFWriter(path, "tensmith")
    for name, weight in weights.items():
        blocks = gguf.quantize(weight.detach().contiguous().numpy(), formats[name])
        writer.add_tensor(name, blocks, raw_dtype=formats[name])
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


@torch.no_grad()
def build_module(name: str, width: str, context: int, flags: list[str], workspace: str) -> Path:
    """The module's `prefill` takes any number of tokens, and its `decode` one."""
    model = transformers.AutoModelForCausalLM.from_pretrained(
        name, dtype=torch.float32, trust_remote_code=False
    )
    _use_linear_layers(model)
    decoder = _checked_decoder(model.eval(), context)
    sizes = [{0: torch.export.Dim.DYNAMIC(min=1, max=context)} for _ in range(2)]
    examples = tuple(torch.zeros(size, dtype=torch.int64) for size in (2, 3))
    program = torch.export.export(decoder, examples, dynamic_shapes=sizes)
    lowered = lower(program, functions={"prefill": {}, "decode": {"tokens": [1]}})

    formats = _block_formats(decoder, width)
    narrow = {key: lowered.weights.pop(key) for key in formats if key in lowered.weights}
    files = [
        save_weights(lowered.weights, Path(workspace, "weights.safetensors")),
        _save_blocks(narrow, formats, Path(workspace, "weights.gguf")),
    ]
    imports = [f"--import-parameters={file}" for file in files]
    return run_compiler(lowered.text.encode(), [*flags, *imports], workspace)
