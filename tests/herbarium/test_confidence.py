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


def test_a_slender_plant_with_sharp_edges_outranks_a_broad_one_with_a_doubtful_leaf():
    paper = np.full((256, 256, 3), 230, np.uint8)
    slender, broad = np.zeros((2, 256, 256), np.uint8)
    slender[:, 100:104] = (100, 255, 255, 150)
    broad[:100], broad[150:170] = 255, 100
    assert confidence(slender, paper) < confidence(broad, paper)
    assert confidence(slender, paper, trust_edges=True) == 1
    assert confidence(broad, paper, trust_edges=True) < 0.95
