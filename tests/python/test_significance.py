import basketry
import numpy as np
import pandas as pd
import pytest
from scipy.stats import fisher_exact

from benchmarks import calibration
from benchmarks.datasets import generate_shop

SHOP_LINES = calibration.deduplicate_lines(generate_shop(4000, 120, 6))


@pytest.mark.parametrize(
    "cell_counts",
    [(3, 1, 1, 3), (40, 2, 5, 900), (700, 9000, 6000, 90_000), (1, 500, 500, 1), (150, 0, 0, 4000)],
)
def test_single_stratum_p_value_matches_fisher_exact(cell_counts):
    baskets = [
        basket
        for basket, count in zip([["a", "b"], ["a"], ["b"], []], cell_counts, strict=True)
        for _ in range(count)
    ]
    (p_value,) = basketry.read(baskets).measure("a", "b", adjust_for="none").to_arrow()["p_value"].to_pylist()
    assert p_value == pytest.approx(
        fisher_exact(np.reshape(cell_counts, (2, 2)), "greater").pvalue, rel=1e-9, abs=0
    )


def test_shuffled_baskets_rarely_yield_significant_rules():
    false_positive_counts, lifts, adjusted_lifts = np.transpose(
        [calibration.compute_null_statistics(SHOP_LINES, 5, seed) for seed in range(20)]
    )
    assert (false_positive_counts > 0).sum() <= 1
    assert lifts.min() > 1.15 and 0.97 < np.median(adjusted_lifts) < 1.03


def test_planted_effects_are_detected():
    assert calibration.detect_planted_effects(SHOP_LINES, 5) == {
        "pair": True,
        "three-way effect": True,
        "pair with a bystander": False,
    }


def test_adjusting_for_confounder_removes_association():
    rng = np.random.default_rng(1)
    is_mill_site = rng.random(4000) < 0.5
    sample_responses = lambda: np.where(rng.random(4000) < np.where(is_mill_site, 0.6, 0.1), "yes", "no")
    cases = basketry.read(
        pd.DataFrame(
            {
                "site": np.where(is_mill_site, "mill", "office"),
                "boots": sample_responses(),
                "injury": sample_responses(),
            }
        )
    )
    options = {"rhs": "injury=yes", "significant": True}
    assert "boots=yes" in cases.rules(**options).to_arrow()["lhs1"].to_pylist()
    assert len(cases.rules(adjust_for="site", **options)) == 0
