"""ResNet-18, MobileNetV2 and MiniLM in each form that ONNX Runtime's quantisation tools write."""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import image_models
import numpy as np
import text_models
from comparing import FP32_FILE, Arrays, Model
from exporting import TORCHSCRIPT, Recipe, exported_models
from onnxruntime import quantization
from onnxruntime.quantization import QuantFormat, QuantType
from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

CALIBRATION_SAMPLES = 8
BLOCK_SIZE = 32

# Quantises the first file into the second. The arrays are one sample of its inputs.
Quantizer = Callable[[Path, Path, Arrays], None]


class Samples:
    """To calibrate on: the same elements in other orders, so that they stay valid as tokens."""

    def __init__(self, inputs: Arrays) -> None:
        rng = np.random.default_rng(1)
        self.left = (
            {name: rng.permuted(value, axis=-1) for name, value in inputs.items()}
            for _ in range(CALIBRATION_SAMPLES)
        )

    def get_next(self) -> Arrays | None:
        return next(self.left, None)


def static(form: QuantFormat, only: list[str] | None) -> Quantizer:
    """With unsigned activations, which ONNX Runtime computes fastest on x86."""

    def quantize(source: Path, file: Path, inputs: Arrays) -> None:
        quantization.quantize_static(
            source,
            file,
            Samples(inputs),
            quant_format=form,
            activation_type=QuantType.QUInt8,
            per_channel=True,
            op_types_to_quantize=only,
        )

    return quantize


def dynamic(weights: QuantType) -> Quantizer:
    def quantize(source: Path, file: Path, _inputs: Arrays) -> None:
        quantization.quantize_dynamic(source, file, weight_type=weights)

    return quantize


def four_bits(form: QuantFormat, accuracy_level: int | None, only: tuple[str, ...]) -> Quantizer:
    def quantize(source: Path, file: Path, _inputs: Arrays) -> None:
        quantizer = MatMulNBitsQuantizer(
            str(source),
            block_size=BLOCK_SIZE,
            is_symmetric=accuracy_level is not None,
            accuracy_level=accuracy_level,
            quant_format=form,
            op_types_to_quantize=only,
        )
        quantizer.process()
        quantizer.model.save_model_to_file(str(file))

    return quantize


def byte_forms(only: list[str] | None, dynamic_weights: QuantType) -> dict[str, Quantizer]:
    return {
        "qdq": static(QuantFormat.QDQ, only),
        "qoperator": static(QuantFormat.QOperator, only),
        "dynamic": dynamic(dynamic_weights),
    }


IMAGE_FORMS = byte_forms(None, QuantType.QUInt8)
# With every operator quantised, the mask's -3e38 would leave no steps for the scores.
TEXT_FORMS = byte_forms(["MatMul"], QuantType.QInt8) | {
    "4-bit": four_bits(QuantFormat.QOperator, 4, ("MatMul", "Gather")),
    "4-bit-fp32": four_bits(QuantFormat.QOperator, None, ("MatMul",)),
    "4-bit-qdq": four_bits(QuantFormat.QDQ, None, ("MatMul",)),
}

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
MOBILENET = image_models.classifier("mobilenetv2_035")
RECIPES = [
    (Recipe("resnet18", "timm/resnet18.a1_in1k", image_models.RESNET, TORCHSCRIPT), IMAGE_FORMS),
    (Recipe("mobilenetv2", "timm/mobilenetv2_100.ra_in1k", MOBILENET, TORCHSCRIPT), IMAGE_FORMS),
    (Recipe("minilm", MINILM, text_models.bert, TORCHSCRIPT), TEXT_FORMS),
]


def write_quantized(plain: Model, quantize: Quantizer, file: Path) -> Arrays:
    source = file.with_name(FP32_FILE)
    inputs = plain.write(source)
    logging.disable(logging.WARNING)  # The tools log a line for each node.
    quantize(source, file, inputs)
    logging.disable(logging.NOTSET)
    return inputs


def models(small: bool) -> Iterator[Model]:
    for recipe, forms in RECIPES:
        *_, plain = exported_models([recipe], small)
        for form, quantize in forms.items():
            write = partial(write_quantized, plain, quantize)
            yield Model(f"{recipe.name}-{form}", plain.weights, write)
