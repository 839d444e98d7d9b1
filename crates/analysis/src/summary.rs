//! Builds the messages that describe the effective options and the results.

use basketry::{Baskets, Item, Items, Measure, MinSupport, Rule, RuleOptions, Rules, Sort};
use basketry_io::{Diagnostic, Message, diagnostic, message};

use crate::groups::Grouped;

pub fn describe_min_support<T>(
    min_support: MinSupport,
    groups: &Grouped<T>,
    get_min_count: impl Fn(&T) -> u32,
) -> Message {
    match (min_support, groups.results().next().filter(|_| groups.column_name.is_none()).map(get_min_count)) {
        (MinSupport::Fraction(fraction), Some(min_count)) => message!(
            "minimum support {fraction}, which is {min_count:basket}",
            fraction = fraction.to_string(),
            min_count
        ),
        (MinSupport::Fraction(fraction), None) => {
            message!("minimum support {fraction} of each group", fraction = fraction.to_string())
        }
        (MinSupport::Count(min_count), _) => message!("minimum support {min_count:basket}", min_count),
    }
}

pub fn describe_lengths(
    min_length: Option<usize>,
    max_length: Option<usize>,
) -> impl Iterator<Item = Message> {
    let max_setting = max_length
        .filter(|&max_length| max_length < usize::MAX)
        .map(|max_length| message!("at most {max_length:item}", max_length));
    min_length
        .map(|min_length| message!("at least {min_length:item}", min_length))
        .into_iter()
        .chain(max_setting)
}

/// `noun` names one row of the result, and `suffix` ends the sentence.
pub fn describe_result_count<T>(
    groups: &Grouped<T>,
    row_count: usize,
    noun: &str,
    suffix: Option<Message>,
) -> Diagnostic {
    let skipped_clause = (groups.skipped_count > 0).then(|| {
        message!(
            " ({skipped_group_count:other} too small for the thresholds or without the items asked for)",
            skipped_group_count = groups.skipped_count
        )
    });
    let group_clause = groups.column_name.as_ref().map(|column| {
        let group_count = groups.entries.len();
        message!(" in {group_count:group} of {column}{skipped_clause}", group_count, column, skipped_clause)
    });
    let template = format!("Found {{row_count:{noun}}}{{group_clause}}{{suffix}}");
    diagnostic!("results_found", &template, row_count, group_clause, suffix)
}

pub fn describe_rule_settings(options: &RuleOptions, rules: &Grouped<Rules>) -> Vec<Message> {
    let iter_provenances = || rules.results().map(|rules| &rules.provenance);
    let describe_raised_min_count = |min_count: u32| {
        message!(
            "among rules in at least {min_count:basket}{group_clause} (⟦min_support⟧ sets this floor){pairs_clause}",
            min_count,
            group_clause = rules.column_name.as_ref().map(|_| message!(", or fewer in some groups")),
            pairs_clause = iter_provenances()
                .any(|provenance| provenance.has_infrequent_pairs)
                .then(|| message!(", and the leading rarer pairs"))
        )
    };
    let describe_item_filter = |template: &str, items: &[String]| {
        (!items.is_empty()).then(|| message!(template, items = items.to_vec()))
    };
    let settings = [
        options
            .min_support
            .filter(|_| iter_provenances().all(|provenance| provenance.min_count > 0))
            .map(|min_support| describe_min_support(min_support, rules, |rules| rules.provenance.min_count)),
        options.top().map(|top| message!("the top {top} by {sort}", top, sort = options.sort().to_string())),
        iter_provenances()
            .filter(|provenance| provenance.is_min_count_raised)
            .map(|provenance| provenance.min_count)
            .max()
            .map(describe_raised_min_count),
        iter_provenances()
            .map(|provenance| provenance.min_customers)
            .max()
            .filter(|&min_customers| min_customers > 0)
            .map(|min_customers| message!("at least {min_customers:customer}", min_customers)),
        options.direction.map(|direction| message!("direction {direction}", direction = direction.keyword())),
        options.min_confidence.map(|min| message!("confidence {min} or more", min = min.to_string())),
        options.min_lift.map(|min| message!("lift {min} or more", min = min.to_string())),
        describe_item_filter("antecedent holds {items: or }", &options.lhs),
        describe_item_filter("consequent is {items: or }", &options.rhs),
        (options.max_rhs > 1)
            .then(|| message!("up to {max_rhs:item} in the consequent", max_rhs = options.max_rhs)),
        options.should_prune().then(|| message!("only rules that beat every simpler rule")),
        options.significant.then(|| message!("only rules that pass the test")),
        (options.top().is_none() && options.sort() != Sort::None)
            .then(|| message!("sorted by {sort}", sort = options.sort().to_string())),
    ];
    let is_pairs_only =
        iter_provenances().any(|provenance| provenance.is_pairs_only) && rules.column_name.is_none();
    let max_length =
        options.length_range().ok().map(|lengths| if is_pairs_only { 2 } else { *lengths.end() });
    settings
        .into_iter()
        .flatten()
        .chain(describe_pair_filters(options))
        .chain(describe_lengths(options.min_length, max_length))
        .collect()
}

/// Describes the options that restrict which items and lines can be together in a rule.
pub fn describe_pair_filters(options: &RuleOptions) -> impl Iterator<Item = Message> {
    let settings = [
        options.across.as_ref().map(|column| message!("across {column}", column)),
        options.within.as_ref().map(|column| message!("within {column}", column)),
        options.no_variants.then(|| message!("no variants of one product")),
        (!options.lhs_where.is_empty())
            .then(|| message!("antecedent lines with {conditions}", conditions = options.lhs_where.clone())),
    ];
    settings.into_iter().flatten()
}

/// Counts the saved rules or sets that replicated. `noun` names one of them.
pub fn describe_replication(replication_flags: &[bool], noun: &str) -> Diagnostic {
    let held_count = replication_flags.iter().filter(|&&is_replicated| is_replicated).count();
    diagnostic!(
        "replication",
        &format!("{{held_count}} of {{rule_count:{noun}}} held"),
        held_count,
        rule_count = replication_flags.len()
    )
}

pub fn describe_pairs_only(rules: &Grouped<Rules>) -> Option<Diagnostic> {
    rules.results().any(|rules| rules.provenance.is_pairs_only).then(|| {
        diagnostic!(
            "pairs_only",
            "There are too many triples to rank, so these are pairs. For longer rules, give ⟦max_length=3⟧"
        )
    })
}

pub fn describe_adjustment(covariates: &[String]) -> Message {
    match covariates {
        [] => message!("with no adjustment"),
        [_] | [_, _] => message!("adjusted for {adjusted_for: and }", adjusted_for = covariates.to_vec()),
        _ => message!("adjusted for {adjusted_for}", adjusted_for = covariates.to_vec()),
    }
}

/// Names the non-products of `items`, which a result omits.
pub fn describe_omitted_items(items: &Items) -> Diagnostic {
    let names = Vec::from_iter(items.non_products.iter().map(|&item| items.display_name(item)));
    diagnostic!(
        "non_products_omitted",
        "Left out lines that are not products (⟦keep_non_products⟧ keeps them): {items}",
        items = names
    )
}

pub fn describe_non_products(items: &Items, options: &RuleOptions) -> Option<Diagnostic> {
    options.omits_non_products(items).then(|| describe_omitted_items(items))
}

/// Counts and names the pairs of columns between which the shortlist has no rules.
pub fn describe_dependent_columns(baskets: &Baskets, options: &RuleOptions) -> Option<Diagnostic> {
    const MAX_EXAMPLES: usize = 6;
    let table = baskets
        .design()
        .table
        .as_ref()
        .filter(|table| options.is_shortlist() && !table.dependent_columns.is_empty())?;
    let find_name = |column: u32| {
        let item = table.item_columns.iter().position(|&other_column| other_column == column)?;
        Some(baskets.items().name(item as Item).split_once('=')?.0)
    };
    let names = table
        .dependent_columns
        .iter()
        .filter_map(|&[first, second]| Some(format!("{} and {}", find_name(first)?, find_name(second)?)));
    Some(diagnostic!(
        "dependent_columns",
        "Left out the rules between {pair_count:pair} of columns that determine or restate each other (⟦min_support⟧ keeps them): {columns:; }{ellipsis}",
        pair_count = table.dependent_columns.len(),
        columns = Vec::from_iter(names.take(MAX_EXAMPLES)),
        ellipsis = if table.dependent_columns.len() > MAX_EXAMPLES { " …" } else { "" }
    ))
}

/// Counts the rules with a p-value that the data cannot give.
pub fn describe_inestimable_rules(rules: &Grouped<Rules>, options: &RuleOptions) -> Option<Diagnostic> {
    let (is_tested, has_interactions) =
        (options.should_test(), options.uses_measure(Measure::InteractionPValue));
    if !is_tested && !has_interactions {
        return None;
    }
    let is_inestimable = |rule: &Rule| {
        is_tested && rule.get(Measure::PValue).is_nan()
            || has_interactions && rule.lhs().len() == 2 && rule.get(Measure::InteractionPValue).is_nan()
    };
    let rule_count = rules.sum_counts(|rules| rules.iter().filter(is_inestimable).count());
    (rule_count > 0).then(|| {
        diagnostic!(
            "not_estimable",
            "The test of {rule_count:rule} is not estimable, and is empty: no stratum has anything to compare, as when an exposure is itself adjusted for or is the reference level",
            rule_count
        )
    })
}

pub fn describe_test(rules: &Grouped<Rules>, alpha: f64) -> Option<Diagnostic> {
    let covariates = rules
        .results()
        .filter_map(|rules| rules.provenance.adjusted_for.as_ref())
        .max_by_key(|names| names.len())?;
    let significant_count =
        rules.sum_counts(|rules| rules.iter().filter(|rule| rule.is_significant()).count());
    Some(diagnostic!(
        "significance_test",
        "{significant_count:rule} {verb} the significance test (alpha {alpha}{group_clause}, {adjustment_clause})",
        significant_count,
        verb = message!(if significant_count == 1 { "passes" } else { "pass" }),
        alpha,
        group_clause = rules.column_name.as_ref().map(|_| message!(" for all groups together")),
        adjustment_clause = describe_adjustment(covariates)
    ))
}
