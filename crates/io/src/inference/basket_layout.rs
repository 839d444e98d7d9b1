//! Schema candidates for the baskets layout: one basket per row and one item per cell, so the columns share a
//! value domain.

use std::borrow::Cow;

use basketry::{Error, Result};
use foldhash::{HashMap, HashSet};

use super::candidate::{InferenceContext, ItemSource, SchemaCandidate};
use super::header::iter_non_blank_values;
use super::score::{Score, Term::*};
use crate::Layout;
use crate::columns::UnpivotSpec;
use crate::profile::compute_fraction;
use crate::values::{InferredType, is_flag, names};

/// Columns share a domain if at least this fraction of their cells have a value that also occurs in another
/// column.
const MIN_DOMAIN_OVERLAP: f64 = 0.3;
/// A column with less overlap than this is outside the shared domain.
const MIN_COLUMN_OVERLAP: f64 = 0.05;
/// An overlap this many standard errors below the expected rate is significant.
const Z_SCORE_THRESHOLD: f64 = 3.5;
/// Maximum fraction of cells that repeat an item in their row. Repeats are rare in baskets but common in
/// tables.
const MAX_REPEAT_RATE: f64 = 0.25;
const MAX_REPEAT_RATE_IF_RECTANGULAR: f64 = 0.01;
/// Minimum number of rows for a column's uniqueness to be informative.
const MIN_UNIQUENESS_SAMPLE: usize = 5;
/// With fewer rows, a first column of unique text is as likely to contain items as ids.
const MIN_ROWS_FOR_TEXT_IDS: usize = 7;
/// Number of cells sampled to infer the type of the items.
const TYPE_SAMPLE_SIZE: usize = 500;
/// The table layout does not bin a column with at most this many values, so both layouts give the same
/// baskets.
const MAX_UNBINNED_VALUES: usize = 10;

impl InferenceContext<'_> {
    pub fn propose_basket_candidates(&self) -> Result<Vec<SchemaCandidate>> {
        let (table, options) = (self.table, self.options);
        let scalar_columns = Vec::from_iter(
            self.selected_columns
                .iter()
                .copied()
                .filter(|column_index| !table.sample.is_list_column(*column_index)),
        );
        let overlaps = self.compute_column_overlaps(&scalar_columns);
        let is_explicit = !options.use_columns.is_empty()
            || options.layout == Some(Layout::Baskets) && !table.header.has_header;
        let item_columns = if is_explicit {
            scalar_columns.clone()
        } else {
            self.select_item_columns(&scalar_columns, &overlaps)
        };
        if item_columns.is_empty() {
            return Ok(Vec::new());
        }
        let mut candidates = vec![self.build_basket_candidate(&item_columns)];
        let items = HashSet::from_iter(
            item_columns.iter().flat_map(|&column_index| table.profiles[column_index].sample_values()),
        );
        let item_named_columns = item_columns.iter().filter(|&&column_index| {
            items.contains(table.header.names[column_index].trim())
                && InferredType::from_cell(&table.header.names[column_index]) == InferredType::Text
        });
        if table.sample.header.is_some()
            && options.layout.is_none()
            && candidates[0].score.has_term(SharedDomain)
            && !candidates[0].score.has_term(CellsImplausible)
            && 2 * item_named_columns.count() > item_columns.len()
        {
            return Err(Error::data(
                "the column names also occur as items, so the first basket was probably parsed as a header. Load the data with no header, or set ⟦layout=table⟧",
            ));
        }
        // A column with a disjoint domain, such as a customer, may or may not contain items, so propose both.
        let is_disjoint = |column_index: &usize| {
            overlaps[column_index] < MIN_COLUMN_OVERLAP
                && table.profiles[*column_index].distinct_count > 2
                && table.profiles[*column_index].non_blank_count == table.rows.len()
        };
        let overlapping_columns =
            Vec::from_iter(item_columns.iter().copied().filter(|column_index| !is_disjoint(column_index)));
        if !is_explicit
            && !table.sample.is_basket_per_row
            && (2..item_columns.len()).contains(&overlapping_columns.len())
            && self.compute_mean_overlap(&overlapping_columns) > 2. * MIN_DOMAIN_OVERLAP
        {
            candidates.insert(0, self.build_basket_candidate(&overlapping_columns));
        } else if !is_explicit && item_columns != scalar_columns {
            let is_item_like = |column_index: &usize| {
                item_columns.binary_search(column_index).is_ok()
                    || [*column_index, item_columns[0]]
                        .iter()
                        .all(|&column_index| table.profiles[column_index].inferred_type == InferredType::Text)
            };
            let is_alternative = !table.header.has_header
                && table.rows.len() < MIN_ROWS_FOR_TEXT_IDS
                && scalar_columns.iter().all(is_item_like);
            candidates.extend(is_alternative.then(|| self.build_basket_candidate(&scalar_columns)));
        }
        if table.sample.has_trailing_counts && options.layout.is_none() && options.frequency.is_none() {
            let with_counts = SchemaCandidate {
                frequency_column: Some(0),
                basket_columns: Vec::new(),
                ..candidates[0].clone()
            };
            let item_source = ItemSource::Unpivot(UnpivotSpec::CellsFrom(0));
            candidates = vec![
                with_counts.clone(),
                SchemaCandidate { item_source, frequency_column: None, ..with_counts },
            ];
        }
        Ok(candidates)
    }

    /// For each of `columns`, computes the fraction of its cells whose value also occurs in another of
    /// `columns`.
    fn compute_column_overlaps(&self, columns: &[usize]) -> HashMap<usize, f64> {
        let mut column_counts = HashMap::<&str, usize>::default();
        columns
            .iter()
            .flat_map(|&column_index| self.table.profiles[column_index].column.values.iter())
            .for_each(|value| *column_counts.entry(value).or_default() += 1);
        let compute_overlap = |&column_index: &usize| {
            let profile = &self.table.profiles[column_index];
            let cells = profile
                .column
                .values
                .iter()
                .zip(profile.column.count_values())
                .filter(|(value, _)| !value.is_empty() && column_counts[value] > 1);
            (column_index, compute_fraction(cells.map(|(_, count)| count).sum(), profile.non_blank_count))
        };
        columns.iter().map(compute_overlap).collect()
    }

    fn compute_mean_overlap(&self, columns: &[usize]) -> f64 {
        let (overlaps, count_non_blank) = (self.compute_column_overlaps(columns), |column_index: &usize| {
            self.table.profiles[*column_index].non_blank_count as f64
        });
        columns.iter().map(|column_index| overlaps[column_index] * count_non_blank(column_index)).sum::<f64>()
            / columns.iter().map(count_non_blank).sum::<f64>().max(1.)
    }

    /// Selects the item columns: a numbered sequence such as `DX1`, `DX2`, or else all except ids, dates and
    /// amounts.
    fn select_item_columns(&self, columns: &[usize], overlaps: &HashMap<usize, f64>) -> Vec<usize> {
        let (table, row_count) = (self.table, self.table.rows.len());
        let get_stem = |column_index: usize| {
            names::strip_number(&table.profiles[column_index].name).filter(|stem| !names::is_measure(stem))
        };
        let mut stem_counts = HashMap::<String, usize>::default();
        columns
            .iter()
            .filter(|&&column_index| !table.profiles[column_index].is_boolean)
            .filter_map(|&column_index| get_stem(column_index))
            .for_each(|stem| *stem_counts.entry(stem).or_default() += 1);
        let common_stem = stem_counts
            .into_iter()
            .filter(|stem_entry| stem_entry.1 > 1)
            .max_by_key(|(stem, count)| (names::classify_item_name(stem), *count, stem.clone()))
            .map(|stem_entry| stem_entry.0);
        let columns = Vec::from_iter(
            columns
                .iter()
                .copied()
                .filter(|&column_index| common_stem.is_none() || get_stem(column_index) == common_stem),
        );
        // The item type is the type with the most overlapping cells. Ties favour later columns.
        let score_type = |inferred_type| {
            columns
                .iter()
                .filter(|&&column_index| {
                    table.profiles[column_index].inferred_type == inferred_type
                        && !table.profiles[column_index].is_boolean
                })
                .map(|column_index| {
                    overlaps[column_index] * table.profiles[*column_index].non_blank_count as f64
                        + 1e-3 * *column_index as f64
                })
                .sum::<f64>()
        };
        let item_type = [InferredType::Integer, InferredType::Code, InferredType::Text]
            .into_iter()
            .max_by(|&a, &b| score_type(a).total_cmp(&score_type(b)));
        let is_item_count_column = |column_index: usize| {
            table.rows.iter().all(|row| {
                let count = row.get(column_index).and_then(|cell| cell.trim().parse::<usize>().ok());
                count.is_some_and(|count| {
                    iter_non_blank_values(&row[column_index + 1..]).take(count.saturating_add(1)).count()
                        == count
                })
            })
        };
        // With many products a column's items may be unique by chance, so an id must overlap significantly
        // less than other columns.
        let mut value_counts = HashMap::<&str, usize>::default();
        for column in columns.iter().map(|&column_index| &table.profiles[column_index].column) {
            column
                .values
                .iter()
                .zip(column.count_values())
                .for_each(|(value, count)| *value_counts.entry(value).or_default() += count);
        }
        value_counts.remove("");
        let (cell_count, recurring_count) = (
            value_counts.values().sum::<usize>(),
            value_counts.values().filter(|&&count| count > 1).sum::<usize>(),
        );
        let has_significantly_low_overlap = |column_index: usize| {
            let recurrence_rate =
                compute_fraction(recurring_count, cell_count.saturating_sub(row_count)).min(1.);
            let scaled_difference = (recurrence_rate - overlaps[&column_index]) * (row_count as f64).sqrt();
            recurrence_rate > 0.
                && (table.profiles[column_index].is_dense_range()
                    || scaled_difference
                        > Z_SCORE_THRESHOLD * (recurrence_rate * (1. - recurrence_rate)).sqrt())
        };
        let non_boolean_profiles = columns
            .iter()
            .map(|&column_index| &table.profiles[column_index])
            .filter(|profile| !profile.is_boolean);
        let items = HashSet::from_iter(non_boolean_profiles.flat_map(|profile| profile.sample_values()));
        let is_excluded = |&column_index: &usize| {
            let (profile, has_no_blanks) = (
                &table.profiles[column_index],
                table.profiles[column_index].non_blank_count == row_count && row_count > 1,
            );
            let is_other_type = Some(profile.inferred_type) != item_type
                && (overlaps[&column_index] < MIN_COLUMN_OVERLAP
                    || profile.inferred_type.is_number()
                        && item_type == Some(InferredType::Text)
                        && profile.sample_values().all(|cell| InferredType::from_cell(cell).is_number()));
            let is_id = profile.is_unique()
                && row_count >= MIN_UNIQUENESS_SAMPLE
                && (profile.is_auto_increment() && row_count > MAX_UNBINNED_VALUES
                    || overlaps[&column_index] < MIN_COLUMN_OVERLAP
                        && has_significantly_low_overlap(column_index));
            // A single name such as `order` may be the title of all the numeric item columns. If other names
            // follow, it names the id.
            let has_later_names = !profile.name.is_empty()
                && table.header.names.iter().skip(column_index + 1).any(|name| !name.is_empty());
            let is_named = common_stem.is_none()
                && table.header.has_header
                && profile.is_unique()
                && columns.len() > 2
                && has_no_blanks
                && (names::is_basket(&profile.name) && Some(profile.inferred_type) != item_type
                    || names::is_id(&profile.name) && has_later_names);
            // A sparse trailing column may contain only items such as `F` or `X`; that is not an indicator
            // column.
            let is_indicator = profile.is_boolean
                && table.header.has_header
                && (has_no_blanks
                    || common_stem.is_none()
                        && !profile.name.is_empty()
                        && !profile.sample_values().any(|cell| items.contains(cell)));
            has_no_blanks
                && (is_other_type
                    || is_id
                    || row_count >= MIN_UNIQUENESS_SAMPLE
                        && profile.distinct_count > 1
                        && is_item_count_column(column_index))
                || is_named
                || is_indicator
        };
        columns.iter().copied().filter(|column_index| !is_excluded(column_index)).collect()
    }

    fn build_basket_candidate(&self, item_columns: &[usize]) -> SchemaCandidate {
        let (table, get_profile) = (self.table, |column_index: &usize| &self.table.profiles[*column_index]);
        let excluded_columns = Vec::from_iter(
            self.unassigned_columns
                .iter()
                .copied()
                .filter(|column_index| item_columns.binary_search(column_index).is_err()),
        );
        // In text files and workbooks, a later row may be longer than any row in the sample.
        let is_open_ended = table.sample.header.is_none()
            && self.options.use_columns.last().is_none_or(|last_selector| last_selector.ends_with('-'))
            && (item_columns[0]..table.profiles.len()).all(|column_index| {
                item_columns.binary_search(&column_index).is_ok()
                    || get_profile(&column_index).non_blank_count == 0
            });
        let rows = Vec::from_iter(table.rows.iter().map(|row| {
            match is_open_ended {
                true => Cow::from(row.get(item_columns[0]..).unwrap_or_default()),
                false => item_columns
                    .iter()
                    .map(|&column_index| row.get(column_index).cloned().unwrap_or_default())
                    .collect(),
            }
        }));
        let sizes = Vec::from_iter(rows.iter().map(|row| iter_non_blank_values(row).count()));
        let item_cell_count = sizes.iter().sum();
        let repeat_rate = 1.
            - compute_fraction(
                rows.iter().map(|row| HashSet::from_iter(iter_non_blank_values(row)).len()).sum(),
                item_cell_count,
            );
        let is_left_aligned = compute_fraction(
            rows.iter().zip(&sizes).filter(|&(row, &size)| super::header::get_row_width(row) == size).count(),
            rows.len(),
        ) > 0.9;
        let is_ragged = is_left_aligned
            && sizes.iter().any(|&size| size != sizes[0])
            && (!table.header.has_header
                || compute_fraction(
                    sizes.iter().filter(|&&size| size >= item_columns.len()).count(),
                    sizes.len(),
                ) < 0.9);
        let is_mostly_names = compute_fraction(
            rows.iter()
                .flat_map(|row| iter_non_blank_values(row))
                .take(TYPE_SAMPLE_SIZE)
                .filter(|cell| InferredType::from_cell(cell).is_identifier())
                .count(),
            item_cell_count.min(TYPE_SAMPLE_SIZE),
        ) > 0.8;
        let is_all_boolean =
            rows.iter().flat_map(|row| iter_non_blank_values(row)).take(TYPE_SAMPLE_SIZE).all(is_flag);
        // A survey's answers overlap too, but they repeat within full rows.
        let has_shared_domain = self.compute_mean_overlap(item_columns) >= MIN_DOMAIN_OVERLAP
            && (is_ragged || repeat_rate <= MAX_REPEAT_RATE_IF_RECTANGULAR);
        let attribute_count = excluded_columns
            .iter()
            .map(get_profile)
            .filter(|profile| {
                profile.inferred_type == InferredType::Text
                    && !profile.is_unique()
                    && !names::is_id(&profile.name)
                    && !profile.is_boolean
            })
            .count();
        let is_low_cardinality = |column_index: &usize| {
            get_profile(column_index).distinct_count <= MAX_UNBINNED_VALUES
                && get_profile(column_index).inferred_type.is_identifier()
        };
        let (has_header, is_numeric) =
            (table.header.has_header, get_profile(&item_columns[0]).inferred_type == InferredType::Integer);
        let is_numbered =
            |column_index: &usize| names::strip_number(&get_profile(column_index).name).is_some();
        let is_named = |column_index: &usize| {
            has_header && !get_profile(column_index).name.is_empty() && !is_numbered(column_index)
        };

        let is_single_item = sizes.iter().all(|&size| size <= 1);
        let score = Score::from_terms([
            (SharedDomain, has_shared_domain),
            (RaggedRows, is_ragged && !is_single_item),
            (NumberedColumns, has_header && has_shared_domain && item_columns.iter().all(is_numbered)),
            (
                OnlyItems,
                !has_header
                    && !is_ragged
                    && !has_shared_domain
                    && excluded_columns.is_empty()
                    && item_columns.iter().all(is_low_cardinality),
            ),
            (
                NamedColumns,
                item_columns.iter().filter(|column_index| is_named(column_index)).count() > 1
                    && (is_numeric && !is_ragged || !has_shared_domain),
            ),
            (UnusedAttributes, attribute_count > 0),
            (HasFreeAttributes, excluded_columns.len() > item_columns.len() + 2),
            (HasFreeAttributes, attribute_count >= item_columns.len()),
            (
                ItemNamed,
                has_shared_domain
                    && names::strip_number(&get_profile(&item_columns[0]).name)
                        .is_some_and(|stem| names::classify_item_name(&stem) > names::ItemHint::None),
            ),
            (
                CellsImplausible,
                !table.sample.is_basket_per_row
                    && (!is_mostly_names
                        || is_all_boolean
                        || repeat_rate > MAX_REPEAT_RATE * if is_ragged { 2. } else { 1. }
                        || !is_left_aligned
                        || is_single_item && !excluded_columns.is_empty()),
            ),
        ]);
        let unpivot = if is_open_ended {
            UnpivotSpec::CellsFrom(item_columns[0])
        } else {
            UnpivotSpec::Cells(item_columns.to_vec())
        };
        SchemaCandidate::new(
            Layout::Baskets,
            self.find_row_id(excluded_columns.into_iter()),
            ItemSource::Unpivot(unpivot),
            score,
        )
    }
}
