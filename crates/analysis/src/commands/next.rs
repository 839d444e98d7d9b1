//! The `next` command: sequential rules from one visit to the same customer's next visit.

use basketry::{DatasetFeatures, Error, Result, RuleOptions, Rules, VisitTransitions};
use basketry_io::{ColumnChoice, message};
use rayon::prelude::*;

use crate::groups::{Grouped, ResultLimit};
use crate::summary::{
    describe_non_products, describe_pairs_only, describe_result_count, describe_rule_settings, describe_test,
};
use crate::view::View;
use crate::{Outcome, RuleTable};

impl View {
    /// Mines rules from a visit to the next one, or to any visit within `days`. Requires a time column.
    /// A transition belongs to the group and the adjustment stratum of its antecedent visit.
    pub fn next(&self, days: Option<f64>, options: &RuleOptions) -> Result<Outcome<RuleTable>> {
        let times = self.get_visit_times("next")?;
        if let Some(days) = days.filter(|&days| days.is_nan() || days <= 0.) {
            return Err(Error::usage(format!("⟦days⟧ must be above 0 (got {days})")));
        }
        if self.dataset.load_report.options.adjust_for.contains(&ColumnChoice::NoColumn) {
            return Err(Error::usage(
                "next does not support ⟦adjust_for=none⟧: its test compares each customer with their own usual \
                 rate, and never adjusts for basket size. The lift column is unadjusted",
            ));
        }
        let options = &self.resolve_options(options).without_non_products();
        let visits = self.baskets().build_visit_transitions(&self.group_visits("next")?, days)?;
        let (rules, median_lags) = self.mine_transitions(&visits, options)?.unzip();

        let mut settings = describe_rule_settings(options, &rules);
        let unit = if times.has_dates {
            message!("days")
        } else {
            message!("units of '{column}'", column = &times.title)
        };
        settings.push(days.map_or(message!("to the next visit"), |days| {
            message!("to any visit within {days} {unit}", days, unit)
        }));

        let visit_clause =
            message!(" in {visit_count:visit} with a later one", visit_count = visits.transitions.total());
        let findings = [
            self.describe_missing_times(),
            Some(describe_result_count(&rules, rules.sum_counts(Rules::len), "rule", Some(visit_clause))),
            describe_pairs_only(&rules),
            describe_test(&rules, options.alpha),
            describe_non_products(self.baskets().items(), options),
        ];
        let mut table = RuleTable::new(
            rules,
            options,
            DatasetFeatures { has_customers: true, ..DatasetFeatures::default() },
        );
        table.median_lags = Some(median_lags.into());
        let mut outcome = self.build_outcome(settings, findings.into_iter().flatten().collect(), table);
        outcome.metadata.uses_statistics = true;
        Ok(outcome)
    }

    /// Mines the rules of each group of `visits`, with their median lags. The groups divide the transitions
    /// and not the baskets, so that a visit keeps a successor in another group.
    fn mine_transitions(
        &self,
        visits: &VisitTransitions,
        options: &RuleOptions,
    ) -> Result<Grouped<(Rules, Vec<f64>)>> {
        options.min_support.map(|support| support.to_min_count(visits.transitions.total())).transpose()?;
        options
            .lhs
            .iter()
            .chain(&options.rhs)
            .try_for_each(|name| self.baskets().items().find(name).map(drop))?;
        let (options, result_limit) =
            (&self.split_alpha_across_groups(options), ResultLimit::new(options.max_results));
        let mine_group = |visits: &VisitTransitions| {
            if options
                .min_support
                .is_some_and(|support| support.to_min_count(visits.transitions.total()).is_err())
            {
                return Ok(None);
            }
            let rules = result_limit.run_within_limit(|| visits.transitions.rules(options), Rules::len)?;
            Ok(rules.map(|rules| {
                let rule_indices = (0..rules.len()).into_par_iter();
                let median_lags =
                    rule_indices.map(|index| visits.compute_median_lag(rules.get(index))).collect();
                (rules, median_lags)
            }))
        };
        let groups = self.dataset.groups.as_ref().map(|groups| visits.map_labels(groups));
        let results =
            Grouped::from_labels(self.baskets().items().clone(), groups.as_ref(), |group| match group {
                Some((_, transition_indices)) => mine_group(&visits.select_transitions(transition_indices)?),
                None => mine_group(visits),
            })?;
        result_limit.check_limit().map(|()| results)
    }
}
