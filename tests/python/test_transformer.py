"""The operators of optimised transformers, against ONNX Runtime, which defines them."""

import itertools

import numpy as np
import pytest
from batches import Batch

pytestmark = pytest.mark.parametrize("run_onnx", ["best"], indirect=True)

MICROSOFT = "com.microsoft"
BATCH, HEADS, SIZE, TOKENS = 3, 2, 4, 5
HIDDEN = HEADS * SIZE


def masks(graph, queries, keys):
    """Each form, and none. Every query sees some key."""
    ends = np.array([keys, 2, keys - 1], np.int32)
    by_key = graph.rng.integers(0, 2, (BATCH, keys), np.int32)
    by_query = graph.rng.integers(0, 2, (BATCH, queries, keys), np.int32)
    by_key[:, 0] = by_query[:, :, 0] = 1
    return {
        "none": None,
        "ends": ends,
        "ends and more": np.r_[ends, np.zeros(2 * BATCH + 2, np.int32)],
        "by key": by_key,
        "by query": by_query,
    }


def test_attention(run_onnx):
    graph = Batch(MICROSOFT)
    for past, causal, biased in itertools.product([0, 3], [0, 1], [False, True]):
        keys = past + TOKENS
        forms = masks(graph, TOKENS, keys) | {"broadcast": np.ones((1, 1), np.int32)}
        if not causal:
            forms["ends and starts"] = np.array([keys, 2, 4, 1, 0, 3], np.int32)
        for mask in forms.values():
            graph.node(
                "Attention",
                graph.input(graph.normal(BATCH, TOKENS, 6)),
                graph.normal(6, 3 * HIDDEN),
                graph.normal(3 * HIDDEN),
                graph.optional(mask),
                graph.optional(graph.normal(2, BATCH, HEADS, past, SIZE) if past else None),
                graph.optional(
                    graph.normal(1, HEADS, TOKENS, keys) if biased and not past else None
                ),
                outputs=2 if past or causal else 1,
                num_heads=HEADS,
                unidirectional=causal,
                **{"scale": 0.3, "mask_filter_value": -2.0} if biased else {},
            )
    x = graph.input(graph.normal(BATCH, TOKENS, 6))
    sizes = {"num_heads": HEADS, "qkv_hidden_sizes": [4, 4, 10]}
    graph.node("Attention", x, graph.normal(6, 18), graph.normal(18), **sizes)
    graph.check(run_onnx, atol=2e-5)


def test_a_mask_for_the_longest_sequence_is_cut_to_the_queries_and_keys(run_onnx):
    """ONNX Runtime has this form only for GPUs, so it is held to the form with three axes."""
    graph = Batch(MICROSOFT)
    whole = graph.rng.integers(0, 2, (BATCH, 1, 11, 11), np.int32)
    x, weights = graph.input(graph.normal(BATCH, TOKENS, 6)), graph.normal(6, 3 * HIDDEN)
    past = graph.normal(2, BATCH, HEADS, 2, SIZE)
    for mask in (whole, whole[:, 0, 2:7, :7], np.ones_like(whole)):
        graph.node("Attention", x, weights, "", graph.input(mask), past, num_heads=HEADS)
    cut_by_weft, cut_here, unmasked = run_onnx(graph.model(), graph.inputs)
    np.testing.assert_array_equal(cut_by_weft, cut_here)
    assert not np.allclose(cut_by_weft, unmasked)


def test_multi_head_attention(run_onnx):
    graph = Batch(MICROSOFT)
    for kind, biased in itertools.product(["self", "cross", "cached", "past"], [False, True]):
        added = 7 if kind in ("cross", "cached") else TOKENS
        past = 3 if kind == "past" else 0
        value_size = 6 if kind == "cross" else SIZE
        for mask in masks(graph, TOKENS, past + added).values():
            k, v = (
                graph.normal(BATCH, HEADS, added, size)
                if kind == "cached"
                else graph.normal(BATCH, added, HEADS * size)
                for size in (SIZE, value_size)
            )
            graph.node(
                "MultiHeadAttention",
                *map(graph.input, [graph.normal(BATCH, TOKENS, HIDDEN), k, v]),
                graph.normal(2 * HIDDEN + HEADS * value_size) if biased else "",
                graph.optional(mask),
                graph.optional(graph.normal(BATCH, 1, TOKENS, past + added) if biased else None),
                *(graph.input(graph.normal(BATCH, HEADS, past, SIZE)) for _ in "kv" if past),
                outputs={"past": 3, "self": 4}.get(kind, 1) if mask is None or past else 1,
                num_heads=HEADS,
                unidirectional=int(kind == "past"),
            )
    one_query = (graph.input(graph.normal(BATCH, tokens, HIDDEN)) for tokens in (1, 4, 4))
    graph.node("MultiHeadAttention", *one_query, num_heads=HEADS, unidirectional=1)
    graph.check(run_onnx, atol=2e-5)


def test_norms(run_onnx):
    graph = Batch(MICROSOFT)
    x = graph.input(graph.normal(BATCH, TOKENS, HIDDEN))
    gamma, beta, bias = (graph.normal(HIDDEN) for _ in range(3))
    for shape in ([BATCH, TOKENS, HIDDEN], [1, TOKENS, HIDDEN], [TOKENS, HIDDEN]):
        skip = graph.input(graph.normal(*shape))
        for outputs in (1, 4, [True, False, False, True]):
            graph.node("SkipLayerNormalization", x, skip, gamma, outputs=outputs)
            graph.node("SkipLayerNormalization", x, skip, gamma, beta, bias, outputs=outputs)
            graph.node("SkipSimplifiedLayerNormalization", x, skip, gamma, outputs=outputs)
            graph.node("SkipSimplifiedLayerNormalization", x, skip, gamma, bias, epsilon=0.5)
    graph.node("SimplifiedLayerNormalization", x, gamma, outputs=2, domain="")
    graph.node("SimplifiedLayerNormalization", x, graph.normal(TOKENS, HIDDEN), axis=1, domain="")
    half = graph.input(graph.normal(BATCH, HIDDEN, dtype=np.float16))
    graph.node("SimplifiedLayerNormalization", half, gamma, domain="")
    graph.check(run_onnx, atol=1e-5)


def test_embeddings(run_onnx):
    graph = Batch(MICROSOFT)

    def ids(batch, end):
        return graph.input(graph.rng.integers(0, end, (batch, TOKENS), np.int32))

    mask = (np.arange(TOKENS) < np.array([[5], [1], [3]])).astype(np.int32)
    for segments, masked, places in itertools.product([0, 2], [False, True], [0, 1, BATCH]):
        graph.node(
            "EmbedLayerNormalization",
            ids(BATCH, 20),
            ids(BATCH, segments) if segments else "",
            graph.normal(20, HIDDEN),
            graph.normal(9, HIDDEN),
            graph.normal(segments, HIDDEN) if segments else "",
            graph.normal(HIDDEN),
            graph.normal(HIDDEN),
            graph.optional(mask if masked else None),
            ids(places, 9) if places else "",
            outputs=3 if segments else 2,
        )
    graph.check(run_onnx, atol=1e-5)


def test_activations_and_products(run_onnx):
    graph = Batch(MICROSOFT)
    x = graph.input(graph.normal(6, 6, scale=2))
    graph.node("Gelu", x)
    graph.node("FastGelu", x)
    graph.node("FastGelu", x, graph.normal(6))
    graph.node("QuickGelu", x)
    graph.node("QuickGelu", x, alpha=0.5)
    graph.node("FusedMatMul", x, graph.normal(2, 4, 6), alpha=0.5, transA=1, transB=1)
    for activation, numbers in {
        "Relu": {},
        "Sigmoid": {},
        "Tanh": {},
        "Softplus": {},
        "LeakyRelu": {"activation_alpha": 0.2},
        "Elu": {"activation_alpha": 0.7},
        "HardSigmoid": {"activation_alpha": 0.1, "activation_beta": 0.3},
    }.items():
        operands = x, graph.normal(4, 6), graph.normal(4)
        graph.node("FusedGemm", *operands, activation=activation, transB=1, beta=2.0, **numbers)
    graph.check(run_onnx, atol=1e-5)


X = np.zeros((2, 3, 4), np.float32)
WEIGHTS = np.zeros((4, 12), np.float32)


@pytest.mark.parametrize(
    ("op", "operands", "attributes", "message"),
    [
        ("Attention", [WEIGHTS], {}, "num_heads must be positive"),
        ("Attention", [WEIGHTS], {"num_heads": 2, "do_rotary": 1}, "support do_rotary"),
        ("Attention", [WEIGHTS], {"num_heads": 2, "qkv_hidden_sizes": [6, 6]}, "have 3 values"),
        ("Attention", [WEIGHTS, "", np.ones(3, np.int32)], {"num_heads": 2}, "the mask is i32[3]"),
        ("MultiHeadAttention", [], {"num_heads": 2}, "support packed QKV"),
        ("FusedMatMul", [X], {"transBatchA": 1}, "support transBatchA"),
    ],
)
def test_refusals(run_onnx, op, operands, attributes, message):
    graph = Batch(MICROSOFT)
    graph.node(op, graph.input(X), *operands, **attributes)
    graph.check_refusal(run_onnx, message)


@pytest.mark.parametrize("heads", [1, HEADS])
def test_cached_keys_get_no_second_bias_on_their_way_to_present(run_onnx, heads):
    graph = Batch(MICROSOFT)
    k, v = (graph.normal(BATCH, heads, 7, SIZE) for _ in "kv")
    operands = map(graph.input, [graph.normal(BATCH, TOKENS, heads * SIZE), k, v])
    bias = graph.normal(3 * heads * SIZE)
    graph.node("MultiHeadAttention", *operands, bias, outputs=3, num_heads=heads)
    _, present_k, present_v = run_onnx(graph.model(), graph.inputs)
    np.testing.assert_array_equal(present_k, k)
    np.testing.assert_array_equal(present_v, v)


def group_query(graph, tokens, past, lasts, packed=False, bias=False, room=0, **attributes):
    """`lasts` has each item's last position. `room` is more of a cache that is not filled yet."""
    batch, heads, kv_heads, size = len(lasts), 4, 2, 16
    widths = [(heads + 2 * kv_heads) * size] if packed else [heads * size, *[kv_heads * size] * 2]
    qkv = [graph.input(graph.normal(batch, tokens, width)) for width in widths]
    cache = [graph.input(graph.normal(batch, kv_heads, past + room, size)) for _ in "kv"]
    angles = graph.normal(past + tokens + room, 8)
    graph.node(
        "GroupQueryAttention",
        *[*qkv, "", ""][:3],
        *cache,
        graph.input(np.array(lasts, np.int32)),
        np.array(past + tokens, np.int32),
        *([np.cos(angles), np.sin(angles)] if attributes.get("do_rotary") else ["", ""]),
        "",
        graph.optional(graph.normal(1, heads, tokens, past + tokens) if bias else None),
        outputs=3,
        num_heads=heads,
        kv_num_heads=kv_heads,
        **attributes,
    )


def test_group_query_attention(run_onnx):
    graph = Batch(MICROSOFT)
    for (tokens, past), packed in itertools.product([(5, 0), (1, 6), (4, 3)], [False, True]):
        lasts = [past + tokens - 1] * (1 if tokens > 1 and past > 0 else 2)
        for attributes in [
            {},
            {"do_rotary": 1, "scale": 0.4},
            {"do_rotary": 1, "rotary_interleaved": 1, "softcap": 1.5},
            {"local_window_size": 3},
            {"bias": True},
        ]:
            group_query(graph, tokens, past, lasts, packed, **attributes)
    graph.check(run_onnx, atol=2e-5)


def test_group_query_attention_appends_where_each_item_ends(run_onnx):
    graph = Batch(MICROSOFT)
    group_query(graph, 1, 6, [6, 2, 4], do_rotary=1)
    group_query(graph, 1, 6, [6, 6], room=5, do_rotary=1)
    for node in graph.nodes:  # What a cache holds past an item's end is not defined.
        del node.output[1:]
    model = graph.model()
    for node in model.graph.node:
        node.output.extend(f"{node.output[0]}_{part}" for part in "kv")
    graph.model = lambda: model
    graph.check(run_onnx, atol=2e-5)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"lasts": [9]}, "starts[0] is 9, but can be 0 to 2"),
        ({"lasts": [2], "smooth_softmax": 1}, "does not support head_sink or smooth_softmax"),
        ({"lasts": [2], "k_quant_type": "PER_TENSOR"}, "does not support a quantised KV cache"),
    ],
)
def test_group_query_attention_refuses(run_onnx, options, message):
    graph = Batch(MICROSOFT)
    group_query(graph, 1, 2, **options)
    graph.check_refusal(run_onnx, message)


def test_rotary_embedding_by_position_ids(run_onnx):
    graph = Batch(MICROSOFT)
    forms = [((2, 5, 32), 4, {}), ((2, 4, 5, 8), 4, {"interleaved": 1})]
    forms.append(((2, 5, 32), 2, {"num_heads": 4, "rotary_embedding_dim": 4}))
    for (shape, pairs, attributes), is_offset in itertools.product(forms, [False, True]):
        positions = np.array([3]) if is_offset else graph.rng.integers(0, 9, (2, 5))
        angles = graph.normal(9, pairs)
        x, ids = graph.input(graph.normal(*shape)), graph.input(positions)
        graph.node("RotaryEmbedding", x, ids, np.cos(angles), np.sin(angles), **attributes)
    graph.check(run_onnx, atol=2e-6)
