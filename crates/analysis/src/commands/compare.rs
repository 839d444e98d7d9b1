//! The `compare` command: the top rules measured in each group, with tests of the differences.

use std::sync::Arc;

use basketry::internal::{MIN_COMPARISON_COUNT, check_limit};
use basketry::{
    Baskets, Change, DatasetFeatures, Error, GroupComparison, ItemsetOptions, Labels, Measure, MeasureKind,
    MinSupport, NamedRule, Result, Rule, RuleOptions, Rules,
};
use basketry_io::output::{ColumnChunk, DataType, Field, Table};
use basketry_io::{diagnostic, message};
use basketry_report::TableDescription;
use serde::{Deserialize, Serialize};

use crate::columns::{
    ItemColumns, build_group_field, build_keyword_field, build_measure_field, build_rule_fields,
};
use crate::differences::describe_item_differences;
use crate::groups::list_group_codes;
use crate::summary::{describe_adjustment, describe_non_products, describe_pair_filters};
use crate::view::View;
use crate::{Outcome, TabularResult};

/// Default `top`: the number of rules mined from the whole dataset, and from all groups combined.
const DEFAULT_TOP: usize = 200;
const MIN_RULES_PER_GROUP: usize = 3;

/// One row for each rule and group. Significant changes come first.
#[derive(Clone, Serialize, Deserialize)]
pub struct ComparisonTable {
    rules: Arc<Rules>,
    rows: Arc<Vec<GroupComparison>>,
    /// The group names, with their codes in display order.
    groups: Labels,
    features: DatasetFeatures,
}

fn is_judged(change: Change) -> bool {
    !matches!(change, Change::TooFew | Change::NotSold)
}

impl View {
    /// Mines the top rules of the whole dataset and of each group, and measures each rule in every group.
    /// Rules are pairs unless `max_length` or `min_length` is set.
    pub fn compare(&self, options: &RuleOptions) -> Result<Outcome<ComparisonTable>> {
        let (baskets, groups) = (
            self.baskets(),
            self.dataset.groups.as_ref().ok_or_else(|| Error::usage("compare requires ⟦by⟧"))?,
        );
        let group_order = list_group_codes(groups);
        if let [only_group] = group_order[..] {
            let (column_name, label) = (&groups.title, &groups.names[only_group as usize]);
            return Err(Error::data(format!(
                "there is only one group to compare: every basket has '{label}' as its {column_name}"
            )));
        }
        if baskets.design().is_survey() {
            return Err(Error::usage(
                "compare does not support ⟦weight⟧ or ⟦cluster⟧: use measure with ⟦by⟧",
            ));
        }
        let (top, max_length) =
            (options.top.unwrap_or(DEFAULT_TOP), options.max_length.or(options.min_length).unwrap_or(2));
        let overall_options = RuleOptions {
            top: Some(top),
            max_length: Some(max_length),
            test: Some(false),
            ..options.without_non_products()
        };
        let group_options = RuleOptions {
            top: Some((top / group_order.len()).max(MIN_RULES_PER_GROUP).min(top)),
            ..overall_options.clone()
        };
        let (overall_rules, group_rules) = (
            baskets.rules(&overall_options)?,
            self.mine_groups(&group_options, Baskets::rules, basketry::Rules::len)?,
        );
        let mut unique_rules = foldhash::HashSet::default();
        let candidates = overall_rules
            .iter()
            .chain(group_rules.results().flat_map(Rules::iter))
            .filter(|rule| unique_rules.insert((rule.lhs_names(), rule.rhs_names())));
        let named_rules = Vec::from_iter(candidates.map(NamedRule::from));
        check_limit(
            "rules in all groups (⟦max_results⟧)",
            named_rules.len() * group_order.len(),
            options.max_results as usize,
        )?;
        let rules = baskets.measure_all(&named_rules, &RuleOptions::new(MinSupport::Count(1)))?;

        // A rule selected within a group is subject to selection bias, so its `alpha` is divided among all
        // candidate rules.
        let min_support = MinSupport::Count(MIN_COMPARISON_COUNT.min(baskets.total()).into());
        let itemset_count = baskets.count_itemsets(&ItemsetOptions {
            min_length: Some(2),
            max_length: Some(max_length),
            ..ItemsetOptions::new(min_support)
        })?;
        let contrast_count = if group_order.len() == 2 { 1. } else { group_order.len() as f64 };
        let count_hypotheses = |rule_index: usize| {
            if rule_index < overall_rules.len() {
                overall_rules.len() as f64
            } else {
                (itemset_count as f64 * max_length as f64).max(1.)
            }
        };
        let corrected_alphas = Vec::from_iter(
            (0..rules.len())
                .map(|rule_index| options.alpha / 2. / contrast_count / count_hypotheses(rule_index)),
        );
        let mut group_ranks = vec![usize::MAX; groups.names.len()];
        group_order.iter().enumerate().for_each(|(rank, &group)| group_ranks[group as usize] = rank);
        let mut rows = baskets.compare(&rules, &corrected_alphas, groups)?;
        rows.retain(|row| group_ranks[row.group as usize] != usize::MAX);
        let get_sort_key = |row: &GroupComparison| if row.change.is_significant() { row.p_value } else { 2. };
        rows.sort_by(|a, b| {
            get_sort_key(a).total_cmp(&get_sort_key(b)).then(
                (a.rule_index, group_ranks[a.group as usize])
                    .cmp(&(b.rule_index, group_ranks[b.group as usize])),
            )
        });

        let count_distinct = |is_counted: fn(Change) -> bool, get_id: fn(&GroupComparison) -> usize| {
            foldhash::HashSet::from_iter(rows.iter().filter(|row| is_counted(row.change)).map(get_id)).len()
        };
        let (items, should_omit) = (baskets.items(), overall_options.omits_non_products(baskets.items()));
        let products = Vec::from_iter(
            (0..items.product_count() as u32).filter(|&item| !(should_omit && items.is_non_product(item))),
        );
        let item_contrasts = baskets.compare_items(&products, groups, options.alpha, false)?;
        let mut findings =
            describe_item_differences(items, products.len(), groups, &item_contrasts, options.alpha);
        findings.extend([
diagnostic!(
"rules_compared",
"Compared {rule_count:rule} in {group_count:group} of {column}. There were enough {basket}s to judge {judged_count} of them, in {judged_group_count:group}",
rule_count = rules.len(),
group_count = group_order.len(),
column = &groups.title,
judged_count = count_distinct(is_judged, |row| row.rule_index),
judged_group_count = count_distinct(is_judged, |row| row.group as usize)
),
diagnostic!(
"changes_found",
"Found a clear change in {changed_count:rule} (alpha {alpha} for all together, {adjustment_clause})",
changed_count = count_distinct(Change::is_significant, |row| row.rule_index),
alpha = options.alpha,
adjustment_clause = describe_adjustment(&baskets.list_adjustments())
),
]);
        findings.extend(describe_non_products(baskets.items(), &overall_options));
        let mut settings = vec![
            message!(
                "the top {top} by {sort} of the whole, and the best of each group",
                top,
                sort = overall_options.sort().to_string()
            ),
            message!("at most {max_length:item}", max_length),
        ];
        settings.extend(describe_pair_filters(options));
        let table = ComparisonTable {
            rules: rules.into(),
            rows: rows.into(),
            groups: Labels { codes: group_order, ..groups.select_rows(&[]) },
            features: baskets.features(),
        };
        let mut outcome = self.build_outcome(settings, findings, table);
        outcome.metadata.uses_statistics = true;
        Ok(outcome)
    }
}

impl ComparisonTable {
    /// Iterates over `(group name, rule on the whole dataset, comparison for that group)`.
    pub fn iter(&self) -> impl Iterator<Item = (&str, Rule<'_>, &GroupComparison)> {
        self.rows
            .iter()
            .map(|row| (&self.groups.names[row.group as usize], self.rules.get(row.rule_index), row))
    }

    fn build_table(&self) -> Table {
        let rows = &self.rows;
        let measures = (Measure::DEFAULT_COLUMNS.into_iter())
            .chain([Measure::LhsCount, Measure::AdjustedLift])
            .chain(self.features.has_customers.then_some(Measure::Customers));
        let (item_type, (lhs_width, rhs_width)) =
            (DataType::from_items(self.rules.items(), std::iter::empty()), self.rules.max_side_lengths());
        let build_number_column = |name: &str, measure_kind, get_number: &dyn Fn(&GroupComparison) -> f64| {
            (
                Field::new(name, DataType::Number(measure_kind)),
                ColumnChunk::Numbers(rows.iter().map(get_number).collect()),
            )
        };
        let [mut lhs_columns, mut rhs_columns] =
            [lhs_width, rhs_width].map(|column_count| ItemColumns::new(column_count, rows.len()));
        for rule in rows.iter().map(|row| self.rules.get(row.rule_index)) {
            lhs_columns.push(rule.lhs().iter().copied());
            rhs_columns.push(rule.rhs().iter().copied());
        }
        let item_cells = lhs_columns.into_column_chunks().chain(rhs_columns.into_column_chunks());
        let item_fields = build_rule_fields((lhs_width, rhs_width), &item_type, true);
        let mut columns = Vec::from_iter(item_fields.into_iter().zip(item_cells));
        let get_measure = |row: &GroupComparison, measure| match measure {
            Measure::AdjustedLift => row.adjusted_lift,
            Measure::Customers => row.customer_count.into(),
            _ => row.counts.compute_measure(measure),
        };
        columns.extend(measures.map(|measure| {
            (
                build_measure_field(measure),
                ColumnChunk::Numbers(rows.iter().map(|row| get_measure(row, measure)).collect()),
            )
        }));
        columns.extend(["ratio", "ratio_low", "ratio_high"].iter().enumerate().map(|(index, name)| {
            build_number_column(name, MeasureKind::Real, &|row| row.ratio_of_odds_ratios[index])
        }));
        columns.push(build_number_column("p_value", MeasureKind::Probability, &|row| row.p_value));
        columns.push((
            build_keyword_field("change", Change::ALL),
            ColumnChunk::Codes(rows.iter().map(|row| row.change as u32).collect()),
        ));
        let group_field =
            build_group_field(&self.groups, &Vec::from_iter(columns.iter().map(|column| column.0.clone())));
        columns.insert(0, (group_field, ColumnChunk::Codes(rows.iter().map(|row| row.group).collect())));
        Table::from_columns(columns)
    }
}

impl TabularResult for ComparisonTable {
    fn row_count(&self) -> usize {
        self.rows.len()
    }

    fn title(&self) -> &'static str {
        "comparison"
    }

    fn to_table(&self) -> Table {
        self.build_table()
    }

    /// Puts the significant changes first, and then the other rows that could be judged, by their p-value.
    fn select_preview_rows(&self, max_rows: usize) -> Vec<usize> {
        let mut row_indices = Vec::from_iter(0..self.rows.len());
        row_indices.sort_by_key(|&index| {
            let row = &self.rows[index];
            (
                !row.change.is_significant(),
                if is_judged(row.change) { row.p_value.to_bits() } else { u64::MAX },
            )
        });
        row_indices.truncate(max_rows);
        row_indices
    }

    fn list_preview_columns(&self) -> Option<Vec<String>> {
        let names =
            ["count", "confidence", "adjusted_lift", "ratio", "ratio_low", "ratio_high", "p_value", "change"];
        Some(names.map(str::to_owned).into())
    }

    fn describe_table(&self) -> TableDescription {
        TableDescription::new(
            format!("What differs by {}", self.groups.title),
            "Confidence is how often the right side came with the left. The ratio is the strength of that link in the group, as an \
odds ratio among baskets that are alike, over its strength in the other groups: 1 is no difference. A change is clear \
only if chance would rarely give it, among all that were tried.",
        )
    }
}
