//! Schema candidates for the list layout: one basket per row, with its items in one cell.

use super::candidate::{InferenceContext, ItemSource, MAX_CANDIDATE_COLUMNS, SchemaCandidate};
use super::score::{Score, Term::*};
use crate::Layout;
use crate::columns::{UnpivotSpec, ids, lists};
use crate::values::InferredType;
use crate::values::names::{self, ItemHint};

/// The clauses of a description hardly ever recur at another position.
const MAX_PROSE_MOVED_FRACTION: f64 = 0.05;

impl InferenceContext<'_> {
    pub fn propose_list_candidates(&self) -> Vec<SchemaCandidate> {
        let columns = self.item_column.as_ref().map_or(&self.unassigned_columns[..], std::slice::from_ref);
        let long_layout_columns = self.find_long_layout_columns();
        let propose_column = |&column_index: &usize| {
            let is_other_column = |&other_index: &usize| other_index != column_index;
            let (hint, is_typed) =
                (self.profiles[column_index].item_hint, self.table.sample.is_list_column(column_index));
            let score = if is_typed {
                let is_measure = names::is_measure(&self.profiles[column_index].name)
                    || self.table.profiles[column_index].sample_values().all(|value| value == "[]");
                Score::from_terms([(ListType, true), (ItemImplausible, is_measure && columns.len() > 1)])
            } else {
                self.score_text_column(column_index, long_layout_columns.iter().any(is_other_column))?
            };
            let score = score.with_terms([
                (ItemNamed, hint >= ItemHint::Noun),
                (ItemWeaklyNamed, hint == ItemHint::AnyName),
            ]);
            let item_source = if is_typed {
                ItemSource::Unpivot(UnpivotSpec::Cells(vec![column_index]))
            } else {
                ItemSource::Column(column_index)
            };
            let row_id = self.find_row_id(self.unassigned_columns.iter().copied().filter(is_other_column));
            Some((hint, SchemaCandidate::new(Layout::List, row_id, item_source, score)))
        };
        let candidates =
            Vec::from_iter(columns.iter().filter_map(propose_column).take(MAX_CANDIDATE_COLUMNS));
        let is_list = |score: &Score| score.has_term(ListType) || score.has_term(ListStructure);
        let best_hint = candidates.iter().filter(|entry| is_list(&entry.1.score)).map(|entry| entry.0).max();
        let add_term = |(hint, candidate): (ItemHint, SchemaCandidate)| SchemaCandidate {
            score: candidate.score.with_terms([(ListLessNamed, Some(hint) < best_hint)]),
            ..candidate
        };
        candidates.into_iter().map(add_term).collect()
    }

    /// Returns `None` if nothing suggests that the cells are lists.
    fn score_text_column(&self, column_index: usize, are_rows_lines: bool) -> Option<Score> {
        let (table, profile) = (self.table, &self.table.profiles[column_index]);
        let is_named = self.item_column.is_some() || profile.item_hint >= ItemHint::Noun;
        let is_only_candidate = self.unassigned_columns.len() + usize::from(self.item_column.is_some()) <= 2;
        let is_forced = self.options.layout == Some(Layout::List) || self.options.list_separator.is_some();
        let is_plural = is_named && names::is_plural(&profile.name);
        if profile.non_blank_count == 0
            || profile.inferred_type < InferredType::Code && !is_named && !is_only_candidate
        {
            return None;
        }
        let ((list_fraction, moved_fraction), separator) =
            (profile.compute_list_statistics(), lists::detect_separator(profile.sample_values()));
        let is_weak_separator = lists::FALLBACK_SEPARATORS.contains(&separator);
        let has_structure =
            profile.has_varying_parts() && (profile.inferred_type >= InferredType::Code || is_plural);
        let has_lists = list_fraction > 0. && !is_weak_separator;
        let is_ragged = !table.is_rectangular()
            && self.item_column.is_none()
            && (!is_named || table.header.names.iter().any(String::is_empty));
        (is_forced || is_plural || has_structure || has_lists).then(|| {
            Score::from_terms([
                (ListStructure, has_structure),
                (LacksEvidence, !has_structure && !is_plural && !is_named && !is_only_candidate),
                (WeakSeparator, is_weak_separator && !is_plural),
                (CellsImplausible, separator == " " && !is_only_candidate && !is_plural),
                (
                    ListNamed,
                    !are_rows_lines
                        && (is_plural
                            || is_named
                                && has_lists
                                && (is_only_candidate || moved_fraction > MAX_PROSE_MOVED_FRACTION)),
                ),
                (RowsAreLines, are_rows_lines),
                (HasTwoColumns, is_only_candidate && list_fraction > 0. && !is_weak_separator),
                (IncompleteRows, is_ragged),
            ])
        })
    }

    /// Returns the columns that imply the long layout, unless they are the item column: quantities and
    /// repeated ids.
    pub fn find_long_layout_columns(&self) -> Vec<usize> {
        let iter_eligible_columns = || self.unassigned_columns.iter().chain(&self.basket_columns).copied();
        let implies_long_layout = |column_index: &usize| {
            let profile = &self.profiles[*column_index];
            let is_id = self.has_two_columns()
                || self.basket_columns.contains(column_index)
                || names::is_basket(&profile.name);
            is_id && (!profile.is_unique() || ids::is_on_first_lines_only(&profile.column))
                || names::is_quantity(&profile.name)
        };
        iter_eligible_columns().filter(implies_long_layout).collect()
    }
}
