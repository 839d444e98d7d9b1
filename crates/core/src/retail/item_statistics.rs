//! Descriptive statistics of each item: its baskets, its repeat purchases and its money.

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::util::select::compute_median;
use crate::{Baskets, CsrArray, Item, Labels, Result, UnitKind, Visits, job};

/// The statistics of one item in one group. A field that the data cannot give is NaN.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct ItemStatistics {
    /// The item.
    pub item: Item,
    /// The number of baskets that contain the item.
    pub count: u32,
    /// Their fraction of the group's baskets, with any survey weights.
    pub support: f64,
    /// The mean number of distinct items in those baskets, including this one.
    pub mean_basket_size: f64,
    /// The number of identified customers who bought the item.
    pub customer_count: u32,
    /// The fraction of those customers who bought it on two visits or more.
    pub repeat_rate: f64,
    /// The median time between a customer's successive visits with the item.
    pub median_interval: f64,
    /// The sum of the item's lines.
    pub value: f64,
    /// The sum of all other lines in its baskets.
    pub attached_value: f64,
}

impl ItemStatistics {
    /// The statistics of an `item` that is in no basket.
    pub fn new(item: Item) -> Self {
        Sums::default().to_statistics(item, 1., f64::NAN)
    }
}

#[derive(Clone, Copy, Default)]
struct Sums {
    count: u32,
    customer_count: u32,
    repeat_customer_count: u32,
    /// The 1-based ids of the last customer who bought the item, of the last who repeated it, and of the last visit.
    last_customer: u32,
    last_repeat_customer: u32,
    last_visit: u32,
    weight: f64,
    size: f64,
    value: f64,
    attached_value: f64,
}

impl Sums {
    fn to_statistics(self, item: Item, total_weight: f64, median_interval: f64) -> ItemStatistics {
        ItemStatistics {
            item,
            count: self.count,
            support: self.weight / total_weight,
            mean_basket_size: self.size / self.weight,
            customer_count: self.customer_count,
            repeat_rate: f64::from(self.repeat_customer_count) / f64::from(self.customer_count),
            median_interval,
            value: self.value,
            attached_value: self.attached_value,
        }
    }
}

impl Baskets {
    /// Computes the statistics of the items in each of `groups`, or in all baskets, ordered by item. A basket that is
    /// not in `visits` is a visit with no time.
    pub fn describe_items(
        &self,
        groups: Option<&Labels>,
        visits: Option<&Visits>,
    ) -> Result<Vec<Vec<ItemStatistics>>> {
        let (row_count, customers) = (self.rows().len(), self.design().customers.as_ref());
        groups.map(|groups| self.check_row_count("groups", groups.codes.len())).transpose()?;
        let visit_times = visits.map_or(&[][..], |visits| &visits.times);
        let mut row_visits = Vec::from_iter((0..row_count).map(|row| (visit_times.len() + row) as u32));
        visits
            .iter()
            .flat_map(|visits| visits.rows.iter_pairs())
            .for_each(|(visit, row)| row_visits[row as usize] = visit);
        let get_time = |visit_id: u32| visit_times.get(visit_id as usize - 1).copied().unwrap_or(f64::NAN);
        let mut rows = Vec::from_iter((0..row_count as u32).filter(|&row| self.weight(row) > 0));
        if let Some(customers) = customers {
            rows.par_sort_by_key(|&row| (customers.codes[row as usize], row_visits[row as usize]));
        }
        let rows_by_group = CsrArray::from_pairs(
            groups.map_or(1, |groups| groups.names.len()),
            rows.iter().map(|&row| (groups.map_or(0, |groups| groups.codes[row as usize]), row)),
        );

        job::begin_phase("describing items", rows.len());
        let describe_group = |sums: &mut Vec<Sums>, group: usize| {
            let (mut items, mut intervals, mut total_weight) = (Vec::new(), Vec::new(), 0.);
            for &row in &rows_by_group[group] {
                let (weight, size) = (self.effective_weight(row), self.basket_size(row as usize));
                let values =
                    self.values().map_or(&[][..], |values| &values[self.rows().span(row as usize)][..size]);
                let (basket_value, frequency) = (values.iter().sum::<f64>(), self.weight(row));
                let customer = (customers.filter(|customers| customers.get_kind(row) != UnitKind::Anonymous))
                    .map(|customers| customers.codes[row as usize] + 1);
                let visit = row_visits[row as usize] + 1;
                total_weight += weight;
                for (position, &item) in self.rows()[row as usize][..size].iter().enumerate() {
                    let sums = &mut sums[item as usize];
                    items.extend((sums.count == 0).then_some(item));
                    sums.count += frequency;
                    sums.weight += weight;
                    sums.size += weight * size as f64;
                    if let Some(value) = values.get(position) {
                        sums.value += f64::from(frequency) * value;
                        sums.attached_value += f64::from(frequency) * (basket_value - value);
                    }
                    let Some(customer) = customer else { continue };
                    if sums.last_customer != customer {
                        sums.customer_count += 1;
                    } else if sums.last_visit != visit {
                        sums.repeat_customer_count += u32::from(sums.last_repeat_customer != customer);
                        sums.last_repeat_customer = customer;
                        let interval = get_time(visit) - get_time(sums.last_visit);
                        intervals.extend((!interval.is_nan()).then_some((item, interval)));
                    }
                    (sums.last_customer, sums.last_visit) = (customer, visit);
                }
            }
            items.sort_unstable();
            intervals.par_sort_unstable_by_key(|interval| interval.0);
            let (mut intervals, mut item_intervals) = (intervals.into_iter().peekable(), Vec::new());
            let statistics = items.into_iter().map(|item| {
                item_intervals.clear();
                item_intervals
                    .extend(std::iter::from_fn(|| Some(intervals.next_if(|entry| entry.0 == item)?.1)));
                std::mem::take(&mut sums[item as usize]).to_statistics(
                    item,
                    total_weight,
                    compute_median(&mut item_intervals),
                )
            });
            let statistics = statistics.collect();
            job::advance_progress(rows_by_group[group].len()).map(|()| statistics)
        };
        let group_indices = (0..rows_by_group.len()).into_par_iter().with_min_len(rows_by_group.len() / 16);
        group_indices.map_init(|| vec![Sums::default(); self.items().len()], describe_group).collect()
    }
}
