"""Writes a Llama, Qwen2 or Qwen3 model from Hugging Face as a GGUF file, without its tokeniser.

llama.cpp's converter does the same for many more architectures, and needs PyTorch.
"""

from __future__ import annotations

import argparse
import json
import sys
from pathlib import Path
from typing import Any

import gguf
import numpy as np

ARCHITECTURES = {
    "llama": gguf.MODEL_ARCH.LLAMA,
    "qwen2": gguf.MODEL_ARCH.QWEN2,
    "qwen3": gguf.MODEL_ARCH.QWEN3,
}
TYPES = ["F32", "F16", "BF16", "Q8_0", "Q5_1", "Q5_0", "Q4_1", "Q4_0"]


def add_metadata(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    heads = config["num_attention_heads"]
    head_size = config.get("head_dim") or config["hidden_size"] // heads
    rope = config.get("rope_parameters") or config.get("rope_scaling") or {}
    if (scaling := rope.get("rope_type", rope.get("type", "default"))) != "default":
        raise ValueError(f"its rope scaling is {scaling}; use llama.cpp's converter")
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(heads)
    writer.add_head_count_kv(config.get("num_key_value_heads") or heads)
    writer.add_key_length(head_size)
    writer.add_value_length(head_size)
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(rope.get("rope_theta") or config.get("rope_theta", 10_000.0))
    writer.add_vocab_size(config["vocab_size"])
    writer.add_tokenizer_model("none")


def with_pairs_as_neighbours(rows: np.ndarray, heads: int) -> np.ndarray:
    """Transformers rotates each head's halves against each other, and GGUF's Llama neighbours."""
    return rows.reshape(heads, 2, -1, *rows.shape[1:]).swapaxes(1, 2).reshape(rows.shape)


def write(config: dict[str, Any], weights: dict[str, np.ndarray], file: Path, kind: str) -> None:
    """`config` and `weights` are as Transformers has them. The matrices get the type `kind`."""
    architecture = config["model_type"]
    if architecture not in ARCHITECTURES:
        raise ValueError(f"its architecture is {architecture}, not one of {list(ARCHITECTURES)}")
    unfinished = file.with_name(f"{file.name}.partial")
    writer = gguf.GGUFWriter(unfinished, architecture)
    add_metadata(writer, config)
    names = gguf.get_tensor_name_map(ARCHITECTURES[architecture], config["num_hidden_layers"])
    heads = config["num_attention_heads"]
    rotated = {"attn_q": heads, "attn_k": config.get("num_key_value_heads") or heads}
    for given_name, given in weights.items():
        name = names.get_name(given_name, try_suffixes=(".weight", ".bias"))
        if name is None:
            raise ValueError(f"GGUF has no name for the tensor {given_name}")
        if name == "output.weight" and config.get("tie_word_embeddings"):
            continue
        values = given.astype(np.float32)
        if architecture == "llama" and (layer := name.split(".")[-2]) in rotated:
            values = with_pairs_as_neighbours(values, rotated[layer])
        stored = gguf.GGMLQuantizationType[kind if values.ndim == 2 else "F32"]
        writer.add_tensor(name, gguf.quants.quantize(values, stored), raw_dtype=stored)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    unfinished.replace(file)


def convert(folder: Path, file: Path, kind: str) -> None:
    import ml_dtypes  # noqa: F401 - it teaches NumPy bfloat16
    from safetensors.numpy import load_file

    weights: dict[str, np.ndarray] = {}
    for part in sorted(folder.glob("*.safetensors")):
        weights |= load_file(part)
    if not weights:
        raise ValueError("it has no safetensors files")
    write(json.loads((folder / "config.json").read_bytes()), weights, file, kind)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="with config.json and safetensors files")
    parser.add_argument("file", type=Path)
    parser.add_argument("--type", choices=TYPES, default="Q8_0")
    arguments = parser.parse_args()
    try:
        convert(arguments.folder, arguments.file, arguments.type)
    except (OSError, ValueError, gguf.QuantError) as error:
        sys.exit(f"{arguments.folder}: {error}")


if __name__ == "__main__":
    main()
