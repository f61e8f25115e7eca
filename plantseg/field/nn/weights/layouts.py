"""Other programs' names for the network's tensors.

Each table is a list of regular expressions and replacements, applied to every name in turn.
"""

import re
from collections.abc import Callable, Mapping, Sequence

import torch
from torch import Tensor

Rules = Sequence[tuple[str, str | Callable[[re.Match[str]], str]]]
DECODER = "decoder."  # where a checkpoint's single decoder goes, before it is copied to both

# These are not learned, or belong to a part that no forward pass uses.
IGNORED = re.compile(
    r"relative_position_index$|empty_weight$|num_batches_tracked$|attn_mask$|swin\.layernorm\."
)

SWIN_BLOCKS: Rules = [
    (r"^backbone\.layers\.(\d)\.blocks\.", r"backbone.stages.\1."),
    (r"^(backbone\..*)\.mlp\.fc1\.", r"\1.mlp.0."),
    (r"^(backbone\..*)\.mlp\.fc2\.", r"\1.mlp.3."),
    (r"^backbone\.patch_embed\.proj\.", "backbone.merges.0.0."),
    (r"^backbone\.patch_embed\.norm\.", "backbone.merges.0.2."),
]
# The original Swin downsamples at the end of a stage, and timm's at the start of the next.
SWIN: Rules = [
    *SWIN_BLOCKS,
    (r"^backbone\.layers\.(\d)\.downsample\.", lambda m: f"backbone.merges.{int(m[1]) + 1}."),
    (r"^backbone\.norm(\d)\.", r"backbone.norms.\1."),
]
TIMM: Rules = [
    (r"^", "backbone."),
    *SWIN_BLOCKS,
    (r"^backbone\.layers\.(\d)\.downsample\.", r"backbone.merges.\1."),
    (r"^backbone\.norm\.", "backbone.norms.3."),
    (r"^backbone\.layer(\d)\.", lambda m: f"backbone.stages.{int(m[1]) - 1}."),
]

DETECTRON2: Rules = [
    *SWIN,
    (r"^backbone\.stem\.", "backbone."),
    (r"^backbone\.res(\d)\.", lambda m: f"backbone.stages.{int(m[1]) - 2}."),
    (r"\.conv(\d)\.norm\.", r".bn\1."),
    (r"\.shortcut\.norm\.", ".downsample.1."),
    (r"\.shortcut\.", ".downsample.0."),
    (r"^sem_seg_head\.(?!predictor|pixel_decoder)", "pixel_decoder."),
    (r"^sem_seg_head\.", ""),
    (r"\.input_proj\.", ".projections."),
    (r"\.transformer\.level_embed$", ".level_codes"),
    (r"\.transformer\.encoder\.(layers\.\d)\.self_attn\.", r".\1.attention."),
    (r"\.transformer\.encoder\.(layers\.\d)\.norm1\.", r".\1.attention_norm."),
    (r"\.transformer\.encoder\.(layers\.\d)\.norm2\.", r".\1.mlp_norm."),
    (r"\.transformer\.encoder\.", "."),
    (r"\.adapter_1\.norm\.", ".lateral.1."),
    (r"\.adapter_1\.", ".lateral.0."),
    (r"\.layer_1\.norm\.", ".merge.1."),
    (r"\.layer_1\.", ".merge.0."),
    (r"^predictor\.(query_feat|static_query)\.", "queries."),
    (r"^predictor\.query_embed\.", "query_codes."),
    (r"^predictor\.level_embed\.", "level_codes."),
    (r"^predictor\.(?=plant_|leaf_)", ""),
    (r"^predictor\.", DECODER),
    (r"transformer_(cross|self)_attention_layers\.(\d+)\.\w+_attn\.", r"layers.\2.\1_attention."),
    (r"transformer_(cross|self)_attention_layers\.(\d+)\.norm\.", r"layers.\2.\1_norm."),
    (r"transformer_ffn_layers\.(\d+)\.norm\.", r"layers.\1.mlp_norm."),
    (r"transformer_ffn_layers\.", "layers."),
    (r"\.linear1\.", ".mlp.0."),
    (r"\.linear2\.", ".mlp.2."),
    (r"\.decoder_norm\.", ".norm."),
    (r"\.class_embed\.", ".classify."),
    (r"\.mask_embed\.layers\.(\d)\.", lambda m: f".embed.{2 * int(m[1])}."),
]

TRANSFORMERS: Rules = [
    (r"^model\.", ""),
    (r"^pixel_level_module\.encoder\.(swin\.)?(encoder\.)?", "backbone."),
    (r"^pixel_level_module\.decoder\.(encoder\.)?", "pixel_decoder."),
    (r"^transformer_module\.", ""),
    (r"\.embeddings\.patch_embeddings\.projection\.", ".patch_embed.proj."),
    (r"\.embeddings\.norm\.", ".patch_embed.norm."),
    (r"\.hidden_states_norms\.stage(\d)\.", lambda m: f".norm{int(m[1]) - 1}."),
    (r"\.attention\.self\.", ".attn."),
    (r"\.attention\.output\.dense\.", ".attn.proj."),
    (r"\.intermediate\.dense\.", ".mlp.fc1."),
    (r"\.output\.dense\.", ".mlp.fc2."),
    (r"\.layernorm_before\.", ".norm1."),
    (r"\.layernorm_after\.", ".norm2."),
    *SWIN,
    (r"\.embedder\.embedder\.", ".layer.0."),
    (r"^(backbone\.stages\.\d)\.layers\.", r"\1."),
    (r"\.layer\.(\d)\.convolution\.", lambda m: f".conv{int(m[1]) + 1}."),
    (r"\.layer\.(\d)\.normalization\.", lambda m: f".bn{int(m[1]) + 1}."),
    (r"\.shortcut\.convolution\.", ".downsample.0."),
    (r"\.shortcut\.normalization\.", ".downsample.1."),
    (r"\.input_projections\.", ".projections."),
    (r"\.level_embed$", ".level_codes"),
    (r"\.adapter_1\.", ".lateral."),
    (r"\.layer_1\.", ".merge."),
    (r"\.mask_projection\.", ".mask_features."),
    (r"^(pixel_decoder\.layers\.\d)\.self_attn_layer_norm\.", r"\1.attention_norm."),
    (r"^(pixel_decoder\.layers\.\d)\.self_attn\.", r"\1.attention."),
    (r"\.(cross|self)_attn_layer_norm\.", r".\1_norm."),
    (r"\.(cross|self)_attn\.", r".\1_attention."),
    (r"\.final_layer_norm\.", ".mlp_norm."),
    (r"\.fc1\.", ".mlp.0."),
    (r"\.fc2\.", ".mlp.2."),
    (r"^decoder\.layernorm\.", f"{DECODER}norm."),
    (r"\.mask_predictor\.mask_embedder\.(\d)\.0\.", lambda m: f".embed.{2 * int(m[1])}."),
    (r"^class_predictor\.", f"{DECODER}classify."),
    (r"^queries_features\.", "queries."),
    (r"^queries_embedder\.", "query_codes."),
    (r"^level_embed\.", "level_codes."),
]


def rename(tensors: Mapping[str, Tensor], rules: Rules) -> dict[str, Tensor]:
    renamed = {}
    for name, tensor in tensors.items():
        if not IGNORED.search(name):
            for pattern, replacement in rules:
                name = re.sub(pattern, replacement, name)
            renamed[name] = tensor
    return _fuse_attention(renamed)


def _fuse_attention(tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    """transformers keeps the query, key and value projections apart; torch stacks them."""
    for parts, fused in (
        (("query", "key", "value"), "qkv."),
        (("q_proj", "k_proj", "v_proj"), "in_proj_"),
    ):
        for name in [name for name in tensors if f".{parts[0]}." in name]:
            siblings = [name.replace(f".{parts[0]}.", f".{part}.") for part in parts]
            if all(sibling in tensors for sibling in siblings):
                stacked = torch.cat([tensors.pop(sibling) for sibling in siblings])
                tensors[name.replace(f"{parts[0]}.", fused)] = stacked
    return tensors
