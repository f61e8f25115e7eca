"""Fit the regression that tells crops from weeds, on images that the network was not trained on."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from plantseg.field.predict.classify import evidence
from plantseg.field.result import AREA, CROP, NOT_CROP, WEED
from plantseg.field.settings import Context
from plantseg.inference.predictor import Predictor
from plantseg.io.images.read import LoadedImage
from recipes.field.camera import recolour
from recipes.field.composites import compose
from recipes.field.sources import Photo
from recipes.field.stock import Stock

log = logging.getLogger(__name__)

SHRINKAGE = 0.004  # towards the network's own answer
FIELD_WEIGHTS = {"composite": 3, "soy": 0.3, "weeds-only": 0}  # the last is partly mislabelled
MOST_OF_A_FIELD = 24


class Plants(NamedTuple):
    """N predicted plants that lie on labelled ones."""

    fields: np.ndarray
    evidence: np.ndarray  # (N, 6)
    is_crop: np.ndarray
    weights: np.ndarray


def examples(photos: Sequence[Photo], stock: Stock, composites: int) -> Iterator[Photo]:
    """Some photos of each field, as they are and recoloured, and then large composites."""
    rng = np.random.default_rng(1)
    for field in dict.fromkeys(photo.field for photo in photos if photo.boxes is None):
        own = [photo for photo in photos if photo.field == field]
        for photo in own[:: len(own) // MOST_OF_A_FIELD + 1]:
            yield photo
            yield Photo(field, photo.name, recolour(rng, photo.pixels), photo.labels)
    for number in range(composites):
        pixels, labels = compose(rng, stock, 896)
        yield Photo("composite", str(number), recolour(rng, pixels), labels)


def find_plants(predictor: Predictor[Any], photos: Iterable[Photo]) -> Plants:
    """Predict each photo. A plant weighs more the larger it is, and each field about the same."""
    parts = []
    for photo in photos:
        result = predictor.predict(LoadedImage(photo.pixels, photo.pixels.shape[:2]))
        ids, classes = result.plants.ravel(), photo.labels[..., 0].ravel()
        areas, crop, weed = (
            np.bincount(ids[pixels], minlength=len(result.plant_features) + 1)[1:]
            for pixels in (ids > 0, classes == CROP, np.isin(classes, (WEED, NOT_CROP)))
        )
        weights = result.plant_features[:, AREA] ** 0.6 * (crop + weed > 0.3 * areas)
        fields = np.full(len(areas), photo.field)
        parts.append((fields, evidence(result.plant_features)[0], crop > weed, weights))
    plants = Plants(*map(np.concatenate, zip(*parts, strict=True)))
    for field in np.unique(plants.fields):
        own = plants.fields == field
        plants.weights[own] *= FIELD_WEIGHTS.get(field, 1) / max(plants.weights[own].sum(), 1)
    return plants


def fit_context(plants: Plants) -> Context:
    """Fit on every field, after logging how a fit without each field does on that field."""
    for field in np.unique(plants.fields[plants.weights > 0]):
        own = plants.fields == field
        weights = _fit(plants._replace(weights=plants.weights * ~own))
        alone, helped = (
            np.average((logits > 0) != plants.is_crop[own], weights=plants.weights[own])
            for logits in (plants.evidence[own, 0], plants.evidence[own] @ weights)
        )
        log.info(f"{field}: {alone:.1%} misclassified by looks, {helped:.1%} with context")
    return Context(**dict(zip(Context.model_fields, _fit(plants).round(2).tolist(), strict=True)))


def _fit(plants: Plants) -> np.ndarray:
    prior = np.array(list(Context().model_dump().values()))
    shares = plants.weights / max(plants.weights.sum(), 1e-9)

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        logits, change = plants.evidence @ weights, weights - prior
        entropy = shares @ (np.logaddexp(0, logits) - plants.is_crop * logits)
        gradient = plants.evidence.T @ (shares * (expit(logits) - plants.is_crop))
        return entropy + SHRINKAGE * change @ change, gradient + 2 * SHRINKAGE * change

    return np.asarray(minimize(loss, prior, jac=True).x)
