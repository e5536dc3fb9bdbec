#!/usr/bin/env python3
"""Turns a TensorFlow SavedModel into StableHLO, with the TensorFlow of the current Python.

TensorFlow has two ways there. Its MLIR passes keep sizes open and variables as state, but lack
many ops. XLA has nearly every op, but only for fixed sizes. It is used where the passes fail.
"""

import argparse
import multiprocessing
import os
import re
import sys
import tempfile
import textwrap
from collections.abc import Callable, Iterator
from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
# On some CPUs oneDNN announces itself, whatever that level is. An import has no use for it.
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")

# The ops of TensorFlow's own dialect that Tensmith reads.
READABLE_OPS = {"tf.Reshape", "tf.StridedSlice", "tf.Tile"}
WRITES_STATE = re.compile(r"Assign|^Resource(Scatter|Apply|SparseApply|StridedSlice|CountUpTo)")

Shapes = dict[str, list[int]]


class Refusal(Exception):
    """Its text is ready to print."""


@dataclass(frozen=True)
class Source:
    folder: Path
    tags: list[str]
    graph: Any
    # Whether `names` are keys of signatures, or else paths to functions of the saved object.
    by_signature: bool
    names: list[str]


def first_line(error: Exception) -> str:
    lines = [line.strip() for line in str(error).splitlines() if line.strip()]
    line = re.sub(r"^\S+:\d+:\d+: error: ", "", lines[0] if lines else repr(error))
    return textwrap.shorten(line, 120, placeholder="...")


def read_meta_graph(folder: Path, tags: list[str]) -> Any:
    from tensorflow.python.saved_model.loader_impl import parse_saved_model

    try:
        graphs = parse_saved_model(str(folder)).meta_graphs
    except OSError as error:
        hint = "; write one with Keras's model.export()" if folder.is_file() else ""
        raise Refusal(f"not a folder with a readable saved_model.pb{hint}") from error
    for graph in graphs:
        if set(graph.meta_info_def.tags) == set(tags):
            return graph
    known = "; ".join(",".join(graph.meta_info_def.tags) for graph in graphs)
    raise Refusal(f"no graph has the tags {','.join(tags)}; there are: {known}")


def function_paths(graph: Any) -> Iterator[str]:
    """The shortest path to each function of the saved object that has one trace."""
    nodes = graph.object_graph_def.nodes
    pending, seen = [(0, "")] if nodes else [], {0}
    for number, path in pending:
        for child in nodes[number].children:
            node, name = nodes[child.node_id], path + child.local_name
            if len(node.function.concrete_functions) == 1:
                yield name
            elif child.node_id not in seen:
                seen.add(child.node_id)
                pending.append((child.node_id, name + "."))


def find_source(arguments: argparse.Namespace) -> Source:
    """The import type says where to look for the names first."""
    folder, tags = arguments.saved_model, arguments.tf_savedmodel_tags.split(",")
    graph = read_meta_graph(folder, tags)
    functions = list(function_paths(graph))
    signatures = sorted(key for key in graph.signature_def if not key.startswith("__saved_model"))
    wanted = [name for name in arguments.tf_savedmodel_exported_names.split(",") if name]
    places = [(False, functions), (True, signatures)]
    if arguments.tf_import_type == "savedmodel_v1":
        places.reverse()
    for by_signature, known in places:
        names = wanted or [name for name in known if "." not in name and name[0] != "_"]
        if names and set(names) <= set(known):
            return Source(folder, tags, graph, by_signature, names)
    problem = f"cannot find {','.join(wanted)}" if wanted else "nothing is exported"
    raise Refusal(
        f"{problem}; the functions with one input signature are: {', '.join(functions) or 'none'};"
        f" the signatures are: {', '.join(signatures) or 'none'}"
    )


def name_arguments(text: str, function: str, names: list[str]) -> str:
    """Tensmith takes the names of inputs from their locations."""

    def locate(argument: re.Match[str]) -> str:
        number = int(argument[2])
        name = names[number] if number < len(names) else ""
        is_usable = names.count(name) == 1 and re.fullmatch(r"[\w./:-]+", name)
        return f'{argument[1]} loc("{name}")' if is_usable else argument[1]

    argument = r"(%arg(\d+): tensor<\S+>(?: \{[^}]*\})?)"
    header = rf'func\.func @"?{re.escape(function)}"?\(.*'
    return re.sub(header, lambda line: re.sub(argument, locate, line[0]), text)


def argument_names(text: str, function: str, by_signature: bool) -> list[str]:
    """From the module that TensorFlow first makes, in which inputs have an `index_path`."""
    header = re.search(rf'\((%arg0: .*)\).*exported_names = \[[^]]*"{re.escape(function)}"', text)
    arguments = header[1].partition(") -> ")[0].split("%arg") if header else []
    pattern = r'index_path = \["(.*?)"' if by_signature else r'_user_specified_name = "(.*?)"'
    found = [re.search(pattern, argument) for argument in arguments if "index_path" in argument]
    return [name[1] if name else "" for name in found]


def lower_with_mlir(source: Source) -> str:
    import tensorflow as tf

    mlir, folder, names = tf.mlir.experimental, str(source.folder), ",".join(source.names)
    try:
        if source.by_signature:
            options = {"lift_variables": True, "include_variables_in_initializers": False}
            module = mlir.convert_saved_model_v1(folder, names, ",".join(source.tags), **options)
        else:
            module = mlir.convert_saved_model(folder, names)
        text: str = mlir.run_pass_pipeline(module, "tf-lower-to-mlprogram-and-hlo")
    except tf.errors.OpError as error:
        raise Refusal(f"TensorFlow's lowering fails: {first_line(error)}") from error
    left = set(re.findall(r'(?:= |^ +)"?((?:tf|tf_\w+|mhlo)\.\w+)"?[( ]%', text, re.MULTILINE))
    left |= set(re.findall(r'"(tf\.\w+)"\(', text))
    if left - READABLE_OPS:
        raise Refusal(f"TensorFlow does not lower {', '.join(sorted(left - READABLE_OPS))}")
    if "tensor<*x" in text:
        raise Refusal("a tensor has no known rank")
    for name in source.names:
        text = name_arguments(text, name, argument_names(module, name, source.by_signature))
    return re.sub(r" *func\.func @session_initializer\(\) \{\s*return\s*\}\n", "", text)


def try_mlir(source: Source) -> str:
    """In a process of its own, since the passes abort on some ops."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as child:
        try:
            return child.submit(lower_with_mlir, source).result()
        except BrokenProcessPool as error:
            raise Refusal("TensorFlow's lowering crashes") from error


def fix_shape(spec: Any, shapes: Shapes, assumed: list[str]) -> Any:
    """An open batch for which no size is given becomes 1, and is noted in `assumed`."""
    import tensorflow as tf

    name = spec.name or ""
    if name in shapes:
        if not spec.shape.is_compatible_with(shapes[name]):
            raise Refusal(f"input {name} has shape {spec.shape}, but {shapes[name]} is given")
        return tf.TensorSpec(shapes[name], spec.dtype)
    if not spec.shape[1:].is_fully_defined():
        raise Refusal(f"input {name} needs a fixed shape, as in --shape={name}=1x128")
    if not spec.shape.is_fully_defined():
        assumed.append(name)
    return tf.TensorSpec([1 if size is None else size for size in spec.shape], spec.dtype)


def freeze(function: Any) -> Any:
    """The same function of its flattened inputs, with its variables as constants."""
    from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

    graph = function.graph.as_graph_def()
    for nodes in [graph.node, *(inner.node_def for inner in graph.library.function)]:
        for node in nodes:
            if WRITES_STATE.search(node.op):
                raise Refusal(f"with fixed shapes, {node.op} is not supported")
    return convert_variables_to_constants_v2(
        function, lower_control_flow=False, aggressive_inlining=True
    )


def load_functions(source: Source, model: Any) -> Iterator[tuple[str, Any]]:
    for name in source.names:
        if source.by_signature:
            yield name, model.signatures[name]
            continue
        found = model
        for step in name.split("."):
            found = found[step] if isinstance(found, dict) else getattr(found, step)
        yield name, found.concrete_functions[0]


def order_of(members: Any) -> list[int]:
    """The places of a signature's inputs or results, in the order of the MLIR passes."""
    import tensorflow as tf

    keys = sorted(members)
    hashes = [int.from_bytes(tf.fingerprint([key]).numpy().tobytes(), "little") for key in keys]
    return sorted(range(len(keys)), key=hashes.__getitem__)


def compile_function(
    name: str, function: Any, by_signature: bool, fix: Callable[[Any], Any]
) -> str:
    """The text of a function called `name`, and of the private ones that it calls."""
    import tensorflow as tf

    given = tf.nest.flatten(function.structured_input_signature, expand_composites=True)
    specs = [spec for spec in given if isinstance(spec, tf.TensorSpec)]
    frozen = freeze(function)
    inputs, outputs = list(range(len(specs))), list(range(len(frozen.outputs)))
    if by_signature:
        inputs = order_of(function.structured_input_signature[1])
        outputs = order_of(function.structured_outputs)
    specs = [specs[n] for n in inputs]

    @tf.function(jit_compile=True, autograph=False)  # type: ignore[untyped-decorator]
    def ordered(*arguments: Any) -> list[Any]:
        results = tf.nest.flatten(frozen(*(arguments[inputs.index(n)] for n in sorted(inputs))))
        return [results[n] for n in outputs]

    module: str = ordered.experimental_get_compiler_ir(*map(fix, specs))(stage="stablehlo")
    module = tf.mlir.experimental.run_pass_pipeline(module, "strip-debuginfo")
    body = module[module.index("\n") + 1 : module.rindex("}")]
    for private in re.findall(r"func\.func private @([\w.$-]+)", body):
        body = re.sub(rf"@{re.escape(private)}(?![\w.$-])", f'@"{name}.{private}"', body)
    body = re.sub(r"func\.func (public )?@main\(", lambda _: f'func.func @"{name}"(', body)
    return name_arguments(body, name, [spec.name or "" for spec in specs])


def lower_with_xla(source: Source, shapes: Shapes) -> tuple[str, list[str]]:
    """Also gives the inputs whose batch has become 1."""
    import tensorflow as tf

    assumed: list[str] = []
    try:
        model = tf.saved_model.load(str(source.folder), source.tags)
        functions = dict(load_functions(source, model))
        signatures = [function.structured_input_signature for function in functions.values()]
        inputs = {getattr(spec, "name", None) or "" for spec in tf.nest.flatten(signatures)}
        if unknown := shapes.keys() - inputs:
            known = ", ".join(sorted(inputs))
            raise Refusal(f"a shape is given for {min(unknown)}, but the inputs are {known}")
        fix = partial(fix_shape, shapes=shapes, assumed=assumed)
        bodies = [compile_function(*each, source.by_signature, fix) for each in functions.items()]
    except (tf.errors.OpError, ValueError, OSError) as error:
        raise Refusal(f"XLA fails: {first_line(error)}") from error
    return "module {\n" + "".join(bodies) + "}\n", sorted(set(assumed))


def lower(source: Source, shapes: Shapes) -> str:
    reason = ""
    if not shapes:
        try:
            return try_mlir(source)
        except Refusal as refusal:
            reason = f" ({refusal})"
    try:
        text, assumed = lower_with_xla(source, shapes)
    except Refusal as refusal:
        raise Refusal(f"{refusal}{reason}") from refusal
    if assumed:
        notice = f"the batch of {', '.join(assumed)} is fixed at 1; --shape gives another"
        print(f"warning: {notice}{reason}", file=sys.stderr)
    return text


def describe_results(source: Source) -> str:
    """Comments that say which result of a signature is which, since results have only numbers."""
    lines = []
    for name in source.names if source.by_signature else []:
        keys = sorted(source.graph.signature_def[name].outputs)
        lines.append(f"// The results of {name!r} are {[keys[n] for n in order_of(keys)]}.\n")
    return "".join(lines)


def write_whole(path: Path, text: str) -> None:
    if str(path) == "-":
        sys.stdout.write(text)
    elif path.exists() and not path.is_file():
        path.write_text(text)
    else:
        with tempfile.TemporaryDirectory(dir=path.resolve().parent) as scratch:
            Path(scratch, "draft").write_text(text)
            Path(scratch, "draft").replace(path.resolve())


def parse_shape(text: str) -> tuple[str, list[int]]:
    if not (match := re.fullmatch(r"(.+)=(\d+(x\d+)*)?", text)):
        raise argparse.ArgumentTypeError(f"expected INPUT=1x128, got {text}")
    return match[1], [int(size) for size in re.findall(r"\d+", match[2] or "")]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("saved_model", type=Path, help="the folder with saved_model.pb")
    parser.add_argument("-o", "--output_path", type=Path, required=True, metavar="FILE")
    parser.add_argument("--tf-savedmodel-exported-names", default="", metavar="NAME,...")
    types = ["savedmodel_v2", "savedmodel_v1"]
    parser.add_argument("--tf-import-type", choices=types, default=types[0])
    parser.add_argument("--tf-savedmodel-tags", default="", metavar="TAG,...")
    parser.add_argument("--shape", type=parse_shape, action="append", metavar="INPUT=1x128")
    parser.add_argument("--output-format", help=argparse.SUPPRESS)  # IREE ignores it too.
    arguments = parser.parse_args()
    arguments.tf_savedmodel_tags = arguments.tf_savedmodel_tags or "serve"
    return arguments


def main() -> None:
    arguments = parse_arguments()
    try:
        source = find_source(arguments)
        text = lower(source, dict(arguments.shape or []))
    except ModuleNotFoundError as error:
        sys.exit(f"error: {sys.executable} has no {error.name}; install tensorflow in it")
    except Refusal as refusal:
        sys.exit(f"error: {arguments.saved_model}: {refusal}")
    try:
        write_whole(arguments.output_path, describe_results(source) + text)
    except OSError as error:
        sys.exit(f"error: {arguments.output_path}: cannot write: {error.strerror}")


if __name__ == "__main__":
    main()
