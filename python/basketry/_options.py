"""The types of the keyword arguments. scripts/keywords.py generates this file from the option table."""

from typing import Literal, TypedDict

from ._types import Name, Names, Path, Tables, Threshold


class ReadOptions(TypedDict, total=False):
    threads: int | None
    layout: Literal["long", "list", "baskets", "onehot", "table"] | None
    basket: Names | None
    item: Name | None
    delimiter: Name | None
    list_separator: Name | None
    header: bool | None
    sheet: Names | None
    encoding: Name | None
    quantity: Name | None
    use: Names | None
    bins: int | None
    cut: Names | None
    missing: Literal["unknown", "absent"] | None
    reference: Names | None
    weight: Name | None
    cluster: Names | None
    frequency: Name | None
    date_order: Literal["dmy", "mdy"] | None
    join: Tables | None
    join_on: Names | None
    where: Names | None
    exact_names: bool | None
    exclude: Names | None
    max_basket_size: int | None
    catalog: Path | None
    level: Names | None
    label: Names | None
    time: Name | None
    store: Name | None
    by: Name | None
    value: Name | None
    price: Name | None
    adjust_for: Names | None
    customer: Name | None


class PairsOptions(ReadOptions, total=False):
    all: bool | None
    substitutes: bool | None
    min_confidence: Threshold | None
    min_lift: Threshold | None
    min_customers: int | None
    direction: Literal["up", "down", "both"] | None
    lhs: Names | None
    rhs: Names | None
    across: Name | None
    within: Name | None
    lhs_where: Names | None
    no_variants: bool | None
    unordered: bool | None
    top: int | None
    prune: bool | None
    significant: bool | None
    sort: Name | None
    max_results: int | None
    columns: Names | None
    test: bool | None
    alpha: float | None


class MeasureOptions(ReadOptions, total=False):
    show_baskets: bool | None
    direction: Literal["up", "down", "both"] | None
    lhs_where: Names | None
    columns: Names | None
    test: bool | None
    alpha: float | None
    group: Name | None


class RecommendOptions(ReadOptions, total=False):
    keep_non_products: bool | None
    next_basket: bool | None
    evaluate: bool | None
    group: Name | None
    with_: Names | None


class NextOptions(ReadOptions, total=False):
    days: float | None
    min_length: int | None
    max_length: int | None
    min_confidence: Threshold | None
    min_lift: Threshold | None
    min_customers: int | None
    direction: Literal["up", "down", "both"] | None
    lhs: Names | None
    rhs: Names | None
    across: Name | None
    within: Name | None
    no_variants: bool | None
    max_rhs: int | None
    top: int | None
    prune: bool | None
    keep_non_products: bool | None
    significant: bool | None
    sort: Name | None
    max_results: int | None
    columns: Names | None
    test: bool | None
    alpha: float | None


class CompanionsOptions(ReadOptions, total=False):
    lhs: Names | None
    fallback: Names | None
    joined: bool | None
    min_customers: int | None
    across: Name | None
    within: Name | None
    no_variants: bool | None
    keep_non_products: bool | None


class ItemsOptions(ReadOptions, total=False):
    min_support: Threshold | None
    only: Names | None
    sort: (
        Literal[
            "count",
            "support",
            "mean_basket_size",
            "customers",
            "repeat_rate",
            "median_days",
            "value",
            "attached_value",
        ]
        | None
    )
    top: int | None
    max_results: int | None
    alpha: float | None


class BundlesOptions(ReadOptions, total=False):
    min_customers: int | None
    across: Name | None
    within: Name | None
    no_variants: bool | None
    keep_non_products: bool | None
    significant: bool | None
    alpha: float | None


class SwitchingOptions(ReadOptions, total=False):
    lhs: Names | None
    keep_non_products: bool | None


class ItemsetsOptions(ReadOptions, total=False):
    min_length: int | None
    max_length: int | None
    closed: bool | None
    maximal: bool | None
    sort: Name | None
    top: int | None
    max_results: int | None


class RulesOptions(ReadOptions, total=False):
    min_length: int | None
    max_length: int | None
    min_confidence: Threshold | None
    min_lift: Threshold | None
    min_customers: int | None
    direction: Literal["up", "down", "both"] | None
    lhs: Names | None
    rhs: Names | None
    across: Name | None
    within: Name | None
    lhs_where: Names | None
    no_variants: bool | None
    max_rhs: int | None
    top: int | None
    prune: bool | None
    keep_non_products: bool | None
    significant: bool | None
    sort: Name | None
    max_results: int | None
    columns: Names | None
    test: bool | None
    alpha: float | None


class CompareOptions(ReadOptions, total=False):
    min_support: Threshold | None
    min_length: int | None
    max_length: int | None
    min_confidence: Threshold | None
    min_lift: Threshold | None
    min_customers: int | None
    lhs: Names | None
    rhs: Names | None
    across: Name | None
    within: Name | None
    lhs_where: Names | None
    no_variants: bool | None
    max_rhs: int | None
    top: int | None
    prune: bool | None
    keep_non_products: bool | None
    sort: Name | None
    max_results: int | None
    alpha: float | None
