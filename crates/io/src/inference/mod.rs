//! Schema inference: determines the layout and column roles of an input.
//!
//! 1. [`header`] finds the possible table starts, and [`sample_table`] profiles the columns for each.
//! 2. Each layout proposes schema candidates, each with a [`score`].
//! 3. The columns that the leading candidates need are read, and they are scored again on those.
//! 4. A clear winner is selected. Otherwise the loader previews the alternatives, for an ambiguity error.
//!
//! Inference relies on the structure of the data, in any language; column names are supporting evidence.

mod basket_layout;
mod candidate;
mod header;
mod implicit_roles;
mod list_layout;
mod long_layout;
mod plan;
mod ranking;
mod roles;
mod sample_table;
mod schema;
mod score;
mod tabular_layouts;
mod vendor_presets;

use std::sync::Arc;

use basketry::{Error, Result};

pub use self::candidate::ItemSource;
use self::candidate::SchemaCandidate;
pub use self::plan::ReadPlan;
use self::roles::ColumnRoles;
pub use self::roles::GroupingRole;
use self::sample_table::SampleTable;
pub use self::sample_table::{FILE_COLUMN, Header};
pub use self::schema::{ColumnHints, ExternalColumns, Schema};
use self::score::{MAX_LISTED_DEFICIT, MIN_SELECTED_SCORE, MIN_WINNING_MARGIN, Term};
use self::vendor_presets::VendorPreset;
use crate::columns::{Column, Columns, Sample};
use crate::values::{InferredType, names};
use crate::{Layout, ReadOptions, ViewSpec};

/// With more columns, candidates are ranked on the sample only, except in the table layout, which reads all
/// columns.
const MAX_VALIDATED_COLUMNS: usize = 64;
/// This leaves room for another layout in an ambiguity error.
const MAX_LISTED_PER_LAYOUT: usize = 4;

/// Detects the header of a file that is known to have one. `column`, if set, is a name that the header
/// contains.
pub fn detect_header(sample: &Sample, column: Option<&str>) -> Result<Header> {
    detect_table_starts(
        sample,
        &ReadOptions { header: Some(true), item: column.map(str::to_owned), ..ReadOptions::default() },
    )
    .map(|starts| Header::new(sample, starts[0]))
}

/// Returns the headers that `sample` could have under `options`.
pub fn list_possible_headers(sample: &Sample, options: &ReadOptions) -> Vec<Header> {
    detect_table_starts(sample, options)
        .unwrap_or_default()
        .into_iter()
        .map(|start| Header::new(sample, start))
        .collect()
}

fn detect_table_starts(sample: &Sample, options: &ReadOptions) -> Result<Vec<header::TableStart>> {
    if sample.rows.is_empty() && sample.header.as_ref().is_none_or(Vec::is_empty) {
        return Err(Error::data("there are no rows to read"));
    }
    Ok(header::find_table_starts(sample, options))
}

/// A schema that was not selected outright.
pub struct Alternative {
    /// The explicit options, plus those that select it.
    pub options: ReadOptions,
    /// Whether it scores about as well as the best.
    pub is_contender: bool,
}

pub enum InferenceOutcome {
    Selected(Box<Schema>),
    /// By descending score. `is_plausible` if the first may be selected once the contenders are ruled out.
    Undecided {
        alternatives: Vec<Alternative>,
        is_plausible: bool,
    },
}

/// The schema candidates that are consistent with a sample.
pub struct SchemaInference<'a> {
    sample: &'a Arc<Sample>,
    /// One table per header choice.
    tables: Vec<SampleTable<'a>>,
    /// `(index into tables, candidate)`, by descending score.
    candidates: Vec<(usize, SchemaCandidate)>,
    explicit_spec: &'a ViewSpec,
    /// `explicit_spec`, plus the options that it and a vendor preset imply.
    spec: ViewSpec,
}

impl<'a> SchemaInference<'a> {
    pub fn new(
        sample: &'a Arc<Sample>,
        explicit_spec: &'a ViewSpec,
        has_multiple_inputs: bool,
    ) -> Result<Self> {
        let explicit_options = &explicit_spec.options;
        let starts = detect_table_starts(sample, explicit_options)?;
        let tables = Vec::from_iter(
            starts.into_iter().map(|start| SampleTable::new(sample, start, has_multiple_inputs)),
        );
        if tables[0].rows.is_empty() && tables.len() == 1 {
            return Err(Error::data("there are no rows to read"));
        }
        let preset = VendorPreset::detect_preset(&tables[0].header, explicit_options);
        let options = schema::add_implied_options(&tables[0].header, preset, explicit_options);
        let spec = ViewSpec { options, requirements: explicit_spec.requirements.clone() };
        // A header choice under which the columns named in the options do not exist has no candidates.
        let results = Vec::from_iter(tables.iter().map(|table| {
            let roles = ColumnRoles::new(&table.header, &table.header, &spec, preset)?;
            ranking::propose_candidates(table, &table.profiles, &spec, &roles.reserved_columns())
        }));
        let (mut inference, mut first_error) =
            (Self { sample, tables, candidates: Vec::new(), explicit_spec, spec }, None);
        for (table_index, result) in results.into_iter().enumerate() {
            match result {
                Ok(candidates) => inference.replace_candidates(table_index, candidates),
                Err(error) => _ = first_error.get_or_insert(error),
            }
        }
        let message =
            "no unassigned column is available for the basket ids or the items; set ⟦basket⟧ and ⟦item⟧";
        if inference.candidates.is_empty() {
            Err(first_error.unwrap_or_else(|| Error::data(message)))
        } else {
            Ok(inference)
        }
    }

    fn replace_candidates(&mut self, table_index: usize, candidates: Vec<SchemaCandidate>) {
        self.candidates.retain(|entry| entry.0 != table_index);
        self.candidates.extend(candidates.into_iter().map(|candidate| {
            (
                table_index,
                SchemaCandidate {
                    score: candidate.score.with_terms([(Term::UnlikelyHeader, table_index > 0)]),
                    ..candidate
                },
            )
        }));
        self.candidates.sort_by(|a, b| b.1.score.sum().total_cmp(&a.1.score.sum()));
    }

    /// Yields the candidates that score less than `deficit` below the best.
    fn iter_candidates_within(&self, deficit: f32) -> impl Iterator<Item = &(usize, SchemaCandidate)> {
        let min_score = self.candidates[0].1.score.sum() - deficit;
        self.candidates.iter().take_while(move |entry| entry.1.score.sum() > min_score)
    }

    fn is_best_plausible(&self) -> bool {
        let best_score = &self.candidates[0].1.score;
        best_score.sum() >= MIN_SELECTED_SCORE
            || self.spec.options.layout.is_some()
            || self.spec.options.item.is_some()
    }

    fn has_clear_winner(&self) -> bool {
        self.is_best_plausible() && self.iter_candidates_within(MIN_WINNING_MARGIN).count() == 1
    }

    fn build_best_schema(&self) -> Schema {
        let (table_index, candidate) = &self.candidates[0];
        Schema::new(self.sample, &self.tables[*table_index], candidate.clone(), self.explicit_spec)
    }

    /// Builds the plan for the most likely candidate, projecting any extra columns needed to validate it or
    /// report ambiguity.
    pub fn build_plan(&self) -> Result<ReadPlan> {
        let (table, best_candidate) = (&self.tables[self.candidates[0].0], &self.candidates[0].1);
        let is_explicit = self.spec.options.layout.is_some()
            || !self.spec.options.basket.is_empty() && self.spec.options.item.is_some();
        let is_named = best_candidate.layout == Layout::Long
            && best_candidate.basket_columns.iter().all(|&column_index| {
                names::is_basket(&table.profiles[column_index].name)
                    && !table.profiles[column_index].is_unique()
            });
        let can_scope_ids = |&column_index: &usize| {
            let (name, inferred_type) =
                (&table.profiles[column_index].name, table.profiles[column_index].inferred_type);
            let is_trusted = best_candidate
                .basket_columns
                .iter()
                .all(|&column_index| table.profiles[column_index].is_contiguous());
            names::is_date(name)
                || names::is_basket(name)
                || names::is_store(name)
                || names::is_person(name)
                || !is_trusted && matches!(inferred_type, InferredType::Date | InferredType::Time)
        };
        let all_columns = 0..table.profiles.len();
        let mut required_columns = match (&best_candidate.item_source, self.has_clear_winner()) {
            (ItemSource::Unpivot(_), _) => Vec::new(),
            (_, true)
                if is_explicit
                    && (best_candidate.layout != Layout::Long || !self.spec.options.basket.is_empty()) =>
            {
                Vec::new()
            }
            (_, true) if is_named => all_columns.filter(can_scope_ids).collect(),
            _ if all_columns.len() <= MAX_VALIDATED_COLUMNS => all_columns
                .filter(|column_index| {
                    !table.sample.is_list_column(*column_index)
                        && table.profiles[*column_index].non_blank_count > 0
                })
                .collect(),
            _ => self
                .candidates
                .iter()
                .flat_map(|entry| &entry.1.basket_columns)
                .copied()
                .filter(|&column_index| column_index < table.profiles.len())
                .collect(),
        };
        required_columns.extend(table.header.file_column);
        let mut plan =
            ReadPlan::new(&self.build_best_schema(), &ExternalColumns::default(), self.explicit_spec)?;
        plan.projection.min_cell_count = Some(plan.build_file_projection().get_min_cell_count());
        plan.project_columns(required_columns);
        Ok(plan)
    }

    /// Scores the candidates again on the full `columns` read with `plan`.
    pub fn validate_plan(mut self, plan: &ReadPlan, columns: &Columns) -> Result<InferenceOutcome> {
        let (table_index, planned_candidate) = self.candidates[0].clone();
        let table = &self.tables[table_index];
        let empty_column = Column::default();
        let get_column = |column_index: usize| {
            plan.projection
                .columns
                .binary_search(&column_index)
                .map_or(&empty_column, |projected_index| &columns.columns[projected_index])
        };
        let is_sample_complete =
            table.header.file_column.is_none() && columns.row_count <= table.sample.rows.len();
        // Ids that repeat in the sample establish the long layout; only other projected columns could
        // contradict it.
        let has_repeated_ids = plan.layout == Layout::Long
            && plan.basket_columns.iter().any(|&column_index| !table.profiles[column_index].is_unique());
        let is_final = (self.spec.options.layout.is_some()
            && !self.spec.options.basket.is_empty()
            && self.spec.options.item.is_some())
            || has_repeated_ids
                && self.has_clear_winner()
                && plan.basket_columns.iter().all(|&column_index| {
                    names::is_id(&table.profiles[column_index].name) || !self.spec.options.basket.is_empty()
                })
                && plan.projection.columns.iter().all(|&column_index| {
                    plan.basket_columns.contains(&column_index)
                        || plan.item_source == ItemSource::Column(column_index)
                        || plan.roles.quantity == Some(column_index)
                        || !self.spec.options.basket.is_empty() && plan.roles.customer == Some(column_index)
                });
        if !is_sample_complete
            && !is_final
            && !matches!(plan.item_source, ItemSource::Unpivot(_))
            && (self.spec.options.layout.is_none() || plan.layout == Layout::Long)
        {
            let profiles = table.header.profile_columns(get_column);
            // The plan's covariates include those of saved rules.
            let mut spec = self.spec.clone();
            spec.options.adjust_for.clone_from(&plan.options.adjust_for);
            let candidates =
                ranking::propose_candidates(table, &profiles, &spec, &plan.roles.reserved_columns())?;
            if !candidates.is_empty() {
                self.replace_candidates(table_index, candidates);
            }
        }
        let (best_index, best_candidate) = &self.candidates[0];
        let get_roles = |candidate: &SchemaCandidate| {
            (candidate.layout, candidate.basket_columns.clone(), candidate.item_source.clone())
        };
        if self.has_clear_winner()
            && *best_index == table_index
            && get_roles(best_candidate) == get_roles(&planned_candidate)
        {
            let mut schema = self.build_best_schema();
            schema.non_data_rows = schema.find_non_data_rows(&plan.projection, columns);
            return Ok(InferenceOutcome::Selected(schema.into()));
        }
        let contender_count = self.iter_candidates_within(MIN_WINNING_MARGIN).count();
        let to_alternative =
            |(rank, (table_index, candidate)): (usize, &(usize, SchemaCandidate))| Alternative {
                options: candidate.to_read_options(
                    self.sample,
                    &self.tables[*table_index].header,
                    &self.explicit_spec.options,
                ),
                is_contender: rank < contender_count,
            };
        let is_listed = |&(rank, (_, candidate)): &(usize, &(usize, SchemaCandidate))| {
            self.candidates[..rank].iter().filter(|entry| entry.1.layout == candidate.layout).count()
                < MAX_LISTED_PER_LAYOUT
        };
        let alternatives = self
            .iter_candidates_within(MAX_LISTED_DEFICIT)
            .enumerate()
            .filter(is_listed)
            .map(to_alternative)
            .collect();
        Ok(InferenceOutcome::Undecided { alternatives, is_plausible: self.is_best_plausible() })
    }
}
