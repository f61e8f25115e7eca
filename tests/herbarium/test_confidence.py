import numpy as np
import pytest

from plantseg.herbarium.confidence import confidence


def test_doubt_and_rough_ground_both_lower_it():
    probability = np.zeros((256, 256), np.uint8)
    paper = np.full((256, 256, 3), 230, np.uint8)
    assert confidence(probability, paper) == 0
    probability[:50] = 255
    assert confidence(probability, paper) == 1
    soil = np.random.default_rng(0).integers(60, 160, paper.shape, np.uint8)
    assert confidence(probability, soil) < 0.3
    probability[50:100] = 51
    assert confidence(probability, paper) == pytest.approx(1 / 1.2)
