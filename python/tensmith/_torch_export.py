"""Takes a `torch.export` program to the text and the file of weights that the compiler reads."""

import contextlib
import json
import tempfile
import warnings
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch

from tensmith._aten_ops import ATEN_OPS
from tensmith._errors import CompileError
from tensmith._torch_dialect import Functions, Writer, name_of

_SUPPORTED = {f"torch.aten.{name}" for name in ATEN_OPS}
_SAFETENSORS_TYPES = {
    torch.bool: "BOOL",
    torch.uint8: "U8",
    torch.int8: "I8",
    torch.int16: "I16",
    torch.int32: "I32",
    torch.int64: "I64",
    torch.float16: "F16",
    torch.bfloat16: "BF16",
    torch.float32: "F32",
    torch.float64: "F64",
}


@dataclass
class Lowered:
    """A program's text. Its own inputs are known by their positions."""

    text: str = ""
    # The parameters to embed, and the inputs that are left to be parameters.
    weights: dict[str, Any] = field(default_factory=dict)
    frozen: dict[str, int] = field(default_factory=dict)
    # The function's arguments, and those that it overwrites, which are its last results.
    arguments: list[int] = field(default_factory=list)
    overwritten: list[int] = field(default_factory=list)


def _decomposed(program: Any) -> Any:
    """Functional, and with PyTorch's decomposition in place of each op that has no rule."""
    table = torch.export.default_decompositions().materialize()
    table = {op: how for op, how in table.items() if name_of(op) not in _SUPPORTED}
    while True:
        with warnings.catch_warnings(action="ignore", category=FutureWarning):
            program = program.run_decompositions(table)
        # By default, PyTorch leaves the ops of its core set whole.
        further = {
            op: torch._decomp.decomposition_table[op]
            for op in (node.target for node in program.graph.nodes)
            if op in torch._decomp.decomposition_table
            and op not in table
            and name_of(op) not in _SUPPORTED
        }
        if not further:
            return program
        table |= further


def lower(
    program: Any,
    *,
    embeds_state: bool = True,
    freeze: Collection[int] = (),
    functions: Functions | None = None,
) -> Lowered:
    """`freeze` has the inputs to make parameters, unless the program overwrites them."""
    program = _decomposed(program)
    signature, graph = program.graph_signature, program.graph
    outputs = list(zip(signature.output_specs, graph.output_node().args[0], strict=True))
    updates = {spec.target: node for spec, node in outputs if spec.kind.name.endswith("MUTATION")}
    lowered, writer = Lowered(), Writer(program.range_constraints)
    state, position, updated = program.state_dict, -1, []
    for spec, node in zip(signature.input_specs, graph.find_nodes(op="placeholder"), strict=True):
        is_input = spec.kind.name == "USER_INPUT"
        position += is_input
        update = updates.get(node.name if is_input else spec.target)
        updated += [(node, update)] if update else []
        if spec.kind.name in ("CUSTOM_OBJ", "TOKEN"):
            raise CompileError(f"{node.name}: script objects and side effects are not supported")
        if not is_input:
            is_embedded = embeds_state or spec.target not in state
            weight = state[spec.target] if spec.target in state else program.constants[spec.target]
            if is_embedded and weight.is_meta:
                raise CompileError(f"{spec.target} has no data, so it needs `parameters`")
            # A cache that starts empty then takes no room in the module.
            is_zeros = weight.numel() == 0 or bool(is_embedded and update and not weight.any())
            if node.users or update:
                writer.weight(node, spec.target, bool(update), is_zeros)
                lowered.weights |= {spec.target: weight} if is_embedded and not is_zeros else {}
        elif isinstance(spec.arg, torch.export.graph_signature.ConstantArgument):
            writer.constant_input(node, spec.arg.value)
        elif position in freeze and not update:
            writer.weight(node, node.name, is_mutable=False, is_zeros=False)
            lowered.frozen[node.name] = position
        else:
            writer.argument(node, is_overwritten=bool(update))
            lowered.arguments.append(position)
            lowered.overwritten += [position] if update else []
    for node in graph.nodes:
        if node.op not in ("placeholder", "output"):
            writer.op(node)
    for node, update in updated:
        writer.update(node, update)
    results = (node for spec, node in outputs if spec.kind.name == "USER_OUTPUT")
    lowered.text = writer.finish(results, functions or {"main": {}})
    return lowered


def save_weights(weights: Mapping[str, Any], path: Path) -> Path:
    """Writes a safetensors file, with the widest elements first so that all are aligned."""
    ordered = sorted(weights.items(), key=lambda entry: -entry[1].element_size())
    entries, offset = {}, 0
    for name, weight in ordered:
        entries[name] = {
            "dtype": _SAFETENSORS_TYPES[weight.dtype],
            "shape": list(weight.shape),
            "data_offsets": [offset, offset + weight.nbytes],
        }
        offset += weight.nbytes
    header = json.dumps(entries).encode()
    header += b" " * (-len(header) % 8)
    with path.open("wb") as file:
        file.write(len(header).to_bytes(8, "little") + header)
        for _, weight in ordered:
            dense = weight.detach().cpu().contiguous()
            file.write(dense.as_strided([dense.numel()], [1]).view(torch.uint8).numpy())
    return path


@contextlib.contextmanager
def weights_file(weights: Mapping[str, Any]) -> Iterator[Path | None]:
    """A temporary file, or None if there are no weights."""
    with tempfile.TemporaryDirectory() as folder:
        yield save_weights(weights, Path(folder, "weights.safetensors")) if weights else None
