"""SAM 2.1, which outlines what a box marks. Its outlines are model-labelled."""

from typing import Any

import cv2
import numpy as np
import torch

from plantseg.nn.backbones import IMAGENET_MEAN, IMAGENET_STD
from plantseg.nn.device import choose_compute

MODEL = "facebook/sam2.1-hiera-tiny"
SIDE = 768  # pixels; at its own 1024, it takes three times as long
PROMPTS_AT_ONCE = 16


class Teacher:
    def __init__(self) -> None:
        from transformers import Sam2Config, Sam2Model

        config: Any = Sam2Config.from_pretrained(MODEL)
        config.prompt_encoder_config.image_size = SIDE
        config.vision_config.backbone_feature_sizes = [[SIDE // by] * 2 for by in (4, 8, 16)]
        self._compute = choose_compute()
        self._model = Sam2Model.from_pretrained(MODEL, config=config).eval()
        self._model.to(self._compute.device)

    @torch.inference_mode()
    def masks(self, pixels: np.ndarray, boxes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Masks (N, H, W) bool and SAM's scores (N,), for an image (H, W, 3) uint8.

        `boxes` (N, 4) are x0, y0, x1 and y1.
        """
        size = pixels.shape[1], pixels.shape[0]
        scaled = torch.from_numpy(boxes * SIDE / np.tile(size, 2))
        masks, scores = [], []
        with self._compute.autocast():
            embeddings = self._encode(pixels)
            for some in scaled.float().to(self._compute.device).split(PROMPTS_AT_ONCE):
                output = self._model(
                    image_embeddings=embeddings, input_boxes=some[None], multimask_output=False
                )
                scores.append(output.iou_scores[0, :, 0].float().cpu().numpy())
                logits = output.pred_masks[0, :, 0].float().cpu().numpy()
                masks += [cv2.resize(own, size) > 0 for own in logits]
        return np.array(masks), np.concatenate(scores)

    def _encode(self, pixels: np.ndarray) -> Any:
        kind = cv2.INTER_CUBIC if max(pixels.shape) < SIDE else cv2.INTER_AREA
        square = cv2.resize(pixels, (SIDE, SIDE), interpolation=kind)
        image = torch.from_numpy((square - IMAGENET_MEAN) / IMAGENET_STD).float()
        batch = image.permute(2, 0, 1)[None].to(self._compute.device)
        return self._model.get_image_embeddings(batch)
