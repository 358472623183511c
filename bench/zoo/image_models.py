"""Classifiers, a feature extractor, a segmenter and two detectors."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import convnets
import timm
import transformers
from comparing import Model
from exporting import (
    BOTH,
    DYNAMO,
    RANDOM,
    TORCHSCRIPT,
    Axis,
    Input,
    Network,
    Recipe,
    batch,
    exported_models,
    from_hub,
    normal,
)


def pixels(images: int | Axis, height: int, width: int, step: int = 32) -> dict[str, Input]:
    """They are exported a step taller and two steps wider."""
    rows = Axis("height", height + step, height)
    columns = Axis("width", width + 2 * step, width)
    return {"pixels": normal(images, 3, rows, columns)}


def classifier(small_name: str, **small_options: Any) -> Callable[[str, bool], Network]:
    """One of timm's. A transformer's image size is part of its weights."""

    def build(weights: str, small: bool) -> Network:
        if small:
            module = timm.create_model(small_name, num_classes=10, **small_options)
        else:
            module = timm.create_model(f"hf_hub:{weights}", pretrained=True)
        side = small_options.get("img_size", 96) if small else 224
        inputs = pixels(batch(small), side, side)
        if "img_size" in small_options:
            inputs = {"pixels": normal(batch(small), 3, side, side)}
        return Network(module, inputs, ["logits"])

    return build


def dinov2(weights: str, small: bool) -> Network:
    """Its position embeddings are resized to fit the image."""
    sizes = {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}
    model = from_hub(transformers.Dinov2Model, weights, small, image_size=98, **sizes)
    side = 70 if small else 224
    inputs = pixels(batch(small), side, side, step=model.config.patch_size)
    return Network(model, inputs, ["features", "pooled"], lambda x: model(x)[:2])


def detr(weights: str, small: bool) -> Network:
    backbone = transformers.ResNetConfig(
        embedding_size=8, hidden_sizes=[16, 32], depths=[1, 1], out_features=["stage2"]
    )
    sizes = {"d_model": 32, "encoder_ffn_dim": 64, "decoder_ffn_dim": 64, "num_queries": 10}
    layers = {"encoder_layers": 1, "decoder_layers": 2, "backbone_config": backbone}
    model = from_hub(transformers.DetrForObjectDetection, weights, small, **sizes, **layers)
    inputs = pixels(batch(small), *((48, 64) if small else (384, 512)))
    return Network(model, inputs, ["logits", "boxes"], lambda x: model(x)[:2])


def unet(_weights: str, small: bool) -> Network:
    module = convnets.UNet([8, 16, 32] if small else [32, 64, 128, 256, 512], classes=3)
    side = 32 if small else 256
    return Network(module, pixels(batch(small), side, side), ["logits"])


def yolo(_weights: str, small: bool) -> Network:
    module = convnets.Yolo(4, 1, classes=5) if small else convnets.Yolo(16, 2, classes=80)
    side = 160 if small else 640
    return Network(module, pixels(1, side, side), ["boxes", "scores", "labels"])


RESNET = classifier("resnet18", layers=(1, 1, 1, 1), channels=(16, 24, 32, 48))
MOBILENET = classifier("mobilenetv3_small_050")
EFFICIENTNET = classifier("test_efficientnet")
CONVNEXT = classifier("convnext_tiny", depths=(1, 1, 1, 1), dims=(16, 24, 32, 48))
VIT = classifier("vit_small_patch16_224", img_size=64, embed_dim=48, depth=2, num_heads=3)
SWIN = classifier(
    "swin_tiny_patch4_window7_224", img_size=56, embed_dim=16, depths=(2, 1), num_heads=(2, 4)
)

RECIPES = [
    Recipe("resnet18", "timm/resnet18.a1_in1k", RESNET, BOTH),
    Recipe("mobilenetv3", "timm/mobilenetv3_large_100.ra_in1k", MOBILENET, BOTH),
    Recipe("efficientnet", "timm/efficientnet_b0.ra_in1k", EFFICIENTNET, TORCHSCRIPT),
    Recipe("convnext", "timm/convnext_tiny.fb_in1k", CONVNEXT, DYNAMO),
    Recipe("vit", "timm/vit_small_patch16_224.augreg_in21k_ft_in1k", VIT, BOTH),
    Recipe("swin", "timm/swin_tiny_patch4_window7_224.ms_in1k", SWIN, TORCHSCRIPT),
    Recipe("dinov2", "facebook/dinov2-small", dinov2, DYNAMO),
    Recipe("detr", "facebook/detr-resnet-50", detr, TORCHSCRIPT),
    Recipe("unet", RANDOM, unet, DYNAMO),
    Recipe("yolo", RANDOM, yolo, TORCHSCRIPT),
]


def models(small: bool) -> list[Model]:
    return list(exported_models(RECIPES, small))
