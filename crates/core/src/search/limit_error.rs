//! Builds the error for a search that exceeds its result limit, with the cause and a suggested minimum
//! support.

use super::{Search, Target};
use crate::{Error, Result, format_thousands};

impl Search<'_> {
    /// Returns the index and length of the longest row whose weight is at least `min_count`, if its subsets
    /// alone exceed `limit`.
    pub(super) fn find_basket_over_limit(&self) -> Option<(usize, usize)> {
        let can_single_row_be_frequent = self.min_count == 1 || self.baskets.weights().is_some();
        if !can_single_row_be_frequent
            || self.target != Target::All
            || self.anchor_count > 0
            || self.root_mask.is_some()
        {
            return None;
        }
        let rows = self.baskets.rows();
        let frequent_rows = (0..rows.len()).filter(|&row| self.baskets.weight(row as u32) >= self.min_count);
        let row = frequent_rows.max_by_key(|&row| rows[row].len())?;
        (!self.ranking.is_empty() && self.counter.count_hypercube_results(0, rows[row].len()) > self.limit)
            .then(|| (row, rows[row].len()))
    }

    /// Builds the error for a search that exceeded `limit`. `result_name` is the plural noun for its results,
    /// such as "rules".
    pub fn build_limit_error(&self, result_name: &str) -> Error {
        let remedy = match self.suggest_min_support() {
            Ok(remedy) => remedy,
            Err(error) => return error,
        };
        let limit = format_thousands(self.limit);
        Error::limit(format!(
            "more than {limit} {result_name}, the limit (⟦max_results⟧): {}. {remedy}",
            self.describe_cause()
        ))
    }

    fn describe_cause(&self) -> String {
        let (baskets, rows) = (self.baskets, self.baskets.rows());
        let describe_basket = |row: usize| {
            // A shard's rows are partial baskets without ids.
            let basket = if self.root_mask.is_some() {
                "a basket".to_owned()
            } else {
                format!("basket {}", baskets.id(row))
            };
            format!("{basket} contains {} items", format_thousands(rows[row].len() as u128))
        };
        // All rows of a table have the same length, so no single row is the cause.
        if let Some((row, _)) = self.find_basket_over_limit().filter(|_| !baskets.features().is_table) {
            return format!(
                "{}, and at this support all its subsets are frequent; set ⟦max_basket_size⟧ to exclude such baskets",
                describe_basket(row)
            );
        }
        let cause =
            format!("too many itemsets occur in {} or more baskets", format_thousands(self.min_count.into()));
        let longest_row = (0..rows.len()).max_by_key(|&row| rows[row].len());
        let mut row_lengths: Vec<usize> = rows.iter().map(<[u32]>::len).collect();
        match longest_row {
            Some(row) if rows[row].len() > 25.max(5 * *row_lengths.select_nth_unstable(rows.len() / 2).1) => {
                format!("{cause} ({}; set ⟦max_basket_size⟧ to exclude such baskets)", describe_basket(row))
            }
            _ => cause,
        }
    }

    /// Suggests a minimum support within the limit, by geometric bisection. `probe_limit` bounds the cost of
    /// each probe.
    fn suggest_min_support(&self) -> Result<String> {
        let (probe_limit, basket_count) = (self.limit.min(5_000_000), self.baskets.total());
        let is_within_limit = |min_count| {
            Ok::<_, Error>(
                Self { limit: probe_limit, ..self.with_min_count(min_count) }.count_results()?.is_some(),
            )
        };
        let (mut infeasible_count, mut feasible_count) = (self.min_count, basket_count + 1);
        while feasible_count - infeasible_count > 1.max(infeasible_count / 8) {
            let midpoint = ((f64::from(infeasible_count) * f64::from(feasible_count)).sqrt() as u32)
                .clamp(infeasible_count + 1, feasible_count - 1);
            if is_within_limit(midpoint)? { feasible_count = midpoint } else { infeasible_count = midpoint }
        }
        let max_length_hint =
            if *self.counter.lengths.end() > 2 { ", or set a lower ⟦max_length⟧" } else { "" };
        Ok(if feasible_count > basket_count {
            format!("No minimum support is within the limit: raise ⟦max_results⟧{max_length_hint}")
        } else {
            format!("Try ⟦min_support={feasible_count}⟧, which is within the limit{max_length_hint}")
        })
    }
}
