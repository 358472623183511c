"""The WebAssembly modules against NumPy, and the workbench as a person uses it, in Chromium."""

import json
import re
import shutil
import subprocess
from itertools import pairwise

import numpy as np
import onnx
import pytest
from conftest import MLP, ROOT
from import_onnx import convert
from onnx import TensorProto, helper, numpy_helper
from onnx.reference import ReferenceEvaluator
from selenium import webdriver
from selenium.common.exceptions import JavascriptException
from selenium.webdriver.common.by import By
from selenium.webdriver.support.ui import Select, WebDriverWait

pytestmark = pytest.mark.slow

SITE = ROOT / "build" / "workbench" / "site"
ENGINES = ["SIMD", "Scalar", "SIMD calls", "Scalar calls"]
ULP = 2.0**-23


@pytest.fixture(scope="module")
def address():
    command = [ROOT / "examples/workbench/run.sh", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        found = (re.search(r"http://127\.0\.0\.1:\d+/", line) for line in server.stdout)
        match = next(filter(None, found), None)
        assert match, "the workbench was not built"
        yield match[0]
        server.terminate()


@pytest.fixture(scope="module")
def browser(address):
    chromium, driver = shutil.which("chromium"), shutil.which("chromedriver")
    assert chromium and driver, "these tests need the packages chromium and chromium-driver"
    options = webdriver.ChromeOptions()
    options.binary_location = chromium
    for flag in ("--headless", "--no-sandbox", "--disable-dev-shm-usage", "--disable-gpu"):
        options.add_argument(flag)
    options.add_argument("--window-size=1200,1100")
    options.add_argument("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as started:
        started.get(f"{address}style.css")  # Not the page, whose first load should be cold.
        yield started


class Module:
    """A new instance of a module in the browser."""

    START = """
        const {instantiate, Tensor} = await import('./module.js');
        const response = await fetch(arguments[0]);
        Object.assign(window, {Tensor, calls: await instantiate(await response.arrayBuffer())});
    """
    # Floats travel as their bits, because JSON has no NaN. Reading a tensor checks its canaries.
    CALL = """
        const [name, arrays, operands] = arguments;
        const tensors = arrays.map(({shape, bits}) =>
            new Tensor(calls, shape).write(new Float32Array(new Uint32Array(bits).buffer)));
        let refusal = null;
        try {
          calls[name](...operands.map((operand) => tensors[operand.tensor]?.address ?? operand));
        } catch (error) {
          refusal = error.message;
        }
        const after = tensors.map((tensor) => [...new Uint32Array(tensor.read().buffer)]);
        tensors.forEach((tensor) => tensor.destroy());
        return [refusal, after];
    """

    def __init__(self, browser, file):
        self.script = browser.execute_script
        self.script(self.START, file)

    def attempt(self, name, *arguments):
        """Each array becomes a tensor. Gives the refusal, if any, and what the tensors hold."""
        arrays = {id(a): a for a in arguments if isinstance(a, np.ndarray)}
        operands = [
            {"tensor": list(arrays).index(id(a))} if id(a) in arrays else a for a in arguments
        ]
        sent = [{"shape": a.shape, "bits": a.view("u4").ravel().tolist()} for a in arrays.values()]
        refusal, after = self.script(self.CALL, name, sent, operands)
        return refusal, [
            (before, np.array(bits, "u4").view("f4").reshape(before.shape))
            for before, bits in zip(arrays.values(), after, strict=True)
        ]

    def call(self, name, *arguments):
        """Gives the last tensor's new contents, and checks that no other has changed."""
        refusal, tensors = self.attempt(name, *arguments)
        assert refusal is None
        output = [a for a in arguments if isinstance(a, np.ndarray)][-1]
        for before, after in tensors:
            if before is not output:
                np.testing.assert_array_equal(after, before)
        return next(after for before, after in tensors if before is output)


@pytest.fixture(params=["scalar", "simd"])
def build(request):
    return request.param


@pytest.fixture
def operators(browser, build):
    return Module(browser, f"operators.{build}.wasm")


def uniform(*shape):
    return np.random.default_rng(shape).uniform(-1, 1, shape).astype("f4")


def blank(*shape):
    return np.full(shape, np.nan, "f4")


def softmax(x):
    powers = np.exp(x.astype("f8") - x.max(axis=-1, keepdims=True))
    return powers / powers.sum(axis=-1, keepdims=True)


def assert_close(got, want, atol=0.0, rtol=0.0):
    """The bounds are in units of 2^-23, as docs/guide/operators.md gives them."""
    np.testing.assert_allclose(got, want, atol=atol * ULP, rtol=rtol * ULP)


def test_reproducible_results_have_the_known_hashes(browser, build):
    subprocess.run([ROOT / "tests/backends/browser_cases.sh", build], check=True)
    script = """
        const instance = (await WebAssembly.instantiateStreaming(fetch(arguments[0]), {
          weft: {refuse: (start, length) => { throw new Error(text(start).slice(0, length)); }},
          env: {emscripten_notify_memory_growth: () => {}},
          // Only a context's worker threads read the clock, and there are none.
          wasi_snapshot_preview1: {clock_time_get: () => { throw new Error('no clock'); }},
        })).instance;
        function text(start) {
          const bytes = new Uint8Array(instance.exports.memory.buffer, start);
          return new TextDecoder().decode(bytes.subarray(0, bytes.indexOf(0)));
        }
        instance.exports._initialize();
        return text(instance.exports.hashes());
    """
    report = browser.execute_script(script, f"cases.{build}.wasm")
    got = {f"{name} {int(value):x}" for name, value in map(str.split, report.splitlines())}
    known = (ROOT / "tests/hashes.txt").read_text().splitlines()
    assert got == {line for line in known if line.startswith("call/")}


def test_the_mlp_module_is_under_40_kb_and_is_the_build_that_it_says(browser, build):
    assert (SITE / f"mlp.{build}.wasm").stat().st_size < 40_000
    for name in ("mlp", "operators"):
        module = Module(browser, f"{name}.{build}.wasm")
        assert module.script("return calls.vector_bits()") == {"scalar": 0, "simd": 128}[build]


@pytest.mark.parametrize("sizes", [(16, 32, 4), (1, 1), (5, 3), (7, 9, 21, 2), (9, 4, 33, 13, 130)])
def test_run_mlp(browser, build, sizes):
    """With small whole numbers the logits are exact."""
    module = Module(browser, f"mlp.{build}.wasm")
    layers = [(np.rint(uniform(*shape)), np.rint(uniform(shape[1]))) for shape in pairwise(sizes)]
    for w, bias in layers:
        module.call("add_layer", w, bias)
    for batch in (0, 1, 7, 96, 199):
        x = np.rint(uniform(batch, sizes[0]))
        x[5:6, 0] = np.nan
        got = module.call("run_mlp", x, blank(2, batch, sizes[-1]))
        for w, bias in layers:
            logits = x.astype("f8") @ w + bias
            x = np.maximum(logits, 0)
        np.testing.assert_array_equal(got[0], logits)
        assert_close(got[1], softmax(logits), atol=2.0**-103, rtol=16)


def test_matmul_and_dense(operators):
    shapes = [
        (1, 16, 32),
        (1, 130, 70),
        (7, 5, 3),
        (13, 64, 4),
        (25, 1030, 17),
        (3, 0, 5),
        (0, 2, 2),
    ]
    for m, k, n in shapes:
        a, b, bias = uniform(m, k), uniform(k, n), uniform(n)
        product = a.astype("f8") @ b
        assert_close(operators.call("matmul", a, b, blank(m, n)), product, atol=k + 4)
        assert_close(operators.call("dense", a, b, 0, blank(m, n)), product, atol=k + 4)
        assert_close(operators.call("dense", a, b, bias, blank(m, n)), product + bias, atol=k + 4)


ROWS = [(1, 1), (9, 3), (17, 4), (6, 37), (2, 3, 131)]


def test_bias_relu(operators):
    for shape in ROWS:
        x, bias = uniform(*shape), uniform(shape[-1])
        x.flat[3::7] = np.nan
        for y in (blank(*shape), x):
            assert_close(operators.call("bias_relu", x, bias, y), np.maximum(x + bias, 0))


def test_softmax(operators):
    for shape in ROWS:
        x = 8 * uniform(*shape) + 1000
        for y in (blank(*shape), x):
            assert_close(operators.call("softmax", x, y), softmax(x), rtol=16)


def test_layer_norm(operators):
    for shape in ROWS:
        x, (scale, bias) = uniform(*shape), uniform(2, shape[-1])
        centred = x - x.mean(axis=-1, keepdims=True, dtype="f8")
        want = centred / np.sqrt(centred.var(axis=-1, keepdims=True) + 0.125)
        assert_close(operators.call("layer_norm", x, 0, 0, blank(*shape), 0.125), want, 32, 8)
        got = operators.call("layer_norm", x, scale, bias, x, 0.125)
        assert_close(got, want * scale + bias, 32, 8)


@pytest.mark.parametrize(
    ("x_shape", "w_shape", "stride", "pad", "dilation"),
    [
        ((2, 3, 9, 11), (5, 3, 3, 2), 2, 1, 1),
        ((1, 9, 5, 7), (13, 9, 1, 1), 1, 0, 1),
        ((1, 6, 10, 9), (6, 1, 3, 3), 1, 1, 1),
        ((1, 4, 12, 12), (6, 2, 3, 3), 1, 2, 2),
        ((1, 32, 14, 14), (32, 32, 3, 3), 1, 1, 1),
    ],
)
def test_conv2d(operators, x_shape, w_shape, stride, pad, dilation):
    x, w, bias = uniform(*x_shape), uniform(*w_shape), uniform(w_shape[0])
    groups = x_shape[1] // w_shape[1]
    steps = {"strides": [stride] * 2, "pads": [pad] * 4, "dilations": [dilation] * 2}
    node = helper.make_node("Conv", ["x", "w", "bias"], ["y"], group=groups, **steps)
    inputs = {"x": x.astype("f8"), "w": w.astype("f8"), "bias": bias.astype("f8")}
    (want,) = ReferenceEvaluator(node).run(None, inputs)
    got = operators.call("conv2d", x, w, bias, blank(*want.shape), stride, pad, dilation, groups)
    assert_close(got, want, atol=w[0].size + 4)


def bad_calls():
    """How each refusal starts, which also names the call, and then the arguments."""
    x, square, image, filters = uniform(2, 3), uniform(3, 3), uniform(1, 1, 4, 4), blank(1, 1, 3, 3)
    small = blank(1, 1, 2, 2)
    return [
        ("run_mlp: input is 0, which is not the address of a tensor", 0, blank(2, 2, 3)),
        ("run_mlp: output is 4294967292, which is not the address", x, -4),
        ("run_mlp: input is f32[2, 4], but must be f32[batch, 3]", uniform(2, 4), blank(2, 2, 3)),
        ("run_mlp: output is f32[2, 3], but the result is f32[2, 2, 3]", x, x),
        ("add_layer: w is f32[2, 3], but the layer before it has 3 outputs", x, uniform(3)),
        ("add_layer: bias is f32[2], but w is f32[3, 3]", square, uniform(2)),
        ("add_layer: w is f32[3, 0], but must have two sizes of 1 to", blank(3, 0), blank(0)),
        ("create_tensor: the rank is 5", 5),
        ("create_tensor: f32[65536, 65536] is larger than 1 GiB", 2, 65536, 65536),
        ("destroy_tensor: the argument is 1024, which is not the address", 1024),
        ("matmul: inner sizes differ: a is f32[2, 3], b is f32[2, 3]", x, x, blank(2, 3)),
        ("matmul: output c is f32[1, 3], but the result is f32[2, 3]", x, square, blank(1, 3)),
        ("matmul: output c (f32[2, 3]) overlaps a", x, square, x),
        ("dense: bias is 8, which is not the address", x, square, 8, blank(2, 3)),
        ("bias_relu: x is 8, which is not the address", 8, uniform(3), x),
        ("softmax: output y is f32[3], but the result is f32[2, 3]", x, blank(3)),
        ("layer_norm: scale is f32[2]", x, uniform(2), 0, x, 1e-5),
        ("conv2d: w is 0, which is not the address", image, 0, 0, small, 1, 0, 1, 1),
        ("conv: output y is f32[1, 1, 2, 2], but", image, filters, 0, small, 1, 9, 1, 1),
        ("conv: strides is [0, 0]", image, filters, 0, small, 0, 0, 1, 1),
    ]


def test_a_bad_call_says_why_and_changes_nothing(operators):
    assert "has no layers" in operators.attempt("run_mlp", uniform(1, 3), blank(2, 1, 3))[0]
    operators.call("add_layer", np.eye(3, dtype="f4"), np.zeros(3, "f4"))
    for text, *arguments in bad_calls():
        name = text.replace("conv:", "conv2d:").split(":")[0]
        refusal, tensors = operators.attempt(name, *arguments)
        assert refusal.startswith(text)
        for before, after in tensors:
            np.testing.assert_array_equal(after, before)
    x = uniform(2, 3)
    np.testing.assert_array_equal(operators.call("run_mlp", x, blank(2, 2, 3))[0], x)


def test_a_network_has_at_most_eight_layers(operators):
    refusals = [operators.attempt("add_layer", uniform(2, 2), uniform(2))[0] for _ in range(9)]
    assert refusals == [None] * 8 + ["add_layer: a network has at most 8 layers"]


def test_refusals_use_up_neither_the_stack_nor_the_heap(operators):
    counts = operators.script("""
        const x = new Tensor(calls, [2, 3]).address;
        function refuse() {
          try { calls.matmul(x, x, x); } catch (error) { return error.message; }
        }
        const first = refuse();
        const held = calls.live_allocations();
        const same = Array.from({length: 1000}, refuse).filter((message) => message === first);
        return [same.length, calls.live_allocations() - held];
    """)
    assert counts == [1000, 0]


def test_running_out_of_memory_is_a_refusal(operators):
    assert operators.attempt("create_tensor", 1, 2**28)[0] == "out of memory"
    assert_close(operators.call("softmax", uniform(1), blank(1)), [1])


@pytest.mark.parametrize("offset", [-4, 12])
def test_a_canary_notices_a_stray_write(browser, offset):
    script = """
        const tensor = new Tensor(calls, [3]);
        new Float32Array(calls.memory.buffer, tensor.address + arguments[0], 1)[0] = 1;
        tensor.read();
    """
    with pytest.raises(JavascriptException, match="canary"):
        Module(browser, "mlp.simd.wasm").script(script, offset)


def test_the_example_in_the_docs(browser):
    (code,) = re.findall(r"```js\n(.*?)```", (ROOT / "docs/guide/webassembly.md").read_text(), re.S)
    assert browser.execute_script(f"{code} return [...probabilities];") == [0.5, 0.5]


class Page:
    def __init__(self, browser, address):
        self.browser = browser
        browser.get(address)
        assert self.state() == "ready", self.find("#error").text

    def find(self, selector):
        return self.browser.find_element(By.CSS_SELECTOR, selector)

    def wait(self, condition):
        return WebDriverWait(self.browser, 120, 0.05).until(lambda _: condition())

    def state(self):
        self.wait(lambda: self.find("body").get_attribute("data-state") != "loading")
        return self.find("body").get_attribute("data-state")

    def open(self, folder):
        self.find("#folder").send_keys(str(folder))
        self.wait(lambda: self.find("#digits").is_displayed())
        return self.state()

    def choose_engine(self, name):
        self.browser.find_element(By.XPATH, f"//*[@id='engines']//span[.='{name}']").click()

    def rows(self, selector):
        script = "return [...arguments[0].rows].map((r) => [...r.cells].map((c) => c.textContent))"
        return self.browser.execute_script(script, self.find(selector))

    def verdicts(self):
        return [row[2] for row in self.rows("#comparisons")]

    def draw(self, points):
        """They go from 0 to 10 across the middle of the pad."""
        actions = webdriver.ActionChains(self.browser, duration=0)
        pad = self.find("#pad")
        for i, (x, y) in enumerate(points):
            actions.move_to_element_with_offset(pad, 15 * (x - 5), 15 * (y - 5))
            if i == 0:
                actions.click_and_hold()
        actions.release().perform()


@pytest.fixture
def page(browser, address):
    return Page(browser, address)


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(MLP, tmp_path / "mine")


def test_every_engine_classifies_the_samples_and_matches_the_golden_vectors(page):
    first_of_each = [np.load(MLP / "golden/digits.npy").tolist().index(i) for i in range(4)]
    logits = np.load(MLP / "golden/logits.npy")[first_of_each]
    for digit, engine in enumerate(ENGINES):
        page.choose_engine(engine)
        page.find(f".sample:nth-child({digit + 1})").click()
        assert page.find("#answer").text == str(digit)
        shown = [float(row[3]) for row in page.rows("#classes")]
        np.testing.assert_allclose(shown, logits[digit], atol=5.1e-4)
        assert page.verdicts() == ["Pass"] * 4
        golden = page.rows("#comparisons")[3]
        assert (golden[3], golden[7]) == ("0 of 720", "180 of 180")
        assert float(golden[6]) < 4 * ULP


STROKES = [
    [(5, 0), (2, 2), (2, 8), (5, 10), (8, 8), (8, 2), (5, 0)],
    [(5, 0), (5, 10)],
    [(2, 2), (4, 0), (7, 1), (7, 4), (2, 10), (8, 10)],
    [(2, 1), (6, 0), (8, 2), (5, 5), (8, 7), (6, 10), (2, 9)],
]


def test_drawn_digits_are_recognised(page):
    for digit, stroke in enumerate(STROKES):
        page.find("#clear").click()
        assert page.find("#answer").text == "?"
        page.draw(stroke)
        assert page.find("#answer").text == str(digit)


def test_a_wrong_golden_value_is_reported_under_the_chosen_policy(page, folder):
    logits = np.load(folder / "golden/logits.npy")
    smallest = np.abs(logits).argmin()
    logits.flat[smallest] += 5e-4
    np.save(folder / "golden/logits.npy", np.asfortranarray(logits.astype(">f8")))
    assert page.open(folder) == "ready"
    assert page.rows("#comparisons")[2][2:5] == ["Fail", "1 of 720", "5.0e-4"]
    relative = float(page.rows("#comparisons")[2][5])
    assert relative == pytest.approx(5e-4 / abs(logits.flat[smallest]), rel=0.06)
    Select(page.find("#policy")).select_by_value("loose")
    assert page.find("#rule").text == "|got − want| ≤ 1.0e-3 + 1.0e-3 × |want|"  # noqa: RUF001
    assert page.verdicts() == ["Pass"] * 4


def test_another_network_loads_with_a_bom_and_crlf_and_its_names_stay_text(page, tmp_path):
    x, w1, w2, w3 = uniform(5, 6), uniform(9, 6), uniform(9, 7), uniform(7, 2)
    logits = np.maximum(np.maximum(x.astype("f8") @ w1.T, 0) @ w2, 0) @ w3
    nodes = [
        helper.make_node("Gemm", ["x", "w1"], ["a"], transB=1),
        helper.make_node("Relu", ["a"], ["b"]),
        helper.make_node("Gemm", ["b", "w2"], ["c"]),
        helper.make_node("Relu", ["c"], ["d"]),
        helper.make_node("Gemm", ["d", "w3"], ["e"]),
        helper.make_node("Softmax", ["e"], ["y"]),
    ]
    ports = [[helper.make_tensor_value_info("x", TensorProto.FLOAT, ["n", 6])]]
    ports.append([helper.make_tensor_value_info("y", TensorProto.FLOAT, ["n", 2])])
    weights = [numpy_helper.from_array(w, f"w{i + 1}") for i, w in enumerate((w1, w2, w3))]
    onnx.save(helper.make_model(helper.make_graph(nodes, "", *ports, weights)), tmp_path / "m.onnx")
    folder = tmp_path / "mine"
    convert(tmp_path / "m.onnx", folder)
    np.save(folder / "x.npy", x)
    np.save(folder / "y.npy", softmax(logits))
    manifest = json.loads((folder / "manifest.json").read_text())
    manifest["labels"] = ["<b>bold</b>", "<img src=x>"]
    manifest["golden"] = [{"inputs": {"x": "x.npy"}, "outputs": {"y": "y.npy"}}]
    (folder / "manifest.json").write_text(
        json.dumps(manifest, indent=1), "utf-8-sig", newline="\r\n"
    )

    assert page.open(folder) == "ready"
    assert [row[0] for row in page.rows("#classes")] == manifest["labels"]
    assert page.browser.find_elements(By.CSS_SELECTOR, "b, img") == []
    for engine in ENGINES:
        page.choose_engine(engine)
        assert page.verdicts() == ["Pass"] * 3


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        ("weights.bin", rb"(?s)(?<=^.{100}).", b"!", "weights.bin is damaged: its SHA-256 is"),
        ("weights.bin", rb"(?s).\Z", b"", "has 2703 bytes, but the manifest says 2704"),
        ("golden/x.npy", rb"(?s).\Z", b"", "golden/x.npy has 11647 bytes, but its header"),
        ("manifest.json", rb"}\s*\Z", b"", "manifest.json is not valid JSON"),
        ("manifest.json", b'"version": 1', b'"version": 3', "version is 3, but must be 1 or 2"),
        ("manifest.json", b"weights.bin", b"gone.bin", "gone.bin: the folder has no such file"),
        ("manifest.json", b"weights.bin", b"../w.bin", "must be a file inside the model's folder"),
        ("manifest.json", rb"\[16, 32]", b"[16, 31]", "2048 bytes, but f32[16, 31] takes 1984"),
        ("manifest.json", rb"\[16, 32]", b"[32, 16]", 'cannot multiply rows of 16 by "w1"'),
        ("manifest.json", b": 2688", b": 2692", "ends at byte 2708, past the payload's 2704"),
        ("manifest.json", b": 2176", b": 2172", '"b1" and "w2" overlap'),
        ("manifest.json", b'"Relu"', b'"<i>Tanh"', "nodes[1] is <i>Tanh in place of Relu"),
        ("manifest.json", b"{}", b'{"alpha": 2}', "attributes.alpha is 2, but must be 1"),
    ],
)
def test_a_damaged_model_shows_why_and_no_results(page, folder, file, old, new, message):
    (folder / file).write_bytes(re.sub(old, new, (folder / file).read_bytes(), count=1))
    assert page.open(folder) == "error"
    assert message in page.find("#error").text
    assert not page.find("main").is_displayed()
    page.find("#digits").click()
    assert page.state() == "ready"


def test_figures(page):
    """With -s, this prints them."""
    page.find("#measure").click()
    page.wait(page.find("#measure").is_enabled)
    heading, *rows = page.rows("#speed")
    print(f"\n{page.find('#runtime').text}")
    for row in (heading, *rows):
        print(*(cell.rjust(18) for cell in row))
    assert [row[0] for row in rows] == [*ENGINES, "TypeScript"]
    assert rows[0][1] == f"{(SITE / 'mlp.simd.wasm').stat().st_size:,}"
    assert all(re.fullmatch(r"[\d.]+ [µm]s", cell) for row in rows for cell in row[2:5])
    assert [row[8] for row in rows[:4]] == ["0"] * 4
