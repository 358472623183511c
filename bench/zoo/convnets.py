"""Two architectures that no library of the zoo has: a U-Net, and a YOLO detector with its NMS."""

from __future__ import annotations

from itertools import pairwise

import torch
import torchvision
from torch import Tensor, nn
from torch.nn import functional


def conv(
    inputs: int, outputs: int, size: int = 3, stride: int = 1, relu: bool = False
) -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False),
        nn.BatchNorm2d(outputs),
        nn.ReLU() if relu else nn.SiLU(),
    )


def two_convs(inputs: int, outputs: int, relu: bool = False) -> nn.Module:
    return nn.Sequential(conv(inputs, outputs, relu=relu), conv(outputs, outputs, relu=relu))


class UNet(nn.Module):
    """Ronneberger, Fischer and Brox 2015, with padding, batch norms and bilinear upsampling."""

    def __init__(self, widths: list[int], classes: int) -> None:
        super().__init__()
        self.first = two_convs(3, widths[0], relu=True)
        self.down = nn.ModuleList(two_convs(a, b, relu=True) for a, b in pairwise(widths))
        self.up = nn.ModuleList(two_convs(a + b, b, relu=True) for a, b in pairwise(widths[::-1]))
        self.last = nn.Conv2d(widths[0], classes, 1)

    def forward(self, pixels: Tensor) -> Tensor:
        x = self.first(pixels)
        skipped = []
        for stage in self.down:
            skipped.append(x)
            x = stage(functional.max_pool2d(x, 2))
        for stage in self.up:
            x = functional.interpolate(x, scale_factor=2.0, mode="bilinear")
            x = stage(torch.cat([skipped.pop(), x], 1))
        return self.last(x)


class CrossStage(nn.Module):
    """Half of the channels go through residual blocks, and every intermediate result is joined."""

    def __init__(self, inputs: int, outputs: int, depth: int = 1) -> None:
        super().__init__()
        half = outputs // 2
        self.first = conv(inputs, outputs, 1)
        self.blocks = nn.ModuleList(two_convs(half, half) for _ in range(depth))
        self.last = conv((2 + depth) * half, outputs, 1)

    def forward(self, x: Tensor) -> Tensor:
        parts = list(self.first(x).chunk(2, 1))
        for block in self.blocks:
            parts.append(parts[-1] + block(parts[-1]))
        return self.last(torch.cat(parts, 1))


class PoolPyramid(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.first = conv(width, width // 2, 1)
        self.last = conv(2 * width, width, 1)

    def forward(self, x: Tensor) -> Tensor:
        parts = [self.first(x)]
        for _ in range(3):
            parts.append(functional.max_pool2d(parts[-1], 5, 1, 2))
        return self.last(torch.cat(parts, 1))


class DetectionHead(nn.Module):
    """Each cell scores the classes, and gives a distribution over the distance to each edge."""

    BINS = 16

    def __init__(self, inputs: int, width: int, classes: int, stride: int) -> None:
        super().__init__()
        self.stride = stride
        self.edges = nn.Sequential(two_convs(inputs, width), nn.Conv2d(width, 4 * self.BINS, 1))
        self.classes = nn.Sequential(two_convs(inputs, width), nn.Conv2d(width, classes, 1))

    def forward(self, x: Tensor) -> Tensor:
        """For one image: a column for each cell, with two corners and then the scores."""
        rows, columns = (torch.arange(size, dtype=x.dtype) + 0.5 for size in x.shape[2:])
        centres = torch.stack(torch.meshgrid(columns, rows, indexing="xy")).flatten(1)
        weights = self.edges(x).reshape(4, self.BINS, -1).softmax(1)
        distances = (weights * torch.arange(self.BINS, dtype=x.dtype)[:, None]).sum(1)
        corners = torch.cat([centres - distances[:2], centres + distances[2:]]) * self.stride
        return torch.cat([corners, self.classes(x)[0].flatten(1).sigmoid()])


class Yolo(nn.Module):
    """In the manner of YOLOv8: three scales, joined downwards and upwards, without anchors."""

    CANDIDATES = 300
    CONFIDENCE = 0.25
    OVERLAP = 0.45
    # Moved this far apart, the boxes of different classes cannot suppress each other.
    CLASS_OFFSET = 4096.0

    def __init__(self, width: int, depth: int, classes: int) -> None:
        super().__init__()

        def stage(inputs: int, depth: int) -> nn.Module:
            outputs = 2 * inputs
            return nn.Sequential(conv(inputs, outputs, 3, 2), CrossStage(outputs, outputs, depth))

        fine, middle, coarse = 4 * width, 8 * width, 16 * width
        self.to_fine = nn.Sequential(conv(3, width, 3, 2), stage(width, 1), stage(2 * width, depth))
        self.to_middle = stage(fine, depth)
        self.to_coarse = nn.Sequential(stage(middle, 1), PoolPyramid(coarse))
        self.up = nn.Upsample(scale_factor=2.0)
        self.middle_from_coarse = CrossStage(coarse + middle, middle)
        self.fine_from_middle = CrossStage(middle + fine, fine)
        self.fine_down = conv(fine, fine, 3, 2)
        self.middle_from_fine = CrossStage(fine + middle, middle)
        self.middle_down = conv(middle, middle, 3, 2)
        self.coarse_from_middle = CrossStage(middle + coarse, coarse)
        self.heads = nn.ModuleList(
            DetectionHead(inputs, fine, classes, stride)
            for inputs, stride in [(fine, 8), (middle, 16), (coarse, 32)]
        )

    def scales(self, pixels: Tensor) -> list[Tensor]:
        fine = self.to_fine(pixels)
        middle = self.to_middle(fine)
        coarse = self.to_coarse(middle)
        middle = self.middle_from_coarse(torch.cat([self.up(coarse), middle], 1))
        fine = self.fine_from_middle(torch.cat([self.up(middle), fine], 1))
        middle = self.middle_from_fine(torch.cat([self.fine_down(fine), middle], 1))
        coarse = self.coarse_from_middle(torch.cat([self.middle_down(middle), coarse], 1))
        return [fine, middle, coarse]

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        columns = [head(x) for head, x in zip(self.heads, self.scales(pixels), strict=True)]
        cells = torch.cat(columns, 1).T
        scores, labels = cells[:, 4:].max(1)
        best_scores, best = scores.topk(self.CANDIDATES)
        best = best[best_scores > self.CONFIDENCE]
        boxes, scores, labels = cells[best, :4], scores[best], labels[best]
        apart = boxes + labels[:, None] * self.CLASS_OFFSET
        kept = torchvision.ops.nms(apart, scores, self.OVERLAP)
        return boxes[kept], scores[kept], labels[kept]
