"""Imports, linked kernels, plugins and objects, beyond what the docs' examples show."""

import subprocess

import numpy as np
import pytest
import tensmith as package

from bench.paths import BUILD, ROOT

EXAMPLES = ROOT / "examples/extending"
PROGRAM = EXAMPLES / "program.mlir"
X = np.arange(4000, dtype=np.float32).reshape(-1, 4)
Y = np.roll(2 * X, -1, 1) + X


def cc(source, output, *flags):
    subprocess.run(
        ["clang-22", "-fPIC", f"-I{ROOT}/include", *flags, source, "-o", output], check=True
    )
    return output


def compile_program(**options):
    return package.compile(PROGRAM, cache=None, **options)


@pytest.mark.parametrize("rows", [0, 1, 1000])
def test_each_kind_of_provider_agrees(tensmith, tmp_path, rows):
    for flag in (
        f"--import={EXAMPLES / 'library.mlir'}",
        f"--import={cc(EXAMPLES / 'native.c', tmp_path / 'n.so', '-shared')}",
        f"--link={cc(EXAMPLES / 'kernel.c', tmp_path / 'k.o', '-c', '-O2')}",
    ):
        np.testing.assert_array_equal(tensmith.run(PROGRAM, [X[:rows]], flag)[0], Y[:rows], flag)


def test_iree_run_module_takes_several_modules(tensmith, mlir):
    program = mlir.write(PROGRAM.read_text().replace("@rotate", "@library.rotate"))
    modules = [
        f"--module={tensmith.compile(path)}" for path in (EXAMPLES / "library.mlir", program)
    ]
    command = [BUILD / "iree/bin/iree-run-module", *modules, "--input=1x4xf32=1 2 3 4"]
    assert "1x4xf32=[5 8 11 6]" in subprocess.check_output([*command, "--function=main"], text=True)


def test_a_model_is_an_import():
    model = compile_program(
        imports={"rotate": package.compile(EXAMPLES / "library.mlir", cache=None)}
    )
    np.testing.assert_array_equal(model(X), Y)


def test_a_missing_import_is_named(tensmith, tmp_path):
    with pytest.raises(LookupError, match='imports "rotate", which nothing provides'):
        compile_program()
    # The library's own libc has this function, but the library does not.
    program = tmp_path / "puts.mlir"
    program.write_text(PROGRAM.read_text().replace("rotate", "puts"))
    library = cc(EXAMPLES / "native.c", tmp_path / "n.so", "-shared")
    result = tensmith("run", program, f"--import={library}", "--input=1x4xf32", status=1)
    assert 'imports "puts"' in result.stderr


@pytest.mark.parametrize(
    ("function", "error", "text"),
    [
        (
            lambda x: x.astype(np.float64),
            TypeError,
            'result 0 of import "rotate": expected float32',
        ),
        (lambda x: x[:1], ValueError, r"expected shape \[1000, 4\], got \[1, 4\]"),
        (lambda x: (x, x), TypeError, "must return 1 arrays, got 2"),
        (lambda x: {}["oops"], KeyError, "oops"),
    ],
)
def test_a_python_import_that_goes_wrong(function, error, text):
    functions = iter([function, lambda x: np.roll(x, -1, 1)])
    model = compile_program(imports={"rotate": lambda x: next(functions)(x)})
    with pytest.raises(error, match=text):
        model(X)
    np.testing.assert_array_equal(model(X), Y)


@pytest.mark.parametrize(
    ("result", "body", "text"),
    [
        ("4xi32", "stablehlo.constant dense<1> : !R", "is i32, but is declared as f32"),
        ("1x2xf32", "stablehlo.constant dense<1.0> : !R", "expected shape [1, 4], got [1, 2]"),
    ],
)
def test_a_module_with_another_signature(tensmith, mlir, result, body, text):
    library = mlir.write(f"""!R = tensor<{result}>
        func.func @rotate(%x: tensor<?x4xf32>) -> !R {{ %y = {body}
        return %y : !R }}""")
    error = tensmith("run", PROGRAM, f"--import={library}", "--input=1x4xf32", status=1).stderr
    assert 'import "rotate": output "result0"' in error and text in error


def test_calls_are_neither_merged_nor_dropped_nor_folded():
    seen = []
    model = package.compile(
        """func.func private @note(tensor<i32>) -> tensor<i32>
        func.func @main(%x: tensor<i32>) -> tensor<i32> {
          %one = stablehlo.constant dense<1> : tensor<i32>
          %a = func.call @note(%one) : (tensor<i32>) -> tensor<i32>
          %b = func.call @note(%one) : (tensor<i32>) -> tensor<i32>
          %c = stablehlo.while(%i = %x) : tensor<i32> cond {
            %end = stablehlo.constant dense<8> : tensor<i32>
            %go = stablehlo.compare LT, %i, %end : (tensor<i32>, tensor<i32>) -> tensor<i1>
            stablehlo.return %go : tensor<i1>
          } do {
            %next = func.call @note(%i) : (tensor<i32>) -> tensor<i32>
            stablehlo.return %next : tensor<i32>
          }
          return %c : tensor<i32>
        }""",
        imports={"note": lambda x: seen.append(int(x)) or x + np.int32(1)},
        cache=None,
    )
    assert model(5) == 8 and seen == [1, 1, 5, 6, 7]


def test_a_kernel_that_needs_libc_is_refused(tensmith, tmp_path):
    (tmp_path / "k.c").write_text('int puts(const char *); void rotate(void) { puts("x"); }')
    kernel = cc(tmp_path / "k.c", tmp_path / "k.o", "-c")
    for path, text in (kernel, "undefined symbol: puts"), (tmp_path / "k.c", "k.c: "):
        result = tensmith("compile", PROGRAM, f"--link={path}", "-o", tmp_path / "m", status=1)
        assert text in result.stderr and not (tmp_path / "m").exists()


def test_a_plugin_runs_a_real_model(tmp_path, monkeypatch, oracle):
    cc(EXAMPLES / "plugin.c", tmp_path / "tensmith-traced.so", "-shared")
    digits, image = (
        ROOT / "examples/digits/digits.onnx",
        np.load(ROOT / "examples/digits/sample.npy"),
    )
    with pytest.raises(package.CompileError, match="unknown target"):
        package.compile(digits, target="traced", cache=None)
    monkeypatch.setenv("TENSMITH_PLUGIN_PATH", f"/nowhere:{tmp_path}")
    model = package.compile(digits, target="traced", device="traced", cache=None)
    for ours, theirs in zip(model(image), oracle(digits, [image]), strict=True):
        np.testing.assert_allclose(ours, theirs, 1e-5)


def test_a_header_declares_every_kind_of_result(tensmith, mlir, tmp_path):
    program = mlir.write("""
        func.func private @host(memref<*xi32>) -> i32 attributes {llvm.emit_c_interface}
        func.func @several(%x: memref<i32>, %n: index) -> (i1, memref<?xf64>, i32) {
          %true = arith.constant true
          %new = memref.alloc(%n) : memref<?xf64>
          %value = arith.constant 0.5 : f64
          %sine = math.asinh %value : f64
          linalg.fill ins(%sine : f64) outs(%new : memref<?xf64>)
          %any = memref.cast %x : memref<i32> to memref<*xi32>
          %got = func.call @host(%any) : (memref<*xi32>) -> i32
          return %true, %new, %got : i1, memref<?xf64>, i32
        }""")
    for kind, name in ("object", "f.o"), ("header", "f.h"):
        tensmith("compile", program, f"--emit={kind}", "-o", tmp_path / name)
    (tmp_path / "main.c").write_text(r"""
        #include "f.h"
        #include <stdio.h>
        #include <stdlib.h>
        int32_t _mlir_ciface_host(tensmith_memref_unranked *x) {
          return *((tensmith_memref_0d_i32 *)x->descriptor)->aligned + 1 + x->rank;
        }
        int main(void) {
          int32_t x = 41;
          tensmith_results_several got;
          _mlir_ciface_several(&got, &(tensmith_memref_0d_i32){&x, &x, 0}, 3);
          printf("%d %d %.4f %d", got.result0, (int)got.result1.sizes[0], got.result1.aligned[2],
                 got.result2);
          free(got.result1.allocated);
        }""")
    flags = "-Wall", "-Werror", "-fsanitize=address", tmp_path / "f.o", "-lm"
    program = cc(tmp_path / "main.c", tmp_path / "main", *flags)
    assert subprocess.check_output(program, text=True) == f"1 3 {np.arcsinh(0.5):.4f} 42"


@pytest.mark.parametrize(
    ("text", "flags", "error"),
    [
        ("@f(%x: memref<4xf32>)", [], "compile it with --emit=object"),
        ("@f(%x: tensor<4xf32>)", ["--emit=object"], "compile a program on tensors as a model"),
        ("@f(%x: memref<4xf32>)", ["--emit=object", "--target=cpu:x86-64"], "one processor"),
        ('@"f(); int g"()', ["--emit=header"], "not one that C can spell"),
        ("@f(%x: complex<f32>)", ["--emit=header"], "cannot pass complex<f32> by value"),
    ],
)
def test_what_cannot_be_an_object(tensmith, mlir, tmp_path, text, flags, error):
    program = mlir.write(f"func.func {text} {{ return }}")
    assert error in tensmith("compile", program, *flags, "-o", tmp_path / "f", status=1).stderr
    assert not (tmp_path / "f").exists()
