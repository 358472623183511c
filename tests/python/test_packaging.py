"""Each way that a project outside the checkout can get weft, and run the MLP with it.

test_onnx_files.py has the way with an include path alone, as the README gives it.
"""

import os
import re
import shlex
import shutil
import tarfile

import pytest
from conftest import BUILD, MLP, ROOT, run

pytestmark = pytest.mark.slow


@pytest.fixture
def consumer(tmp_path):
    folder = shutil.copytree(ROOT / "tests/project/consumer", tmp_path / "consumer")
    shutil.copy(ROOT / "examples/classify.cpp", folder)
    return folder


@pytest.fixture
def prefix(tmp_path):
    run("cmake", "--install", BUILD, "--prefix", tmp_path / "prefix")
    return tmp_path / "prefix"


def check_classifies(*program):
    assert run(*program, MLP).startswith("digit 0")


def build_with_cmake(consumer, *options):
    build = consumer / "build"
    run("cmake", "-S", consumer, "-B", build, *options)
    run("cmake", "--build", build, "-j", str(os.cpu_count()))

    commands = (build / "compile_commands.json").read_text().splitlines()
    (own,) = [line for line in commands if '"command"' in line and "classify.cpp" in line]
    assert not re.search(r" -[mOWf]", own)
    assert f"{ROOT}/include" not in own
    assert not any("tests/core" in line or "cli/main.cpp" in line for line in commands)
    return build / "classify"


def build_with_flags(consumer, *flags):
    run("c++", "-std=c++20", "classify.cpp", *flags, "-o", "classify", cwd=consumer)
    return consumer / "classify"


def pkg_config(prefix, *packages):
    (found,) = prefix.rglob("weft.pc")
    search = os.environ | {"PKG_CONFIG_PATH": str(found.parent)}
    return shlex.split(run("pkg-config", "--cflags", "--libs", *packages, env=search))


@pytest.mark.parametrize("runtime", ["OFF", "ON"], ids=["headers", "runtime"])
def test_find_package(consumer, prefix, runtime):
    program = build_with_cmake(
        consumer, f"-DCMAKE_PREFIX_PATH={prefix}", f"-DUSE_RUNTIME={runtime}"
    )
    check_classifies(program)
    # It is unoptimised, so it has shared inline functions, and none may come from wider kernels.
    for processor in ("Nehalem", "Haswell"):
        check_classifies("qemu-x86_64", "-cpu", processor, program)


def test_models_and_sessions_cross_files_with_different_flags(consumer, prefix):
    build = consumer / "build"
    run("cmake", "-S", consumer, "-B", build, f"-DCMAKE_PREFIX_PATH={prefix}")
    run("cmake", "--build", build, "--target", "mixed")
    on_avx2 = ["qemu-x86_64", "-cpu", "Haswell", build / "mixed", MLP]
    printed = run(*on_avx2, env=os.environ | {"WEFT_MAX_ISA": "sse2"})
    # A model keeps the kernels of the file that loaded it, and only the runtime's obey the cap.
    assert re.fullmatch(r"ok\nok\nmatmul\S+sse2\nok\nok\nmatmul\S+avx2\n", printed)


def test_the_onnx_reader_is_installed(consumer, prefix):
    shutil.copy(ROOT / "examples/run_onnx.cpp", consumer)
    run("cmake", "-S", consumer, "-B", consumer / "build", f"-DCMAKE_PREFIX_PATH={prefix}")
    run("cmake", "--build", consumer / "build", "--target", "run-onnx")
    assert run(consumer / "build/run-onnx", cwd=ROOT).startswith("digit 0")

    (found,) = prefix.rglob("weft-onnx.pc")
    search = os.environ | {"PKG_CONFIG_PATH": str(found.parent)}
    flags = run("pkg-config", "--cflags", "--libs", "weft-onnx", "weft-runtime", env=search)
    run("c++", "-std=c++20", "run_onnx.cpp", *shlex.split(flags), cwd=consumer)
    assert run(consumer / "a.out", cwd=ROOT).startswith("digit 0")


def test_a_cpack_archive(consumer, tmp_path):
    run("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", tmp_path / "packed", cwd=tmp_path)
    (archive,) = (tmp_path / "packed").glob("weft-*.tar.gz")
    with tarfile.open(archive) as members:
        members.extractall(tmp_path / "elsewhere")
    (prefix,) = (tmp_path / "elsewhere").iterdir()
    check_classifies(
        build_with_cmake(consumer, f"-DCMAKE_PREFIX_PATH={prefix}", "-DUSE_RUNTIME=ON")
    )
    no_cache = os.environ | {"WEFT_GPU_CACHE": "none"}
    assert "ok" in run(prefix / "bin/weft", "verify", MLP, env=no_cache)


def test_fetch_content(consumer):
    commit = run("git", "rev-parse", "HEAD", cwd=ROOT).strip()
    source = [f"-DWEFT_URL={ROOT.as_uri()}", f"-DWEFT_TAG={commit}"]
    # With only the reference kernels: the wheel's test builds the others from a git URL.
    options = ["-DWEFT_DISPATCH_ISAS=", "-DUSE_RUNTIME=ON", "-DBUILD_SHARED_LIBS=ON"]
    program = build_with_cmake(consumer, *source, *options)
    assert "libweft-runtime.so" in run("ldd", program)
    check_classifies(program)


def test_pkg_config_with_the_runtime(consumer, prefix):
    check_classifies(build_with_flags(consumer, *pkg_config(prefix, "weft-runtime")))


def test_pkg_config_with_the_headers(consumer, prefix):
    shutil.copy(ROOT / "examples/classify_header_only.cpp", consumer / "classify.cpp")
    flags = pkg_config(prefix, "weft-model", "weft-dispatch", "weft-gpu")
    check_classifies(build_with_flags(consumer, *flags))


def test_a_c_program_with_pkg_config(consumer, prefix):
    flags = pkg_config(prefix, "weft-runtime")
    strictly = ["-std=c99", "-pedantic", "-Wall", "-Wextra", "-Werror"]
    run("cc", *strictly, ROOT / "examples/classify.c", *flags, "-lstdc++", "-lm", cwd=consumer)
    check_classifies(consumer / "a.out")
