"""weft.Session and weft.Generator."""

import ast
import gc
import os
import pickle
import shutil
import signal
import subprocess
import sys
import threading
from collections import UserDict
from concurrent.futures import ThreadPoolExecutor

import llama_to_gguf
import ml_dtypes
import numpy as np
import onnx
import pytest
from conftest import MLP, ROOT, WITH_PACKAGE, onnx_bytes, run
from conftest import weft as command
from llama_cases import random_weights, small_config

import weft

X = np.load(MLP / "golden/x.npy")
PROBABILITIES = np.load(MLP / "golden/probabilities.npy")


COUNTING = onnx_bytes("""
g (int64 n, float[k] x) => (float[k] y) {
  y = Loop (n, "", x) <body = step (int64 i, bool c, float[k] v) => (bool d, float[k] w) {
    w = Neg (v)
    d = Identity (c)
  }>
}""")
FOR_EVER = {"n": 2**62, "x": np.ones(2, np.float32)}

APPENDING = onnx_bytes("""
g (float[n] x, float[p] past) => (float[?] y, float[?] present) {
  present = Concat <axis = 0> (past, x)
  y = Neg (present)
}""")


class OnlyDLPack:
    def __init__(self, array):
        self.array = array

    def __dlpack__(self, **options):
        return self.array.__dlpack__(**options)


@pytest.mark.parametrize(
    "model",
    [MLP, str(MLP), MLP.with_suffix(".onnx"), MLP.with_suffix(".onnx").read_bytes()],
    ids=["folder", "str", "onnx", "bytes"],
)
def test_a_session_runs_a_model(model):
    session = weft.Session(model, threads=2)
    assert session.inputs == (weft.Port("x", "float32", ("batch", 16), False, False),)
    outputs = session.run({"x": X})
    assert list(outputs) == [port.name for port in session.outputs] == ["logits", "probabilities"]
    session.run({"x": -X})
    del session
    gc.collect()
    np.testing.assert_allclose(outputs["probabilities"], PROBABILITIES, atol=1e-6)
    assert outputs["probabilities"].flags.writeable


def misaligned(array):
    moved = np.ndarray(array.shape, array.dtype, bytearray(array.nbytes + 1), 1)
    moved[...] = array
    return moved


FORMS = {
    "fortran": np.asfortranarray,
    "reversed": lambda x: x[::-1].copy()[::-1],
    "sliced": lambda x: np.repeat(x, 2, axis=1)[:, ::2],
    "read-only": lambda x: np.broadcast_to(x, x.shape),
    "big-endian": lambda x: x.astype(">f4"),
    "misaligned": misaligned,
    "lists": np.ndarray.tolist,
    "dlpack": lambda x: OnlyDLPack(np.asfortranarray(x)),
}


@pytest.mark.parametrize("form", FORMS)
def test_an_input_in_any_form_gives_the_same_result(form):
    session = weft.Session(MLP, precision="reproducible")
    got = session.run(UserDict(x=FORMS[form](X)))
    assert np.array_equal(got["logits"], session.run({"x": X})["logits"])


@pytest.mark.parametrize("wrap", [np.asarray, OnlyDLPack])
def test_an_input_is_not_copied(wrap):
    session = weft.Session(onnx_bytes("g (float[n, m] x) => (int64[2] y) { y = Shape (x) }"))
    petabytes = np.broadcast_to(np.float32(1), (2**24, 2**24))
    assert session.run({"x": wrap(petabytes)})["y"].tolist() == [2**24, 2**24]


TYPES = [np.float16, np.float32, np.float64, ml_dtypes.bfloat16, np.bool_, np.longlong]
TYPES += [np.dtype(f"{kind}{size}") for kind in "iu" for size in (1, 2, 4, 8)]


@pytest.mark.parametrize("dtype", [np.dtype(kind) for kind in TYPES], ids=str)
@pytest.mark.parametrize("shape", [(), (0, 2), (2, 3)])
def test_every_element_type_goes_in_and_comes_out(dtype, shape):
    name = onnx.TensorProto.DataType.Name(onnx.helper.np_dtype_to_tensor_dtype(dtype)).lower()
    session = weft.Session(onnx_bytes(f"g ({name}[] x) => ({name}[] y) {{ y = Identity (x) }}"))
    x = np.arange(np.prod(shape)).reshape(shape).astype(dtype)[()]
    np.testing.assert_array_equal(session.run({"x": x})["y"], x, strict=True)
    assert session.inputs[0].dtype == dtype


TAKES = "the model takes x as f32[batch, 16]"
DECLARES = "the model declares f32[batch, 16]"
MISTAKES = {
    "no input": ({}, ['input "x" is missing', TAKES]),
    "wrong name": ({"X": X}, ["there is no input named 'X'", TAKES]),
    "extra name": ({"x": X, 3: X}, ["there is no input named 3", TAKES]),
    "no names": (X, ["must be a dict, by name, not numpy.ndarray", TAKES]),
    "wrong type": ({"x": np.zeros((1, 16))}, ['input "x" is f64[1, 16]', DECLARES]),
    "wrong shape": ({"x": X[0]}, ['input "x" is f32[16]', DECLARES]),
    "complex": ({"x": X.astype(np.complex64)}, ['input "x"', "complex64", DECLARES]),
    "text": ({"x": "2.npy"}, ["NumPy array or DLPack tensor, not str", DECLARES]),
    "none": ({"x": None}, ["not NoneType", DECLARES]),
    "rank 9": ({"x": np.zeros([1] * 9, np.float32)}, ['input "x"', "8", DECLARES]),
}


@pytest.mark.parametrize("mistake", MISTAKES)
def test_a_wrong_input_raises_what_was_expected(mistake):
    inputs, parts = MISTAKES[mistake]
    session = weft.Session(MLP)
    with pytest.raises(weft.Error) as raised:
        session.run(inputs)
    assert [part for part in parts if part not in str(raised.value)] == []
    np.testing.assert_allclose(session.run({"x": X})["probabilities"], PROBABILITIES, atol=1e-6)


def test_python_numbers_are_converted_only_within_their_kind():
    session = weft.Session(onnx_bytes("g (uint8[n] x) => (uint8[n] y) { y = Identity (x) }"))
    assert session.run({"x": [1, 255]})["y"].tolist() == [1, 255]
    with pytest.raises(weft.Error, match=r"is f64\[1\]"):
        session.run({"x": [1.5]})
    with pytest.raises(OverflowError):
        session.run({"x": [256]})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"precision": "exact"}, "precision takes strict, standard, fast or reproducible"),
        ({"threads": -1}, "threads is -1"),
        ({"backend": "tpu"}, 'no back end named "tpu"'),
        ({"sizes": {"rows": 2}}, 'the symbol "rows"'),
        ({"limits": {"node": 2}}, "limits takes manifest_bytes"),
        ({"limits": {"nodes": 1}}, 'limits={"nodes": N} raises it'),
    ],
)
def test_a_wrong_option_is_named(options, message):
    with pytest.raises(weft.Error, match=message):
        weft.Session(MLP, **options)


def test_a_bad_file_is_named_even_if_its_name_is_not_utf8(tmp_path):
    file = tmp_path / os.fsdecode(b"caf\xe9.onnx")
    file.write_bytes(MLP.with_suffix(".onnx").read_bytes()[:500])
    with pytest.raises(weft.Error, match=r"caf.\.onnx: .*truncated"):
        weft.Session(file)


def test_explain_and_profile_name_the_kernels():
    session = weft.Session(MLP, backend="reference")
    profile = session.profile({"x": X}, seconds=0.01)
    assert {step["backend"] for step in profile["steps"]} == {"reference"}
    for step in profile["steps"]:
        assert step["kernel"] in session.explain()
        assert step["kernel"] in str(profile)


def test_a_stored_tuning_file_is_used(tmp_path):
    folder = shutil.copytree(MLP, tmp_path / "mlp")
    (folder / "tuning.json").write_text("{")
    with pytest.warns(UserWarning, match="ignoring the tuning file"):
        weft.Session(folder)


def test_state_stays_in_a_session():
    session = weft.Session(APPENDING, state=True, state_capacity=4)
    assert session.state("past") is None
    session.run({"x": [1, 2]})
    session.truncate_state(1)
    assert session.run({"x": [3, 4]})["y"].tolist() == [-1, -3, -4]
    assert (session.state_length, session.state("present").tolist()) == (3, [1, 3, 4])
    with pytest.raises(weft.Error, match="reset_state"):
        pickle.dumps(session)
    session.reset_state()
    assert pickle.loads(pickle.dumps(session)).run({"x": [5]})["y"].tolist() == [-5]


@pytest.mark.parametrize("form", ["folder", "external data"])
def test_a_pickle_needs_no_file(tmp_path, form):
    model = shutil.copytree(MLP, tmp_path / "files")
    if form == "external data":
        model /= "mlp.onnx"
        whole = onnx.load(MLP.with_suffix(".onnx"))
        onnx.save(whole, model, save_as_external_data=True, size_threshold=0)
    session = weft.Session(model, precision="reproducible")
    shutil.rmtree(tmp_path / "files")
    (tmp_path / "pickle").write_bytes(pickle.dumps((session, X)))
    program = "import pickle; s, x = pickle.load(open('pickle', 'rb')); "
    program += "print(s.run({'x': x})['logits'].tobytes().hex())"
    elsewhere = WITH_PACKAGE | {"WEFT_MAX_ISA": "sse2"}
    printed = run(sys.executable, "-c", program, cwd=tmp_path, env=elsewhere)
    assert printed.strip() == session.run({"x": X})["logits"].tobytes().hex()


def test_threads_may_share_a_session():
    session = weft.Session(COUNTING)

    def count(n):
        return session.run({"n": n, "x": np.full(n % 7, n, np.float32)})["y"].tolist()

    with ThreadPoolExecutor(4) as pool:
        counts = range(2000, 2060)
        assert list(pool.map(count, counts)) == [[n * (-1) ** n] * (n % 7) for n in counts]


def test_ctrl_c_from_another_thread_ends_a_run():
    """That thread could not run, were the GIL held."""
    session = weft.Session(COUNTING)
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Timer(0.1, os.kill, [os.getpid(), signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        session.run(FOR_EVER)
    signal.signal(signal.SIGINT, previous)
    assert session.run({"n": 3, "x": [2]})["y"].tolist() == [-2]


def test_the_program_ends_while_a_daemon_thread_runs():
    program = f"""if True:
        import threading, time, numpy, weft
        session = weft.Session({str(MLP)!r})
        def work():
            while True:
                session.run({{"x": numpy.ones((9, 16), "f")}})
        threading.Thread(target=work, daemon=True).start()
        time.sleep(0.1)"""
    run(sys.executable, "-c", program, env=WITH_PACKAGE)


@pytest.fixture
def language_model(tmp_path):
    config = small_config("llama")
    llama_to_gguf.write(config, random_weights(config), tmp_path / "model.gguf", "Q8_0")
    return tmp_path / "model.gguf"


def test_a_generator_gives_what_the_command_does(language_model, tmp_path):
    prompt = np.arange(20)
    np.save(tmp_path / "ids.npy", prompt)
    options = ["--ids", tmp_path / "ids.npy", "--logits", tmp_path / "logits.npy", "--count", 12]
    options += ["--temperature", 2, "--top-k", 9, "--top-p", 0.9, "--seed", 5]
    wanted = list(map(int, command("generate", language_model, *options).stdout.split()))

    generator = weft.Generator(language_model, context_length=32)
    logits = generator.feed(prompt[None], logits=True)
    assert np.array_equal(logits, np.load(tmp_path / "logits.npy"))
    assert np.array_equal(generator.logits, logits[-1])
    sampling = {"temperature": 2, "top_k": 9, "top_p": 0.9, "seed": 5}
    assert list(generator.generate(12, **sampling)) == wanted
    with pytest.raises(weft.Error, match="the context is full"):
        next(generator.generate(1))

    generator.truncate(0)
    generator.feed(prompt.tolist())
    tokens = list(generator.generate(12, **sampling, stop={wanted[3]}))
    assert tokens == wanted[: wanted.index(wanted[3]) + 1]
    assert generator.length == 20 + len(tokens)


def test_a_generator_refuses_what_are_not_tokens(language_model):
    generator = weft.Generator(language_model)
    for tokens in ("Hello", [1.0], [[1], [2]]):
        with pytest.raises(weft.Error, match="must be a vector of integers"):
            generator.feed(tokens)
    with pytest.raises(weft.Error, match=f"the vocabulary has {generator.vocabulary_size}"):
        generator.feed([-1])
    with pytest.raises(weft.Error, match=r"weft\.Generator"):
        weft.Session(language_model)


def test_the_package_has_the_command():
    def from_package(*arguments):
        program = [sys.executable, "-m", "weft", *arguments]
        return subprocess.run(
            program, env=WITH_PACKAGE, capture_output=True, text=True, check=False
        )

    arguments = ["run", MLP, "-i", f"x={MLP}/samples/2.npy"]
    assert from_package(*arguments).stdout == command(*arguments).stdout
    assert from_package("run").returncode == 2


def test_the_stub_has_the_compiled_modules_names():
    def declared(scope):
        names = (
            getattr(node, "name", None) or getattr(node, "target", None) for node in scope.body
        )
        return {getattr(name, "id", name) for name in names if name} - {"_Port", "__init__"}

    def defined(scope):
        return {name for name in vars(scope) if not name.startswith("__")}

    stub = ast.parse((ROOT / "python/weft/_weft.pyi").read_text())
    assert declared(stub) == defined(weft._weft)
    for node in stub.body:
        if isinstance(node, ast.ClassDef):
            assert declared(node) == defined(getattr(weft._weft, node.name))
