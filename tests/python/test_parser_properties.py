"""Seeded property tests of the SPMF reader and of nested JSON, against the baskets that were written."""

import json
import random

import basketry
import pytest
from support import brute_force_itemsets

NAMES = ["tea", "rye bread", "a=b", "žluť", "50% off", "jam, plum", "#1 oil"]


def generate_baskets(rng):
    return [rng.sample(NAMES, rng.randint(1, 4)) for _ in range(rng.randint(8, 40))]


def count_itemsets(path, **options):
    rows = basketry.read(path, **options).itemsets(1).to_arrow().to_pylist()
    return {
        frozenset(value for name, value in row.items() if name.startswith("item") and value): row["count"]
        for row in rows
    }


@pytest.mark.parametrize("seed", range(30))
def test_spmf_item_names_round_trip(write_file, seed):
    rng = random.Random(seed)
    baskets, ids = (
        generate_baskets(rng),
        dict(zip(NAMES, rng.sample(range(1, 5000), len(NAMES)), strict=True)),
    )
    lines = ["@CONVERTED_FROM_TEXT", *(f"@ITEM={item_id}={name}" for name, item_id in ids.items())]
    lines += rng.choice([[], ["# comment"], ["", "% comment"]])
    lines += [" ".join(str(ids[name]) for name in basket) + rng.choice(["", " "]) for basket in baskets]
    path = write_file(rng.choice(["\n", "\r\n"]).join(lines), "in.txt")
    assert count_itemsets(path) == brute_force_itemsets(baskets)


@pytest.mark.parametrize("seed", range(30))
def test_nested_json_round_trips(write_file, seed):
    rng = random.Random(seed)
    baskets = generate_baskets(rng)
    outer_keys, inner_keys = (rng.choices("abc", k=rng.randint(minimum, 20)) for minimum in [1, 0])

    def nest_value(value, keys):
        return {keys[0]: nest_value(value, keys[1:])} if keys else value

    rows = [nest_value([nest_value(name, inner_keys) for name in basket], outer_keys) for basket in baskets]
    text, name = rng.choice([("\n".join(map(json.dumps, rows)), "in.jsonl"), (json.dumps(rows), "in.json")])
    item = ".".join(outer_keys + inner_keys)
    assert count_itemsets(write_file(text, name), item=item) == brute_force_itemsets(baskets)


def test_json_beyond_the_depth_limit_is_rejected(write_file):
    with pytest.raises(ValueError, match="line 1"):
        basketry.read(write_file('{"a":' * 10_000 + "1" + "}" * 10_000, "in.jsonl"))
