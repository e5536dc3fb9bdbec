"""`tensmith-suite build` and `run`, as a user drives them."""

import functools
import hashlib
import http.server
import json
import os
import shutil
import signal
import subprocess
import tarfile
import threading
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
import pytest
from safetensors.numpy import save_file

from bench.definitions.toml_files import read_toml
from bench.models.catalog import select
from bench.models.store import Workload
from bench.models.synthetic import matmul
from bench.paths import BUILD, IREE_STAND_INS, ROOT
from bench.running import modules

BENCHMARK = """
[presets.mine]
peers = []
[benchmarks.mine]
presets = ["mine"]
executions = ["inline"]
"""
DOUBLE = """
func.func @double(%x: tensor<3xf32>) -> tensor<3xf32> {
  %y = stablehlo.add %x, %x : tensor<3xf32>
  return %y : tensor<3xf32>
}
"""
X = np.float32([1, 2, 3])


def doubling(suite, name, expected=2 * X):
    """Writes a model with its own inputs and results, and gives its definition."""
    (suite.folder / "double.mlir").write_text(DOUBLE)
    np.save(suite.folder / "x.npy", X)
    np.save(suite.folder / f"{len(name)}.npy", expected)
    return f"""
        [models.{json.dumps(name)}]
        source = "double.mlir"
        format = "stablehlo"
        entry_function = "double"
        inputs = "x.npy"
        expected_outputs = "{len(name)}.npy"
        tags = ["mine"]
    """


def test_smoke_runs_on_every_target_that_is_here(suite):
    suite("run", "--preset=smoke", "--out=out")
    runs, built = suite.results["runs"].values(), suite.results["modules"].values()
    here = [run for run in runs if run["device"] not in ("nvidia", "mi300")]
    assert [run["reason"] for run in here if run["status"] != "OK"] == []
    assert {run["device"] for run in here} >= {"host", "lavapipe", "qemu-aarch64", "qemu-riscv32"}
    for run in here:
        assert run["error"] <= run["error_limit"] < 0.1
        if run["emulated"]:
            assert run["timings"] == {}
            continue
        assert {"tensmith", "control", "onnxruntime"} <= set(run["timings"])
        ours = run["timings"]["tensmith"]
        assert (
            len(ours["latency"]["turns"]) >= 5
            and ours["load_seconds"] > 0
            and ours["peak_bytes"] > 0
        )
        # These models have no loops, so they make the launches that are written in them.
        launches = suite.results["modules"][run["module"]]["launches"]
        assert (
            sum(kernel["launches"] for kernel in run["kernels"]) == launches
            or run["config"] == "anywhere"
        )
    assert {"metal", "gfx942", "sm_90-f16"} <= {module["config"] for module in built}
    assert all(min(module["size_bytes"].values()) >= 0 < module["launches"] for module in built)
    assert (suite.folder / "out/report.html").read_text().count('aria-label="Roofline') >= 6


@pytest.mark.full
@pytest.mark.parametrize(
    "preset",
    ["x86_64", "riscv", "android-cpu", "android-gpu", "cuda", "vulkan-nvidia", "comp-stats"],
)
def test_presets_build(suite, preset):
    suite.environment["XDG_CACHE_HOME"] = os.environ.get("XDG_CACHE_HOME", "")
    assert " 0 failed" in suite("build", f"--preset={preset}")
    shutil.rmtree(suite.folder / "modules")


def test_exported_flags_run_through_irees_tools(suite, oracle):
    suite("export", "--preset=smoke", "--models=digits", "-o", "suite.json")
    document = json.loads((suite.folder / "suite.json").read_text())
    objects, sample = document["keyed_obj_map"], ROOT / "examples/digits/sample.npy"
    run = objects[f"iree_e2e_model_run_configs:{document['root_obj'][0]}"]
    module = objects[f"iree_module_generation_configs:{run['module_generation_config']}"]
    imported = objects[f"iree_imported_models:{module['imported_model']}"]
    source = objects[f"models:{imported['model']}"]["source_url"]
    call = functools.partial(subprocess.run, check=True, cwd=suite.folder, capture_output=True)
    call([IREE_STAND_INS / "iree-compile", source, *module["compile_flags"], "-o", "m.vmfb"])
    flags = "--module=m.vmfb", *run["run_flags"], f"--input=@{sample}"
    call([IREE_STAND_INS / "iree-run-module", *flags, "--output=", "--output=@y.npy"])
    np.testing.assert_allclose(
        np.load(suite.folder / "y.npy"), oracle(source, [np.load(sample)])[1], 1e-5
    )

    # What the suite times is what `tensmith compile` makes with no flags.
    call([BUILD / "bin/tensmith", "compile", source, "-o", "m.tsm"])
    assert (suite.folder / "m.tsm").read_bytes() == (suite.folder / "m.vmfb").read_bytes()
    assert suite("list", "--definitions=suite.json", "--preset=smoke") == suite(
        "list", "--preset=smoke", "--models=digits"
    )


def test_iree_compile_passes_on_tensmiths_own_flags(tensmith, tmp_path):
    model, module = ROOT / "examples/digits/digits.onnx", tmp_path / "m.vmfb"
    flags = "precision=f16", "shape=image=3x1x8x8"
    words = "--iree-llvmcpu-target-cpu=host", *(f"--tensmith-{flag}" for flag in flags)
    subprocess.run([IREE_STAND_INS / "iree-compile", model, *words, "-o", module], check=True)
    assert (
        module.read_bytes()
        == tensmith.compile(model, *(f"--{flag}" for flag in flags)).read_bytes()
    )


def test_a_failure_costs_only_its_own_rows(suite):
    suite.define(f"""
        {doubling(suite, "right")}
        {doubling(suite, "too low", 2.1 * X)}
        [models.absent]
        like = "right"
        source = "absent.mlir"
        [devices]
        crashing = {{ like = "host", runner = ["sh", "-c", "kill -SEGV $$"] }}
        nowhere = {{ like = "host", runner = ["./no-such-program"] }}
        {BENCHMARK}models = ["too low", "absent", "right"]
        devices = ["crashing", "nowhere", "host"]
    """)
    runs = suite.run(status=1)
    assert [key for key, run in runs.items() if run["timings"]] == [("right", "host")]
    assert "differ from the expected ones by 0.048" in runs["too low", "host"]["reason"]
    assert "absent.mlir" in runs["absent", "host"]["reason"]
    assert runs["absent", "host"]["reason"].startswith("mine.toml: models.absent: source: ")
    assert "Segmentation fault" in runs["right", "crashing"]["reason"]
    assert runs["right", "nowhere"]["status"] == "MISSING"
    assert "no-such-program is not built" in (suite.folder / "out/report.md").read_text()


@pytest.mark.parametrize(
    ("body", "said"),
    [
        ("raise RuntimeError('no license')", "no license"),
        ("import os; os._exit(7)", "exit status 7"),
    ],
)
def test_a_broken_peer_costs_only_its_own_figures(suite, body, said):
    (suite.folder / "openvino.py").write_text(body)
    suite.environment["PYTHONPATH"] = str(suite.folder)
    suite.define(BENCHMARK.replace("[]", '["openvino"]') + 'models = ["digits"]')
    timings = suite.run()["digits", "host"]["timings"]
    assert timings["tensmith"]["latency"] and not timings["openvino"]["latency"]
    assert said in timings["openvino"]["failure"]


def test_a_changed_input_never_reuses_a_module(suite):
    def built(weight=0, flags="[]", external=False):
        model = matmul(2, 600, 2).model()
        values = np.full((2, 600), weight, np.float32)
        model.graph.initializer[0].CopyFrom(onnx.numpy_helper.from_array(values, "w"))
        (suite.folder / "weights").unlink(missing_ok=True)
        onnx.save(
            model, suite.folder / "m.onnx", save_as_external_data=external, location="weights"
        )
        suite.define(f"""
            models.m = {{ source = "m.onnx", input_types = ["2x2xf32"] }}
            compile_configs.c = {{ targets = ["host"], extra_flags = {flags} }}
            benchmarks.b = {{ presets = ["mine"], models = ["m"], compile_configs = ["c"] }}
        """)
        printed = suite("build", "--definitions=mine.toml", "--preset=mine")
        module = Path(printed.partition("\n")[0].split(" ", 1)[1])
        return module, module.stat().st_mtime_ns

    first = built()
    assert built() == first
    later = [built(1), built(1, external=True), built(2, external=True)]
    dumped, _ = built(flags='["--iree-hal-dump-executable-files-to=${MODULE_DIR}/dump"]')
    assert len({first[0], dumped, *(module for module, _ in later)}) == 5
    assert list((dumped.parent / "dump").iterdir()) and not first[0].exists()


def test_other_inputs_calibrate_a_model_again(suite):
    suite.define("""
        models.m = { source = "graph:matmul/2x8x4", inputs = "x.npy", quantization = "static" }
        benchmarks.b = { presets = ["mine"], models = ["m"] }
    """)
    printed = []
    for value in 1, 100:
        np.save(suite.folder / "x.npy", np.full((2, 4), value, np.float32))
        printed.append(suite("build", "--definitions=mine.toml", "--preset=mine"))
    first, second = (text.partition("\n")[0] for text in printed)
    assert first != second


def test_the_fingerprint_covers_the_compiler(tmp_path, monkeypatch):
    monkeypatch.setattr(modules, "IREE_STAND_INS", tmp_path)
    found = set()
    for version in "ab":
        (tmp_path / "iree-compile").write_text(version)
        found.add(modules.fingerprint(read_toml().modules[0], []))
    assert len(found) == 2


def test_a_run_resumes_after_an_interruption(suite):
    # This device stalls until it is told not to.
    stalling = 'echo > started; test -e go || exec sleep 600; exec "$0" run "$@"'
    suite.define(f"""
        {doubling(suite, "m")}
        [devices.slow]
        like = "host"
        runner = ["sh", "-c", '{stalling}', "{BUILD}/bin/tensmith"]
        emulated = true
        {BENCHMARK}models = ["m"]
        devices = ["host", "slow"]
    """)
    os.mkfifo(suite.folder / "started")
    with suite.start(*suite.RUN, start_new_session=True) as process:
        (suite.folder / "started").read_text()
        os.killpg(process.pid, signal.SIGINT)
        printed = process.communicate()[1]
    assert process.returncode == 130 and "[1/2 " in printed and "Traceback" not in printed
    [before] = suite.results["runs"].values()

    (suite.folder / "started").unlink()
    (suite.folder / "go").touch()
    runs = suite.run()
    assert runs["m", "host"] == before and runs["m", "slow"]["status"] == "OK"
    np.save(suite.folder / "1.npy", 3 * X)
    assert {run["status"] for run in suite.run(status=1).values()} == {"FAILED"}


def test_zeros_only_on_request(tmp_path):
    inputs = {part.name: part for part in read_toml().parts}
    workload = Workload(*select("minilm"), tmp_path)
    tokens, mask, _ = workload.load_inputs()
    assert len(set(tokens[0])) > 100 and mask.all()
    assert not np.any(replace(workload, data=inputs["zeros"]).load_inputs())
    assert replace(workload, data=inputs["text-3x37"]).load_inputs()[1].shape == (3, 37)


@pytest.fixture
def served(tmp_path):
    """The address of the test's folder."""
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_downloads_are_checked(suite, served):
    local = doubling(suite, "local")
    sha256 = hashlib.sha256(DOUBLE.encode()).hexdigest()
    with tarfile.open(suite.folder / "inputs.tgz", "w:gz") as archive:
        archive.add(suite.folder / "x.npy", "./input_0.npy")
    (suite.folder / "mirror").mkdir()
    (suite.folder / "mirror/copy.mlir").write_text(DOUBLE)
    suite.environment["no_proxy"] = "127.0.0.1"
    suite.define(f"""{local}
        [models."${{1}}"]
        each = [["good", "double", "{sha256}"], ["changed", "double", "{"0" * 64}"],
                ["gone", "gone", "{sha256}"], ["mirrored", "copy", "{sha256}"]]
        like = "local"
        source = "{served}/${{2}}.mlir"
        sha256 = "${{3}}"
        inputs = "{served}/inputs.tgz"
        {BENCHMARK}models = ["good", "changed", "gone", "mirrored"]
    """)
    reasons = {
        name: run["reason"] for (name, _), run in suite.run("--mirror=mirror", status=1).items()
    }
    assert reasons["good"] == reasons["mirrored"] == ""
    assert f"its sha256 is {sha256}" in reasons["changed"] and "404" in reasons["gone"]


def test_a_tflite_model_is_imported_and_checked_against_litert(suite, shared):
    suite.define(BENCHMARK.replace("[]", '["litert"]') + 'models = ["tiny-keywords-int8"]')
    [run] = suite.run(f"--mirror={shared}/corpora/tflite").values()
    assert run["reference"] == "LiteRT's" and run["timings"]["litert"]["latency"]


def test_parameters_reach_the_tool_and_the_timed_call(suite):
    suite.define(f"""
        {doubling(suite, "m", X + 5)}parameters = ["model=w.safetensors"]
        [compile_configs.outside]
        targets = ["host"]
        extra_flags = ["--iree-parameter-export=${{MODULE_DIR}}/w.irpa"]
        [executions.outside]
        like = "inline"
        extra_flags = ["--parameters=${{MODULE_DIR}}/w.irpa"]
        {BENCHMARK}models = ["m"]
        [benchmarks.outside]
        presets = ["mine"]
        models = ["digits"]
        compile_configs = ["outside"]
        executions = ["outside"]
    """)
    named = 'util.global private @w = #flow.parameter.named<"model"::"w"> : tensor<3xf32>'
    load = "%w = util.global.load @w : tensor<3xf32>\n%y = stablehlo.add %x, %w"
    program = named + DOUBLE.replace("%y = stablehlo.add %x, %x", load)
    (suite.folder / "double.mlir").write_text(program)
    save_file({"w": np.full(3, 5, np.float32)}, suite.folder / "w.safetensors")
    assert [run["timings"]["tensmith"]["error"] < 1e-6 for run in suite.run().values()] == [
        True
    ] * 2


def test_other_run_flags_are_timed_by_the_tool(suite):
    suite.define(f"""
        {doubling(suite, "m")}verify_params = ["--equality_mode=exact"]
        {doubling(suite, "near", 2.0001 * X)}verify_params = ["--equality_mode=exact"]
        [executions.pinned]
        like = "inline"
        extra_flags = ["--task_topology_cpu_ids={min(os.sched_getaffinity(0))}"]
        {BENCHMARK.replace("inline", "pinned")}models = ["mine"]
    """)
    runs = suite.run(status=1)
    ours = runs["m", "host"]["timings"]["tensmith"]
    assert ours["latency"]["median"] > 0 and ours["load_seconds"] is None
    assert "[FAILED]" in runs["near", "host"]["reason"]


# Keeps the phone's files under ./phone, and runs its commands here.
FAKE_ADB = """#!/bin/bash
set -- "${@//\\/data\\/local\\/tmp/$PWD/phone}"
getprop() { echo "Pixel mali"; }
case $1 in
  push) mkdir -p "${3%/*}" && cp "$2" "$3" ;;
  pull) cp "$2" "$3" ;;
  shell) eval "$2" ;;
esac
"""


def test_a_phone_is_reached_through_adb_and_names_stay_text(suite):
    (suite.folder / "adb").write_text(FAKE_ADB)
    (suite.folder / "adb").chmod(0o755)
    suite.environment["PATH"] = f"{suite.folder}:{os.environ['PATH']}"
    name = "a b;$(touch spoiled)'"
    suite.define(f"""
        {doubling(suite, "m").replace('"double"', json.dumps(name))}
        [devices."${{1}}"]
        each = [["pixel"], ["adreno"]]
        like = "phone"
        description = "${{1}}"
        runner = ["{BUILD}/bin/tensmith-mini"]
        {BENCHMARK.replace("inline", "portable")}models = ["m"]
        compile_configs = ["portable"]
        devices = ["pixel", "adreno"]
    """)
    (suite.folder / "double.mlir").write_text(DOUBLE.replace("@double", f'@"{name}"'))
    runs = suite.run()
    assert runs["m", "pixel"]["timings"]["tensmith"]["latency"]["median"] > 0
    assert "no phone like 'adreno'" in runs["m", "adreno"]["reason"]
    assert (
        list((suite.folder / "phone").iterdir()) == [] and not (suite.folder / "spoiled").exists()
    )
