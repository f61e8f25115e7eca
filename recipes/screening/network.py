"""Frozen ImageNet features, and the ONNX file that holds them with a linear head."""

from collections.abc import Sequence

import numpy as np
import onnx
import timm
import torch
from onnxscript import ir
from torch import Tensor, nn

from plantseg.imaging.appearance import THUMBNAIL
from plantseg.nn.onnx_file import exported, remove_notes

BACKBONE = "mobilenetv3_large_100.ra_in1k"


class Features(nn.Module):
    """The first five stages, and the first convolution of the sixth."""

    def __init__(self) -> None:
        super().__init__()
        whole = timm.create_model(BACKBONE, pretrained=True)
        blocks, sixth = whole.get_submodule("blocks"), whole.get_submodule("blocks.5.0")
        stages = [*whole.children()][:2] + [*blocks.children()][:5] + [*sixth.children()][:2]
        self.stages = nn.Sequential(*stages)
        colours = timm.data.resolve_model_data_config(whole)
        self.mean, self.std = (255 * torch.tensor(colours[key]) for key in ("mean", "std"))

    def forward(self, image: Tensor) -> Tensor:
        """(H, W, 3) uint8 -> (1344,): each channel's mean, and its maximum, for small plants."""
        maps = self.stages(((image - self.mean) / self.std).permute(2, 0, 1)[None])
        return torch.cat([maps.mean((2, 3)), maps.amax((2, 3))], 1)[0]


class Classifier(nn.Module):
    def __init__(self, features: Features, head: np.ndarray) -> None:
        """`head` (1345, 2 × tasks) has its bias in the last row."""
        super().__init__()
        self.features, self.head = features, torch.tensor(head, dtype=torch.float32)

    def forward(self, image: Tensor) -> tuple[Tensor, ...]:
        """Two scores for each task."""
        return (self.features(image) @ self.head[:-1] + self.head[-1]).split(2)


def to_onnx(module: nn.Module, outputs: Sequence[str]) -> bytes:
    """Kernels are stored in half precision. ONNX Runtime widens them once, as it loads."""
    example = torch.zeros(THUMBNAIL, THUMBNAIL, 3, dtype=torch.uint8)
    proto = ir.to_proto(exported(module.eval().requires_grad_(False), example, {}, outputs))
    for kernel in proto.graph.initializer:
        if len(kernel.dims) == 4:
            name, half = kernel.name, onnx.numpy_helper.to_array(kernel).astype(np.float16)
            kernel.CopyFrom(onnx.numpy_helper.from_array(half, f"{name}.half"))
            widen = onnx.helper.make_node("Cast", [kernel.name], [name], to=onnx.TensorProto.FLOAT)
            proto.graph.node.insert(0, widen)
    remove_notes(proto.graph)
    return proto.SerializeToString()
