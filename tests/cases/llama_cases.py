"""Language models with random weights, and any GGUF one's logits in float64."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import gguf
import numpy as np


def small_config(architecture: str, **changes: Any) -> dict[str, Any]:
    """As Transformers has it. Only Qwen3's heads do not divide the width."""
    return {
        "model_type": architecture,
        "num_hidden_layers": 2,
        "max_position_embeddings": 600,
        "hidden_size": 64,
        "intermediate_size": 128,
        "num_attention_heads": 4,
        "num_key_value_heads": 2,
        "head_dim": 32 if architecture == "qwen3" else 16,
        "rms_norm_eps": 1e-5,
        "rope_theta": 500.0,
        "vocab_size": 100,
        "tie_word_embeddings": architecture == "llama",
    } | changes


def random_weights(config: dict[str, Any]) -> dict[str, np.ndarray]:
    """No scale is 1 and no bias 0, so that each shows in the logits."""
    width, hidden, size = config["hidden_size"], config["intermediate_size"], config["head_dim"]
    q, kv = size * config["num_attention_heads"], size * config["num_key_value_heads"]
    layer: dict[str, tuple[int, ...]] = {
        "input_layernorm.weight": (width,),
        "self_attn.q_proj.weight": (q, width),
        "self_attn.k_proj.weight": (kv, width),
        "self_attn.v_proj.weight": (kv, width),
        "self_attn.o_proj.weight": (width, q),
        "post_attention_layernorm.weight": (width,),
        "mlp.gate_proj.weight": (hidden, width),
        "mlp.up_proj.weight": (hidden, width),
        "mlp.down_proj.weight": (width, hidden),
    }
    if config["model_type"] == "qwen2":
        layer |= {f"self_attn.{x}_proj.bias": (q if x == "q" else kv,) for x in "qkv"}
    if config["model_type"] == "qwen3":
        layer |= {f"self_attn.{x}_norm.weight": (size,) for x in "qk"}
    shapes = {"model.embed_tokens.weight": (config["vocab_size"], width)} | {
        f"model.layers.{i}.{name}": shape
        for i in range(config["num_hidden_layers"])
        for name, shape in layer.items()
    }
    shapes["model.norm.weight"] = (width,)
    if not config["tie_word_embeddings"]:
        shapes["lm_head.weight"] = shapes["model.embed_tokens.weight"]

    rng = np.random.default_rng(1)

    def draw(shape: tuple[int, ...]) -> np.ndarray:
        values = rng.standard_normal(shape, np.float32)
        return np.asarray(1 + values / 4 if len(shape) == 1 else values / shape[1] ** 0.5)

    return {name: draw(shape) for name, shape in shapes.items()}


def log_softmax(x: np.ndarray) -> np.ndarray:
    shifted = x.astype(np.float64) - x.max(-1, keepdims=True)
    return np.asarray(shifted - np.log(np.exp(shifted).sum(-1, keepdims=True)))


def mean_divergence(exact: np.ndarray, logits: np.ndarray) -> float:
    """Kullback and Leibler's, in nats, over the rows."""
    p, q = log_softmax(exact), log_softmax(logits)
    return float((np.exp(p) * (p - q)).sum(-1).mean())


class ExactModel:
    def __init__(self, file: Path) -> None:
        reader = gguf.GGUFReader(file)
        self.tensors = {tensor.name: tensor for tensor in reader.tensors}
        self.architecture = reader.fields["general.architecture"].contents()
        self.settings = {
            key.removeprefix(f"{self.architecture}."): field.contents()
            for key, field in reader.fields.items()
            if key.startswith(f"{self.architecture}.")
        }

    def tensor(self, name: str, fallback: float | None = None) -> np.ndarray:
        if fallback is not None and name not in self.tensors:
            return np.array(fallback)
        stored = self.tensors[name]
        return np.asarray(gguf.quants.dequantize(stored.data, stored.tensor_type), np.float64)

    def linear(self, name: str, x: np.ndarray) -> np.ndarray:
        return np.asarray(x @ self.tensor(f"{name}.weight").T + self.tensor(f"{name}.bias", 0))

    def norm(self, name: str, x: np.ndarray) -> np.ndarray:
        epsilon = self.settings["attention.layer_norm_rms_epsilon"]
        scale = self.tensor(f"{name}.weight")
        return np.asarray(x / np.sqrt((x * x).mean(-1, keepdims=True) + epsilon) * scale)

    def rotate(self, x: np.ndarray) -> np.ndarray:
        """x is [token, head, size]. The result has its pairs in halves, which changes no score."""
        pairs = x.shape[-1] // 2
        speeds = self.settings["rope.freq_base"] ** (-np.arange(pairs) / pairs)
        speeds /= self.tensor("rope_freqs.weight", 1) * self.settings.get("rope.scaling.factor", 1)
        a, b = (x[..., ::2], x[..., 1::2]) if self.architecture == "llama" else np.split(x, 2, -1)
        turned = (a + 1j * b) * np.exp(1j * np.arange(len(x))[:, None, None] * speeds)
        return np.concatenate([turned.real, turned.imag], -1)

    def attention(self, block: str, x: np.ndarray) -> np.ndarray:
        heads, kv_heads = (self.settings[f"attention.head_count{kv}"] for kv in ("", "_kv"))

        def project(name: str, count: int) -> np.ndarray:
            y = self.linear(block + name, x).reshape(len(x), count, -1)
            if f"{block}{name}_norm.weight" in self.tensors:
                y = self.norm(f"{block}{name}_norm", y)
            y = y if name == "attn_v" else self.rotate(y)
            return y.repeat(heads // count, 1).swapaxes(0, 1)

        q, k = project("attn_q", heads), project("attn_k", kv_heads)
        scores = q @ k.swapaxes(1, 2) / np.sqrt(q.shape[-1])
        weights = np.exp(log_softmax(np.where(np.tri(len(x), dtype=bool), scores, -np.inf)))
        attended = (weights @ project("attn_v", kv_heads)).swapaxes(0, 1).reshape(len(x), -1)
        return self.linear(f"{block}attn_output", attended)

    def logits(self, ids: np.ndarray) -> np.ndarray:
        x = self.tensor("token_embd.weight")[ids]
        for layer in range(self.settings["block_count"]):
            block = f"blk.{layer}."
            x = x + self.attention(block, self.norm(f"{block}attn_norm", x))
            h = self.norm(f"{block}ffn_norm", x)
            gate, up = self.linear(f"{block}ffn_gate", h), self.linear(f"{block}ffn_up", h)
            x = x + self.linear(f"{block}ffn_down", gate / (1 + np.exp(-gate)) * up)
        output = "output" if "output.weight" in self.tensors else "token_embd"
        return self.linear(output, self.norm("output_norm", x))
