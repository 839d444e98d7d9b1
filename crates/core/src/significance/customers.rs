//! Design effects for repeat customers: baskets are clustered by customer, which reduces the effective sample
//! size.

use super::simd_f64::TableColumns;
use crate::{Baskets, CsrArray, Item, Labels, UnitKind};

/// Minimum number of distinct customers for an association. A rule with fewer could also identify an
/// individual.
pub const MIN_CUSTOMERS: u32 = 3;

/// Cluster statistics of a set of baskets.
#[derive(Clone, Copy)]
pub struct CustomerStats {
    /// Each anonymous basket counts as a customer.
    pub customer_count: u32,
    pub anonymous_count: u32,
    /// Kish's design effect Σn² / Σn, where n is the number of baskets per customer, without bulk accounts.
    pub design_effect: f64,
}

/// Per-thread scratch space: a basket count per customer.
#[derive(Default)]
pub struct CustomerCounter(Vec<u32>);

impl CustomerCounter {
    /// Computes the statistics of the baskets that contain all of `items`.
    pub fn compute_itemset_stats(&mut self, baskets: &Baskets, items: &[Item]) -> CustomerStats {
        self.compute_row_stats(baskets, &baskets.rows_containing(items))
    }

    pub fn compute_row_stats(&mut self, baskets: &Baskets, rows: &[u32]) -> CustomerStats {
        let Some(customers) = &baskets.design().customers else {
            return CustomerStats {
                customer_count: rows.iter().map(|&row| baskets.weight(row)).sum(),
                anonymous_count: 0,
                design_effect: 1.,
            };
        };
        self.0.resize(customers.unit_count(), 0);

        let get_customer_index = |row: u32| customers.codes[row as usize] as usize;
        rows.iter().for_each(|&row| self.0[get_customer_index(row)] += baskets.weight(row));
        let (mut customer_count, mut anonymous_count, mut basket_count, mut sum_of_squares) = (0, 0, 0, 0);
        for customer_index in rows.iter().map(|&row| get_customer_index(row)) {
            let (own_count, kind) =
                (std::mem::take(&mut self.0[customer_index]), customers.kinds[customer_index]);
            customer_count += u32::from(own_count > 0);
            anonymous_count += u32::from((own_count > 0) & (kind == UnitKind::Anonymous));
            let tested_count = u64::from(own_count) * u64::from(kind != UnitKind::Bulk);
            (basket_count, sum_of_squares) =
                (basket_count + tested_count, sum_of_squares + tested_count * tested_count);
        }
        CustomerStats {
            customer_count,
            anonymous_count,
            design_effect: if basket_count == 0 { 1. } else { sum_of_squares as f64 / basket_count as f64 },
        }
    }

    /// Computes the statistics of each group's subset of `rows`. The design effect is that of the subset's
    /// size relative to `group_fractions`: 1 if customers are distributed evenly over groups, and Kish's if
    /// each is in only one group.
    pub fn compute_group_stats(
        &mut self,
        baskets: &Baskets,
        rows: &[u32],
        groups: &Labels,
        group_fractions: &[f64],
    ) -> Vec<CustomerStats> {
        let rows_by_group = CsrArray::from_pairs(
            group_fractions.len(),
            rows.iter().map(|&row| (groups.codes[row as usize], row)),
        );
        let (overall_stats, group_stats) = (
            self.compute_row_stats(baskets, rows),
            Vec::from_iter(
                rows_by_group.iter().map(|group_rows| self.compute_row_stats(baskets, group_rows)),
            ),
        );
        let Some(customers) = &baskets.design().customers else { return group_stats };
        let get_customer_index = |row: u32| customers.codes[row as usize] as usize;
        let get_weight =
            |row: u32| baskets.weight(row) * u32::from(customers.get_kind(row) != UnitKind::Bulk);
        rows.iter().for_each(|&row| self.0[get_customer_index(row)] += get_weight(row));
        let count_baskets = |rows: &[u32]| rows.iter().map(|&row| f64::from(get_weight(row))).sum::<f64>();
        let total_count = count_baskets(rows);
        let adjust_group_stats = |((group_rows, stats), &fraction): ((&[u32], CustomerStats), &f64)| {
            let cross_product: f64 = group_rows
                .iter()
                .map(|&row| f64::from(baskets.weight(row)) * f64::from(self.0[get_customer_index(row)]))
                .sum();
            let sum_squared_deviations = |group_squares: f64, cross_product: f64, total_squares: f64| {
                group_squares - 2. * fraction * cross_product + fraction * fraction * total_squares
            };
            let group_basket_count = count_baskets(group_rows);
            CustomerStats {
                design_effect: (sum_squared_deviations(
                    stats.design_effect * group_basket_count,
                    cross_product,
                    overall_stats.design_effect * total_count,
                ) / sum_squared_deviations(
                    group_basket_count,
                    group_basket_count,
                    total_count,
                ))
                .max(1.),
                ..stats
            }
        };
        let adjusted_stats =
            rows_by_group.iter().zip(group_stats).zip(group_fractions).map(adjust_group_stats).collect();
        rows.iter().for_each(|&row| self.0[get_customer_index(row)] = 0);
        adjusted_stats
    }
}

/// The design effect for a negative association, where the absent baskets have no customers to count. It is
/// large only if both `lhs_stats` and `rhs_stats` are clustered, relative to `overall_stats`.
pub fn compute_lower_tail_design_effect(
    lhs_stats: CustomerStats,
    rhs_stats: CustomerStats,
    overall_stats: CustomerStats,
) -> f64 {
    let interaction = if overall_stats.design_effect > 1. {
        (lhs_stats.design_effect - 1.) * (rhs_stats.design_effect - 1.) / (overall_stats.design_effect - 1.)
    } else {
        0.
    };
    1. + interaction.min(lhs_stats.design_effect.min(rhs_stats.design_effect) - 1.)
}

/// The design effect when each customer is a stratum. The expected count already includes each customer's
/// purchase rates, so this exceeds 1 only if the residuals are concentrated in few customers.
pub fn compute_within_customer_design_effect(
    [joint_counts, lhs_counts, rhs_counts, total_counts]: TableColumns,
) -> f64 {
    let (sum_of_squares, observed_sum) = (0..total_counts.len())
        .filter(|&stratum| lhs_counts[stratum] > 0)
        .fold((0., 0.), |(sum_of_squares, observed_sum), stratum| {
            let [observed, lhs_count, rhs_count, total_count] =
                [joint_counts, lhs_counts, rhs_counts, total_counts].map(|column| f64::from(column[stratum]));
            (
                sum_of_squares + (observed - lhs_count * rhs_count / total_count).powi(2),
                observed_sum + observed,
            )
        });
    f64::max(sum_of_squares / observed_sum, 1.)
}
