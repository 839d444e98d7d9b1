"""basketry's engine on Spark, sharded by item. Requires the `spark` extra."""

from ._fpgrowth import FPGrowth, FPGrowthModel
from ._rules import collect_rules, rules

__all__ = ["FPGrowth", "FPGrowthModel", "collect_rules", "rules"]
