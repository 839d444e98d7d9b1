//! Assigns baskets to strata by adjustment labels and basket size.

use foldhash::HashMap;

use super::size_strata;
use crate::{Baskets, Confounder, UnitKind};

/// Sparse basket counts of one item: `(stratum, count)` for each stratum with a nonzero count.
pub type StratumCounts = Vec<(usize, f64)>;

/// The inputs to a basket's stratum that do not depend on the antecedent.
#[derive(Clone, Copy)]
struct StratumKey {
    /// Index of the first stratum of the basket's group.
    offset: u32,
    size: u32,
    /// The frequency weight, or 0 for a basket of a bulk account.
    weight: u32,
}

/// A stratum is a group and a band of basket size, excluding antecedent items. A group is a combination of the
/// adjustment labels and of whether the basket is anonymous.
pub struct Strata<'a> {
    pub baskets: &'a Baskets,
    pub is_size_stratified: bool,
    /// Whether anonymous baskets are a separate group.
    is_anonymity_stratified: bool,
    /// Whether some baskets belong to a bulk account, and so to no stratum.
    pub has_bulk_accounts: bool,
    /// The confounders that are not among the groups' variables.
    pub confounders: &'a [Confounder],
    band_by_size: Vec<u32>,
    row_keys: Vec<StratumKey>,
    /// Number of baskets per stratum for an empty antecedent.
    pub basket_counts: Vec<u32>,
}

impl<'a> Strata<'a> {
    pub fn new(baskets: &'a Baskets) -> Self {
        let (rows, adjustment) = (baskets.rows(), baskets.adjustment());
        let mut size_counts = vec![0; rows.iter().map(<[u32]>::len).max().unwrap_or(0) + 1];
        (0..rows.len()).for_each(|row| size_counts[baskets.basket_size(row)] += baskets.weight(row as u32));
        let is_size_stratified = !adjustment.should_ignore_size
            && size_strata::is_overdispersed(
                &baskets.item_counts()[..baskets.items().product_count()],
                &size_counts,
            );
        let band_by_size = size_strata::compute_bands(size_counts.len(), is_size_stratified);

        let design = baskets.design();
        let has_kind =
            |kind| design.customers.as_ref().is_some_and(|customers| customers.kinds.contains(&kind));
        let is_kind = |row: usize, kind| {
            design.customers.as_ref().is_some_and(|customers| customers.get_kind(row as u32) == kind)
        };
        // A table has few covariates and no seasons to model, and a survey's test has no expected count to scale.
        let is_study = design.table.is_some() || design.is_survey();
        let (stratified_confounders, confounders) =
            adjustment.confounders.split_at(if is_study { adjustment.confounders.len() } else { 0 });
        let has_bulk_accounts = !is_study && has_kind(UnitKind::Bulk);
        let is_anonymity_stratified =
            !adjustment.should_ignore_size && has_kind(UnitKind::Anonymous) && has_kind(UnitKind::Identified);
        let mut groups = Vec::from_iter(
            (0..rows.len())
                .map(|row| u32::from(is_anonymity_stratified && is_kind(row, UnitKind::Anonymous))),
        );
        let mut group_count = 1 + usize::from(is_anonymity_stratified);
        let label_codes = adjustment.labels.iter().map(|labels| &labels.codes);
        for codes in label_codes.chain(stratified_confounders.iter().map(|confounder| &confounder.codes)) {
            let mut group_ids = HashMap::default();
            for (group, &code) in groups.iter_mut().zip(codes) {
                let next_id = group_ids.len() as u32;
                *group = *group_ids.entry((*group, code)).or_insert(next_id);
            }
            group_count = group_ids.len();
        }
        // A group has bands only up to its largest basket, so the stratum count is bounded by the input size.
        let mut group_offsets = vec![0; group_count + 1];
        for (row, &group) in groups.iter().enumerate() {
            let band_count = &mut group_offsets[group as usize + 1];
            *band_count = (band_by_size[baskets.basket_size(row)] + 1).max(*band_count);
        }
        (0..group_count).for_each(|group| group_offsets[group + 1] += group_offsets[group]);
        let build_key = |(row, &group): (usize, &u32)| StratumKey {
            offset: group_offsets[group as usize],
            size: baskets.basket_size(row) as u32,
            weight: if has_bulk_accounts && is_kind(row, UnitKind::Bulk) {
                0
            } else {
                baskets.weight(row as u32)
            },
        };
        let row_keys = groups.iter().enumerate().map(build_key).collect();

        let basket_counts = vec![0; group_offsets[group_count] as usize];
        let mut strata = Self {
            baskets,
            is_size_stratified,
            is_anonymity_stratified,
            has_bulk_accounts,
            confounders,
            band_by_size,
            row_keys,
            basket_counts,
        };
        for row in 0..rows.len() as u32 {
            let stratum = strata.get_stratum(row, 0);
            strata.basket_counts[stratum as usize] += strata.get_weight(row);
        }
        strata
    }

    /// Whether the test's only table is that of the search's counts.
    pub fn is_trivial(&self) -> bool {
        self.basket_counts.len() == 1 && !self.has_bulk_accounts
    }

    /// The number of baskets that `row` represents in the test.
    #[inline]
    pub fn get_weight(&self, row: u32) -> u32 {
        self.row_keys[row as usize].weight
    }

    #[inline]
    pub fn get_size(&self, row: u32) -> u32 {
        self.row_keys[row as usize].size
    }

    /// Counts `rows` by their stratum when each contains `lhs_item_count` antecedent items.
    pub fn count_by_stratum(&self, rows: &[u32], lhs_item_count: usize) -> StratumCounts {
        let entries = rows
            .iter()
            .map(|&row| (self.get_stratum(row, lhs_item_count) as usize, f64::from(self.get_weight(row))));
        let mut counts = StratumCounts::new();
        if rows.len() < self.basket_counts.len() {
            counts.extend(entries);
            counts.sort_unstable_by_key(|entry| entry.0);
            counts.dedup_by(|next, first| (next.0 == first.0).then(|| first.1 += next.1).is_some());
        } else {
            counts.extend((0..self.basket_counts.len()).map(|stratum| (stratum, 0.)));
            entries.for_each(|(stratum, weight)| counts[stratum].1 += weight);
        }
        counts.retain(|entry| entry.1 > 0.);
        counts
    }

    /// The stratum of `row` when it contains `lhs_item_count` antecedent items.
    #[inline]
    pub fn get_stratum(&self, row: u32, lhs_item_count: usize) -> u32 {
        let key = self.row_keys[row as usize];
        key.offset + self.band_by_size[(key.size as usize).saturating_sub(lhs_item_count)]
    }

    /// Adds `rows`, which contain an itemset of `item_count` items, to the `columns` of that itemset's cache
    /// entry.
    pub fn accumulate_counts(&self, rows: &[u32], item_count: usize, columns: &mut [u32]) {
        let column_len = columns.len() / (item_count + 1);
        for &row in rows {
            let StratumKey { offset, size, weight } = self.row_keys[row as usize];
            let mut index = offset as usize;
            for lhs_item_count in 0..=item_count {
                columns
                    [index + self.band_by_size[(size as usize).saturating_sub(lhs_item_count)] as usize] +=
                    weight;
                index += column_len;
            }
        }
    }

    /// Display names of the variables that the test adjusts for, with the `confounders` at `confounder_indices`.
    pub fn adjustment_names(&self, confounder_indices: impl Iterator<Item = usize>) -> Vec<String> {
        let adjustment = self.baskets.adjustment();
        let confounder_indices =
            (0..adjustment.confounders.len() - self.confounders.len()).chain(confounder_indices);
        let labels = (adjustment.labels.iter().map(|labels| labels.title.clone()))
            .chain(confounder_indices.map(|index| adjustment.confounders[index].title.clone()))
            .chain(self.is_anonymity_stratified.then(|| "anonymous baskets".to_owned()));
        let customer_adjustment =
            self.baskets.design().customers.iter().map(|_| "repeat customers".to_owned());
        self.is_size_stratified
            .then(|| size_strata::ADJUSTMENT_NAME.to_owned())
            .into_iter()
            .chain(labels)
            .chain(customer_adjustment)
            .collect()
    }
}
