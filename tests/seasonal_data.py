"""Generates sales lines whose items are independent within each week and store."""

import numpy as np
import pandas as pd

START = pd.Timestamp("2025-01-06")


def generate_lines(compute_rates, seed=0, order_count=12_000, item_count=24):
    """Items are independent given `compute_rates(days, stores, rates)`, which changes `rates` in place."""
    rng = np.random.default_rng(seed)
    days, stores = np.sort(rng.random(order_count)) * 364, rng.integers(4, size=order_count)
    rates = np.full((order_count, item_count), 0.08)
    compute_rates(days, stores, rates)
    orders, items = (rng.random(rates.shape) < rates).nonzero()
    return pd.DataFrame(
        {
            "order_id": orders,
            "customer_id": rng.integers(1, 1200, order_count)[orders],
            "date": START + pd.to_timedelta(days[orders], "D").floor("s"),
            "store": np.array(list("NESW"))[stores[orders]],
            "product": [f"p{item}" for item in items],
        }
    )


def add_season(days, stores, rates):
    rates[:, :8] = np.where((days > 140) & (days < 238), 0.3, 0.01)[:, None]


def add_assortment(days, stores, rates):
    rates[:, :8] = np.where(stores == 0, 0.4, 0)[:, None]


def add_launch(days, stores, rates):
    rates[:, :4], rates[:, 4:8] = (0.2 * (days < 130))[:, None], (0.2 * (days >= 130))[:, None]


def add_store_item(days, stores, rates):
    rates[:, 8:11] = np.where(stores == 0, 0.3, 0.02)[:, None]
