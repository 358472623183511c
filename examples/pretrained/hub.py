"""Fetches models from Hugging Face by name, exports them to ONNX, imports them, and runs them.

The Hugging Face client shows its own progress, and keeps what it has downloaded.
"""

from __future__ import annotations

import argparse
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parents[2]
sys.path.append(str(ROOT / "models"))

from import_onnx import convert  # noqa: E402

Export = Callable[[str, Path], None]


def export_image_model(name: str, file: Path) -> None:
    import timm
    import torch

    model = timm.create_model(f"hf_hub:{name}", pretrained=True).eval()
    size = timm.data.resolve_model_data_config(model)["input_size"]
    torch.onnx.export(
        model,
        (torch.zeros(2, *size),),
        file,
        input_names=["pixels"],
        output_names=["logits"],
        dynamic_shapes=[{0: "batch"}],
        external_data=False,
        verbose=False,
    )


def export_language_model(name: str, file: Path) -> None:
    """It gives the logits for every token, and has no cache."""
    import torch
    import transformers

    model = transformers.AutoModelForCausalLM.from_pretrained(name, use_cache=False).eval()
    torch.onnx.export(
        model,
        (torch.ones(2, 9, dtype=torch.int64),),
        file,
        input_names=["input_ids"],
        output_names=["logits"],
        dynamic_shapes=[{0: "batch", 1: "tokens"}],
        external_data=False,
        verbose=False,
    )


def fetch_onnx(name: str, file: Path) -> None:
    import huggingface_hub

    shutil.copyfile(huggingface_hub.hf_hub_download(name, "onnx/model.onnx"), file)


def parser_for(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--folder", type=Path, default=ROOT / "build" / "pretrained")
    parser.add_argument("--weft", type=Path, default=ROOT / "build" / "release" / "bin" / "weft")
    return parser


def imported(name: str, export: Export, models: Path) -> Path:
    """The weft model's folder, which is made the first time. It keeps model.onnx too."""
    folder = models / name
    if not (folder / "manifest.json").exists():
        print(f"Importing {name} into {folder}", file=sys.stderr)
        folder.mkdir(parents=True, exist_ok=True)
        export(name, folder / "model.onnx")
        convert(folder / "model.onnx", folder)
    return folder


def run(weft: Path, model: Path, inputs: dict[str, np.ndarray], output: str) -> np.ndarray:
    with tempfile.TemporaryDirectory() as staging:
        command: list[str | Path] = [weft, "run", model, "-o", staging, "--threads", "0"]
        for name, value in inputs.items():
            np.save(Path(staging, f"{name}.npy"), value)
            command += ["-i", f"{name}={staging}/{name}.npy"]
        subprocess.run(command, check=True)
        return np.asarray(np.load(Path(staging, f"{output}.npy")))
