"""A sentence encoder, two language models with a KV cache, and recurrent taggers."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from pathlib import Path

import torch
import transformers
from comparing import Arrays, Failure, Model
from decoders import as_cache, cache_inputs, cache_names, decode_step, tensors_of
from exporting import (
    DYNAMO,
    RANDOM,
    TORCHSCRIPT,
    Axis,
    Input,
    Network,
    Recipe,
    batch,
    downloaded,
    draw,
    exported_models,
    from_hub,
    integers,
    padding_mask,
)
from onnxruntime.transformers.optimizer import optimize_model
from torch import Tensor, nn

SMALL = {
    "vocab_size": 100,
    "hidden_size": 32,
    "intermediate_size": 64,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
}
SMALL_T5 = {"vocab_size": 100, "d_model": 32, "d_kv": 8, "d_ff": 64, "num_layers": 2}


def sentence_length(small: bool) -> Axis:
    return Axis("length", 9, 21 if small else 128)


def sentences(vocabulary: int, small: bool) -> dict[str, Input]:
    shape = batch(small), sentence_length(small)
    return {"input_ids": integers(0, vocabulary, *shape), "attention_mask": padding_mask(*shape)}


def bert_inputs(vocabulary: int, small: bool) -> dict[str, Input]:
    types = integers(0, 2, batch(small), sentence_length(small))
    return sentences(vocabulary, small) | {"token_type_ids": types}


def bert(weights: str, small: bool) -> Network:
    """With the attention that ONNX Runtime's optimiser recognises."""
    model = from_hub(transformers.BertModel, weights, small, attn_implementation="eager", **SMALL)

    def encode(tokens: Tensor, mask: Tensor, types: Tensor) -> Tensor:
        return model(tokens, attention_mask=mask, token_type_ids=types).last_hidden_state

    inputs = bert_inputs(model.config.vocab_size, small)
    return Network(model, inputs, ["last_hidden_state"], encode)


def optimised(plain: Model, small: bool) -> Model:
    """By ONNX Runtime's tool for transformers, which fuses nodes into com.microsoft's."""
    heads, width = (SMALL["num_attention_heads"], SMALL["hidden_size"]) if small else (12, 384)

    def write(file: Path) -> Arrays:
        inputs = plain.write(file)
        model = optimize_model(str(file), "bert", heads, width)
        if not model.get_nodes_by_op_type("Attention"):
            raise Failure("the optimiser did not recognise the attention")
        model.save_model_to_file(str(file))
        return inputs

    return replace(plain, name=f"{plain.name}-optimised", write=write)


def t5_encoder(weights: str, small: bool) -> Network:
    model = from_hub(transformers.T5EncoderModel, weights, small, **SMALL_T5)
    inputs = sentences(model.config.vocab_size, small)
    return Network(model, inputs, ["last_hidden_state"], lambda x, mask: model(x, mask)[0])


def t5_step(weights: str, small: bool) -> Network:
    model = from_hub(transformers.T5ForConditionalGeneration, weights, small, **SMALL_T5)
    config, rows, length = model.config, batch(small), sentence_length(small)
    layers, heads = config.num_decoder_layers, config.num_heads
    inputs = {
        "input_ids": integers(0, config.vocab_size, rows, 1),
        "encoder_attention_mask": padding_mask(rows, length),
        **cache_inputs(layers, "decoder.", rows, heads, Axis("past", 5, 32), config.d_kv),
        **cache_inputs(layers, "encoder.", rows, heads, length, config.d_kv),
    }

    def step(tokens: Tensor, mask: Tensor, *past: Tensor) -> list[Tensor]:
        return decode_step(model, tokens, past, attention_mask=mask)

    return Network(model, inputs, ["logits", *cache_names("present", layers, "decoder.")], step)


def smollm2(new: int, past: int, weights: str, small: bool) -> Network:
    """`new` tokens after `past` cached ones. Any number of either may be given."""
    model = from_hub(transformers.LlamaForCausalLM, weights, small, num_key_value_heads=2, **SMALL)
    config, rows = model.config, batch(small)
    layers = config.num_hidden_layers
    tokens, cached = Axis("tokens", 3, new), Axis("past", 5, past)
    total = Axis("total", tokens.exported + cached.exported, new + past)
    inputs = {
        "input_ids": integers(0, config.vocab_size, rows, tokens),
        "attention_mask": padding_mask(rows, total),
        **cache_inputs(layers, "", rows, config.num_key_value_heads, cached, config.head_dim),
    }

    def step(ids: Tensor, mask: Tensor, *tensors: Tensor) -> list[Tensor]:
        cache = as_cache(tensors)
        return [model(ids, mask, cache=cache, use_cache=True).logits, *tensors_of(cache)]

    return Network(model, inputs, ["logits", *cache_names("present", layers)], step)


def tagger(cell: type[nn.RNNBase], _weights: str, small: bool) -> Network:
    """Two bidirectional layers over word embeddings, which score 17 tags for each word."""
    words, width = (100, 24) if small else (20_000, 256)
    embed = nn.Embedding(words, width)
    layers = cell(width, width, num_layers=2, bidirectional=True, batch_first=True)
    score = nn.Linear(2 * width, 17)

    def tag(tokens: Tensor) -> Tensor:
        return torch.log_softmax(score(layers(embed(tokens))[0]), -1)

    inputs = {"input_ids": sentences(words, small)["input_ids"]}
    return Network(nn.ModuleList([embed, layers, score]), inputs, ["tags"], tag)


SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"
RECIPES = [
    Recipe("t5-encoder", "google-t5/t5-small", t5_encoder, TORCHSCRIPT),
    Recipe("t5-step", "google-t5/t5-small", t5_step, DYNAMO),
    Recipe("smollm2-prompt", SMOLLM2, partial(smollm2, 64, 0), TORCHSCRIPT),
    Recipe("smollm2-step", SMOLLM2, partial(smollm2, 1, 128), DYNAMO),
    Recipe("lstm-tagger", RANDOM, partial(tagger, nn.LSTM), DYNAMO),
    Recipe("gru-tagger", RANDOM, partial(tagger, nn.GRU), TORCHSCRIPT),
]


def models(small: bool) -> list[Model]:
    if small:
        minilm = list(exported_models([Recipe("minilm", RANDOM, bert, [])], small))
    else:
        inputs = draw(bert_inputs(30_522, small))
        minilm = [downloaded("minilm", "Xenova/all-MiniLM-L6-v2", "onnx/model.onnx", inputs)]
    return [*minilm, optimised(minilm[-1], small), *exported_models(RECIPES, small)]
