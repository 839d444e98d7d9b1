//! Schema candidates for the one-hot layout (one column per item) and the table layout (one column per
//! attribute).

use super::candidate::{InferenceContext, ItemSource, SchemaCandidate};
use super::score::{Score, Term::*};
use crate::columns::UnpivotSpec;
use crate::profile::{ColumnProfile, compute_fraction};
use crate::values::indicator::parse_indicator;
use crate::values::names::{self, ItemHint};
use crate::values::{InferredType, numbers};
use crate::{ColumnChoice, Layout};

/// A column of numbers is an indicator if it is blank or 0 in a fifth of the rows, unlike a column of ages.
const MAX_PRESENCE_RATE: f64 = 0.8;
/// A denser column is one if it has any such cell, and most of its numbers are at most this.
const MAX_TYPICAL_QUANTITY: f64 = 4.;
/// Maximum mean presence rate over all quantity columns. It excludes rating scales that start at 0.
const MAX_MEAN_PRESENCE_RATE: f64 = 0.5;
/// With fewer rows, ids and quantities cannot be distinguished from indicators by their values.
const MIN_INFERENCE_ROWS: usize = 6;
const MIN_AMOUNT: f64 = 100.;
const MIN_MANY_CATEGORIES: usize = 8;

fn is_indicator(profile: &ColumnProfile) -> bool {
    let (row_count, Some(presence_rate)) = (profile.column.codes.len(), profile.compute_presence_rate())
    else {
        return false;
    };
    let is_typical = |(cell, _): &(&str, usize)| {
        numbers::parse_any_locale(cell)
            .is_some_and(|number| number > 0. && number <= MAX_TYPICAL_QUANTITY && number.fract() == 0.)
    };
    let count_typical = || {
        profile
            .column
            .values
            .iter()
            .zip(profile.column.count_values())
            .filter(is_typical)
            .map(|entry| entry.1)
            .sum::<usize>()
    };
    profile.is_boolean
        || !names::is_measure(&profile.name)
            && (presence_rate <= MAX_PRESENCE_RATE
                || (presence_rate < 1. || row_count < MIN_INFERENCE_ROWS) && 2 * count_typical() > row_count)
}

impl InferenceContext<'_> {
    pub fn propose_one_hot_candidates(&self) -> Vec<SchemaCandidate> {
        let (table, get_profile) = (self.table, |column_index: &usize| &self.table.profiles[*column_index]);
        let (row_count, is_explicit) = (table.rows.len(), !self.options.use_columns.is_empty());
        let is_id = |column_index: &usize| {
            let id_profile = get_profile(column_index);
            let is_named = table.header.has_header
                && names::is_id(&id_profile.name)
                && (!id_profile.is_boolean || row_count < 3 && names::is_basket(&id_profile.name));
            !is_explicit
                && (is_named && id_profile.non_blank_count > 0
                    || *column_index == self.selected_columns[0]
                        && row_count >= MIN_INFERENCE_ROWS
                        && id_profile.non_blank_count == row_count
                        && id_profile.is_unique())
        };
        let columns = Vec::from_iter(
            self.selected_columns
                .iter()
                .copied()
                .filter(|column_index| !is_id(column_index) && !self.is_total_column(*column_index)),
        );
        // Among numeric columns, a column with the same text on every row, such as `checked`, is an
        // annotation.
        let numeric_count =
            columns.iter().filter(|column_index| get_profile(column_index).inferred_type.is_number()).count();
        let is_constant_text = |column: &ColumnProfile| {
            !column.inferred_type.is_number()
                && column.distinct_count == 1
                && column.non_blank_count == row_count.max(MIN_INFERENCE_ROWS)
                && 2 * numeric_count > columns.len()
        };
        let is_parsable = |column_index: &usize| {
            get_profile(column_index).compute_presence_rate().is_some()
                && !is_constant_text(get_profile(column_index))
        };
        let is_metadata = |column_index: &usize| {
            let profile = get_profile(column_index);
            matches!(profile.inferred_type, InferredType::Date | InferredType::Time)
                || names::is_id(&profile.name)
                || !profile.inferred_type.is_number()
                    && 10 * profile.distinct_count > 9 * row_count
                    && row_count >= MIN_INFERENCE_ROWS
        };
        // A column that is unlike the others, such as an amount among counts or a blank one among zeros, is not an item.
        let is_large = |cell: &str| {
            numbers::parse_any_locale(cell).is_some_and(|number| number == 0. || number >= MIN_AMOUNT)
        };
        let is_amount = |profile: &ColumnProfile| {
            !profile.is_boolean && profile.non_blank_count > 0 && profile.sample_values().all(is_large)
        };
        let is_rare = |predicate: &dyn Fn(&ColumnProfile) -> bool| {
            4 * columns.iter().map(get_profile).filter(|profile| predicate(profile)).count() <= columns.len()
        };
        let (are_amounts_rare, are_blanks_rare) =
            (is_rare(&is_amount), is_rare(&|profile| profile.non_blank_count < row_count));
        let is_item = |column_index: &&usize| {
            let profile = get_profile(column_index);
            is_parsable(column_index)
                && is_indicator(profile)
                && !(are_amounts_rare && is_amount(profile)
                    || are_blanks_rare && profile.non_blank_count == 0)
        };
        let (indicators, mut attributes): (Vec<usize>, Vec<usize>) = columns.iter().partition(is_item);
        attributes.retain(|column_index| {
            !is_metadata(column_index) && get_profile(column_index).non_blank_count > 0
        });
        let make_candidate = |item_columns: Vec<usize>| {
            let quantities = item_columns.iter().map(get_profile).filter(|profile| !profile.is_boolean);
            let presence_rates = Vec::from_iter(quantities.filter_map(ColumnProfile::compute_presence_rate));
            let is_dense = row_count >= MIN_INFERENCE_ROWS
                && presence_rates.iter().sum::<f64>() > MAX_MEAN_PRESENCE_RATE * presence_rates.len() as f64;
            let indicator_fraction = compute_fraction(
                item_columns.len().min(indicators.len()),
                indicators.len() + attributes.len(),
            );
            let has_only_valid_cells = |profile: &ColumnProfile| {
                profile.is_boolean || profile.sample_values().all(|cell| parse_indicator(cell).is_some())
            };

            let is_inside = |column_index: &usize| {
                item_columns[0] < *column_index && Some(column_index) < item_columns.last()
            };
            let is_categorical =
                |column_index: &usize| get_profile(column_index).inferred_type == InferredType::Text;
            let score = Score::from_terms([
                (
                    MostlyIndicators,
                    indicator_fraction >= if item_columns.len() < MIN_MANY_CATEGORIES { 0.66 } else { 0.5 }
                        && (attributes.is_empty() || item_columns.len() > 2),
                ),
                (
                    OnlyIndicators,
                    attributes.is_empty()
                        && table.header.has_header
                        && !is_dense
                        && item_columns.iter().map(get_profile).all(has_only_valid_cells),
                ),
                (
                    FewIndicators,
                    indicator_fraction < 0.4 || item_columns.len() < 2 && self.selected_columns.len() < 2,
                ),
                (ImplausibleQuantities, is_dense || item_columns.iter().map(get_profile).all(is_amount)),
                (
                    KeyNamedId,
                    self.selected_columns
                        .iter()
                        .map(get_profile)
                        .any(|profile| names::is_basket(&profile.name) && profile.is_unique()),
                ),
                (ScatteredIndicators, attributes.iter().any(is_inside)),
                (UnnamedIndicators, !table.header.has_header),
                (
                    UnusedAttributes,
                    item_columns.len()
                        < 4 * attributes.iter().filter(|column_index| is_categorical(column_index)).count(),
                ),
                (
                    IncompleteRows,
                    !table.is_rectangular()
                        || !table.header.has_header
                            && !presence_rates.is_empty()
                            && (is_dense || item_columns.len() < MIN_MANY_CATEGORIES),
                ),
            ]);
            let other_columns = self
                .unassigned_columns
                .iter()
                .copied()
                .filter(|column_index| item_columns.binary_search(column_index).is_err());
            SchemaCandidate::new(
                Layout::OneHot,
                self.find_row_id(other_columns),
                ItemSource::Unpivot(UnpivotSpec::Indicators(item_columns)),
                score,
            )
        };
        // Items are usually adjacent, whereas a flag such as the customer's sex stands apart.
        let is_adjacent = |a: &usize, b: &usize| {
            attributes.partition_point(|column| column < a) == attributes.partition_point(|column| column < b)
        };
        let longest_run = indicators.chunk_by(is_adjacent).max_by_key(|run| run.len()).unwrap_or_default();
        let parsable_columns = Vec::from_iter(columns.iter().copied().filter(is_parsable));
        let mut selections = match self.options.layout {
            _ if is_explicit => vec![columns.clone()],
            Some(_) => vec![if parsable_columns.is_empty() { columns.clone() } else { parsable_columns }],
            None if indicators.len() < columns.len().min(2) || row_count == 0 => Vec::new(),
            None => vec![longest_run.to_vec(), indicators.clone()],
        };
        selections.dedup();
        selections.into_iter().filter(|columns| !columns.is_empty()).map(make_candidate).collect()
    }

    /// Whether `column_index` is a pivot table's total column: labelled or at either end, and the sum of the
    /// other columns.
    fn is_total_column(&self, column_index: usize) -> bool {
        let (table, columns) = (self.table, &self.selected_columns);
        let is_labelled =
            names::is_total(&table.header.names[column_index]) || table.header.names[column_index] == "All";
        if !is_labelled
            && (columns.len() < 4
                || table.rows.len() < MIN_INFERENCE_ROWS
                || !(columns[..2].contains(&column_index) || columns.last() == Some(&column_index)))
        {
            return false;
        }
        let get_number = |column_index: usize, row: usize| {
            numbers::parse_any_locale(table.profiles[column_index].column.cell(row)).unwrap_or(0.)
        };
        let is_row_sum = |first_index: usize| {
            let sum_other_columns = |row| {
                columns[first_index..]
                    .iter()
                    .filter(|&&other_index| other_index != column_index)
                    .map(|&other_index| get_number(other_index, row))
                    .sum::<f64>()
            };
            (0..table.rows.len())
                .all(|row| (get_number(column_index, row) - sum_other_columns(row)).abs() < 1e-6)
        };
        // Also try without the first column, which may be an id.
        (is_labelled || !table.profiles[column_index].is_boolean)
            && table.profiles[column_index].inferred_type.is_number()
            && (is_row_sum(0) || is_row_sum(1))
    }

    pub fn propose_table_candidates(&self) -> Vec<SchemaCandidate> {
        let (table, mut columns) = (self.table, self.selected_columns.clone());
        if self.options.use_columns.is_empty() {
            // A stratification column is also an attribute.
            columns.extend(
                self.options
                    .adjust_for
                    .iter()
                    .filter_map(ColumnChoice::column)
                    .flat_map(|name| table.header.resolve_column(name)),
            );
        }
        columns.sort_unstable();
        columns.dedup();
        columns.retain(|column_index| !table.sample.is_list_column(*column_index));
        let iter_profiles = || columns.iter().map(|&column_index| &table.profiles[column_index]);
        let is_attribute = |column: &&ColumnProfile| {
            let is_transaction_column = names::is_quantity(&column.name)
                || names::is_id(&column.name) && column.distinct_count > MIN_INFERENCE_ROWS
                || names::is_basket(&column.name)
                || matches!(column.inferred_type, InferredType::Date | InferredType::Time);
            column.non_blank_count > 0
                && !is_transaction_column
                && (!column.is_unique()
                    || column.inferred_type.is_number()
                        && !column.is_auto_increment()
                        && !names::is_id(&column.name))
        };
        let is_sales_data = iter_profiles().any(|column| column.item_hint >= ItemHint::Noun)
            && iter_profiles().any(|column| names::is_quantity(&column.name));
        let attribute_count = iter_profiles().filter(is_attribute).count();
        let is_categorical = |column: &&ColumnProfile| {
            is_attribute(column)
                && !is_indicator(column)
                && column.distinct_count <= (2 * MIN_MANY_CATEGORIES).min(table.rows.len() / 8)
        };
        let score = Score::from_terms([
            (HasAttributes, attribute_count >= if self.options.use_columns.is_empty() { 2 } else { 1 }),
            (ManyCategories, iter_profiles().filter(is_categorical).nth(MIN_MANY_CATEGORIES - 1).is_some()),
            (
                UnlikeTable,
                is_sales_data
                    || attribute_count <= 3
                    || attribute_count < MIN_MANY_CATEGORIES
                        && iter_profiles().any(ColumnProfile::has_serial_runs),
            ),
            (IncompleteRows, !table.is_rectangular()),
        ]);
        Vec::from_iter((!columns.is_empty()).then(|| {
            SchemaCandidate::new(
                Layout::Table,
                self.basket_columns.clone(),
                ItemSource::Attributes(columns),
                score,
            )
        }))
    }
}
