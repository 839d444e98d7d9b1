"""Personal columns, numeric covariates, reference levels, inestimable figures and the interaction test."""

import json
from pathlib import Path

import basketry
import numpy as np
import pandas as pd
import pytest
from scipy import optimize, special, stats
from support import run_cli, run_csv

RISK_COLUMNS = ["relative_risk", "relative_risk_low", "relative_risk_high"]


def generate_cases(seed, case_count=3000, interaction=0.0):
    rng = np.random.default_rng(seed)
    site, age = rng.integers(3, size=case_count), rng.integers(18, 80, case_count)
    is_night, is_untrained = rng.random((2, case_count)) < 0.2 + 0.15 * site
    logits = -2.5 + 0.5 * site + 0.6 * is_night + 0.8 * is_untrained + interaction * (is_night & is_untrained)
    return pd.DataFrame(
        {
            "site": np.array(list("abc"))[site],
            "age": age,
            "shift": np.where(is_night, "night", "day"),
            "trained": np.where(is_untrained, "no", "yes"),
            "injury": np.where(rng.random(case_count) < special.expit(logits), "yes", "no"),
        }
    )


def read_table(frame, **options):
    return basketry.read(frame, layout="table", **options)


def measure_rule(dataset, lhs, columns, **options):
    return dataset.measure(lhs, "injury=yes", columns=columns, **options).to_pandas().iloc[0]


def list_codes(result):
    return [entry["code"] for entry in result.details["diagnostics"]]


FIRST_NAMES, LAST_NAMES = ["Ada", "Bo", "Cy", "Di", "Ed", "Flo"], ["Quist", "Varga", "Wexler", "Yun", "Zorn"]


@pytest.mark.parametrize(
    ("column", "format_value"),
    [
        ("contact", lambda person: f"person{person}@corp.example"),
        ("extension", lambda person: f"+44 7700 9001{person:02}"),
        ("mobile", lambda person: f"77009001{person:02}"),
        ("Name", lambda person: f"{FIRST_NAMES[person % 6]} {LAST_NAMES[person % 5]}"),
        ("reported_by", lambda person: f"{LAST_NAMES[person % 5]}, {FIRST_NAMES[person % 6]}"),
        ("surname", lambda person: LAST_NAMES[person % 5]),
        (
            "welder",
            lambda person: f"{['carla', 'omar', 'zebulon'][person % 3]} {LAST_NAMES[person % 5].lower()}",
        ),
        ("Worker", lambda person: f"{FIRST_NAMES[person % 6]} {LAST_NAMES[person % 5]} (E{person})"),
        ("Phone", lambda person: f"555-010-01{person:02} x12"),
        ("callback", lambda person: f"555-010-01{person:02}"),
        ("Email", lambda person: f"person.{person}@corp"),
    ],
)
def test_personal_values_reach_no_output_unless_used(column, format_value):
    cases = generate_cases(0, 240).assign(**{column: [format_value(row % 30) for row in range(240)]})
    cases.loc[cases[column] == format_value(1), "injury"] = "yes"
    cases.to_csv("cases.csv", index=False)
    outputs = ["-o", "rules.html", "-o", "rules.csv", "--summary", "summary.json"]
    summary = run_cli("rules", "cases.csv", "--rhs", "injury=yes", *outputs).stderr
    text = summary + run_cli("inspect", "cases.csv", "--layout", "table").stdout
    text += "".join(Path(name).read_text("utf-8") for name in outputs[1::2])
    assert f"identify people (--use keeps them): {column}" in summary
    assert f"{column}=" not in text and format_value(1) not in text
    assert (
        f"{column}="
        in run_cli("rules", "cases.csv", "--rhs", "injury=yes", "--use", column, "--use", "injury").stdout
    )


@pytest.mark.parametrize(
    ("column", "format_value"),
    [
        ("drug name", lambda code: f"Alpha {'ABCDEFGHIJ'[code]}x"),
        ("department", lambda code: f"Alpha {'ABCDEFGHIJ'[code]}x"),
        ("part", lambda code: f"{1000 + code}-{code}"),
        ("ndc", lambda code: f"0002-821{code}-01"),
        ("brand", lambda code: f"Michael {'ABCDEFGHIJ'[code]}x"),
        ("hospital", lambda code: f"John {'ABCDEFGHIJ'[code]}x"),
    ],
)
def test_other_names_and_codes_are_attributes(column, format_value):
    values = [format_value(row % 10) for row in range(300)]
    items = (
        read_table(generate_cases(0, 300).assign(**{column: values})).itemsets(1, max_length=1).to_pandas()
    )
    assert items["item1"].str.startswith(f"{column}=").sum() == 10


def test_saved_covariate_stays_an_attribute():
    generate_cases(0, 6000).to_csv("cases.csv", index=False)
    run_cli(
        "rules",
        "cases.csv",
        "--rhs",
        "injury=yes",
        "--adjust-for",
        "site",
        "--min-support",
        50,
        "--test",
        "-o",
        "saved.csv",
    )
    rows = run_csv("measure", "cases.csv", "--rules", "saved.csv")
    assert any(row["lhs1"].startswith("site=") for row in rows)
    assert [row["count"] for row in rows] == [row["saved_count"] for row in rows]


def test_email_column_is_the_customer():
    cases = generate_cases(0, 300).assign(email=[f"p{row // 3}@corp.example" for row in range(300)])
    expected = read_table(cases.drop(columns="email").assign(patient_id=np.arange(300) // 3)).rules()
    assert read_table(cases).rules().to_pandas().equals(expected.to_pandas())


@pytest.mark.parametrize("cut", [None, "dose=0.5"])
def test_numeric_covariate_uses_its_ranges(cut):
    cases = generate_cases(1, 800).assign(dose=np.random.default_rng(5).random(800))
    ranges = cases["dose"] >= 0.5 if cut else pd.qcut(cases["dose"], 4, labels=False)
    columns = ["adjusted_relative_risk", "p_value"]
    actual = measure_rule(read_table(cases, cut=cut), "trained=no", columns, adjust_for="dose")
    expected = measure_rule(read_table(cases.assign(dose=ranges)), "trained=no", columns, adjust_for="dose")
    assert actual.equals(expected) and actual["p_value"] < 1e-3


@pytest.mark.parametrize("weight", [None, "age"])
def test_exposure_that_is_adjusted_for_is_not_estimable(weight):
    result = read_table(generate_cases(0), weight=weight).measure(
        "shift=night", "injury=yes", adjust_for="shift"
    )
    row = result.to_pandas().iloc[0]
    assert row[["p_value", "adjusted_lift", "adjusted_relative_risk"]].isna().all() and not row["significant"]
    assert "not_estimable" in list_codes(result)


@pytest.mark.parametrize("weight", [None, "age"])
def test_infinite_and_zero_ratios_have_a_finite_bound(weight):
    cases = generate_cases(0, 400)
    cases.loc[cases["shift"] == "day", "injury"] = "no"
    dataset = read_table(cases, weight=weight, adjust_for="site")
    for ratio in ["relative_risk", "odds_ratio", "adjusted_relative_risk"]:
        columns = [ratio, f"{ratio}_low", f"{ratio}_high"]
        estimate, low, high = measure_rule(dataset, "shift=night", columns)[columns]
        assert 1 < low < np.inf == estimate == high
        estimate, low, high = measure_rule(dataset, "shift=day", columns)[columns]
        assert 1 > high > 0 == estimate == low


@pytest.mark.parametrize(
    "options", [{}, {"adjust_for": "site"}, {"weight": "w", "cluster": "unit"}, {"customer": "unit"}]
)
def test_interval_excludes_one_exactly_if_p_value_is_below_five_percent(options):
    outcomes = set()
    for seed in range(60):
        rng = np.random.default_rng(seed)
        cases = generate_cases(seed, 150).assign(w=rng.lognormal(0, 1, 150), unit=rng.integers(1, 40, 150))
        dataset = read_table(cases, use=["shift", "injury"], **options)
        row = dataset.measure("shift=night", "injury=yes", test=True).to_pandas().iloc[0]
        estimate, low, high = row.iloc[-3:]
        assert low < estimate < high and (low > 1 or high < 1) == (row["p_value"] < 0.05)
        outcomes.add(row["p_value"] < 0.05)
    assert outcomes == {False, True}


def test_tested_table_ends_with_the_risk_ratio():
    dataset = read_table(generate_cases(0))
    assert dataset.rules().to_pandas().columns[-3:].tolist() == RISK_COLUMNS
    assert dataset.rules(adjust_for="site").to_pandas().columns[-3:].tolist() == [
        f"adjusted_{name}" for name in RISK_COLUMNS
    ]


@pytest.mark.parametrize("adjust_for", [None, "shift"])
@pytest.mark.parametrize("lhs", [["site=c"], ["site=c", "trained=no"]])
def test_reference_level_equals_dropping_the_other_levels(lhs, adjust_for):
    cases = generate_cases(2)
    ratios = [*RISK_COLUMNS, "odds_ratio", "odds_ratio_low", "adjusted_relative_risk", "p_value"]
    counts = ["count", "support", "confidence", "lift"]
    actual, restricted, overall = (
        measure_rule(dataset, lhs, ratios + counts, adjust_for=adjust_for)
        for dataset in [
            read_table(cases, reference="site=a"),
            read_table(cases.query("site != 'b'")),
            read_table(cases),
        ]
    )
    assert actual[ratios].tolist() == pytest.approx(restricted[ratios].tolist(), rel=1e-9)
    assert actual[counts].tolist() == pytest.approx(overall[counts].tolist(), rel=1e-12)
    assert actual["relative_risk"] != overall["relative_risk"]


@pytest.mark.parametrize(
    ("reference", "message"),
    [("site", "COL=VALUE"), ("site=z", "no item"), (["site=a", "site=b"], "two levels")],
)
def test_invalid_reference_is_rejected(reference, message):
    with pytest.raises(ValueError, match=message):
        read_table(generate_cases(0, 100), reference=reference)


def fit_product_term(first, second, outcome, strata, clusters=None):
    """Returns the Wald p-value of the product term, from a logistic regression with a dummy for each stratum."""
    design = np.column_stack([pd.get_dummies(strata), first, second, first & second]).astype(float)
    outcome = np.asarray(outcome, float)
    solution = optimize.root(
        lambda beta: design.T @ (outcome - special.expit(design @ beta)), np.zeros(design.shape[1]), tol=1e-12
    )
    fitted = special.expit(design @ solution.x)
    covariance = np.linalg.inv(design.T * fitted * (1 - fitted) @ design)
    variance = covariance[-1, -1]
    if clusters is not None:
        sums = pd.Series(design @ covariance[-1] * (outcome - fitted)).groupby(np.asarray(clusters)).sum()
        variance = max(variance, len(sums) * sums.var())
    return 2 * stats.norm.sf(abs(solution.x[-1]) / np.sqrt(variance))


@pytest.mark.parametrize("customer", [None, "person"])
@pytest.mark.parametrize("adjust_for", [None, "site"])
@pytest.mark.parametrize(("seed", "interaction"), [(0, 0), (1, 0.7), (2, -0.9)])
def test_interaction_p_value_matches_logistic_regression(seed, interaction, adjust_for, customer):
    cases = generate_cases(seed, 1500, interaction)
    cases = pd.concat([cases, cases] if customer else [cases]).rename_axis("person").reset_index()
    dataset = read_table(cases, use=["shift", "trained", "injury"], customer=customer, adjust_for=adjust_for)
    actual = measure_rule(dataset, ["shift=night", "trained=no"], "interaction_p_value")[
        "interaction_p_value"
    ]
    strata = cases["site"] if adjust_for else np.zeros(len(cases))
    exposures = cases["shift"] == "night", cases["trained"] == "no"
    expected = fit_product_term(
        *exposures, cases["injury"] == "yes", strata, cases[customer] if customer else None
    )
    assert actual == pytest.approx(expected, rel=1e-6)


def test_interaction_in_baskets_is_tested_within_size_strata():
    rng = np.random.default_rng(0)
    incidence = rng.random((4000, 9)) < rng.choice([0.2, 0.6], (4000, 1))
    incidence[:, 2] |= incidence[:, 0] & incidence[:, 1] & (rng.random(4000) < 0.3)
    incidence[:, 8] = True
    sizes = incidence[:, 2:].sum(axis=1)
    is_informative = (sizes > 1) & (sizes < 7)
    dataset = basketry.read([[f"i{item}" for item in row.nonzero()[0]] for row in incidence])
    actual = dataset.measure(["i0", "i1"], "i2", columns="interaction_p_value").to_pandas()[
        "interaction_p_value"
    ][0]
    assert actual == pytest.approx(
        fit_product_term(*incidence[is_informative, :3].T, sizes[is_informative]), rel=1e-6
    )


@pytest.mark.parametrize("case_count", [300, 2000])
def test_interaction_test_holds_its_level(case_count):
    datasets = (read_table(generate_cases(seed, case_count), adjust_for="site") for seed in range(400))
    p_values = np.array(
        [
            measure_rule(dataset, ["shift=night", "trained=no"], "interaction_p_value").iloc[-1]
            for dataset in datasets
        ]
    )
    assert 0.025 <= (p_values < 0.05).mean() <= 0.075 and (p_values < 0.01).mean() <= 0.025


def test_interaction_with_an_empty_cell_uses_the_likelihood_ratio():
    cases = generate_cases(0, 600)
    cases["injury"] = np.where((cases["shift"] == "night") != (cases["trained"] == "no"), "yes", "no")
    result = read_table(cases).rules(
        1, rhs="injury=yes", max_length=3, columns="interaction_p_value", sort="interaction_p_value"
    )
    rules = result.to_pandas()
    assert rules["lhs1"][0].startswith("shift=") and rules["interaction_p_value"][0] < 1e-50
    assert rules.loc[rules["lhs2"].isna(), "interaction_p_value"].isna().all()


def test_shortlist_omits_columns_that_determine_or_restate_each_other():
    cases = generate_cases(0)
    severity = np.random.default_rng(1).integers(3, size=len(cases))
    cases = cases.assign(
        severity=severity, is_hurt=severity == 1, is_unhurt=severity == 0, decade=cases["age"] // 10
    )
    dataset = read_table(cases)

    def list_column_pairs(result):
        rules = result.to_pandas().melt("rhs", ["lhs1", "lhs2"]).dropna()
        return {
            frozenset(item.split("=")[0] for item in pair)
            for pair in zip(rules["rhs"], rules["value"], strict=True)
        }

    dependent_pairs = {
        frozenset(pair.split())
        for pair in ["severity is_hurt", "severity is_unhurt", "is_hurt is_unhurt", "age decade"]
    }
    shortlist = dataset.rules()
    assert not dependent_pairs & list_column_pairs(shortlist) and {"site", "injury"} in list_column_pairs(
        shortlist
    )
    assert dependent_pairs <= list_column_pairs(dataset.rules(5, max_length=3))
    (diagnostic,) = (
        entry for entry in shortlist.details["diagnostics"] if entry["code"] == "dependent_columns"
    )
    assert diagnostic["pair_count"] == 4, json.dumps(diagnostic)
