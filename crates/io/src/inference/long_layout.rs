//! Schema candidates for the long layout (one item per row): scores each basket key, and the items under it.

use super::candidate::{InferenceContext, ItemSource, MAX_CANDIDATE_COLUMNS, SchemaCandidate};
use super::sample_table::FILE_COLUMN;
use super::score::{Score, Term::*};
use crate::Layout;
use crate::columns::ids;
use crate::profile::{ColumnProfile, compute_fraction};
use crate::values::InferredType;
use crate::values::names::{self, ItemHint};

/// Maximum fraction of lines that repeat an item within a basket.
const MAX_REPEAT_RATE: f64 = 0.5;
/// An id is reused if more than this fraction of its values span several days, customers, stores or files.
const MAX_VIOLATION_FRACTION: f64 = 0.05;
/// A dense range of more distinct integers than this is an id, not a measurement such as age.
const HIGH_CARDINALITY_THRESHOLD: usize = 300;
/// Minimum number of rows or distinct values for a column's uniqueness or repetition to be informative.
const MIN_UNIQUENESS_SAMPLE: usize = 12;
/// Minimum fraction of rows with a non-blank id, and with a non-blank item.
const MIN_NON_BLANK_FRACTION: f64 = 0.8;
/// Above this ratio of distinct ids to lines, nearly all baskets have a single line.
const MAX_IDS_PER_LINE: f64 = 0.95;
/// With fewer repeated values, a column determines others by chance.
const MIN_REPEATS_FOR_DEPENDENCY: usize = 6;
const MAX_MEAN_BASKET_LINES: usize = 40;
/// Maximum number of columns in a compound key, for example receipt number, date and store.
const MAX_KEY_COLUMNS: usize = 3;
/// Only this many of the best keys are paired with item columns.
const MAX_KEYS: usize = 6;

struct BasketKey {
    columns: Vec<usize>,
    profile: ColumnProfile,
    score: Score,
}

impl InferenceContext<'_> {
    fn profile_key(&self, columns: &[usize]) -> ColumnProfile {
        let first_profile = &self.profiles[columns[0]];
        let first_ids = ids::normalize_basket_ids(first_profile.column.clone());
        if columns.len() == 1
            && first_ids.values.len() == first_profile.column.values.len()
            && first_ids.blank_code() == first_profile.column.blank_code()
        {
            return first_profile.clone().with_column(first_ids);
        }
        let join_column =
            |key, &column_index: &usize| ids::join_ids(key, &self.profiles[column_index].column);
        ColumnProfile::new(&first_profile.name, columns[1..].iter().fold(first_ids, join_column))
    }

    /// Counts the varying columns, other than `own_columns`, that `profile` determines. It stops at 2.
    fn count_dependent_columns(&self, profile: &ColumnProfile, own_columns: &[usize]) -> usize {
        let is_dependent = |&column_index: &&usize| {
            let other = &self.profiles[*column_index];
            // A sorted or nearly constant column is determined by any id whose lines are adjacent.
            !own_columns.contains(column_index)
                && other.run_count > profile.distinct_count.div_ceil(10)
                && other.is_varied()
                && profile.determines(other)
        };
        let has_repeats = profile.non_blank_count >= profile.distinct_count + MIN_REPEATS_FOR_DEPENDENCY;
        self.unassigned_columns
            .iter()
            .take(MAX_CANDIDATE_COLUMNS)
            .filter(|_| has_repeats)
            .filter(is_dependent)
            .take(2)
            .count()
    }

    /// Scores `columns` as the basket id. Its name and type are those of the first column.
    fn build_key(&self, columns: Vec<usize>) -> BasketKey {
        let (profile, first) = (self.profile_key(&columns), &self.profiles[columns[0]]);
        let (id_count, line_count) = (profile.distinct_count, profile.non_blank_count);
        let (is_explicit, is_named) = (!self.basket_columns.is_empty(), names::is_basket(&first.name));
        let dependent_count =
            if is_explicit || is_named { 0 } else { self.count_dependent_columns(&profile, &columns) };
        let is_id_like = first.has_serial_runs()
            || first.inferred_type == InferredType::Code && id_count > MIN_UNIQUENESS_SAMPLE
            || id_count > HIGH_CARDINALITY_THRESHOLD
                && (first.is_dense_range() || first.inferred_type == InferredType::Time);
        let has_id_name =
            names::is_id(&first.name) && !first.name.is_empty() && first.item_hint == ItemHint::None;
        let is_single_line =
            profile.is_unique() || !is_named && compute_fraction(id_count, line_count) > MAX_IDS_PER_LINE;
        let score = Score::from_terms([
            (KeyNamedBasket, is_explicit || is_named),
            (KeyNamedId, has_id_name && !is_named),
            (
                KeyNamedItem,
                !is_explicit && (first.item_hint >= ItemHint::Noun || first.item_hint == ItemHint::Code),
            ),
            (KeyContiguous, profile.is_contiguous()),
            (KeyClustered, !profile.is_contiguous() && profile.is_clustered()),
            (KeyIdLike, (is_id_like || is_named) && !profile.is_unique()),
            (KeyDeterminesColumn, dependent_count > 0),
            (KeyDeterminesColumn, dependent_count > 1),
            (
                KeyIsMeasure,
                !is_explicit
                    && !is_named
                    && (first.is_measure() || first.is_boolean && !self.has_two_columns()),
            ),
            (
                KeyIsDateOrText,
                !is_explicit
                    && !is_named
                    && matches!(first.inferred_type, InferredType::Date | InferredType::Text),
            ),
            (SingleLineBaskets, is_single_line),
            (
                HugeBaskets,
                !is_explicit
                    && !names::is_person(&first.name)
                    && line_count > MAX_MEAN_BASKET_LINES * id_count
                    && !(profile.is_contiguous() && (is_named || has_id_name)),
            ),
        ]);
        BasketKey { columns, profile, score }
    }

    /// Returns the best basket keys.
    fn propose_keys(&self) -> Vec<BasketKey> {
        if !self.basket_columns.is_empty() {
            return vec![self.build_key(self.basket_columns.clone())];
        }
        let is_named = |&column_index: &usize| names::is_basket(&self.profiles[column_index].name);
        let is_eligible = |column_index: &usize| {
            let profile = &self.profiles[*column_index];
            profile.non_blank_count > 0
                && !self.table.sample.is_list_column(*column_index)
                && (is_named(column_index) || profile.inferred_type != InferredType::Decimal)
        };
        let columns = self.unassigned_columns.iter().copied().filter(is_eligible).take(MAX_CANDIDATE_COLUMNS);
        let build_key = |column_index| self.build_key(vec![column_index]);
        // A repeating id that is named for a basket leaves no doubt, which saves scanning the other columns.
        let mut keys = Vec::from_iter(columns.clone().filter(is_named).map(build_key));
        let has_one_line_per_order = !keys.is_empty() && keys.iter().all(|key| key.profile.is_unique());
        if keys.iter().all(|key| key.profile.is_unique() || key.score.has_term(HugeBaskets)) {
            keys.extend(columns.filter(|column_index| !is_named(column_index)).map(build_key));
        }
        keys.sort_by(|a, b| {
            b.score
                .sum()
                .total_cmp(&a.score.sum())
                .then(b.profile.distinct_count.cmp(&a.profile.distinct_count))
        });
        let mut ranked_keys: Vec<BasketKey> = Vec::new();
        for key in keys.into_iter().take(MAX_KEYS) {
            let is_finer = |other: &BasketKey| {
                other.columns.len() == 1
                    && !other.score.has_term(SingleLineBaskets)
                    && other.profile.determines(&key.profile)
            };
            let is_redundant = ranked_keys.iter().any(is_finer);
            let is_coarser = is_redundant || has_one_line_per_order && !key.profile.is_unique();
            let key = BasketKey { score: key.score.with_terms([(KeyIsCoarser, is_coarser)]), ..key };
            let compound_key = (!is_redundant).then(|| self.find_compound_key(&key)).flatten();
            let score = key.score.with_terms([(KeyReused, compound_key.is_some())]);
            ranked_keys.extend(compound_key.into_iter().chain([BasketKey { score, ..key }]));
        }
        ranked_keys
    }

    /// Extends `key` with the date, store, customer or file across which its values are reused.
    fn find_compound_key(&self, key: &BasketKey) -> Option<BasketKey> {
        let first = &self.profiles[key.columns[0]];
        let can_restart =
            names::is_id(&first.name) || key.profile.is_clustered() || key.score.has_term(KeyIdLike);
        if key.profile.is_unique()
            || !can_restart
            || key.score.has_term(KeyNamedItem)
            || key.score.has_term(KeyIsMeasure)
        {
            return None;
        }
        let other_columns = (0..self.profiles.len()).filter(|column_index| {
            !key.columns.contains(column_index)
                && Some(*column_index) != self.item_column
                && self.profiles[*column_index].distinct_count > 1
        });
        let has_violations = |ids: &ColumnProfile, scope: &ColumnProfile| {
            // One basket may span each boundary between two files.
            let boundary_count = if scope.name == FILE_COLUMN { scope.distinct_count - 1 } else { 0 };
            let violation_count = ids.count_dependency_violations(scope).saturating_sub(boundary_count);
            // A customer's second day is another visit, whereas an order's may be a late delivery.
            let max_fraction = if names::is_person(&first.name) && scope.inferred_type == InferredType::Date {
                0.
            } else {
                MAX_VIOLATION_FRACTION
            };
            compute_fraction(violation_count, ids.distinct_count) > max_fraction
        };
        let dates = Vec::from_iter(other_columns.clone().filter_map(|column_index| {
            Some((column_index, self.profiles[column_index].truncate_to_dates()?))
        }));
        // An order may ship on several dates. Without a column named as a date, add one only if the key spans
        // every date column and is not both named and contiguous.
        let spans_every_date = || {
            !(key.score.has_term(KeyNamedBasket) && key.profile.is_contiguous())
                && dates.iter().all(|entry| has_violations(&key.profile, &entry.1))
        };
        let date = dates
            .iter()
            .find(|entry| names::is_date(&entry.1.name))
            .or(dates.first().filter(|_| spans_every_date()));
        let is_scope = |&column_index: &usize| {
            let scope = &self.profiles[column_index];
            let is_outer_loop = key.profile.is_clustered()
                && !key.profile.is_contiguous()
                && scope.inferred_type.is_identifier()
                && !scope.is_boolean
                && !scope.is_measure()
                && scope.item_hint == ItemHint::None
                && scope.run_count < key.profile.run_count
                && scope.is_clustered();
            names::is_store(&scope.name)
                || names::is_customer(&scope.name)
                || scope.name == FILE_COLUMN
                || is_outer_loop
        };
        let mut scopes = Vec::from_iter(
            other_columns.filter(is_scope).map(|column_index| (column_index, &self.profiles[column_index])),
        );
        scopes.sort_by_key(|scope| !names::is_store(&scope.1.name));
        let (mut columns, mut profile) = (key.columns.clone(), None);
        for (column_index, scope) in date.map(|entry| (entry.0, &entry.1)).into_iter().chain(scopes) {
            if columns.len() < MAX_KEY_COLUMNS
                && has_violations(profile.as_ref().unwrap_or(&key.profile), scope)
            {
                columns.push(column_index);
                profile = Some(self.profile_key(&columns));
            }
        }
        // It inherits the evidence for `key`, because any key determines more columns as it gets finer.
        let profile = profile?;

        let score = key
            .score
            .clone()
            .without_terms(&[HugeBaskets, SingleLineBaskets])
            .with_terms([(KeyIsTooFine, profile.is_unique())]);
        Some(BasketKey { columns, profile, score })
    }

    pub fn propose_long_candidates(&self) -> Vec<SchemaCandidate> {
        let table = self.table;
        let is_too_irregular = !table.header.has_header
            && (!table.is_rectangular()
                || table.sample.is_basket_per_row && self.unassigned_columns.len() > MAX_KEY_COLUMNS + 1);
        if self.options.layout.is_none()
            && self.item_column.is_none()
            && (is_too_irregular
                || !self.options.use_columns.is_empty() && self.find_long_layout_columns().is_empty())
        {
            return Vec::new();
        }
        self.propose_keys().iter().flat_map(|key| self.propose_item_columns(key)).collect()
    }

    fn get_item_hint(&self, column_index: usize) -> ItemHint {
        if self.item_column.is_some() { ItemHint::ItemName } else { self.profiles[column_index].item_hint }
    }

    /// Whether the values of a column could be items, whatever the key.
    fn is_plausible_item(&self, column_index: usize) -> bool {
        let profile = &self.profiles[column_index];
        let has_repeats = !profile.is_unique()
            || profile.non_blank_count < MIN_UNIQUENESS_SAMPLE && !profile.is_auto_increment()
            || profile.non_blank_count < 3 * MIN_UNIQUENESS_SAMPLE
                && profile.inferred_type == InferredType::Text
            || self.has_two_columns() && profile.inferred_type > InferredType::Integer;
        let has_many_rows = profile.column.codes.len() > 2 * MIN_UNIQUENESS_SAMPLE;
        let is_item_like = profile.item_hint > ItemHint::None
            || has_repeats
                && profile.inferred_type.is_identifier()
                && !(profile.is_measure()
                    || profile.is_boolean
                    || names::is_customer(&profile.name)
                    || names::is_store(&profile.name)
                    || names::is_basket(&profile.name));
        let is_constant = has_many_rows && profile.sample_values().nth(1).is_none();
        self.item_column.is_some() || is_item_like && !is_constant && !profile.is_line_number()
    }

    /// Returns the best item column under `key`, and those that are not just other names or attributes of it.
    fn propose_item_columns(&self, key: &BasketKey) -> Vec<SchemaCandidate> {
        let is_unassigned = |column_index: &usize| {
            !key.columns.contains(column_index) && !self.table.sample.is_list_column(*column_index)
        };
        let columns = self.item_column.as_ref().map_or(&self.unassigned_columns[..], std::slice::from_ref);
        let mut columns = Vec::from_iter(columns.iter().copied().filter(is_unassigned));
        columns.sort_by_key(|&column_index| {
            let profile = &self.profiles[column_index];
            std::cmp::Reverse((
                profile.non_blank_count > 0,
                self.get_item_hint(column_index),
                profile.item_hint != ItemHint::Code || !profile.is_unique(),
                profile.inferred_type,
                profile.distinct_count,
            ))
        });
        let score_column = |column_index| (column_index, self.score_item_column(key, column_index));
        let mut scored_columns =
            Vec::from_iter(columns.into_iter().take(MAX_CANDIDATE_COLUMNS).map(score_column));
        scored_columns
            .sort_by_key(|(_, score)| [ItemImplausible, ItemRepeatsOften].map(|term| score.has_term(term)));
        let Some(&(best_column, _)) = scored_columns.first() else { return Vec::new() };
        let best = &self.profiles[best_column];
        let is_alternative = |&(column_index, _): &(usize, Score)| {
            let profile = &self.profiles[column_index];
            match (self.get_item_hint(best_column), self.get_item_hint(column_index)) {
                _ if column_index == best_column => true,
                (ItemHint::ItemName, hint) => hint == ItemHint::ItemName,
                (ItemHint::Noun, hint) => {
                    hint == ItemHint::Noun && profile.inferred_type == best.inferred_type
                }
                (ItemHint::AnyName, ItemHint::Code) => !profile.determines(best),
                (best_hint, hint) if best_hint > hint => false,
                // Fewer integers are probably quantities.
                _ if profile.inferred_type == InferredType::Integer
                    && (best.inferred_type > InferredType::Integer
                        && profile.distinct_count <= best.distinct_count
                        || 2 * profile.distinct_count < best.distinct_count) =>
                {
                    false
                }
                _ => {
                    !best.determines(profile)
                        || (profile.distinct_count, profile.inferred_type)
                            == (best.distinct_count, best.inferred_type)
                }
            }
        };
        let make_candidate = |(column_index, score): (usize, Score)| {
            let score = score.with_terms([(SecondaryColumn, column_index != best_column)]);
            SchemaCandidate::new(Layout::Long, key.columns.clone(), ItemSource::Column(column_index), score)
        };
        scored_columns.into_iter().filter(is_alternative).take(3).map(make_candidate).collect()
    }

    fn score_item_column(&self, key: &BasketKey, item_column: usize) -> Score {
        let (table, ids, items, hint) =
            (self.table, &key.profile, &self.profiles[item_column], self.get_item_hint(item_column));
        if !self.is_plausible_item(item_column) {
            return key.score.clone().with_terms([(ItemImplausible, true)]);
        }
        let is_named = key.score.has_term(KeyNamedBasket);
        let is_certain = is_named && ![ItemHint::None, ItemHint::AnyName].contains(&hint);
        let (repeat_rate, repeats_rarely) =
            if is_certain { (0., true) } else { ids.estimate_repeat_rate(items) };
        let is_mostly_filled = |column: &ColumnProfile| {
            compute_fraction(column.non_blank_count, column.column.codes.len()) >= MIN_NON_BLANK_FRACTION
        };
        let has_complete_rows = (is_named || hint > ItemHint::None && is_mostly_filled(ids))
            && (table.is_rectangular() || !ids.is_unique())
            || table.is_rectangular() && is_mostly_filled(ids) && is_mostly_filled(items);
        let is_free_attribute = |&&column_index: &&usize| {
            let profile = &self.profiles[column_index];
            profile.inferred_type >= InferredType::Code
                && !profile.is_unique()
                && !ids.determines(profile)
                && !items.determines(profile)
        };
        let other_columns = self.unassigned_columns.iter().take(MAX_CANDIDATE_COLUMNS);
        let free_count = other_columns
            .clone()
            .filter(|_| hint == ItemHint::None)
            .filter(is_free_attribute)
            .take(5)
            .count();
        let has_evidence = repeats_rarely
            || self.has_two_columns()
                && ids.inferred_type.is_identifier()
                && ids.inferred_type < items.inferred_type
                && !ids.is_boolean
            || [KeyNamedBasket, KeyNamedId, KeyContiguous, KeyClustered, KeyIdLike, KeyDeterminesColumn]
                .into_iter()
                .any(|term| key.score.has_term(term));
        key.score.clone().with_terms([
            (LacksEvidence, !has_evidence),
            (
                ItemDeterminesColumn,
                has_evidence
                    && !is_certain
                    && self.count_dependent_columns(items, &[&key.columns[..], &[item_column]].concat()) > 0,
            ),
            (ItemNamed, hint >= ItemHint::Noun),
            (ItemWeaklyNamed, hint > ItemHint::None && hint < ItemHint::Noun),
            (ItemIsText, items.inferred_type == InferredType::Text),
            (ItemRepeatsRarely, repeats_rarely && !ids.is_unique()),
            (
                ItemNeverRecurs,
                !is_named && items.is_unique() && items.non_blank_count > 2 * MIN_UNIQUENESS_SAMPLE,
            ),
            (ItemRepeatsOften, repeat_rate > MAX_REPEAT_RATE && !key.score.has_term(KeyReused)),
            (
                ItemsOutnumberBaskets,
                !is_named
                    && hint == ItemHint::None
                    && (items.is_clustered() || !ids.is_clustered())
                    && items.inferred_type <= ids.inferred_type
                    && items.distinct_count > ids.distinct_count,
            ),
            (
                ItemIsList,
                self.options.layout.is_none() && self.table.profiles[item_column].has_list_structure(),
            ),
            (
                HasQuantity,
                other_columns
                    .clone()
                    .any(|&column_index| names::is_quantity(&self.profiles[column_index].name)),
            ),
            (HasTwoColumns, self.has_two_columns()),
            (HasFreeAttributes, free_count >= 2),
            (HasFreeAttributes, free_count >= 5),
            (IncompleteRows, !has_complete_rows),
        ])
    }
}
