"""Case tables: missing values, survey weights, adjusted ratios and protective factors."""

import itertools
import random

import basketry
import numpy as np
import pandas as pd
import pytest
from support import ROOT, run_cli, run_csv, run_expecting_error

RISK_COLUMNS = ["relative_risk", "relative_risk_low", "relative_risk_high"]
ADJUSTED_RISK_COLUMNS = [f"adjusted_{name}" for name in RISK_COLUMNS]
ODDS_COLUMNS = ["odds_ratio", "odds_ratio_low", "odds_ratio_high"]


def generate_crashes(seed=1, case_count=3000, cluster_count=30):
    """Generates cases in which `speed` confounds `airbag`, `belt` is protective, and injuries are
    oversampled.
    """
    rng, rows = random.Random(seed), []
    for case_index in range(case_count):
        is_fast, is_belted = rng.random() < 0.3, rng.random() < 0.7
        has_airbag = rng.random() < (0.3 if is_fast else 0.7)
        is_injured = rng.random() < (0.3 if is_fast else 0.08) * (0.4 if is_belted else 1)
        weight = round((5 if is_injured else 40) * (0.5 + rng.random()), 2)
        labels = (
            ["slow", "fast"][is_fast],
            ["none", "belted"][is_belted],
            ["none", "fitted"][has_airbag],
            ["no", "badly"][is_injured],
        )
        rows.append([*labels, 18 + int(60 * rng.random()), weight, case_index % cluster_count])
    return pd.DataFrame(rows, columns=["speed", "belt", "airbag", "hurt", "age", "weight", "psu"])


def measure_rule(frame, lhs, columns, **options):
    result = basketry.read(frame, layout="table", **{"weight": "none"} | options).measure(
        lhs=lhs, rhs="hurt=badly", columns=columns
    )
    return result.to_pandas()[columns].iloc[0].tolist()


#: From R's survey 4.5: svycontrast of svytotal, on the logit and log scales, with the normal quantile.
R_SURVEY_REFERENCE = {
    (("belt=none",), ""): [
        0.021421269,
        0.01776915,
        0.025804293,
        2.6413312,
        2.03355,
        3.430764,
        2.6772602,
        2.053046,
        3.4912623,
    ],
    (("belt=none",), "psu"): [
        0.021421269,
        0.017623863,
        0.026015232,
        2.6413312,
        1.9242504,
        3.6256353,
        2.6772602,
        1.9408901,
        3.6930077,
    ],
    (("airbag=none",), ""): [
        0.014754606,
        0.012299576,
        0.017690891,
        1.5220328,
        1.1737855,
        1.9736006,
        1.5298505,
        1.1760409,
        1.9901032,
    ],
    (("airbag=none",), "psu"): [
        0.014754606,
        0.012703559,
        0.017131058,
        1.5220328,
        1.1494212,
        2.0154351,
        1.5298505,
        1.1514523,
        2.0326006,
    ],
    (("airbag=none", "belt=none"), ""): [
        0.026795767,
        0.020616261,
        0.034761772,
        2.722243,
        2.0134077,
        3.6806291,
        2.7696625,
        2.0342122,
        3.7710079,
    ],
    (("airbag=none", "belt=none"), "psu"): [
        0.026795767,
        0.020220185,
        0.03543239,
        2.722243,
        1.9209508,
        3.8577806,
        2.7696625,
        1.9386882,
        3.9568148,
    ],
}


@pytest.mark.parametrize("lhs, cluster", R_SURVEY_REFERENCE)
def test_weighted_measures_match_r_survey(lhs, cluster):
    columns = ["confidence", "confidence_low", "confidence_high", *RISK_COLUMNS, *ODDS_COLUMNS]
    actual = measure_rule(
        generate_crashes(), list(lhs), columns, weight="weight", cluster=[cluster] if cluster else []
    )
    assert actual == pytest.approx(R_SURVEY_REFERENCE[lhs, cluster], rel=1e-6)


#: From statsmodels: StratifiedTable.riskratio_pooled over speed, then Table2x2's crude ratios and intervals.
STATSMODELS_REFERENCE = {
    ("belt=none",): [2.5220994, 2.4698545, 1.9668457, 3.1015046, 2.7333742, 2.1180552, 3.5274504],
    ("airbag=none",): [0.92736033, 1.467978, 1.1666105, 1.847197, 1.5248158, 1.1843493, 1.9631567],
    ("airbag=none", "belt=none"): [1.9926077, 2.5082042, 1.9538492, 3.2198434, 2.852521, 2.120856, 3.8365999],
}


@pytest.mark.parametrize("lhs", STATSMODELS_REFERENCE)
def test_unweighted_ratios_match_statsmodels(lhs):
    actual = measure_rule(
        generate_crashes(),
        list(lhs),
        [ADJUSTED_RISK_COLUMNS[0], *RISK_COLUMNS, *ODDS_COLUMNS],
        adjust_for="speed",
    )
    assert actual == pytest.approx(STATSMODELS_REFERENCE[lhs], rel=1e-6)


@pytest.mark.parametrize("options", [{}, {"weight": "weight"}, {"weight": "weight", "cluster": "psu"}])
def test_interval_coverage_and_type_i_error_are_nominal_under_confounding(options):
    columns, sample_count = [*ADJUSTED_RISK_COLUMNS[1:], "p_value"], 200
    estimates = np.array(
        [
            measure_rule(generate_crashes(seed, 1500), "airbag=none", columns, adjust_for="speed", **options)
            for seed in range(sample_count)
        ]
    )
    assert 0.91 <= ((estimates[:, 0] <= 1) & (estimates[:, 1] >= 1)).mean() <= 0.99
    assert (estimates[:, 2] < 0.05).mean() <= 0.08


@pytest.mark.parametrize("seed, is_weighted", list(itertools.product(range(3), [False, True])))
def test_rules_are_measured_over_complete_cases(seed, is_weighted):
    rng, frame = np.random.default_rng(seed), generate_crashes(seed, 300).drop(columns=["age", "psu"])
    columns = ["speed", "belt", "airbag", "hurt"]
    frame[columns] = frame[columns].mask(rng.random((300, 4)) < [0, 0.3, 0.1, 0.2])
    weights = frame.pop("weight")
    frame_with_sentinels = frame.fillna({"belt": "NA", "airbag": "?", "hurt": ""})
    baskets = (
        basketry.read(frame_with_sentinels.assign(w=weights), layout="table", weight="w")
        if is_weighted
        else basketry.read(frame_with_sentinels, layout="table")
    )
    weights = weights if is_weighted else weights * 0 + 1

    def match_rows(items):
        return np.logical_and.reduce([weights > 0, *(frame[column] == value for column, value in items)])

    expected = {}
    for *lhs, rhs in itertools.chain(*(itertools.permutations(columns, size) for size in (2, 3))):
        is_complete_case = frame[[*lhs, rhs]].notna().all(axis=1)
        for *lhs_items, rhs_item in itertools.product(
            *([(column, value) for value in frame[column].dropna().unique()] for column in [*lhs, rhs])
        ):
            subsets = [
                subset
                for size in range(len(lhs_items) + 1)
                for subset in itertools.combinations(lhs_items, size)
            ]
            confidences = [
                weights[is_complete_case & match_rows([*subset, rhs_item])].sum()
                / weights[is_complete_case & match_rows(subset)].sum()
                for subset in subsets
            ]
            if (
                match_rows([*lhs_items, rhs_item]).sum() >= 3
                and confidences[-1] >= 0.3
                and confidences[-1] > max(confidences[:-1])
            ):
                key = frozenset(map("=".join, lhs_items)), "=".join(rhs_item)
                expected[key] = pytest.approx(
                    [
                        match_rows([*lhs_items, rhs_item]).sum(),
                        is_complete_case.sum(),
                        confidences[-1],
                        confidences[-1] / confidences[0],
                    ]
                )
    rules = baskets.rules(3, max_length=3, min_confidence=0.3, prune=True).to_arrow().to_pylist()
    actual = {
        (frozenset({row["lhs1"], row["lhs2"]} - {None}), row["rhs"]): [
            row[name] for name in ("count", "cases", "confidence", "lift")
        ]
        for row in rules
    }
    assert actual == expected and len(actual) > 20


def test_missing_values_are_counted_and_single_value_column_is_indicator(write_file):
    path = write_file("belt,drunk,hurt\nnone,x,badly\n,,badly\nbelted,,no\nNA,x,no\nnone,,no\n")
    assert "belt 2\n" in run_cli("inspect", path, "--layout", "table").stdout
    arguments = ["measure", path, "--rhs", "hurt=badly", "--columns", "cases", "--lhs"]
    assert [
        run_csv(*arguments, *extra_arguments)[0]["cases"]
        for extra_arguments in (["belt=none"], ["drunk=x"], ["belt=none", "--missing", "absent"])
    ] == ["3", "5", "5"]


def test_protective_factor_is_significant_and_found_with_direction_down():
    baskets = basketry.read(generate_crashes().drop(columns=["weight", "psu"]))
    significance_flags = [
        baskets.measure(lhs="belt=belted", rhs="hurt=badly", test=True, **direction_options).to_pandas()[
            "significant"
        ][0]
        for direction_options in ({}, {"direction": "up"})
    ]
    assert significance_flags == [True, False]
    rules = baskets.rules(rhs="hurt=badly", direction="down", significant=True, max_length=2).to_pandas()
    assert set(rules["lhs1"][:2]) == {"speed=slow", "belt=belted"} and (rules["lift"] < 1).all()
    substitutes = baskets.pairs(substitutes=True).to_pandas()
    assert len(substitutes) and all(
        lhs.split("=")[0] != rhs.split("=")[0]
        for lhs, rhs in zip(substitutes["lhs1"], substitutes["rhs"], strict=True)
    )


def test_possible_weight_column_raises_ambiguity_error():
    frame = generate_crashes()
    with pytest.raises(basketry.AmbiguousReading) as exception_info:
        basketry.read(frame)
    assert exception_info.value.readings == [{"weight": "weight"}, {"weight": "none"}]
    assert (
        "weight="
        in basketry.read(frame.assign(height=frame["age"] + 120))
        .itemsets(1, max_length=1)
        .to_pandas()
        .to_csv()
    )
    supports = (
        basketry.read(frame, weight="weight")
        .itemsets(1, max_length=1)
        .to_pandas()
        .set_index("item1")["support"]
    )
    assert supports["hurt=badly"] == pytest.approx(
        frame["weight"][frame["hurt"] == "badly"].sum() / frame["weight"].sum()
    )


def test_frequency_column_is_equivalent_to_repeated_rows():
    frame = generate_crashes()[["speed", "belt", "airbag", "hurt"]]
    frequency_table = frame.value_counts().reset_index(name="Freq")
    pd.testing.assert_frame_equal(
        basketry.read(frequency_table, frequency="Freq", layout="table").rules().to_pandas(),
        basketry.read(frame).rules().to_pandas(),
    )
    with pytest.raises(ValueError, match="a frequency must be a non-negative integer"):
        basketry.read(generate_crashes(), frequency="weight")


def test_cut_points_are_inclusive_lower_bounds():
    generate_crashes().to_csv("cases.csv", index=False)
    flags = ["itemsets", "cases.csv", "--min-support", 1, "--use", "age", "--layout", "table", "--cut"]
    assert {row["item1"] for row in run_csv(*flags, "age=25,65")} == {
        "age=18 to 24",
        "age=25 to 64",
        "age=65 to 77",
    }
    assert "strictly increasing numbers" in run_expecting_error(*flags, "age=65,25", exit_code=2)
    assert "not an attribute column" in run_expecting_error(*flags, "ag=25", exit_code=2)


def test_report_shows_crude_and_adjusted_relative_risk():
    rules = basketry.read(generate_crashes(), weight="none", adjust_for="speed").measure(
        lhs="airbag=none", rhs="hurt=badly"
    )
    rules.write("page.html")
    adjusted_risk, crude_risk = STATSMODELS_REFERENCE["airbag=none",][:2]
    with open("page.html", encoding="utf-8") as file:
        text = file.read()
    assert (
        "Adjusted relative risk" in text and f">{adjusted_risk:.2f}" in text and f">{crude_risk:.2f}" in text
    )
    assert "adjusted_relative_risk" in repr(rules)


def test_repeated_observations_do_not_narrow_adjusted_interval():
    staff = pd.read_csv(ROOT / "examples/staff.csv")[["shift", "site", "injury"]]
    single_visits = staff.assign(patient_id=[f"P{index}" for index in range(len(staff))])

    def compute_interval(frame):
        baskets = basketry.read(frame, layout="table", customer="patient_id", adjust_for="site")
        return (
            baskets.measure("shift=night", "injury=yes", columns=ADJUSTED_RISK_COLUMNS)
            .to_pandas()[ADJUSTED_RISK_COLUMNS]
            .iloc[0]
            .tolist()
        )

    assert compute_interval(pd.concat([single_visits] * 5)) == pytest.approx(compute_interval(single_visits))
    assert compute_interval(single_visits) == pytest.approx([0.89, 0.61, 1.30], abs=0.005)
