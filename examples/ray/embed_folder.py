#!/usr/bin/env python3
"""Embeds each line of the .txt and .md files in a folder with MiniLM, on any number of machines.

It writes Parquet files with the columns path, text and embedding. An embedding has the same bits
whichever machine computes it, and whatever else is in its batch.
"""

import argparse
from typing import Any

import huggingface_hub
import numpy as np
import ray
from tokenizers import Tokenizer

import weft

MINILM = "Xenova/all-MiniLM-L6-v2"
MOST_TOKENS = 256  # Of a line, as sentence-transformers has it for this model.
LINES_PER_BLOCK = 128  # What a worker takes at a time, and what is done again if it dies.


class Embedder:
    """Ray makes one in each worker, from a pickle of these arguments."""

    def __init__(self, session: weft.Session, tokenizer: Tokenizer) -> None:
        self.session = session
        self.tokenizer = tokenizer

    def __call__(self, batch: dict[str, Any]) -> dict[str, Any]:
        lines = self.tokenizer.encode_batch(batch["text"].tolist())
        inputs = {
            "input_ids": np.array([line.ids for line in lines]),
            "attention_mask": np.array([line.attention_mask for line in lines]),
            "token_type_ids": np.array([line.type_ids for line in lines]),
        }
        states = self.session.run(inputs)["last_hidden_state"]
        # Padding adds zeros to the end of each sum, which changes no bit.
        sums = (states * inputs["attention_mask"][..., None].astype(np.float32)).sum(axis=1)
        return batch | {"embedding": sums / np.sqrt((sums * sums).sum(axis=1, keepdims=True))}


def load(name: str) -> tuple[weft.Session, Tokenizer]:
    model = huggingface_hub.hf_hub_download(name, "onnx/model.onnx")
    tokenizer = Tokenizer.from_file(huggingface_hub.hf_hub_download(name, "tokenizer.json"))
    tokenizer.enable_truncation(MOST_TOKENS)
    tokenizer.enable_padding()
    return weft.Session(model, precision="reproducible"), tokenizer


def embed(lines: ray.data.Dataset, model: str, workers: int, batch_size: int) -> ray.data.Dataset:
    return lines.map_batches(
        Embedder,
        fn_constructor_args=load(model),
        compute=ray.data.ActorPoolStrategy(size=workers),
        batch_size=batch_size,
        num_cpus=1,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", help="a path, or a URI such as s3://bucket/texts")
    parser.add_argument("output", help="a folder that does not exist yet")
    parser.add_argument("--workers", type=int, help="by default, one for each of Ray's CPUs")
    parser.add_argument("--batch-size", type=int, default=8)
    parser.add_argument("--model", default=MINILM, help="its name on Hugging Face")
    arguments = parser.parse_args()

    ray.init()  # On the cluster that RAY_ADDRESS names, or else on this machine.
    workers = arguments.workers or int(ray.cluster_resources()["CPU"])
    lines = ray.data.read_text(
        arguments.folder, encoding="utf-8-sig", include_paths=True, file_extensions=["txt", "md"]
    )
    # The workers may take every CPU, so reading ends before they start, and writing reserves none.
    blocks = lines.repartition(target_num_rows_per_block=LINES_PER_BLOCK).materialize()
    embedded = embed(blocks, arguments.model, workers, arguments.batch_size)
    embedded.write_parquet(
        arguments.output, mode=ray.data.SaveMode.ERROR, ray_remote_args={"num_cpus": 0}
    )


if __name__ == "__main__":
    main()
