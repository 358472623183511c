"""`weft generate` on small random models, against float64 arithmetic on the same weights."""

import json
import struct

import gguf
import llama_to_gguf
import numpy as np
import onnx
import onnxruntime
import pytest
from conftest import MLP, weft
from llama_cases import ExactModel, mean_divergence, random_weights, small_config

PROMPT = np.random.default_rng(2).integers(0, 100, 300)  # Two chunks.


@pytest.fixture
def model(tmp_path):
    def write(architecture="llama", kind="Q8_0", **changes):
        config = small_config(architecture, **changes)
        llama_to_gguf.write(config, random_weights(config), tmp_path / "model.gguf", kind)
        return tmp_path / "model.gguf"

    return write


def generate(file, *options, ids=PROMPT, count=4, status=0, **environment):
    np.save(file.parent / "ids.npy", ids)
    arguments = [file, "--ids", file.parent / "ids.npy", "--count", count, *options]
    return weft("generate", *arguments, status=status, **environment)


def tokens_of(file, *options, **more):
    return [int(line) for line in generate(file, *options, **more).stdout.split()]


def logits_of(file, *options, **more):
    generate(file, "--logits", file.parent / "logits.npy", *options, **more)
    return np.load(file.parent / "logits.npy")


@pytest.mark.parametrize("kind", ["F32", "F16", "BF16", "Q4_0", "Q5_1", "Q8_0"])
@pytest.mark.parametrize("architecture", ["llama", "qwen2", "qwen3"])
def test_logits_are_those_of_exact_arithmetic(model, architecture, kind):
    file = model(architecture, kind)
    exact = ExactModel(file).logits(PROMPT)
    plain = logits_of(file, "--activations", "fp32", "--cache", "f32")
    np.testing.assert_allclose(plain, exact, atol=5e-5)
    assert mean_divergence(exact, logits_of(file)) < 5e-4


@pytest.mark.parametrize("isa", ["sse2", "avx2", "avx512"])
def test_each_new_token_is_the_likeliest_after_all_before_it(model, isa):
    file = model("qwen3")
    options = ["--activations", "fp32", "--threads", 2]
    tokens = tokens_of(file, *options, ids=PROMPT[:250], count=40, WEFT_MAX_ISA=isa)
    exact = ExactModel(file).logits(np.r_[PROMPT[:250], tokens])[249:-1]
    assert len(tokens) == 40
    # A cache of f16 may settle a near tie either way.
    np.testing.assert_allclose(exact[np.arange(40), tokens], exact.max(-1), atol=5e-3)


def test_threads_change_no_bit(model):
    file = model(hidden_size=256, intermediate_size=512, head_dim=64)
    assert np.array_equal(logits_of(file), logits_of(file, "--threads", 3))


# As onnxruntime-genai's builder writes one: the cache's last size is a symbol, and the table of
# embeddings is a reshape of the last product's weights.
GENAI_DECODER = """
<ir_version: 10, opset_import: ["": 21, "com.microsoft": 1]>
decoder (int64[batch, tokens] input_ids, int64[batch, total] attention_mask,
         float[batch, 1, past, size] past_key_0, float[batch, 1, past, size] past_value_0)
     => (float[batch, tokens, 100] logits,
         float[batch, 1, total, size] present_key_0, float[batch, 1, total, size] present_value_0)
  <int64[1] one = {1}, int64 second = {1}, int64[2] matrix = {100, 16}>
{
  lengths = ReduceSum<keepdims = 0>(attention_mask, one)
  lasts = Sub(lengths, one)
  seqlens_k = Cast<to = 6>(lasts)
  sizes = Shape(attention_mask)
  total_size = Gather(sizes, second)
  total_length = Cast<to = 6>(total_size)
  table = Reshape(codes, matrix)
  x = com.microsoft.GatherBlockQuantized<bits = 4, block_size = 32>(table, input_ids, scales)
  qkv = MatMul(x, projection)
  y, present_key_0, present_value_0 =
    com.microsoft.GroupQueryAttention<num_heads = 2, kv_num_heads = 1, do_rotary = 1>(
      qkv, "", "", past_key_0, past_value_0, seqlens_k, total_length, cos, sin)
  logits = com.microsoft.MatMulNBits<K = 32, N = 100, bits = 4, block_size = 32>(y, codes, scales)
}
"""


@pytest.mark.parametrize(("cache", "share"), [("f32", 2**-19), ("f16", 2**-10)])
def test_an_onnx_decoder_generates_what_onnx_runtime_would(tmp_path, cache, share):
    rng = np.random.default_rng(3)
    angles = np.arange(400, dtype=np.float32)[:, None] * rng.random(8, np.float32)
    weights = {
        "codes": rng.integers(0, 256, (100, 1, 16), np.uint8),
        "scales": rng.integers(1, 256, (100, 1)).astype(np.float32) / 1024,  # f16 holds them.
        "projection": rng.standard_normal((32, 64), np.float32) / 4,
        "cos": np.cos(angles),
        "sin": np.sin(angles),
    }
    decoder = onnx.parser.parse_model(GENAI_DECODER)
    decoder.graph.initializer.extend(onnx.numpy_helper.from_array(w, n) for n, w in weights.items())
    file = tmp_path / "model.onnx"
    onnx.save(decoder, file)

    ids = np.r_[PROMPT, tokens_of(file, "--cache", cache, count=20)][None]
    options = ["--ids", tmp_path / "ids.npy", "--count", 1, "--cache", cache]
    assert int(weft("generate", tmp_path, *options).stdout) == ids[0, 300]  # By its folder.
    empty = np.zeros((1, 1, 0, 16), np.float32)
    inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids)}
    inputs |= {"past_key_0": empty, "past_value_0": empty}
    wanted = onnxruntime.InferenceSession(file).run(["logits"], inputs)[0][0]
    tolerance = share * np.abs(wanted).max()  # For f16, one last place of the largest logit.
    np.testing.assert_allclose(logits_of(file, "--cache", cache), wanted[:300], atol=tolerance)
    chosen = wanted[np.arange(299, 319), ids[0, 300:]]
    np.testing.assert_allclose(chosen, wanted[299:-1].max(-1), atol=tolerance)


def rewrite(file, change):
    """`change(metadata, tensors)` edits two dicts."""
    reader = gguf.GGUFReader(file)
    fields = {key: field for key, field in reader.fields.items() if not key.startswith("GGUF.")}
    metadata = {key: field.contents() for key, field in fields.items()}
    tensors = {t.name: (np.array(t.data), t.tensor_type) for t in reader.tensors}
    change(metadata, tensors)
    changed = file.with_name("changed.gguf")
    writer = gguf.GGUFWriter(changed, metadata.pop("general.architecture"))
    if "general.alignment" in metadata:
        writer.add_custom_alignment(metadata.pop("general.alignment"))
    for key, value in metadata.items():
        writer.add_key_value(key, value, gguf.GGUFValueType.get_type(value))
    for name, (values, kind) in tensors.items():
        writer.add_tensor(name, values, raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return changed


F32 = gguf.GGMLQuantizationType.F32


def test_scaled_positions_a_vocabulary_and_another_alignment(model):
    def change(metadata, tensors):
        metadata["llama.rope.scaling.factor"] = 2.0
        metadata["tokenizer.ggml.tokens"] = [f"token {i}" for i in range(100)]
        metadata["general.alignment"] = 256
        tensors["rope_freqs.weight"] = (np.linspace(1, 8, 8, dtype=np.float32), F32)

    file = rewrite(model(kind="F32"), change)
    exact = ExactModel(file).logits(PROMPT)
    np.testing.assert_allclose(logits_of(file, "--cache", "f32"), exact, atol=5e-5)


def test_json_and_lines_have_the_same_tokens(model):
    file = model()
    report = json.loads(generate(file, "--json", count=7).stdout)
    assert list(report) == ["tokens", "prompt_tokens_per_second", "decode_tokens_per_second"]
    assert report["tokens"] == tokens_of(file, count=7)
    assert report["tokens"] == tokens_of(file, count=7, ids=PROMPT[None].astype(np.uint16))
    assert min(report["prompt_tokens_per_second"], report["decode_tokens_per_second"]) > 0
    assert json.loads(generate(file, "--json", count=0).stdout)["tokens"] == []


def test_sampling_follows_its_seed_and_stops_when_told(model):
    file = model()

    def sample(*options):
        return tokens_of(file, "--temperature", 1.5, *options, ids=PROMPT[:5], count=30)

    tokens = sample("--seed", 1)
    assert tokens == sample("--seed", 1) != sample("--seed", 2)
    assert sample("--top-k", 1) == sample("--top-p", 1e-9) == sample("--temperature", 0) != tokens
    assert sample("--seed", 1, "--stop", tokens[9]) == tokens[: tokens.index(tokens[9]) + 1]


@pytest.mark.parametrize(
    ("ids", "count", "message"),
    [
        (PROMPT, 301, "the prompt's 300 tokens and 301 more do not fit in the model's context"),
        (np.array([5, 100]), 1, "token 1 is 100, but the vocabulary has 100"),
        (np.array([-1]), 1, "token 0 is -1"),
        (np.zeros(0, int), 1, "must be a vector of at least one integer"),
        (np.zeros((2, 3), int), 1, "it is i64[2, 3], but must be a vector"),
        (np.zeros(3), 1, "it is f64[3], but must be a vector"),
    ],
)
def test_a_wrong_prompt_is_refused_before_anything_is_written(model, ids, count, message):
    file = model()
    result = generate(file, "--logits", file.parent / "logits.npy", ids=ids, count=count, status=1)
    assert message in result.stderr
    assert result.stdout == ""
    assert not (file.parent / "logits.npy").exists()


def test_the_context_can_be_filled_exactly(model):
    assert len(tokens_of(model(max_position_embeddings=304))) == 4


def damage_a_scale(_, tensors):
    tensors["blk.1.ffn_up.weight"][0][3, 34:36] = np.array([np.inf], np.float16).view(np.uint8)


def add_tensor(name, kind, values):
    return lambda _, tensors: tensors.update({name: (values, gguf.GGMLQuantizationType[kind])})


CHANGES = {
    'its architecture is "gemma"; weft has llama, qwen2 and qwen3': {
        "general.architecture": "gemma"
    },
    'its rope scaling is "yarn"': {"llama.rope.scaling.type": "yarn"},
    "it is one of 3 parts of a model": {"split.count": 3},
    'key "llama.block_count" is 0, which is not a size': {"llama.block_count": 0},
    'key "llama.block_count" is missing, or is not an integer': {"llama.block_count": "two"},
    'tensor "blk.2.attn_norm.weight" is missing': {"llama.block_count": 2_000_000_000},
    'tensor "blk.1.attn_k.weight" has no place in the architecture': {"llama.block_count": 1},
    '"blk.0.ffn_gate.weight" is [128, 64], but the metadata make it [96, 64]': {
        "llama.feed_forward_length": 96
    },
    'tensor "blk.1.ffn_up.weight": block 1 of row 3 is damaged': damage_a_scale,
    'tensor "output.weight": its type is IQ4_NL; weft has F32': add_tensor(
        "output.weight", "IQ4_NL", np.zeros((100, 36), np.uint8)
    ),
}


@pytest.mark.parametrize("message", CHANGES)
def test_what_weft_cannot_run_is_refused_by_name(model, message):
    change = CHANGES[message]
    file = rewrite(model(), change if callable(change) else lambda keys, _: keys.update(change))
    assert message in generate(file, status=1).stderr


def at_field(data, tensor, skipped, number):
    """Overwrites eight bytes, so many after a tensor's name."""
    at = data.index(tensor) + len(tensor) + skipped
    return data[:at] + struct.pack("<Q", number) + data[at + 8 :]


DAMAGE = {
    "it is not a GGUF file: it does not begin": lambda data: b"",
    "it is a Git LFS pointer": lambda data: b"version https://git-lfs.github.com/spec/v1\n",
    "its version is 1": lambda data: b"GGUF\1\0\0\0" + data[8:],
    "it is big-endian": lambda data: b"GGUF\0\0\0\3" + data[8:],
    "the file is cut short: it ends within its header": lambda data: data[:500],
    'the file is cut short: tensor "output_norm.weight" ends 1 bytes': lambda data: data[:-1],
    "(Limits::nodes)": lambda data: data[:8] + struct.pack("<Q", 1 << 40) + data[16:],
    "(Limits::manifest_values)": lambda data: data[:16] + struct.pack("<Q", 1 << 40) + data[24:],
    'tensor "blk.0.ffn_up.weight": it is defined twice': lambda data: data.replace(
        b"blk.1.ffn_up", b"blk.0.ffn_up"
    ),
    "its rows of 65 are no whole number": lambda data: at_field(data, b"token_embd.weight", 4, 65),
    "which is not aligned": lambda data: at_field(data, b"token_embd.weight", 24, 1),
    "which is within another tensor": lambda data: at_field(data, b"token_embd.weight", 24, 32),
}


@pytest.mark.parametrize("message", DAMAGE)
def test_a_damaged_gguf_file_is_refused_with_the_cause(model, message):
    file = model()
    file.write_bytes(DAMAGE[message](file.read_bytes()))
    assert message in generate(file, status=1).stderr


@pytest.mark.parametrize("limit", ["manifest_bytes", "payload_bytes", "planned_bytes"])
def test_a_gguf_file_is_held_to_the_limits(model, limit):
    assert f"--limit {limit}=N" in generate(model(), "--limit", f"{limit}=1K", status=1).stderr


def test_other_models_and_commands_say_what_to_do(model, tmp_path):
    file = model()
    assert "weft generate" in weft("run", file, status=1).stderr
    np.save(tmp_path / "ids.npy", PROMPT)
    options = ["--ids", tmp_path / "ids.npy", "--count", 1]
    assert "the model has no KV cache" in weft("generate", MLP, *options, status=1).stderr
    assert "needs --ids and --count" in weft("generate", file, status=2).stderr
