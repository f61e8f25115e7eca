"""The paper's optimiser groups: a lower rate for the backbone, no decay on norms and embeddings."""

from typing import Any

from torch import nn

from plantseg.field.settings import PanopticSettings

UNDECAYED = (nn.BatchNorm2d, nn.GroupNorm, nn.LayerNorm, nn.Embedding)


def parameter_groups(network: nn.Module, settings: PanopticSettings) -> list[dict[str, Any]]:
    groups: dict[tuple[float, float], list[nn.Parameter]] = {}
    for path, module in network.named_modules():
        share = settings.backbone_rate if path.startswith("backbone") else 1.0
        for name, parameter in module.named_parameters(recurse=False):
            plain = isinstance(module, UNDECAYED) or name == "relative_position_bias_table"
            key = share * settings.learning_rate, 0.0 if plain else settings.weight_decay
            if parameter.requires_grad:
                groups.setdefault(key, []).append(parameter)
    return [{"params": p, "lr": lr, "weight_decay": decay} for (lr, decay), p in groups.items()]
