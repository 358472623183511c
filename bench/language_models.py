"""Times `weft generate` beside llama.cpp and onnxruntime-genai, and measures its error and memory.

It runs in the zoo's environment, once `bench/compare.py` has built the peers. The table goes to
docs/benchmarks/NAME.md with --write NAME.
"""

from __future__ import annotations

import argparse
import json
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
sys.path += [str(ROOT / "models"), str(ROOT / "tests" / "cases")]

import huggingface_hub  # noqa: E402
import llama_cases  # noqa: E402
import llama_to_gguf  # noqa: E402
import numpy as np  # noqa: E402
from tokenizers import Tokenizer  # noqa: E402

MODELS = {size: f"HuggingFaceTB/SmolLM2-{size}-Instruct" for size in ("135M", "360M")}
TYPES = ["Q4_0", "Q8_0", "Q4_K_M"]
# Layers of Llama 2's 7B, with a vocabulary that is too small to count. There are two, because most
# of a model's last layer is computed for only the last token of a prompt.
LARGE_LAYERS = llama_cases.small_config(
    "llama",
    num_hidden_layers=2,
    max_position_embeddings=4096,
    hidden_size=4096,
    intermediate_size=11008,
    num_attention_heads=32,
    num_key_value_heads=32,
    head_dim=128,
    vocab_size=256,
)
DECODED = 32


@dataclass(frozen=True)
class Case:
    title: str
    rate: str
    prompt: int
    threads: int = 1

    @property
    def count(self) -> int:
        return DECODED if self.rate == "decode" else 1


CASES = [
    Case("prompt of 512", "prompt", 512),
    Case("decode", "decode", 8),
    Case("decode after 2,048", "decode", 2048),
    Case("prompt of 512, two threads", "prompt", 512, 2),
    Case("decode, two threads", "decode", 8, 2),
]


def output_of(*command: object) -> str:
    return subprocess.run(
        list(map(str, command)), check=True, stdout=subprocess.PIPE, text=True
    ).stdout


def rate_in(report: str, case: Case) -> float:
    return float(json.loads(report)[f"{case.rate}_tokens_per_second"])


class Bench:
    def __init__(self, arguments: argparse.Namespace) -> None:
        self.folder: Path = arguments.folder
        self.weft: Path = arguments.weft
        self.peer: Path = arguments.peer
        self.rounds: int = arguments.rounds
        self.folder.mkdir(parents=True, exist_ok=True)
        tokenizer = huggingface_hub.hf_hub_download(MODELS["135M"], "tokenizer.json")
        text = "".join(page.read_text() for page in sorted((ROOT / "docs/guide").glob("*.md")))
        self.ids = np.array(Tokenizer.from_file(tokenizer).encode(text).ids)

    def source_of(self, size: str) -> Path:
        patterns = ["*.json", "model.safetensors"]
        return Path(huggingface_hub.snapshot_download(MODELS[size], allow_patterns=patterns))

    def gguf(self, size: str, kind: str) -> Path:
        """llama.cpp quantises it, so that it has the mix of types that users' files have."""
        file, halves = (self.folder / f"{size}-{name}.gguf" for name in (kind, "F16"))
        if not halves.exists() and size in MODELS:
            llama_to_gguf.convert(self.source_of(size), halves, "F16")
        elif not halves.exists():
            llama_to_gguf.write(
                LARGE_LAYERS, llama_cases.random_weights(LARGE_LAYERS), halves, "F16"
            )
        if not file.exists():
            output_of(self.peer, "quantize", halves, file, kind)
        return file

    def generate(self, file: Path, prompt: int, count: int) -> list[object]:
        is_small = any(size in str(file.relative_to(self.folder)) for size in MODELS)
        ids = self.ids[:prompt] if is_small else self.ids[:prompt] % LARGE_LAYERS["vocab_size"]
        np.save(self.folder / "ids.npy", ids)
        return [self.weft, "generate", file, "--ids", self.folder / "ids.npy", "--count", count]

    def time_weft(self, file: Path, case: Case, *options: str) -> float:
        command = [*self.generate(file, case.prompt, case.count), *options]
        return rate_in(output_of(*command, "--threads", case.threads, "--json"), case)

    def time_llama(self, file: Path, case: Case, flash_attention: int) -> float:
        prompt_threads = case.threads if case.rate == "prompt" else 2
        options = [case.prompt, case.count, prompt_threads, case.threads, flash_attention]
        return rate_in(output_of(self.peer, "time", file, *options), case)

    def compare(self, file: Path, case: Case, ways: list[Callable[[], float]]) -> list[float]:
        """The medians of weft's rate, the peer's and their ratio. The peer's fastest way counts."""
        print(file.relative_to(self.folder), case.title, file=sys.stderr)
        first = [way() for way in ways]
        ours, theirs = [self.time_weft(file, case)], [max(first)]
        for _ in range(1, self.rounds):
            theirs.append(ways[first.index(max(first))]())
            ours.append(self.time_weft(file, case))
        ratios = [one / other for one, other in zip(ours, theirs, strict=True)]
        return [statistics.median(figures) for figures in (ours, theirs, ratios)]

    def against_llama(self, sizes: list[str], cases: list[Case]) -> Iterator[str]:
        for case in cases:
            yield from [
                "",
                f"| {case.title} | weft | llama.cpp | ratio |",
                "| --- | --: | --: | --: |",
            ]
            ratios = []
            for file in [self.gguf(size, kind) for size in sizes for kind in TYPES]:
                ways = [partial(self.time_llama, file, case, flash) for flash in (0, 1)]
                ours, theirs, ratio = self.compare(file, case, list(ways))
                ratios.append(ratio)
                yield f"| {file.stem} | {ours:.1f} | {theirs:.1f} | **{ratio:.2f}** |"
            yield f"| geometric mean | | | **{statistics.geometric_mean(ratios):.2f}** |"

    def int4_onnx(self) -> Path:
        folder = self.folder / "135M-int4"
        if not (folder / "genai_config.json").exists():
            options = ["-i", self.source_of("135M"), "-o", folder, "-c", self.folder / "cache"]
            # It would load the system's libstdc++ first, which is too old for conda's PyTorch.
            python = ["env", f"LD_LIBRARY_PATH={sys.prefix}/lib", sys.executable]
            builder = [*python, "-m", "onnxruntime_genai.models.builder"]
            output_of(*builder, *options, "-p", "int4", "-e", "cpu")
        return folder

    def against_genai(self) -> Iterator[str]:
        folder = self.int4_onnx()
        yield from ["", "| 135M, int4 ONNX | weft | onnxruntime-genai | ratio |"]
        yield "| --- | --: | --: | --: |"
        for case in CASES:
            way = partial(time_genai, folder, self.ids[: case.prompt], case)
            ours, theirs, ratio = self.compare(folder / "model.onnx", case, [way])
            yield f"| {case.title} | {ours:.1f} | {theirs:.1f} | **{ratio:.2f}** |"

    def error_and_memory(self) -> Iterator[str]:
        yield ""
        yield "| file | MiB | mean KL divergence | peak memory less the cache, over the file |"
        yield "| --- | --: | --: | --: |"
        for file in [self.gguf(size, kind) for size in MODELS for kind in TYPES]:
            exact = llama_cases.ExactModel(file)
            output_of(*self.generate(file, 256, 0), "--logits", self.folder / "logits.npy")
            divergence = llama_cases.mean_divergence(
                exact.logits(self.ids[:256]), np.load(self.folder / "logits.npy")
            )
            peak_file = self.folder / "peak.txt"
            output_of("time", "-f", "%M", "-o", peak_file, *self.generate(file, 512, DECODED))
            keys = exact.tensor("blk.0.attn_k.weight").shape[0] * exact.settings["block_count"]
            cache = 2 * keys * (512 + DECODED) * np.dtype(np.float16).itemsize
            size = file.stat().st_size
            share = (1024 * int(peak_file.read_text()) - cache) / size
            yield f"| {file.stem} | {size / 2**20:.0f} | {divergence:.1e} | {share:.2f} |"


def time_genai(folder: Path, ids: np.ndarray, case: Case) -> float:
    """Its threads end with its model, so none spins while weft is timed."""
    import onnxruntime_genai as genai

    config = genai.Config(str(folder))
    threads = {"session_options": {"intra_op_num_threads": case.threads}}
    config.overlay(json.dumps({"model": {"decoder": threads}}))
    model = genai.Model(config)
    options = genai.GeneratorParams(model)
    length = len(ids) + case.count + 1
    options.set_search_options(max_length=length, min_length=length, do_sample=False)
    genai.Generator(model, options).append_tokens(ids[:8].astype(np.int32))  # A warm-up.
    generator = genai.Generator(model, options)
    start = time.perf_counter()
    generator.append_tokens(ids.astype(np.int32))
    if case.rate == "prompt":
        return len(ids) / (time.perf_counter() - start)
    generator.generate_next_token()  # This one is chosen from the prompt's logits.
    start = time.perf_counter()
    for _ in range(case.count):
        generator.generate_next_token()
    return case.count / (time.perf_counter() - start)


def argument_parser(description: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--folder", type=Path, default=ROOT / "build" / "language-models")
    parser.add_argument("--weft", type=Path, default=ROOT / "build" / "release" / "bin" / "weft")
    parser.add_argument("--peer", type=Path, default=ROOT / "build/compare/bin/peer-llama")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--write", metavar="NAME")
    return parser


def processor() -> str:
    names = (line for line in output_of("lscpu").splitlines() if line.startswith("Model name"))
    return next(names).partition(":")[2].strip()


def publish(tables: list[Iterator[str]], name: str | None) -> None:
    """Prints each line as it is measured, and writes docs/benchmarks/NAME.md if there is a name."""
    lines = []
    for table in tables:
        for line in table:
            print(line, flush=True)
            lines.append(line)
    if name:
        (ROOT / "docs" / "benchmarks" / f"{name}.md").write_text("\n".join(lines) + "\n")


def main() -> None:
    arguments = argument_parser(__doc__).parse_args()
    bench = Bench(arguments)
    heading = [
        f"# Language models on {processor()}",
        "",
        "Written by `bench/language_models.py`: see the [method](../reference/benchmarks.md).",
        f"Tokens a second, on one thread unless it says two. Rounds: {arguments.rounds}.",
    ]
    tables = [
        iter(heading),
        bench.against_genai(),
        bench.error_and_memory(),
        bench.against_llama(["7B-layers"], CASES[:2]),
        bench.against_llama(list(MODELS), CASES),
    ]
    publish(tables, arguments.write)


if __name__ == "__main__":
    main()
