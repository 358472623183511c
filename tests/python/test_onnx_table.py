"""The importer's table of operators follows from the contracts."""

import itertools
import json
import os

import onnx
from conftest import ROOT, weft
from onnx_table import NEWEST_OPSETS

HEADER = '''"""The ONNX operators that weft runs.

Generated from their contracts, by `WEFT_WRITE_DOCS=1 build/venv/bin/pytest tests -k generated`.
"""
'''


def test_the_importers_generated_table_is_up_to_date():
    operators = json.loads(weft("operators").stdout)
    nodes = sorted((op["node"] for op in operators if "node" in op), key=lambda node: node["op"])
    domains = {
        op: sorted({node["domain"] for node in same})
        for op, same in itertools.groupby(nodes, key=lambda node: node["op"])
    }
    lines = [HEADER, "OPERATORS: set[str] = {", *(f'    "{op}",' for op in domains)]
    lines += ["}", "", "# Those that are not only in ONNX's own domain."]
    lines += ["DOMAINS: dict[str, set[str]] = {"]
    lines += [
        f'    "{op}": {{{", ".join(map(json.dumps, names))}}},'
        for op, names in domains.items()
        if names != [""]
    ]
    newest = sorted({(node["domain"], node["newest_opset"]) for node in nodes})
    lines += ["}", "", "NEWEST_OPSETS: dict[str, int] = {"]
    lines += [f'    "{domain}": {version},' for domain, version in newest]
    table = "\n".join([*lines, "}\n"])

    path = ROOT / "models/onnx_table.py"
    if "WEFT_WRITE_DOCS" in os.environ:
        path.write_text(table)
    assert path.read_text() == table


def test_the_newest_opsets_are_those_of_the_onnx_package():
    """With a newer package, go through its changelog before raising them."""
    assert NEWEST_OPSETS[""] == onnx.defs.onnx_opset_version()
    assert NEWEST_OPSETS["ai.onnx.ml"] == onnx.defs.onnx_ml_opset_version()
