//! Sequential rules. A visit and its successors form one basket of current and next-visit items, and each
//! combination of a customer and the adjustment labels is a stratum.

use std::sync::Arc;

use crate::util::select::compute_median;
use crate::{
    Adjustment, Baskets, CsrArray, Design, Item, Items, Labels, Result, Rule, SamplingUnits, Visits,
};

/// Each customer's visits in time order, paired with the following visits.
#[derive(Debug)]
pub struct VisitTransitions {
    /// One basket per visit that has a later visit. Its [`rules`](Baskets::rules) have current items as
    /// antecedent and next-visit items as consequent.
    pub transitions: Baskets,
    /// The items of each visit, as next-visit item ids. `times` has the time of each visit.
    next_visit_items: Arc<CsrArray>,
    times: Arc<[f64]>,
    /// The first basket of each visit.
    first_rows: Arc<[u32]>,
    /// The index of the first visit of each transition.
    start_visits: Vec<usize>,
}

impl Baskets {
    /// Pairs each of `visits` with the same customer's next visit, or with all their visits in the following
    /// `time_window`. A transition has the covariates of the first basket of its antecedent visit.
    pub fn build_visit_transitions(
        &self,
        visits: &Visits,
        time_window: Option<f64>,
    ) -> Result<VisitTransitions> {
        visits.check_repeat_visits(self)?;
        let (items, item_pairs) = self.items().with_lagged_items();
        let [current_visit_items, next_visit_items]: [CsrArray; 2] = [0, 1].map(|side| {
            let (mut visit_items, offsets) = visits.items.clone().into_parts();
            visit_items.iter_mut().for_each(|item| *item = item_pairs[*item as usize][side]);
            CsrArray::from_parts(visit_items, offsets)
        });
        let starts = visits
            .histories
            .iter()
            .flat_map(|history| (history.start..history.end - 1).map(|start| (start, history.end)));
        let (mut transitions, start_visits) =
            (CsrArray::default(), Vec::from_iter(starts.clone().map(|entry| entry.0)));
        for (start, history_end) in starts {
            let is_in_window = |&visit_index: &usize| {
                time_window.map_or(visit_index == start + 1, |window| {
                    visits.times[visit_index] - visits.times[start] <= window + 1e-9
                })
            };
            let following_items = (start + 1..history_end)
                .take_while(is_in_window)
                .flat_map(|visit_index| &next_visit_items[visit_index]);
            let mut transition =
                Vec::from_iter(current_visit_items[start].iter().chain(following_items).copied());
            transition.sort_unstable();
            transition.dedup();
            transitions.reserve(1, transition.len())?;
            transitions.push(&transition);
        }
        let first_rows: Arc<[u32]> = visits.rows.iter().map(|rows| rows[0]).collect();
        let start_rows = Vec::from_iter(start_visits.iter().map(|&visit_index| first_rows[visit_index]));
        let units = self.design().customers.as_ref().map(|customers| customers.select_rows(&start_rows));
        let strata = units.iter().map(|units| Labels {
            title: "each customer's usual rate".to_owned(),
            names: Arc::new(std::iter::repeat_n("", units.unit_count()).collect()),
            codes: units.codes.clone(),
        });
        let mut adjustment =
            Adjustment { should_ignore_size: true, ..self.adjustment().select_rows(&start_rows) };
        adjustment.labels.splice(..0, strata);
        Ok(VisitTransitions {
            transitions: build_transition_baskets(items, transitions, adjustment, units)?,
            next_visit_items: next_visit_items.into(),
            times: visits.times[..].into(),
            first_rows,
            start_visits,
        })
    }
}

fn build_transition_baskets(
    items: Items,
    rows: CsrArray,
    adjustment: Adjustment,
    customers: Option<SamplingUnits>,
) -> Result<Baskets> {
    let identity_map = Vec::from_iter(0..items.len() as Item);
    Baskets::from_codes(items, &identity_map, rows, None)?
        .with_adjustment(adjustment)?
        .with_design(Design { customers, ..Design::default() })
}

impl VisitTransitions {
    /// Maps `labels` of the baskets to labels of the transitions, by each transition's antecedent visit.
    pub fn map_labels(&self, labels: &Labels) -> Labels {
        labels.select_rows(&Vec::from_iter(self.start_visits.iter().map(|&visit| self.first_rows[visit])))
    }

    /// Returns the transitions at `indices`, with the same successors. The item dictionary stays complete,
    /// because it pairs each item with its next-visit copy.
    pub fn select_transitions(&self, indices: &[u32]) -> Result<Self> {
        let source = &self.transitions;
        let transitions = build_transition_baskets(
            Items::clone(source.items()),
            indices.iter().map(|&index| &source.rows()[index as usize]).collect(),
            source.adjustment().select_rows(indices),
            source.design().customers.as_ref().map(|customers| customers.select_rows(indices)),
        )?;
        Ok(Self {
            transitions,
            next_visit_items: self.next_visit_items.clone(),
            times: self.times.clone(),
            first_rows: self.first_rows.clone(),
            start_visits: indices.iter().map(|&index| self.start_visits[index as usize]).collect(),
        })
    }

    /// For a `rule` mined from `transitions`, returns the median time from the antecedent's visit until all
    /// consequent items have been bought.
    pub fn compute_median_lag(&self, rule: Rule) -> f64 {
        let compute_lag = |&transition_index: &u32| {
            let start = self.start_visits[transition_index as usize];
            let purchase_visits = rule.rhs().iter().filter_map(|item| {
                (start + 1..self.next_visit_items.len())
                    .find(|&visit_index| self.next_visit_items[visit_index].contains(item))
            });
            self.times[purchase_visits.max().unwrap_or(start)] - self.times[start]
        };
        let mut lags = Vec::from_iter(
            self.transitions.rows_containing(&[rule.lhs(), rule.rhs()].concat()).iter().map(compute_lag),
        );
        compute_median(&mut lags)
    }
}
