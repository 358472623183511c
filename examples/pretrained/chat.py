"""Answers a question with a small language model, and prints the answer as it comes.

weft sees only token ids. Hugging Face's `tokenizers` turns text into them and back.
"""

from __future__ import annotations

import subprocess
import sys
import tempfile
from pathlib import Path

import huggingface_hub
import numpy as np
from hub import ROOT, parser_for
from tokenizers import Tokenizer
from tokenizers.decoders import DecodeStream

sys.path.append(str(ROOT / "models"))

from llama_to_gguf import convert

SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"


def gguf_of(model: str, models: Path) -> Path:
    """A model from the hub is converted the first time."""
    if model.endswith(".gguf"):
        return Path(model)
    file = models / f"{model}-Q8_0.gguf"
    if not file.exists():
        folder = huggingface_hub.snapshot_download(
            model, allow_patterns=["config.json", "model*.safetensors"]
        )
        print(f"Converting {model} into {file}", file=sys.stderr)
        file.parent.mkdir(parents=True, exist_ok=True)
        convert(Path(folder), file, "Q8_0")
    return file


def tokenizer_of(name: str) -> Tokenizer:
    is_file = name.endswith(".json")
    return Tokenizer.from_file(
        name if is_file else huggingface_hub.hf_hub_download(name, "tokenizer.json")
    )


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("text")
    parser.add_argument("--weft", type=Path, default=ROOT / "build" / "release" / "bin" / "weft")
    parser.add_argument("--model", default=SMOLLM2, help="a name on the hub, or a .gguf file")
    parser.add_argument("--tokenizer", help="a name on the hub, or a tokenizer.json")
    parser.add_argument("--count", default="256", help="the most tokens to make")
    parser.add_argument("--temperature", default="0")
    parser.add_argument("--seed", default="0")
    arguments = parser.parse_args()
    if arguments.model.endswith(".gguf") and not arguments.tokenizer:
        parser.error(f"a GGUF file needs its model's --tokenizer, such as {SMOLLM2}")

    tokenizer = tokenizer_of(arguments.tokenizer or arguments.model)
    model = gguf_of(arguments.model, arguments.folder)
    command = [arguments.weft, "generate", model, "--threads", "0", "--count", arguments.count]
    command += ["--temperature", arguments.temperature, "--seed", arguments.seed]
    # SmolLM2 and Qwen mark the turns of a chat like this. Any other model continues the text.
    prompt = arguments.text
    if (end_of_turn := tokenizer.token_to_id("<|im_end|>")) is not None:
        prompt = f"<|im_start|>user\n{prompt}<|im_end|>\n<|im_start|>assistant\n"
        command += ["--stop", str(end_of_turn)]

    with tempfile.TemporaryDirectory() as staging:
        ids = Path(staging, "ids.npy")
        np.save(ids, np.array(tokenizer.encode(prompt).ids, np.int64))
        text = DecodeStream(skip_special_tokens=True)
        with subprocess.Popen([*command, "--ids", ids], stdout=subprocess.PIPE) as weft:
            for line in weft.stdout or ():
                print(text.step(tokenizer, int(line)) or "", end="", flush=True)
    print()
    sys.exit(weft.returncode)


if __name__ == "__main__":
    main()
