#!/usr/bin/env python3
"""Compares weft with ONNX Runtime on three pretrained models, on random inputs of a few shapes."""

import sys

import hub
import numpy as np
import onnxruntime

import weft

TOLERANCE = 1e-4  # By norm.
SHAPES = [(1, 128), (3, 37), (2, 1)]  # Batch and tokens.

rng = np.random.default_rng(0)


def images(batch: int, _tokens: int) -> dict[str, np.ndarray]:
    return {"pixels": rng.standard_normal((batch, 3, 224, 224), np.float32)}


def tokens(batch: int, length: int) -> dict[str, np.ndarray]:
    return {"input_ids": rng.integers(1000, 30_000, (batch, length))}


def padded_tokens(batch: int, length: int) -> dict[str, np.ndarray]:
    mask = np.arange(length) < rng.integers(1, length + 1, (batch, 1))
    types = rng.integers(0, 2, (batch, length))
    return tokens(batch, length) | {
        "attention_mask": mask.astype(np.int64),
        "token_type_ids": types,
    }


MODELS = [
    ("timm/resnet18.a1_in1k", hub.export_image_model, images),
    ("Xenova/all-MiniLM-L6-v2", hub.fetch_onnx, padded_tokens),
    ("distilbert/distilgpt2", hub.export_language_model, tokens),
]


def main() -> int:
    arguments = hub.parser_for(__doc__).parse_args()
    errors = []
    for name, export, make_inputs in MODELS:
        file = hub.onnx_file(name, export, arguments.folder)
        peer, ours = onnxruntime.InferenceSession(file), weft.InferenceSession(file)
        output = peer.get_outputs()[0].name
        for shape in SHAPES:
            inputs = make_inputs(*shape)
            (want,) = peer.run([output], inputs)
            (got,) = ours.run([output], inputs)
            errors.append(np.linalg.norm(got - want) / np.linalg.norm(want))
            print(f"{errors[-1]:.1e}  {name}, {output} {list(got.shape)}")
    return 0 if all(error <= TOLERANCE for error in errors) else 1


if __name__ == "__main__":
    sys.exit(main())
