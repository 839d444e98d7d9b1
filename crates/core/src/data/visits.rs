//! Each customer's visits, in time order.

use std::ops::Range;

use rayon::prelude::*;

use crate::{Baskets, CsrArray, Error, Item, Result, UnitKind};

/// The visits of all customers, ordered by customer and then by time.
#[derive(Clone, Debug)]
pub struct Visits {
    /// The baskets of each visit, in time order.
    pub(crate) rows: CsrArray,
    /// The distinct items of each visit.
    pub(crate) items: CsrArray,
    /// The time of each visit's first basket.
    pub(crate) times: Vec<f64>,
    /// The visits of each identified customer. An anonymous basket is a visit that is in no history.
    pub(crate) histories: Vec<Range<usize>>,
}

impl Visits {
    /// The first basket of `visit`.
    pub(crate) fn get_first_row(&self, visit: usize) -> u32 {
        self.rows[visit][0]
    }

    /// The number of identified customers that have a visit.
    pub fn customer_count(&self) -> usize {
        self.histories.len()
    }

    /// Returns an error unless some customer has two visits.
    pub(crate) fn check_repeat_visits(&self, baskets: &Baskets) -> Result<()> {
        if self.histories.iter().any(|history| history.len() > 1) {
            return Ok(());
        }
        let column = baskets.design().customers.as_ref().map_or("", |customers| &customers.title);
        Err(Error::data(format!("no customer in '{column}' has visits at two different times")))
    }
}

impl Baskets {
    /// Groups the baskets into visits. A visit is a run of one customer's baskets, each at the same time as the one
    /// before or less than `max_gap` after it. A basket whose element of `times` is NaN is in no visit.
    pub fn group_visits(&self, times: &[f64], max_gap: f64) -> Result<Visits> {
        let customers = (self.design().customers.as_ref())
            .ok_or_else(|| Error::usage("visits require a customer column: set ⟦customer⟧"))?;
        self.check_row_count("times", times.len())?;
        let timed_rows = (0..times.len()).filter(|&row| !times[row].is_nan());
        let mut keys = Vec::from_iter(timed_rows.map(|row| (customers.codes[row], times[row], row as u32)));
        keys.par_sort_by(|a, b| a.0.cmp(&b.0).then(a.1.total_cmp(&b.1)));

        let (rows, items, times, histories) = Default::default();
        let mut visits = Visits { rows, items, times, histories };
        let (mut last_visits, mut visit_rows, mut visit_items) =
            (vec![u32::MAX; self.items().len()], Vec::new(), Vec::<Item>::new());
        visits.items.reserve(keys.len(), self.rows().values().len())?;
        for customer_keys in keys.chunk_by(|a, b| a.0 == b.0) {
            let first_visit = visits.times.len();
            for visit_keys in customer_keys.chunk_by(|a, b| a.1 == b.1 || b.1 - a.1 < max_gap) {
                let visit = visits.times.len() as u32;
                visit_rows.clear();
                visit_rows.extend(visit_keys.iter().map(|key| key.2));
                if let [row] = visit_rows[..] {
                    visits.items.push(&self.rows()[row as usize]);
                } else {
                    let is_new =
                        |&item: &Item| std::mem::replace(&mut last_visits[item as usize], visit) != visit;
                    visit_items.clear();
                    visit_items.extend(
                        visit_rows.iter().flat_map(|&row| &self.rows()[row as usize]).copied().filter(is_new),
                    );
                    visits.items.push(&visit_items);
                }
                visits.rows.push(&visit_rows);
                visits.times.push(visit_keys[0].1);
            }
            if customers.get_kind(customer_keys[0].2) != UnitKind::Anonymous {
                visits.histories.push(first_visit..visits.times.len());
            }
        }
        Ok(visits)
    }
}
