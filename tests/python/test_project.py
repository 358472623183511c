"""The shape of the source, and the headers under users' flags."""

import re
import subprocess

import pytest
from conftest import ROOT, run

INCLUDE = ROOT / "include"
HEADERS = sorted(path.relative_to(INCLUDE / "weft") for path in INCLUDE.rglob("*.hpp"))
# These only keep a released path working.
FORWARDERS = [h for h in HEADERS if "// A released path" in (INCLUDE / "weft" / h).read_text()]

# Each layer may include only itself and those before it.
LAYERS = [
    "core",
    "platform",
    "runtime",
    "maths",
    "simd",
    "registry",
    "ops",
    "backends/cpu",
    "backends/gpu",
    "backends",
    "front doors",
    "io",
    "graph",
    "formats",
    "exec",
    "model doors",
    "testing",
]
MODEL_DOORS = {"gpu.hpp", "load_model.hpp", "load_onnx.hpp", "model.hpp", "onnx.hpp"}
MODEL_DOORS |= {"generate.hpp", "gguf.hpp", "load_gguf.hpp"}
# These know nothing of operators.
ONLY_BELOW = {"io": {"core", "platform", "runtime"}, "testing": {"core"}}

# As X11 and <windows.h> leave them. The standard library comes first: coping is its own job.
HOSTILE_MACROS = """
#include <bits/stdc++.h>
#include <X11/Xlib.h>
#define min(a, b) ((a) < (b) ? (a) : (b))
#define max(a, b) ((a) > (b) ? (a) : (b))
"""


def layer_of(header):
    name = str(header)
    if name in MODEL_DOORS:
        return "model doors"
    if "/" not in name or name.startswith("families/"):
        return "front doors"
    return next(layer for layer in LAYERS if name.startswith(f"{layer}/"))


def compile_text(text, *flags, compiler="c++"):
    warnings = ["-Wall", "-Wextra", "-Wpedantic", "-Wshadow", "-Werror"]
    command = [compiler, "-std=c++20", f"-I{INCLUDE}", *warnings, *flags, "-x", "c++", "-"]
    return subprocess.run(command, input=text, capture_output=True, text=True, check=False)


@pytest.mark.parametrize("header", [h for h in HEADERS if h not in FORWARDERS], ids=str)
def test_a_header_keeps_to_its_layer(header):
    text = (INCLUDE / "weft" / header).read_text()
    included = re.findall(r"#include <weft/(.*)>", text)
    layer = layer_of(header)
    allowed = {layer, *ONLY_BELOW.get(layer, LAYERS[: LAYERS.index(layer)])}
    assert {layer_of(name) for name in included} <= allowed
    assert set(included).isdisjoint(map(str, FORWARDERS))
    assert layer == "simd" or not re.search(r"xsimd::|\b_mm\d*_|\bwasm_[fiv]|\bv\w+q_[fsu]\d", text)
    assert layer == "platform" or not re.search(r"#include <(sys/|unistd|sched|dlfcn)", text)


@pytest.mark.parametrize(
    "flag", ["-ffast-math", "-ffinite-math-only", "-funsafe-math-optimizations"]
)
def test_fast_math_stops_the_build_with_a_reason(flag):
    result = compile_text("#include <weft/core/config.hpp>", "-fsyntax-only", flag)
    assert "compile this file with -fno-fast-math" in result.stderr


@pytest.mark.slow
@pytest.mark.parametrize(
    "flags", ["-ffast-math", "-ffast-math -fno-finite-math-only", "-funsafe-math-optimizations"]
)
def test_fast_math_stops_clang_too(flags):
    text = "#include <weft/core/config.hpp>"
    assert compile_text(text, "-fsyntax-only", compiler="clang++-16").returncode == 0
    result = compile_text(text, "-fsyntax-only", *flags.split(), compiler="clang++-16")
    assert result.returncode != 0
    assert "compile this file with -fno-fast-math" in result.stderr


@pytest.mark.slow
def test_kernels_work_with_an_include_path_alone_and_no_exceptions(tmp_path):
    program = """
    #include <weft/weft.hpp>
    int main() {
      weft::Context context{{.threads = 2}};
      weft::Tensor<float> x({2}, {-1, 2});
      weft::call(context, weft::relu_operator(), {x}, {x});
      weft::softmax(x, x, {.axis = static_cast<int>(x(0) + x(1))});
    }"""
    result = compile_text(program, "-fno-exceptions", "-fno-rtti", "-o", tmp_path / "program")
    assert result.stderr == ""
    ended = subprocess.run([tmp_path / "program"], capture_output=True, text=True, check=False)
    assert ended.stderr == "weft: softmax: axis 2 is out of range for f32[2]\n"
    assert ended.returncode != 0


@pytest.mark.slow
def test_a_context_means_the_same_in_a_library_that_hides_its_symbols(tmp_path):
    library = """
    #include <weft/weft.hpp>
    [[gnu::visibility("default")]]
    void use(const weft::Context& context, const weft::Attributes& a) {
      weft::Tensor<float> x({2});
      weft::call(context, weft::softmax_operator(), {x}, {x}, a);
    }"""
    program = """
    #include <weft/softmax.hpp>
    void use(const weft::Context& context, const weft::Attributes& a);
    int main() {
      weft::Context context;
      const auto run = [](const weft::Call&) noexcept {
        std::puts("mine");
        return weft::RunStatus{};
      };
      context.registry().add(weft::softmax_operator(), {.name = "mine", .run = run});
      use(context, weft::SoftmaxAttributes{});
    }"""
    shared = tmp_path / "libuse.so"
    assert (
        compile_text(library, "-fvisibility=hidden", "-fPIC", "-shared", "-o", shared).stderr == ""
    )
    assert compile_text(program, "-Wl,--no-as-needed", shared, "-o", tmp_path / "main").stderr == ""
    assert run(tmp_path / "main") == "mine\n"


def test_headers_compile_after_hostile_macros():
    headers = "".join(f"#include <weft/{header}>\n" for header in HEADERS)
    assert compile_text(HOSTILE_MACROS + headers, "-fsyntax-only").stderr == ""


def others_headers():
    """Where the standard headers that weft includes are, and nlohmann/json's."""
    text = "".join((INCLUDE / "weft" / header).read_text() for header in HEADERS)
    names = sorted(set(re.findall(r"#include <([a-z_]+|nlohmann/json.hpp)>", text)))
    paths = compile_text("".join(f"#include <{name}>\n" for name in names), "-M").stdout.split()
    return [min((path for path in paths if path.endswith(f"/{name}")), key=len) for name in names]


@pytest.mark.slow
def test_each_header_compiles_alone(tmp_path):
    """As a Clang submodule, each sees only what it includes, so one compilation checks all."""
    careless = {"no_standard.hpp": "std::vector<int> a;", "no_weft.hpp": "weft::TensorDesc b;"}
    for name, text in careless.items():
        (tmp_path / name).write_text(text)
    headers = [*others_headers(), *(INCLUDE / "weft" / header for header in HEADERS), *careless]
    submodules = [f'module m{i} {{ header "{h}" export * }}\n' for i, h in enumerate(headers)]
    (tmp_path / "weft.modulemap").write_text(f"module weft {{\n{''.join(submodules)}}}\n")

    command = ["clang++-22", "-std=c++20", f"-I{INCLUDE}", "-fmodules", "-fmodule-name=weft"]
    command += ["-fno-implicit-module-maps", "-Xclang", "-fmodules-local-submodule-visibility"]
    command += ["-Xclang", "-emit-module", "-x", "c++", "-c", "weft.modulemap"]
    errors = subprocess.run(
        command, cwd=tmp_path, capture_output=True, text=True, check=False
    ).stderr
    assert set(re.findall(r"([^/\s]+?)(?::\d+)*: (?:fatal )?error", errors)) == set(careless), (
        errors
    )


@pytest.mark.slow
@pytest.mark.parametrize("before", ["", "#include <windows.h>"], ids=["alone", "after windows.h"])
def test_the_opencl_loader_compiles_for_windows(before, tmp_path):
    (tmp_path / "CL").symlink_to("/usr/include/CL")
    text = f"{before}\n#include <weft/backends/gpu/opencl.hpp>\n"
    text += "int main() { return weft::detail::gpu::cl().Finish(nullptr); }"
    flags = ["-isystem", tmp_path, "-o", tmp_path / "program.exe"]
    assert compile_text(text, *flags, compiler="x86_64-w64-mingw32-g++-posix").stderr == ""
