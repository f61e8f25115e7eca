"""SAM 2.1, which outlines what a point or a box marks. Its outlines are model-labelled."""

from typing import Any

import cv2
import numpy as np
import torch

from plantseg.nn.backbones import IMAGENET_MEAN, IMAGENET_STD
from plantseg.nn.device import choose_compute

MODEL, SIDE = "facebook/sam2.1-hiera-tiny", 1024
PROMPTS_AT_ONCE = 16


class Teacher:
    def __init__(self, side: int = SIDE) -> None:
        """It sees each image as a square of that `side`. A smaller one is quicker and coarser."""
        from transformers import Sam2Config, Sam2Model

        config: Any = Sam2Config.from_pretrained(MODEL)
        config.prompt_encoder_config.image_size = side
        config.vision_config.backbone_feature_sizes = [[side // by] * 2 for by in (4, 8, 16)]
        self._side, self._compute = side, choose_compute()
        self._model = Sam2Model.from_pretrained(MODEL, config=config).eval()
        self._model.to(self._compute.device)
        self._pixels: np.ndarray | None = None
        self._embeddings: Any = None

    @torch.inference_mode()
    def masks(
        self, pixels: np.ndarray, points: np.ndarray | None = None, boxes: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Masks (N, K, H, W) bool and SAM's scores (N, K), for an image (H, W, 3) uint8.

        `points` (N, 2) are x and y, and each gets K = 3 guesses. `boxes` (N, 4) are x0, y0, x1 and
        y1, and each gets one. Asking again about the same array does not encode it again.
        """
        height, width = pixels.shape[:2]
        prompts = np.asarray(boxes if points is None else points, np.float32)
        scaled = torch.from_numpy(prompts * self._side / np.resize([width, height], prompts.shape))
        masks, scores = [], []
        with self._compute.autocast():
            if pixels is not self._pixels:
                self._pixels, self._embeddings = pixels, self._encode(pixels)
            for some in scaled.float().to(self._compute.device).split(PROMPTS_AT_ONCE):
                if points is None:
                    given = {"input_boxes": some[None], "multimask_output": False}
                else:
                    given = {"input_points": some[None, :, None]}
                output = self._model(image_embeddings=self._embeddings, **given)
                scores.append(output.iou_scores[0].float().cpu().numpy())
                masks += [
                    [cv2.resize(logits, (width, height)) > 0 for logits in guesses]
                    for guesses in output.pred_masks[0].float().cpu().numpy()
                ]
        return np.array(masks), np.concatenate(scores)

    def _encode(self, pixels: np.ndarray) -> Any:
        kind = cv2.INTER_CUBIC if max(pixels.shape) < self._side else cv2.INTER_AREA
        square = cv2.resize(pixels, (self._side, self._side), interpolation=kind)
        image = torch.from_numpy((square - IMAGENET_MEAN) / IMAGENET_STD).float()
        batch = image.permute(2, 0, 1)[None].to(self._compute.device)
        return self._model.get_image_embeddings(batch)
