"""timm's Muon, at a precision that suits the device. torch's own takes no convolutions."""

from functools import partial
from typing import Any
from unittest.mock import patch

import torch
from timm.optim import muon


class Float32Muon(muon.Muon):
    """timm orthogonalises in bf16, with no option. A CPU that emulates that is twice as slow."""

    def step(self, closure: Any = None) -> Any:
        in_fp32 = partial(muon.zeropower_via_newtonschulz, dtype=torch.float32)
        with patch.object(muon, "zeropower_via_newtonschulz", in_fp32):
            return super().step(closure)


def muon_for(precision: str) -> type[muon.Muon]:
    return muon.Muon if precision == "bf16" else Float32Muon
