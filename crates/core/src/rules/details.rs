//! Values that explain a rule on a page or a terminal, in addition to the measures of its table.

use std::fmt;

use foldhash::HashMap;

use super::{Rule, Rules};
use crate::{Baskets, Measure};

/// A numeric value of a rule X → Y.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RuleColumn {
    /// A measure.
    Measure(Measure),
    /// The confidence under independence within strata, with any survey weights.
    ExpectedRate,
    /// The number of the rule's baskets that have no customer.
    AnonymousCount,
    /// The count of the rule whose antecedent is only the item at this position. NaN if X has one item.
    ItemCount(usize),
    /// The antecedent count of that rule.
    ItemLhsCount(usize),
    /// The confidence of that rule, with any survey weights.
    ItemConfidence(usize),
    /// The number of cases that contain Y, including those with a missing value in a column of X.
    OverallRhsCount,
    /// The rate of Y among the cases with no missing value in its own columns.
    OverallBaseRate,
}

impl fmt::Display for RuleColumn {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Measure(measure) => measure.fmt(f),
            Self::ExpectedRate => f.write_str("expected_rate"),
            Self::AnonymousCount => f.write_str("anonymous_count"),
            Self::ItemCount(position) => write!(f, "lhs{}_count", position + 1),
            Self::ItemLhsCount(position) => write!(f, "lhs{}_lhs_count", position + 1),
            Self::ItemConfidence(position) => write!(f, "lhs{}_confidence", position + 1),
            Self::OverallRhsCount => f.write_str("overall_rhs_count"),
            Self::OverallBaseRate => f.write_str("overall_base_rate"),
        }
    }
}

impl Rules {
    /// Stores each consequent's [`RuleColumn::OverallBaseRate`] in `baskets`, which the rules were mined
    /// from. It differs from a rule's base rate only if there are missing values.
    #[doc(hidden)]
    pub fn with_overall_base_rates(mut self, baskets: &Baskets) -> Self {
        let design = baskets.design();
        let Some(table) = design.table.as_ref().filter(|_| design.has_missing_values()) else { return self };
        let sum_complete_weights = |columns: &Vec<u32>| {
            let rows = table.missing_columns.iter().zip(0..);
            rows.filter(|(missing_columns, _)| !missing_columns.iter().any(|column| columns.contains(column)))
                .map(|(_, row)| baskets.effective_weight(row))
                .sum::<f64>()
        };
        let mut total_weights = HashMap::default();
        for record in &self.records {
            self.overall_base_rates.entry(record.rhs).or_insert_with(|| {
                let rhs = &self.itemsets.sets[record.rhs as usize];
                let columns = Vec::from_iter(rhs.iter().filter_map(|&item| design.item_column(item)));
                baskets.compute_weighted_count(rhs)
                    / *total_weights.entry(columns).or_insert_with_key(sum_complete_weights)
            });
        }
        self
    }
}

impl Rule<'_> {
    /// Returns the value of `column`, or NaN if it is undefined for this rule.
    #[doc(hidden)]
    pub fn get_column(self, column: RuleColumn) -> f64 {
        let get_item_counts =
            |position: usize| (self.lhs().len() > position.max(1)).then(|| self.item_counts(position));
        match column {
            RuleColumn::Measure(measure) => self.get(measure),
            // With survey weights, the expected count is scaled by the mean weight of the rule's rows, or of
            // the antecedent's rows if the rule has none.
            RuleColumn::ExpectedRate => match self.get(Measure::Confidence) {
                0. => (self.get(Measure::Count) - self.get(Measure::Excess)) / self.get(Measure::LhsCount),
                confidence => confidence / self.get(Measure::AdjustedLift),
            },
            RuleColumn::AnonymousCount => {
                self.statistics().map_or(f64::NAN, |statistics| statistics.anonymous_count.into())
            }
            RuleColumn::ItemCount(position) => {
                get_item_counts(position).map_or(f64::NAN, |counts| counts.joint.into())
            }
            RuleColumn::ItemLhsCount(position) => {
                get_item_counts(position).map_or(f64::NAN, |counts| counts.lhs.into())
            }
            RuleColumn::ItemConfidence(position) => get_item_counts(position)
                .map_or(f64::NAN, |_| self.get(Measure::ItemLift(position)) * self.get(Measure::BaseRate)),
            RuleColumn::OverallRhsCount => self.rules.itemsets.counts[self.record.rhs as usize].into(),
            RuleColumn::OverallBaseRate => (self.rules.overall_base_rates.get(&self.record.rhs).copied())
                .unwrap_or_else(|| self.get(Measure::BaseRate)),
        }
    }
}
