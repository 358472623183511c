#!/usr/bin/env python3
"""Names what image files show, with a model that was trained on ImageNet."""

from pathlib import Path

import hub
import numpy as np
import timm
from PIL import Image, ImageOps

import weft


def main() -> None:
    parser = hub.parser_for(__doc__)
    parser.add_argument("--model", default="timm/resnet18.a1_in1k", help="its name on Hugging Face")
    parser.add_argument("images", type=Path, nargs="+")
    arguments = parser.parse_args()
    try:
        images = [ImageOps.exif_transpose(Image.open(p)).convert("RGB") for p in arguments.images]
    except OSError as error:
        parser.error(str(error))

    settings = timm.models.load_model_config_from_hf(arguments.model)[0]
    transform = timm.data.create_transform(**timm.data.resolve_data_config(settings))
    pixels = np.stack([transform(image).numpy() for image in images])
    model = hub.onnx_file(arguments.model, hub.export_image_model, arguments.folder)
    logits = weft.Session(model, threads=0).run({"pixels": pixels})["logits"]

    classes = timm.data.ImageNetInfo()
    for path, row in zip(arguments.images, logits, strict=True):
        weights = np.exp(row - row.max())
        print(path)
        for best in np.argsort(-row)[:3]:
            print(f"  {weights[best] / weights.sum():4.0%}  {classes.index_to_description(best)}")


if __name__ == "__main__":
    main()
