"""The docs agree with the code."""

import json
import os
import re
import shlex
import sys

import llama_to_gguf
import pytest
from conftest import BUILD, ROOT, WITH_PACKAGE, run, weft
from llama_cases import random_weights, small_config

INCLUDE = ROOT / "include/weft"
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]

# The code in these is compiled, and the tests run it.
TESTED_CODE = [
    *(ROOT / "examples").glob("*.cpp"),
    ROOT / "examples/classify.c",
    ROOT / "tests/docs.cpp",
    ROOT / "tests/backends/browser_cases.hpp",
    ROOT / "tests/backends/gpu/device.cpp",
    ROOT / "tests/core/foreign.cpp",
    ROOT / "tests/project/consumer/CMakeLists.txt",
    ROOT / "tests/support/user_compositions.hpp",
    INCLUDE / "ops/reduce/cumsum.hpp",
    INCLUDE / "ops/reduce/family.hpp",
]

OPERATOR_TABLE = """\
# Operator table

Generated from the contracts, by `WEFT_WRITE_DOCS=1 build/venv/bin/pytest tests -k generated`.
There is a section for each [family](../guide/models.md#naming-the-families).

- An operator's name is the one that [`call`](../internals/extending.md#the-registry) and
  [`GraphBuilder`](../guide/models.md#build-a-model-in-c) take. A manifest uses its ONNX name, and
  [Models](../guide/models.md#import) has the limits on those.
- Operands are in the order that those two take. One with `?` is optional; in an element-wise
  function, a number among the attributes then stands for it. After `...`, any number may follow.
- [Shape operands](../internals/extending.md#shape-operands) are in *italics*.
- Kernels are in the order of choice, without their tile sizes and instruction sets. Every operator
  that has any also has a reference kernel. `weft kernels` gives the full names, and
  says which can run on your machine.
"""

KINDS = {"composition": "a composition", "view": "a view", "interpreted": "between segments"}

TABLE_HEAD = """\
| operator | ONNX | inputs | outputs | CPU kernels | GPU kernels |
| --- | --- | --- | --- | --- | --- |
"""


def test_the_docs_show_only_code_that_the_tests_run():
    def squeezed(text):
        return " ".join(text.split())

    tested = squeezed(" ".join(path.read_text() for path in TESTED_CODE))
    code = re.compile(r"```(?:c|cpp|cmake)\n(.*?)```", re.S)
    blocks = [block for page in PAGES for block in code.findall(page.read_text())]
    assert blocks
    for block in blocks:
        for paragraph in block.split("\n\n"):
            assert squeezed(paragraph) in tested


@pytest.mark.parametrize("page", ["README.md", "docs/guide/python.md"])
def test_the_python_in_the_docs_runs(page, tmp_path):
    (tmp_path / "models").symlink_to(ROOT / "models")
    config = small_config("llama")
    llama_to_gguf.write(config, random_weights(config), tmp_path / "model.gguf", "Q8_0")
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.S)
    assert run(sys.executable, "-c", "".join(blocks), cwd=tmp_path, env=WITH_PACKAGE)


def tutorial_commands():
    page = (ROOT / "docs/guide/tutorial.md").read_text()
    for command, shown in re.findall(r"```console\n\$ (.*?)\n(.*?)```", page, re.S):
        # The quick tests do not build this program.
        marks = [pytest.mark.slow] if "example-classify" in command else []
        yield pytest.param(command, shown, marks=marks, id=command.removeprefix("build/release/"))


@pytest.mark.parametrize(("command", "shown"), list(tutorial_commands()))
def test_the_tutorial_shows_real_output(command, shown):
    if "avx2 cpu can run" not in " ".join(weft("kernels", "relu").stdout.split()):
        pytest.skip("the tutorial's output is from a processor with AVX2")
    program, *arguments = shlex.split(command)
    environment = os.environ | {"WEFT_MAX_ISA": "avx2"}
    printed = run(
        BUILD / program.removeprefix("build/release/"), *arguments, cwd=ROOT, env=environment
    )
    pattern = ".*".join(re.escape(part) for part in shown.split("…"))
    assert re.fullmatch(pattern, printed, re.S), printed


def test_the_docs_name_only_current_headers():
    headers = [path for folder in (INCLUDE, ROOT / "tests") for path in folder.rglob("*.hpp")]
    current = [str(path) for path in headers if "// A released path" not in path.read_text()]
    for page in PAGES:
        for name in re.findall(r"[`<]([\w/]+\.hpp)[`>]", page.read_text()):
            assert any(path.endswith(f"/{name}") for path in current), (page, name)


def test_links_lead_somewhere():
    def anchors(page):
        headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
        return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}

    for page in PAGES:
        for file, anchor in re.findall(r"\]\(([\w./-]*)#?([\w-]*)\)", page.read_text()):
            target = page.parent / file if file else page
            assert target.exists(), (page, file)
            assert not anchor or anchor in anchors(target), (page, file, anchor)


def test_every_promise_names_tests_that_exist():
    case = re.compile(r'TEST_CASE\(\s*"((?:[^"\\]|\\.)*)"|^def (test_\w+)', re.M)
    files = [*(ROOT / "tests").rglob("*.cpp"), *(ROOT / "tests").rglob("test_*.py")]
    known = {cpp or python for path in files for cpp, python in case.findall(path.read_text())}
    lines = (ROOT / "docs/reference/contracts.md").read_text().splitlines()
    rows = [line.strip("| ").split(" | ") for line in lines if line.startswith("|")]
    promises = [row for row in rows if row[0] not in ("promise", "---")]
    assert promises
    for promise, tests in promises:
        names = re.findall(r"`(.*?)`", tests.replace(r"\|", "|"))
        assert names, promise
        assert set(names) - known == set(), promise


def public_names(header):
    """clang-format starts each declaration, and each end of a namespace, in the first column."""
    declaration = re.compile(
        r"(?:(?:struct|class|enum class|concept|using) |WEFT_(?:FUNCTION|REDUCTION)\()(\w+)"
        r"|(?!template|static_assert)(?:\[\[\w+\]\] )?[a-zA-Z][^=(]*?(?<!::)\b([a-z]\w*)(?:\(| =)"
    )
    namespaces = []
    for line in header.read_text().splitlines():
        if opened := re.fullmatch(r"(?:inline )?namespace (.*) \{", line):
            namespaces.append(opened[1])
        elif line.startswith("}") and line.partition("//")[2].startswith(" namespace"):
            namespaces.pop()
        elif (found := declaration.match(line)) and "detail" not in str(namespaces):
            yield found[1] or found[2]


def test_the_reference_has_every_public_name():
    names = {name for header in INCLUDE.rglob("*.hpp") for name in public_names(header)}
    assert {"Tensor", "matmul", "sqrt", "max_rank", "read_npy", "load_model"} <= names
    pages = [ROOT / "docs/reference" / name for name in ("api.md", "operator-table.md")]
    listed = {name for page in pages for name in re.findall(r"`(\w+)", page.read_text())}
    assert {name for name in names - listed if not name.endswith("_operator")} == set()


def kernels_by_operator():
    """Each operator's kernels, as pairs of a name and a back end."""
    kernels = {}
    for block in weft("kernels").stdout.split("\n\n")[1:]:
        signature, *lines = block.splitlines()
        kernels[signature.partition("(")[0]] = [line.split()[:2] for line in lines]
    return kernels


def methods(kernels, wanted_backend):
    particular = r"^\w+\.|(?<!winograd)_\d+x\d+|\.(sse2|avx2|avx512|vnni|amx|gpu)$"
    names = (name for name, backend in kernels if backend == wanted_backend)
    return ", ".join(dict.fromkeys(re.sub(particular, "", name) for name in names))


def table_row(operator, kernels):
    node = operator.get("node", {"op": "", "domain": ""})
    onnx_name = f"{node['op']} ({node['domain']})" if node["domain"] else node["op"]
    inputs = [operator["inputs"], *(f"*{name}*" for name in operator["shape_operands"])]
    if operator["kind"] == "kernels":
        cpu, gpu = (methods(kernels[operator["name"]], backend) for backend in ("cpu", "gpu"))
    else:
        cpu, gpu = KINDS[operator["kind"]], ""
    cells = [operator["name"], onnx_name, ", ".join(filter(None, inputs)), operator["outputs"]]
    return f"| {' | '.join([*cells, cpu or 'the reference alone', gpu])} |\n"


def attribute_structs(family):
    headers = sorted((INCLUDE / "ops" / family).glob("*.hpp"))
    names = (name for header in headers for name in public_names(header))
    return ", ".join(f"`{name}`" for name in names if name.endswith("Attributes"))


def test_the_generated_operator_table_is_up_to_date():
    operators = json.loads(weft("operators").stdout)
    kernels = kernels_by_operator()
    table = OPERATOR_TABLE
    for family in dict.fromkeys(operator["family"] for operator in operators):
        members = (operator for operator in operators if operator["family"] == family)
        table += (
            f"\n## {family}\n\nAttributes, in `ops/{family}/`: {attribute_structs(family)}.\n\n"
        )
        table += TABLE_HEAD + "".join(table_row(operator, kernels) for operator in members)
    page = ROOT / "docs/reference/operator-table.md"
    if "WEFT_WRITE_DOCS" in os.environ:
        page.write_text(table)
    assert page.read_text() == table
