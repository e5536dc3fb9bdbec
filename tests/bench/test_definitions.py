"""Definitions, the flags and ids that they give, and IREE's JSON."""

import json

import pytest

from bench import studies
from bench.definitions import entities
from bench.definitions.configs import TRANSPARENT_ID, composite_id
from bench.definitions.flags import fill
from bench.definitions.keyed_json import read_json, to_json
from bench.definitions.toml_files import read_toml
from bench.engines.registry import ENGINES
from bench.records import SuiteError

FIRST, SECOND = "7d45f8e5-bb5e-48d0-928d-8f125104578f", "16280d67-7ce0-4807-ab4b-0cb3c771d206"
MODEL = '[models.m]\nsource = "m.tflite"\ninput_types = ["2xf32"]\n'
BENCHMARK = '[benchmarks.b]\npresets = ["mine"]\nmodels = ["digits"]\n'


@pytest.fixture(scope="module")
def built_in():
    return read_toml()


@pytest.fixture
def extended(tmp_path):
    def read(text, encoding="utf-8"):
        (tmp_path / "mine.toml").write_bytes(text.encode(encoding))
        return read_toml([tmp_path / "mine.toml"])

    return read


def test_composite_ids_are_irees():
    assert composite_id(FIRST, SECOND).startswith("a56388db3443")
    assert composite_id(FIRST, TRANSPARENT_ID) == composite_id(FIRST)
    assert composite_id(TRANSPARENT_ID, FIRST) != composite_id(FIRST)


def test_names_and_flags_are_irees(extended):
    [run] = (
        extended(f"""{MODEL}id = "{FIRST}"
        [compile_targets.t]
        backend = "llvm-cpu"
        architecture = "x86_64-cascadelake"
        [compile_configs.c]
        id = "{SECOND}"
        targets = ["t"]
        [benchmarks.b]
        presets = ["mine"]
        models = ["m"]
        compile_configs = ["c"]
        executions = ["4-threads"]
    """)
        .select(["mine"])
        .runs
    )
    assert run.name == (
        "m(tflite) [x86_64-cascadelake-linux_gnu-llvm_cpu][default-flags] "
        "local_task(embedded_elf)[4-thread,full-inference,default-flags] with default @ host[cpu]"
    )
    imported = composite_id(FIRST, run.module.imported_model.import_config.id)
    assert run.module.composite_id == composite_id(imported, SECOND)
    assert run.composite_id == composite_id(
        run.module.composite_id, run.execution.id, run.device.id
    )
    assert run.module.compile_flags == (
        "--iree-hal-target-backends=llvm-cpu",
        "--iree-input-type=tosa",
        "--iree-llvmcpu-target-triple=x86_64-unknown-linux-gnu",
        "--iree-llvmcpu-target-cpu=cascadelake",
    )
    assert run.run_flags == (
        "--function=main",
        "--task_topology_group_count=4",
        "--device=local-task",
    )


RISCV = (
    "llvm-cpu --iree-llvmcpu-target-triple=riscv{0}-pc-linux-gnu "
    "--iree-llvmcpu-target-cpu=generic-rv{0} --iree-llvmcpu-target-abi={1} "
    "--iree-llvmcpu-target-cpu-features={2} --riscv-v-fixed-length-vector-lmul-max=8"
)
FLAGS = {
    "arm-android": "llvm-cpu --iree-llvmcpu-target-triple=aarch64-none-linux-android29",
    "rv64": RISCV.format(64, "lp64d", "+m,+a,+f,+d,+zvl512b,+v"),
    "rv32": RISCV.format(32, "ilp32", "+m,+a,+f,+zvl512b,+zve32f"),
    "portable": "vmvx",
    "sm_80": "cuda --iree-hal-cuda-llvm-target-arch=sm_80",
    "gfx942": "rocm --iree-rocm-target=gfx942",
    "mali": "vulkan-spirv --iree-vulkan-target-triple=valhall-unknown-android31",
    "metal": "metal-spirv",
}


def test_each_back_end_has_its_flags(extended):
    modules = extended(f"{BENCHMARK}compile_configs = {list(FLAGS)}").select(["mine"]).modules
    for module in modules:
        backends, input_type, *rest = module.compile_flags
        assert input_type == "--iree-input-type=none"
        assert " ".join([backends.partition("=")[2], *rest]) == FLAGS[module.compile_config.label]
    assert len(modules) == len(FLAGS)


def test_placeholders_are_filled_late_and_once(built_in):
    run = built_in.select(["cuda"]).runs[0]
    assert run.run_flags[-1] == "--device=cuda://${GPU_ID}"
    assert fill(["-a=${GPU_ID}${MODULE_DIR}"], GPU_ID="${MODULE_DIR}", MODULE_DIR="d") == [
        "-a=${MODULE_DIR}d"
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[model.m]", "no section 'model'; did you mean 'models'"),
        ("[models.m\n", "line 1"),
        ("models = 3", "expected tables"),
        ("[models]\nm = 3", "models.m: expected a table"),
        ('[models."a\\u001b"]', "cannot be a name"),
        ("[models.m]\ninput_types = []", "models.m: source: this field is required"),
        ('[models.m]\nsource = "m.onnx"', "models.m: input_types: a model needs"),
        ('[models.m]\nsource = "m.bin"\ninput_types = []', "models.m: format: "),
        ('[models.m]\nsource = "ftp://h/m.onnx"\ninput_types = []', "models.m: source: "),
        (
            '[models.m]\nsource = "m.onnx"\ninput_types = ["2xf33"]',
            "models.m: input_types: .*2xf33",
        ),
        (MODEL + 'entry_funtion = "f"', "models.m: entry_funtion: .*did you mean 'entry_function'"),
        (MODEL + 'tags = "a"', "models.m: tags: expected a list"),
        (MODEL + "tags = [1]", r"models.m: tags\[0\]: expected a string"),
        (MODEL + "tolerance = nan", "models.m: tolerance: expected a number"),
        (MODEL + 'generator = "image"', "models.m: generator: "),
        ('[models.m]\nlike = "digit"', "models.m: like: .*did you mean 'digits'"),
        (
            '[models.digits]\nlike = "digits"',
            "models.digits: .*suite.toml has an entry of this name",
        ),
        (f'{MODEL}id = "x"\n[models.n]\nlike = "m"\nid = "x"', "models.n: id: models.m in"),
        (
            '[compile_targets.t]\nbackend = "cuda"\narchitecture = "x86_64-host"',
            "compile_targets.t: backend: ",
        ),
        (
            '[compile_targets.t]\nlike = "sm_80"\nabi = "linux-android29"',
            "compile_targets.t: abi: .*needs linux-gnu",
        ),
        (
            '[compile_targets.t]\nlike = "sm_80"\narchitecture = "cuda-h100"',
            "compile_targets.t: architecture: ",
        ),
        (
            '[compile_configs.c]\ntargets = ["rv64", "rv32"]',
            "compile_configs.c: targets: .*only one",
        ),
        ("[compile_configs.c]\ntargets = []", "compile_configs.c: targets: "),
        (
            '[compile_configs.c]\nlike = "host"\nextra_flags = ["-a=b/${MODULE_DIR}"]',
            "c: extra_flags: .*first part",
        ),
        (
            '[compile_configs.c]\nlike = "host"\nextra_flags = ["-a=${GPU_ID}"]',
            "c: extra_flags: .*GPU_ID",
        ),
        ('[executions.e]\ndriver = "cuda"\nloader = "embedded-elf"', "executions.e: loader: "),
        ('[executions.e]\nlike = "inline"\nthreads = 2', "executions.e: threads: "),
        ('[executions.e]\nlike = "1-thread"\nthreads = 0', "executions.e: threads: "),
        ('[executions.e]\nlike = "1-thread"\nthreads = true', "executions.e: threads: "),
        ('[presets.p]\npeers = ["openvin"]', "presets.p: peers: .*'openvino'"),
        (BENCHMARK.replace("digits", "digit"), "benchmarks.b: models: .*'digits'"),
        (BENCHMARK + 'executions = ["cuda"]', "benchmarks.b: executions: .*runs cuda code"),
        (
            BENCHMARK + 'executions = ["system-library"]',
            "benchmarks.b: executions: .*link-embedded",
        ),
        (
            BENCHMARK + 'executions = ["inline"]\ncompile_configs = ["rv64"]',
            "benchmarks.b: devices: .*cannot run",
        ),
        (
            BENCHMARK
            + 'executions = ["inline"]\ncompile_configs = ["arm-linux"]\ndevices = ["phone"]',
            "b: devices: ",
        ),
        (
            BENCHMARK + 'executions = ["cuda"]\ncompile_configs = ["sm_90"]\ndevices = ["ampere"]',
            "b: devices: ",
        ),
    ],
)
def test_a_mistake_names_the_file_entry_and_field(extended, text, message):
    with pytest.raises(SuiteError, match=rf"mine\.toml: .*{message}"):
        extended(text)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_as_windows_saves_them(extended, tmp_path, encoding):
    text = (MODEL.replace("tflite", "TFLITE") + 'generator = "Noise"').replace("\n", "\r\n")
    assert extended(text, encoding).models[-1].source_url == str(tmp_path / "m.TFLITE")


def test_choosing_by_preset_and_model(built_in):
    chosen = built_in.select(["x86_64", "int8"], ["MiniLM", "int8"])
    assert len(chosen.runs) == 2 * len(chosen.modules) == 8
    with pytest.raises(SuiteError, match="did you mean 'x86_64'"):
        built_in.select(["x86-64"])
    with pytest.raises(SuiteError, match="no benchmark of lstm is in riscv"):
        built_in.select(["riscv"], ["lstm"])


def test_every_peer_and_study_exists():
    assert set(entities.PEERS) == set(ENGINES) and set(entities.STUDIES) == set(studies.PLACES)


def test_json_round_trips(built_in, tmp_path):
    text = to_json(built_in)
    (tmp_path / "suite.json").write_text(text)
    again = read_json(tmp_path / "suite.json")
    assert again == built_in and to_json(again) == text


def test_json_has_irees_form(built_in):
    document = json.loads(to_json(built_in.select(["riscv"])))
    objects = document["keyed_obj_map"]
    run = objects[f"iree_e2e_model_run_configs:{document['root_obj'][0]}"]
    module = objects[f"iree_module_generation_configs:{run['module_generation_config']}"]
    assert run["tool"] == "IREE_BENCHMARK_MODULE" and run["input_data"] == TRANSPARENT_ID
    assert objects[f"iree_compile_configs:{module['compile_config']}"]["compile_targets"] == [
        {
            "target_backend": "LLVM_CPU",
            "target_architecture": "RV64_GENERIC",
            "target_abi": "LINUX_GNU",
        }
    ]


@pytest.mark.parametrize(
    ("field", "value", "message"),
    [
        ("module_generation_config", "nothing", "module_generation_config: the file has no"),
        ("module_generation_config", None, "module_generation_config: the file has no"),
        ("composite_id", "other", "not the one in its key"),
        ("run_flags", "--a", "run_flags: expected a list"),
    ],
)
def test_bad_json_names_the_entry(built_in, tmp_path, field, value, message):
    document = json.loads(to_json(built_in.select(["riscv"])))
    own = document["root_obj"][0]
    # None stands for a cycle.
    document["keyed_obj_map"][f"iree_e2e_model_run_configs:{own}"][field] = value or own
    (tmp_path / "bad.json").write_text(json.dumps(document))
    with pytest.raises(
        SuiteError, match=f"bad.json: iree_e2e_model_run_configs:{own}: .*{message}"
    ):
        read_json(tmp_path / "bad.json")
