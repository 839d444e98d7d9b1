//! The design effect of repeat customers on an item's rate in one group, relative to the other groups.
//!
//! A customer's residual is their count of the item minus what their baskets' sizes predict. Unlike Kish's formula,
//! this does not mistake frequent shoppers for loyal buyers.

use super::strata::Strata;
use crate::{CsrArray, Labels};

/// The sums that all items share. A basket's exposure is its size, or 1 if sizes are not stratified.
pub struct GroupClustering<'a> {
    strata: &'a Strata<'a>,
    groups: &'a Labels,
    customer_codes: &'a [u32],
    /// The groups of each customer's baskets, ascending, with the exposure in each as `group_exposures`.
    customer_groups: CsrArray,
    group_exposures: Vec<f64>,
    customer_exposures: Vec<f64>,
    total_exposure: f64,
    /// The sums of the squared exposures of customers, and of baskets.
    customer_square_sum: f64,
    basket_square_sum: f64,
    group_fractions: Vec<f64>,
    /// 0 if each customer's baskets fall into the group independently, and about 1 if they all do or none does.
    group_correlations: Vec<f64>,
}

/// The sums of one item. Per-thread scratch space.
#[derive(Default)]
pub struct ItemClustering {
    /// The `(customer, group, weight)` of each of the item's baskets.
    purchases: Vec<(u32, u32, u32)>,
    /// For each group, Σ x² and Σ x·t over the item's buyers, with residuals x in the group and t in all groups.
    group_sums: Vec<[f64; 2]>,
    buyer_square_sum: f64,
    count: f64,
    design_effect: f64,
}

fn get_exposure(strata: &Strata, row: u32) -> f64 {
    if strata.is_size_stratified { strata.get_size(row).into() } else { 1. }
}

/// Σ (x − f·t)², from Σ x², Σ x·t and Σ t².
fn sum_squared_deviations([square_sum, cross_sum]: [f64; 2], total_square_sum: f64, fraction: f64) -> f64 {
    square_sum - 2. * fraction * cross_sum + fraction * fraction * total_square_sum
}

impl<'a> GroupClustering<'a> {
    /// Returns `None` if the baskets have no customers.
    pub fn new(strata: &'a Strata, groups: &'a Labels) -> Option<Self> {
        let customers = strata.baskets.design().customers.as_ref()?;
        let rows_by_customer =
            CsrArray::from_pairs(customers.unit_count(), customers.codes.iter().copied().zip(0..));
        let group_count = groups.names.len();
        let (mut customer_groups, mut group_exposures, mut customer_exposures) =
            (CsrArray::default(), Vec::new(), Vec::new());
        let (mut group_totals, mut basket_squares) = (vec![0.; group_count], vec![0.; group_count]);
        let mut customer_sums = vec![[0.; 2]; group_count];
        for rows in rows_by_customer.iter() {
            let mut entries = Vec::from_iter(rows.iter().map(|&row| {
                let (group, exposure) = (groups.codes[row as usize], get_exposure(strata, row));
                let weighted_exposure = f64::from(strata.get_weight(row)) * exposure;
                basket_squares[group as usize] += weighted_exposure * exposure;
                (group, weighted_exposure)
            }));
            entries.sort_unstable_by_key(|entry| entry.0);
            entries.dedup_by(|next, first| (next.0 == first.0).then(|| first.1 += next.1).is_some());
            let total: f64 = entries.iter().map(|entry| entry.1).sum();
            for &(group, exposure) in &entries {
                let sums = &mut customer_sums[group as usize];
                *sums = [sums[0] + exposure * exposure, sums[1] + exposure * total];
                group_totals[group as usize] += exposure;
                group_exposures.push(exposure);
            }
            customer_groups.push(&Vec::from_iter(entries.iter().map(|entry| entry.0)));
            customer_exposures.push(total);
        }
        let (total_exposure, basket_square_sum) =
            (group_totals.iter().sum::<f64>(), basket_squares.iter().sum::<f64>());
        let customer_square_sum = customer_exposures.iter().map(|exposure| exposure * exposure).sum::<f64>();
        let group_fractions = Vec::from_iter(group_totals.iter().map(|total| total / total_exposure));
        let compute_correlation = |group: usize| {
            let design_effect =
                sum_squared_deviations(customer_sums[group], customer_square_sum, group_fractions[group])
                    / sum_squared_deviations(
                        [basket_squares[group]; 2],
                        basket_square_sum,
                        group_fractions[group],
                    );
            let correlation = (design_effect - 1.) / (customer_square_sum / basket_square_sum - 1.);
            if correlation.is_finite() { correlation.max(0.) } else { 0. }
        };
        Some(Self {
            strata,
            groups,
            customer_codes: &customers.codes,
            customer_groups,
            group_exposures,
            customer_exposures,
            total_exposure,
            customer_square_sum,
            basket_square_sum,
            group_correlations: (0..group_count).map(compute_correlation).collect(),
            group_fractions,
        })
    }

    /// Overwrites `item` with the sums of the item that is in `rows`.
    pub fn load_item(&self, rows: &[u32], item: &mut ItemClustering) {
        let (mut count, mut own_exposure) = (0., 0.);
        item.purchases.clear();
        item.purchases.extend(rows.iter().map(|&row| {
            let weight = self.strata.get_weight(row);
            count += f64::from(weight);
            own_exposure += f64::from(weight) * get_exposure(self.strata, row);
            (self.customer_codes[row as usize], self.groups.codes[row as usize], weight)
        }));
        item.purchases.sort_unstable();
        item.group_sums.clear();
        item.group_sums.resize(self.group_fractions.len(), [0.; 2]);
        let (rate, mut buyer_square_sum, mut buyer_exposure_squares) = (count / self.total_exposure, 0., 0.);
        let sum_weights =
            |purchases: &[(u32, u32, u32)]| purchases.iter().map(|entry| f64::from(entry.2)).sum::<f64>();
        for mut purchases in item.purchases.chunk_by(|a, b| a.0 == b.0) {
            let customer = purchases[0].0 as usize;
            let residual = sum_weights(purchases) - rate * self.customer_exposures[customer];
            buyer_square_sum += residual * residual;
            buyer_exposure_squares += self.customer_exposures[customer].powi(2);
            let exposures = &self.group_exposures[self.customer_groups.span(customer)];
            for (&group, exposure) in self.customer_groups[customer].iter().zip(exposures) {
                let group_purchases;
                (group_purchases, purchases) =
                    purchases.split_at(purchases.partition_point(|entry| entry.1 == group));
                let (group_residual, sums) =
                    (sum_weights(group_purchases) - rate * exposure, &mut item.group_sums[group as usize]);
                *sums = [sums[0] + group_residual * group_residual, sums[1] + group_residual * residual];
            }
        }
        let customer_variance =
            buyer_square_sum + rate * rate * (self.customer_square_sum - buyer_exposure_squares);
        let basket_variance = count - 2. * rate * own_exposure + rate * rate * self.basket_square_sum;
        (item.count, item.buyer_square_sum, item.design_effect) =
            (count, buyer_square_sum, customer_variance / basket_variance);
    }

    /// The larger of two estimates for the `group` that has `group_count` of the item's baskets. Moulton's (1986) pools
    /// all customers, so it suits a small group. The sandwich estimate over the buyers sees one heavy buyer in the
    /// group. `support` is the item's fraction of all baskets.
    pub fn compute_design_effect(
        &self,
        item: &ItemClustering,
        group: usize,
        group_count: f64,
        support: f64,
    ) -> f64 {
        let fraction = self.group_fractions[group];
        let pooled_effect = 1. + (item.design_effect - 1.) * self.group_correlations[group];
        let sandwich_effect = sum_squared_deviations(item.group_sums[group], item.buyer_square_sum, fraction)
            / (sum_squared_deviations([group_count; 2], item.count, fraction) * (1. - support));
        [pooled_effect, sandwich_effect].into_iter().filter(|effect| effect.is_finite()).fold(1., f64::max)
    }
}
