#!/usr/bin/env python3
"""Embeds sentences, and prints the cosine similarity of each pair."""

import hub
import numpy as np
import transformers

import weft


def main() -> None:
    parser = hub.parser_for(__doc__)
    parser.add_argument(
        "--model", default="Xenova/all-MiniLM-L6-v2", help="its name on Hugging Face"
    )
    parser.add_argument("sentences", nargs="+")
    arguments = parser.parse_args()

    tokenizer = transformers.AutoTokenizer.from_pretrained(arguments.model)
    inputs = dict(
        tokenizer(arguments.sentences, padding=True, truncation=True, return_tensors="np")
    )
    model = hub.onnx_file(arguments.model, hub.fetch_onnx, arguments.folder)
    states = weft.Session(model, threads=0).run(inputs)["last_hidden_state"]

    embeddings = (states * inputs["attention_mask"][..., None]).sum(axis=1)
    embeddings /= np.linalg.norm(embeddings, axis=1, keepdims=True)
    for sentence, row in zip(arguments.sentences, embeddings @ embeddings.T, strict=True):
        print(*(f"{similarity:5.2f}" for similarity in row), "", sentence)


if __name__ == "__main__":
    main()
