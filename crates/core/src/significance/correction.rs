//! Bonferroni correction for the number of candidate rules.
//!
//! The split of alpha by rule length is from Webb, "Layered Critical Values" (2008).

use std::ops::RangeInclusive;

/// The family of hypotheses among which alpha is divided.
pub enum Correction {
    /// This number of rules, specified before the data was seen.
    Prespecified(usize),
    /// Every rule that the search could return. `lhs_item_count` and `rhs_item_count` are the numbers of
    /// items in the constraints on those sides, or 0 if unconstrained.
    SearchSpace {
        item_count: usize,
        lengths: RangeInclusive<usize>,
        max_rhs: usize,
        lhs_item_count: usize,
        rhs_item_count: usize,
    },
}

impl Correction {
    /// The fraction of alpha allocated to one rule with `lhs_length` antecedent items.
    pub fn compute_alpha_fraction(&self, lhs_length: usize) -> f64 {
        let (item_count, lengths, max_rhs, lhs_item_count, rhs_item_count) = match self {
            Self::Prespecified(rule_count) => return 1. / *rule_count as f64,
            Self::SearchSpace { item_count, lengths, max_rhs, lhs_item_count, rhs_item_count } => {
                (*item_count, lengths, *max_rhs, *lhs_item_count, *rhs_item_count)
            }
        };
        let min_lhs_length = lengths.start().saturating_sub(max_rhs).max(1);
        let length_fraction = match *lengths.end() {
            usize::MAX => libm::exp2(-((lhs_length + 1).saturating_sub(min_lhs_length) as f64)),
            max_length => 1. / (max_length - min_lhs_length) as f64,
        };
        let rhs_lengths =
            (1..=max_rhs.min(item_count)).filter(|rhs_length| lengths.contains(&(lhs_length + rhs_length)));
        let candidate_counts = rhs_lengths.map(|rhs_length| {
            let remaining_item_count = item_count - rhs_length;
            let excluded_lhs_count = if lhs_item_count == 0 {
                0.
            } else {
                compute_binomial(remaining_item_count.saturating_sub(lhs_item_count), lhs_length)
            };
            compute_binomial(if rhs_item_count == 0 { item_count } else { rhs_item_count }, rhs_length)
                * (compute_binomial(remaining_item_count, lhs_length) - excluded_lhs_count)
        });
        length_fraction / candidate_counts.sum::<f64>().max(1.)
    }
}

/// The binomial coefficient C(`n`, `k`).
fn compute_binomial(n: usize, k: usize) -> f64 {
    (0..k).map(|i| n.saturating_sub(i) as f64 / (i + 1) as f64).product()
}
