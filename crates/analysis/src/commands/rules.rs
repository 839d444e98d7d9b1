//! The `rules` command: all association rules that meet a minimum support, or the shortlist.

use basketry::internal::RuleScope;
use basketry::{Baskets, ErrorKind, Measure, MinSupport, Pairs, Result, RuleOptions, Rules, Sort};
use basketry_io::{AdjustmentSpec, Dataset, Diagnostic, LoadReport, diagnostic, message};

use crate::groups::Grouped;
use crate::metadata::ResultMetadata;
use crate::rule_families::classify_rules;
use crate::summary::{
    describe_dependent_columns, describe_inestimable_rules, describe_non_products, describe_pairs_only,
    describe_result_count, describe_rule_settings, describe_test,
};
use crate::view::View;
use crate::{Outcome, RuleTable};

/// Fewer rules between variants do not crowd out the others.
const MIN_NOTED_VARIANT_RULES: usize = 10;

impl View {
    /// Mines the association rules of each group.
    pub fn rules(&self, options: &RuleOptions) -> Result<Outcome<RuleTable>> {
        let options = &self.resolve_options(options);
        let mine_group = |baskets: &Baskets, options: &RuleOptions| {
            Ok(baskets.rules(options)?.with_overall_base_rates(baskets))
        };
        self.summarise_rules(self.mine_groups(options, mine_group, Rules::len)?, options, None)
    }

    /// Counts the rules of all groups.
    pub fn count_rules(&self, options: &RuleOptions) -> Result<u128> {
        self.mine_groups(options, Baskets::count_rules, |_| 0)?.checked_sum()
    }

    pub(super) fn summarise_rules(
        &self,
        rules: Grouped<Rules>,
        options: &RuleOptions,
        pair_selection: Option<Pairs>,
    ) -> Result<Outcome<RuleTable>> {
        let (settings, findings) = (
            describe_rule_settings(options, &rules),
            describe_rule_findings(&self.dataset, options, &rules, pair_selection)?,
        );
        let mut table = RuleTable::new(rules, options, self.baskets().features());
        table.pair_selection = pair_selection;
        Ok(self.build_rule_outcome(settings, findings, table))
    }
}

impl Outcome<RuleTable> {
    /// Wraps `rules` that were mined externally from `source` with `options`, for example on Spark.
    #[doc(hidden)]
    pub fn from_rules(rules: Rules, source: &str, options: &RuleOptions, adjustment: AdjustmentSpec) -> Self {
        let notes =
            vec![diagnostic!("input_read", "{basket_count:basket}", basket_count = rules.basket_count())];
        let mut findings =
            vec![diagnostic!("results_found", "Found {row_count:rule}", row_count = rules.len())];
        let rules = Grouped::from_ungrouped(rules.items().clone(), Some(rules));
        findings.extend(describe_test(&rules, options.alpha));
        let load_report = LoadReport { source: source.to_owned(), notes, ..LoadReport::default() };
        Self {
            metadata: ResultMetadata {
                plan: None,
                load_report,
                dataset_size: None,
                settings: describe_rule_settings(options, &rules),
                findings,
                uses_statistics: options.needs_statistics(),
                uses_time: false,
            },
            result: RuleTable {
                adjustment,
                ..RuleTable::new(rules, options, basketry::DatasetFeatures::default())
            },
        }
    }
}

/// Counts the shortlist's rules between variants, or says that `no_variants` had no names to judge by.
fn describe_variants(dataset: &Dataset, options: &RuleOptions, rules: &Grouped<Rules>) -> Option<Diagnostic> {
    if options.no_variants {
        return dataset.baskets.items().variant_index().is_empty().then(|| {
diagnostic!("variants_unknown", "⟦no_variants⟧ dropped nothing, as the items have no words to compare. Name them with ⟦label⟧ or ⟦catalog⟧")
});
    }
    let count_variant_rules =
        |rules: &Rules| classify_rules(rules).iter().filter(|class| class.1 == RuleScope::Family).count();
    let rule_count = if options.is_shortlist() { rules.sum_counts(count_variant_rules) } else { 0 };
    (rule_count >= MIN_NOTED_VARIANT_RULES).then(|| {
diagnostic!("variant_rules", "Of all the rules, {rule_count} are between variants of one product, and ⟦no_variants⟧ leaves those out", rule_count)
})
}

fn describe_rule_findings(
    dataset: &Dataset,
    options: &RuleOptions,
    rules: &Grouped<Rules>,
    pair_selection: Option<Pairs>,
) -> Result<Vec<Diagnostic>> {
    let row_count = rules.sum_counts(Rules::len);
    let mut findings = vec![describe_result_count(
        rules,
        row_count,
        if options.unordered {
            "pair"
        } else if pair_selection.is_some() {
            "ordered pair"
        } else {
            "rule"
        },
        None,
    )];
    findings.extend(describe_pairs_only(rules));
    findings.extend(describe_test(rules, options.alpha));
    findings.extend(describe_inestimable_rules(rules, options));
    findings.extend(describe_non_products(dataset.baskets.items(), options));
    findings.extend(describe_dependent_columns(&dataset.baskets, options));
    findings.extend(describe_variants(dataset, options, rules));
    if row_count == 0 && pair_selection == Some(Pairs::Substitutes) {
        findings.push(diagnostic!("no_substitutes", "Hint: it takes common items in many {basket}s to show that. Try a higher ⟦alpha⟧, or categories with ⟦catalog⟧"));
    }
    if row_count > 0 || pair_selection == Some(Pairs::Substitutes) {
        return Ok(findings);
    }
    let top_pair_options = RuleOptions {
        lhs: options.lhs.clone(),
        rhs: options.rhs.clone(),
        across: options.across.clone(),
        within: options.within.clone(),
        no_variants: options.no_variants,
        top: Some(1),
        sort: Some(Sort::By(Measure::Count)),
        ..RuleOptions::new(MinSupport::Count(1))
    };
    let max_pair_count = match dataset.baskets.pairs(Pairs::Together, &top_pair_options) {
        // A limit error implies many frequent pairs. Computing a hint must not fail the command.
        Err(error) if error.kind() == ErrorKind::Limit => Some(u32::MAX),
        pairs => pairs?.iter().next().map(|rule| rule.counts().joint),
    };
    let min_count =
        options.min_support.map(|support| support.to_min_count(dataset.baskets.total())).transpose()?;
    let remedies = [
        (options.min_confidence.is_some(), "a lower ⟦min_confidence⟧"),
        (options.min_lift.is_some(), "a lower ⟦min_lift⟧"),
        (options.min_length.is_some(), "a lower ⟦min_length⟧"),
        (options.min_customers.is_some(), "a lower ⟦min_customers⟧"),
        (
            options.is_shortlist(),
            "⟦min_support=1⟧ and ⟦max_length=2⟧ for pairs that are too rare for the shortlist",
        ),
        (options.significant, "⟦test⟧ in place of ⟦significant⟧"),
        (options.should_prune(), "⟦prune=false⟧"),
        (min_count.is_some_and(|min_count| min_count > 1), "a lower ⟦min_support⟧"),
    ];
    findings.push(match max_pair_count {
        None => diagnostic!("no_pairs", "Hint: no two such items are in one {basket}. If that is a surprise, inspect shows how the input was read"),
Some(max_count) if min_count.is_some_and(|min_count| min_count > max_count) => diagnostic!("min_support_too_high", "Hint: the commonest pair is in {max_count:basket}. Try ⟦min_support={min_support}⟧ or less, or leave it out for the shortlist", max_count, min_support = max_count.to_string()),
Some(_) => diagnostic!("empty_result", "Hint: try {remedies}", remedies = message!(&Vec::from_iter(remedies.iter().filter(|remedy| remedy.0).map(|remedy| remedy.1)).join(", or "))),
});
    Ok(findings)
}
