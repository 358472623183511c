"""Everyday PyTorch, by both exporters, gives PyTorch's results at sizes other than the exported.

This needs the zoo's environment: build/zoo-env/bin/pytest, after `./setup.sh zoo --list`.
"""

from copy import deepcopy
from functools import cache
from tempfile import TemporaryDirectory
from types import SimpleNamespace

import onnx
import pytest

torch = pytest.importorskip("torch")

from comparing import check  # noqa: E402
from exporting import BOTH, Axis, Network, draw, export, integers, normal  # noqa: E402
from onnxscript.optimizer import remove_unused_nodes  # noqa: E402
from torch import nn  # noqa: E402
from torch.nn import functional as F  # noqa: E402

pytestmark = [pytest.mark.slow, pytest.mark.parametrize("run_onnx", ["best"], indirect=True)]

BATCH, LENGTH = Axis("batch", 2, 3), Axis("length", 6, 9)
INPUTS = {
    "x": normal(BATCH, LENGTH, 8),
    "y": normal(BATCH, LENGTH, 8),
    # TorchScript freezes the length in nn.MultiheadAttention, and dynamo in nn.RNN.
    "words": normal(BATCH, 5, 8),
    "ids": integers(0, 8, BATCH, LENGTH),
    "image": normal(BATCH, 4, 12, 10),
    "audio": normal(BATCH, Axis("samples", 200, 330)),
}

torch.backends.mha.set_fastpath_enabled(False)  # TorchScript cannot export it.
torch.manual_seed(0)
LAYERS = nn.ModuleDict(
    {
        "attention": nn.MultiheadAttention(8, 2, batch_first=True),
        "encoder": nn.TransformerEncoderLayer(8, 2, 16, batch_first=True),
        "decoder": nn.TransformerDecoderLayer(8, 2, 16, batch_first=True, norm_first=True),
        "lstm": nn.LSTM(8, 5, batch_first=True, bidirectional=True),
        "gru": nn.GRU(8, 5, batch_first=True),
        "rnn": nn.RNN(8, 5, batch_first=True),
        "cell": nn.LSTMCell(8, 5),
        "embedding": nn.Embedding(8, 5, padding_idx=0),
        "bag": nn.EmbeddingBag(8, 5),
        "bilinear": nn.Bilinear(8, 8, 3),
        "prelu": nn.PReLU(4),
        "conv1d": nn.Conv1d(1, 3, 5, stride=2, dilation=2),
        "conv3d": nn.Conv3d(1, 2, 3, padding=1),
        "circular": nn.Conv2d(4, 4, 3, padding=1, groups=2, padding_mode="circular"),
        "transposed": nn.ConvTranspose2d(4, 3, 3, stride=2, padding=1, output_padding=1),
        "group": nn.GroupNorm(2, 4),
        "instance": nn.InstanceNorm2d(4, affine=True),
    }
)
LAYERS = SimpleNamespace(all=LAYERS, **LAYERS)


def assigned(x, index, value):
    x = x.clone()
    x[index] = value
    return x


def causal(x):
    return torch.ones(x.shape[1], x.shape[1], dtype=torch.bool).triu(1)


def heads(x):
    return x.unflatten(2, (2, 4)).transpose(1, 2)


def resized(t, **options):
    return F.interpolate(t.image, **options)


def sampled(t, **options):
    return F.grid_sample(t.image, t.x.unflatten(2, (4, 2)), **options)


def spectrogram(audio):
    spectrum = torch.stft(audio, 64, 16, window=torch.hann_window(64), return_complex=True)
    return spectrum.abs() ** 2


def nucleus(logits):
    ordered, order = logits.sort(descending=True)
    unlikely = ordered.softmax(-1).cumsum(-1) > 0.9
    return logits.masked_fill(unlikely.scatter(-1, order, unlikely), -torch.inf)


# Each group is exported as one model, which saves time. An idiom takes the inputs as `t`.
LAYER_IDIOMS = {
    "multihead_attention": lambda t: LAYERS.attention(t.words, t.words, t.words)[0],
    "attention_weights": lambda t: LAYERS.attention(*[t.words] * 3, attn_mask=causal(t.words))[1],
    "encoder_layer": lambda t: LAYERS.encoder(t.words, src_key_padding_mask=t.ids[:, :5] == 7),
    "decoder_layer": lambda t: LAYERS.decoder(t.words, t.y[:, :4]),
    "causal_attention": lambda t: F.scaled_dot_product_attention(
        heads(t.x), heads(t.y), heads(t.y), is_causal=True
    ),
    "lstm": lambda t: LAYERS.lstm(t.x)[0],
    "gru_state": lambda t: LAYERS.gru(t.x)[1],
    "rnn": lambda t: LAYERS.rnn(t.words)[0],
    "lstm_cell": lambda t: LAYERS.cell(t.x[:, 0])[0],
    "embedding": lambda t: LAYERS.embedding(t.ids),
    "embedding_bag": lambda t: LAYERS.bag(t.ids),
    "bilinear": lambda t: LAYERS.bilinear(t.x, t.y),
    "conv1d": lambda t: LAYERS.conv1d(t.audio[:, None]),
    "conv3d": lambda t: LAYERS.conv3d(t.image[:, None]),
    "circular_conv": lambda t: LAYERS.circular(t.image),
    "conv_transpose": lambda t: LAYERS.transposed(t.image),
    "group_norm": lambda t: LAYERS.group(t.image),
    "instance_norm": lambda t: LAYERS.instance(t.image),
    "prelu": lambda t: LAYERS.prelu(t.image),
}

IMAGE_IDIOMS = {
    "nearest": lambda t: resized(t, scale_factor=2.0),
    "bilinear_resize": lambda t: resized(t, size=(17, 7), mode="bilinear"),
    "aligned_corners": lambda t: resized(t, scale_factor=1.5, mode="bilinear", align_corners=True),
    "bicubic": lambda t: resized(t, size=(15, 21), mode="bicubic"),
    "linear_resize": lambda t: F.interpolate(t.x, size=13, mode="linear"),
    "trilinear": lambda t: F.interpolate(t.image[:, None], scale_factor=2.0, mode="trilinear"),
    "grid_sample": lambda t: sampled(t, align_corners=False),
    "grid_sample_border": lambda t: sampled(t, padding_mode="border", align_corners=True),
    "affine_grid": lambda t: F.affine_grid(t.x[:, :2, :3], [t.x.shape[0], 1, 5, 7], False),
    "pixel_shuffle": lambda t: F.pixel_shuffle(t.image, 2),
    "pixel_unshuffle": lambda t: F.pixel_unshuffle(t.image, 2),
    "unfold_patches": lambda t: F.unfold(t.image, 3, padding=1, stride=2),
    "fold": lambda t: F.fold(t.image.flatten(2), (13, 11), 2),
    "reflect_pad": lambda t: F.pad(t.image, (2, 1, 0, 3), "reflect"),
    "replicate_pad": lambda t: F.pad(t.image, (1, 2, 2, 0), "replicate"),
    "negative_pad": lambda t: F.pad(t.image, (-1, 2, 1, -3), value=0.5),
    "adaptive_average": lambda t: F.adaptive_avg_pool2d(t.image, (3, 5)),
    "adaptive_max": lambda t: F.adaptive_max_pool2d(t.image, 2),
    "average_pool": lambda t: F.avg_pool2d(t.image, 3, 2, 1, True, count_include_pad=False),
    "max_pool_indices": lambda t: F.max_pool2d(t.image, 2, return_indices=True)[1],
    "lp_pool": lambda t: F.lp_pool2d(t.image, 2, 2),
    "local_response_norm": lambda t: F.local_response_norm(t.image, 3, alpha=0.5),
    "stft": lambda t: spectrogram(t.audio),
    "stft_as_real": lambda t: torch.stft(t.audio, 32, 8, center=False, return_complex=False),
    "rfft": lambda t: torch.view_as_real(torch.fft.rfft(t.x)),
    "fft_filter": lambda t: torch.fft.irfft(torch.fft.rfft(t.x) * torch.fft.rfft(t.y)),
}

INDEXING_IDIOMS = {
    "index_put": lambda t: assigned(t.x, (slice(None), torch.tensor([4, 1])), t.y[:, :2]),
    "slice_assignment": lambda t: assigned(t.x, (..., slice(1, 7, 2)), t.y[..., :3]),
    "mask_assignment": lambda t: assigned(t.x, t.y > 0, 2.0),
    "masked_select": lambda t: t.x.masked_select(t.y > 0),
    "masked_scatter": lambda t: t.x.masked_scatter(t.x > 0, t.y),
    "boolean_rows": lambda t: t.x[t.ids > 3],
    "nonzero": lambda t: t.ids.nonzero(),
    "gather": lambda t: t.x.gather(2, t.ids[..., None]),
    "scatter": lambda t: t.x.scatter(2, t.ids[..., None], t.y[..., :1]),
    "scatter_add": lambda t: t.x[:, 0].scatter_add(1, t.ids, t.y[..., 0]),
    "scatter_max": lambda t: t.x[:, 0].scatter_reduce(1, t.ids, t.y[..., 0], "amax"),
    "index_select": lambda t: t.x.index_select(2, t.ids[0]),
    "index_add": lambda t: t.x.index_add(2, torch.tensor([5, 0]), t.y[..., :2]),
    "one_row_each": lambda t: t.x[torch.arange(t.x.shape[0]), t.ids.argmax(1)],
    "one_hot": lambda t: F.one_hot(t.ids, 8),
    "sort": lambda t: t.x.sort(1)[0],
    "argsort": lambda t: t.x.argsort(descending=True),
    "topk": lambda t: t.x.topk(3, 1, largest=False)[1],
    "nucleus_filter": lambda t: nucleus(t.x),
    "unique": lambda t: torch.unique(t.ids),
    "roll": lambda t: t.x.roll((2, -3), (1, 2)),
    "flip": lambda t: t.x.flip(1, 2),
    "unfold": lambda t: t.x.unfold(2, 4, 2),
    "repeat": lambda t: t.x.repeat(2, 1, 3),
    "repeat_interleave": lambda t: t.x.repeat_interleave(3, 1),
    "diagonal": lambda t: t.image.diagonal(1, 2, 3),
    "tril": lambda t: t.x.tril(-1),
    "eye": lambda t: t.x @ t.y.transpose(1, 2) + torch.eye(t.x.shape[1]),
    "split_and_stack": lambda t: torch.stack(t.x.split(2, 2)[::-1], 1),
    "unbind": lambda t: torch.cat(t.image.unbind(1), 2),
    "length_mask": lambda t: torch.arange(t.x.shape[1]) < t.ids[:, :1],
    "linspace": lambda t: t.x * torch.linspace(-1, 1, 8),
}

MATHS_IDIOMS = {
    "einsum": lambda t: torch.einsum("bid,bjd->bij", t.x, t.y),
    "einsum_of_three": lambda t: torch.einsum("bid,bie,bi->de", t.x, t.y, t.x[..., 0]),
    "baddbmm": lambda t: torch.baddbmm(t.x[..., :1], t.x, t.y.transpose(1, 2), beta=0.5, alpha=2),
    "cross": lambda t: torch.linalg.cross(t.x[..., :3], t.y[..., :3]),
    "det": lambda t: torch.linalg.det(t.x[:, :4, :4]),
    "cdist": lambda t: torch.cdist(t.x, t.y),
    "cosine_similarity": lambda t: F.cosine_similarity(t.x, t.y, 2),
    "normalize": lambda t: F.normalize(t.x, dim=2),
    "l1_norm": lambda t: t.x.norm(1, 1),
    "rms_norm": lambda t: F.rms_norm(t.x, [8], eps=1e-6),
    "std": lambda t: t.x.std(1),
    "prod": lambda t: t.x.prod(2),
    "logsumexp": lambda t: t.x.logsumexp(1),
    "log_softmax": lambda t: t.x.log_softmax(1),
    "cumsum": lambda t: (t.ids > 0).long().cumsum(1),
    "argmin": lambda t: t.x.argmin(1),
    "any_and_all": lambda t: (t.x > 1).any(2) ^ (t.y > -1).all(2),
    "remainder": lambda t: t.x % -0.7,
    "integer_remainder": lambda t: (t.ids - 4) % 3,
    "fmod": lambda t: t.x.fmod(0.7),
    "floor_divide": lambda t: (t.ids - 4).div(3, rounding_mode="floor"),
    "bitwise": lambda t: (t.ids & 5) | (~t.ids ^ 3),
    "round_and_sign": lambda t: (3 * t.x).round() + t.y.sign() + t.y.ceil(),
    "clamp": lambda t: t.x.clamp(t.y - 1, t.y + 1),
    "atan2": lambda t: torch.atan2(t.x, t.y),
    "inverse_trigonometry": lambda t: t.x.tanh().asin() + t.y.tanh().acos() + t.x.sin().tan(),
    "hyperbolic": lambda t: t.x.sinh() + t.y.cosh(),
    "logarithms": lambda t: t.x.abs().log1p() + t.y.expm1() + t.x.abs().log10(),
    "nan_to_num": lambda t: (t.x.log() / t.ids[..., None]).nan_to_num(0.5, 9, -9),
    "softplus_and_mish": lambda t: F.softplus(t.x) + F.mish(t.y),
    "exponential_units": lambda t: F.elu(t.x) + F.selu(t.y) + F.celu(t.x, 2),
    "hard_activations": lambda t: F.hardswish(3 * t.x) + F.hardsigmoid(t.y) + F.relu6(4 * t.y),
    "shrinks": lambda t: F.softshrink(t.x) + F.hardshrink(t.y) + F.softsign(t.x),
    "glu_and_gelu": lambda t: F.gelu(F.glu(t.x), approximate="tanh"),
    "log_sigmoid": lambda t: F.logsigmoid(t.x),
    "to_bytes": lambda t: (t.image.sigmoid() * 255).to(torch.uint8),
    "to_halves": lambda t: t.x.half().float(),
}

GROUPS = [LAYER_IDIOMS, IMAGE_IDIOMS, INDEXING_IDIOMS, MATHS_IDIOMS]

# These are the exporters' own gaps.
CANNOT_EXPORT = {
    "dynamo": {"cdist", "masked_select"},
    "torchscript": {
        "bilinear",
        "bitwise",
        "fft_filter",
        "hyperbolic",
        "logarithms",
        "rfft",
        "rms_norm",
        "stft",
    },
}


@cache
def exported(group, exporter):
    """The ONNX model, with an output for each idiom, and PyTorch's results."""
    idioms = {n: idiom for n, idiom in GROUPS[group].items() if n not in CANNOT_EXPORT[exporter]}

    def call(*inputs):
        t = SimpleNamespace(**dict(zip(INPUTS, inputs, strict=True)))
        return [idiom(t) for idiom in idioms.values()]

    network = Network(LAYERS.all, INPUTS, [f"{name}.out" for name in idioms], call)
    with TemporaryDirectory() as folder:
        export(network, exporter, f"{folder}/model.onnx")
        return onnx.load(f"{folder}/model.onnx"), network.results()


def part_of(whole, output):
    """Only what this output needs, so that one idiom's failure does not hide the others."""
    model = deepcopy(whole)
    del model.graph.output[:]
    model.graph.output.extend(port for port in whole.graph.output if port.name == output)
    remove_unused_nodes(model)
    remove_unused_nodes(model)  # The first time leaves what dead subgraphs read.
    return model


@pytest.mark.parametrize(
    ("group", "exporter", "name"),
    [
        pytest.param(group, exporter, name, id=f"{name}-{exporter}")
        for group, idioms in enumerate(GROUPS)
        for exporter in BOTH
        for name in idioms
        if name not in CANNOT_EXPORT[exporter]
    ],
)
def test_an_idiom_gives_what_pytorch_does(run_onnx, group, exporter, name):
    whole, results = exported(group, exporter)
    drawn = draw(INPUTS)
    inputs = {port.name: drawn[port.name] for port in whole.graph.input}
    output = f"{name}.out"
    (got,) = run_onnx(part_of(whole, output), inputs)
    check({output: got}, {output: results[output]})
