"""Fetches models from Hugging Face by name, and exports them to ONNX.

The Hugging Face client shows its own progress, and keeps what it has downloaded.
"""

from __future__ import annotations

import argparse
import shutil
import sys
from collections.abc import Callable
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]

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
    return parser


def onnx_file(name: str, export: Export, models: Path) -> Path:
    """It is made the first time."""
    file = models / name / "model.onnx"
    if not file.exists():
        print(f"Exporting {name} to {file}", file=sys.stderr)
        file.parent.mkdir(parents=True, exist_ok=True)
        unfinished = file.with_stem("unfinished")
        export(name, unfinished)
        unfinished.replace(file)
    return file
