//! Counts the itemsets or rules that a hypercube represents.

use std::ops::RangeInclusive;

/// Sentinel for a result count that has overflowed.
pub const OVERFLOW: u128 = u128::MAX;

/// Specifies what to count: itemsets with a length in `lengths`, or the rules generated from them.
#[derive(Clone, Debug)]
pub struct ResultCounter {
    pub lengths: RangeInclusive<usize>,
    /// If set, counts rules with at most this many consequent items instead of itemsets.
    pub max_rhs: Option<usize>,
}

impl ResultCounter {
    /// Counts the results in a hypercube with `base_len` base items and `extension_count` perfect extensions.
    pub fn count_hypercube_results(&self, base_len: usize, extension_count: usize) -> u128 {
        let Some(max_added) = self.lengths.end().checked_sub(base_len) else { return 0 };
        let added_lengths = self.lengths.start().saturating_sub(base_len)..=max_added.min(extension_count);
        saturating_sum(added_lengths.map(|added_length| {
            binomial_coefficient(extension_count, added_length)
                .saturating_mul(self.count_results_per_itemset(base_len + added_length))
        }))
    }

    fn count_results_per_itemset(&self, length: usize) -> u128 {
        self.max_rhs.map_or(1, |max_rhs| {
            saturating_sum(
                (1..length.min(max_rhs.saturating_add(1)))
                    .map(|rhs_length| binomial_coefficient(length, rhs_length)),
            )
        })
    }

    /// Whether every itemset with a length in `min_length..=max_length` counts as exactly one result.
    #[inline(always)]
    pub fn counts_every_itemset(&self, min_length: usize, max_length: usize) -> bool {
        self.max_rhs.is_none() && *self.lengths.start() <= min_length && max_length <= *self.lengths.end()
    }
}

fn saturating_sum(mut terms: impl Iterator<Item = u128>) -> u128 {
    terms.try_fold(0u128, |sum, term| sum.checked_add(term).filter(|&sum| sum < OVERFLOW)).unwrap_or(OVERFLOW)
}

/// The binomial coefficient C(n, k), or [`OVERFLOW`].
fn binomial_coefficient(n: usize, k: usize) -> u128 {
    let n = n as u128;
    (1..=(k as u128).min(n - k as u128))
        .try_fold(1u128, |coefficient, i| {
            // `coefficient * factor / i` is an integer. Splitting it into quotient and remainder terms
            // overflows only if the result does.
            let factor = n - i + 1;
            (coefficient / i).checked_mul(factor)?.checked_add(coefficient % i * factor / i)
        })
        .unwrap_or(OVERFLOW)
}
