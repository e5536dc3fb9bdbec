import json


def test_shows_signature_target_kernels_and_memory(tensmith, dense):
    printed = tensmith("inspect", dense).stdout
    for part in ("x: 4x32xf32", "y: 4x16xf32", "target cpu", "contract_", "arena", "checksum ok"):
        assert part in printed
    assert "launch" not in printed
    assert "launch" in tensmith("inspect", dense, "--bytecode").stdout


def test_json(tensmith, add_sub):
    facts = json.loads(tensmith("inspect", tensmith.compile(add_sub), "--json").stdout)
    (function,) = facts["functions"]
    assert function["inputs"][1] == {"name": "b", "type": "f32", "shape": ["n", 2]}
    assert [result["name"] for result in function["results"]] == ["sum", "difference"]
    assert facts["targets"][0]["kernels"]


def test_finds_damaged_weights(tensmith, dense):
    module = tensmith.compile(dense)
    damaged = bytearray(module.read_bytes())
    damaged[-100] ^= 1
    module.write_bytes(damaged)
    result = tensmith("inspect", module, "--json", status=1)
    assert not json.loads(result.stdout)["weights"]["checksum_ok"]
    assert "checksum" in result.stderr
