//! The inferred schema of an input, and the rule for when other options can reuse it.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::candidate::{ItemSource, SchemaCandidate};
use super::roles::ColumnRoles;
use super::sample_table::{Header, SampleTable};
use super::vendor_presets::VendorPreset;
use crate::columns::{Columns, Projection, Sample, totals};
use crate::profile::ColumnProfile;
use crate::values::personal::{is_name_part, is_personal_column};
use crate::values::{InferredType, dates, names};
use crate::{ColumnChoice, Layout, ReadOptions, ViewSpec};

/// The properties of a column from which its role is inferred and its values are parsed.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct ColumnHints {
    pub is_customer_candidate: bool,
    pub is_personal: bool,
    /// Whether the column is personal, and has enough distinct values to tell the rows' people apart.
    pub is_person_key: bool,
    /// Whether the column has scalars of a supported type.
    pub is_readable: bool,
    pub has_dates: bool,
    pub has_single_value: bool,
    /// Whether the values are distinct identifiers or text.
    pub is_unique_code: bool,
    pub is_integer: bool,
    pub is_semicolon_delimited: bool,
}

impl ColumnHints {
    pub fn new(profile: &ColumnProfile, sample: &Sample, column_index: usize) -> Self {
        let is_personal = is_personal_column(&profile.name, profile.sample_values());
        let is_unix_time =
            |cell| dates::parse_unix_time(cell).is_some() && names::is_time_like(&profile.name);
        Self {
            is_personal,
            is_person_key: is_personal
                && !is_name_part(&profile.name)
                && 10 * profile.distinct_count > profile.non_blank_count
                && !profile.is_unique(),
            is_readable: !sample.is_list_column(column_index)
                && !sample.unreadable_columns.contains(&column_index),
            is_customer_candidate: profile.is_customer_candidate() && !sample.is_list_column(column_index),
            has_dates: profile
                .sample_values()
                .next()
                .is_some_and(|cell| dates::is_date(cell) || is_unix_time(cell)),
            has_single_value: profile.distinct_count <= 1,
            is_unique_code: profile.is_unique()
                && profile.inferred_type >= InferredType::Integer
                && 2 * profile.non_blank_count > sample.rows.len(),
            is_integer: sample.integer_columns.binary_search(&column_index).is_ok(),
            is_semicolon_delimited: sample.delimiter == Some(b';'),
        }
    }
}

/// The columns that side tables add after those of the input, with their names.
#[derive(Default)]
pub struct ExternalColumns {
    pub joined: Vec<(String, ColumnHints)>,
    pub catalog: Vec<(String, ColumnHints)>,
    /// The index of the left key of each join.
    pub join_keys: Vec<usize>,
}

/// The header, layout, and basket and item columns of an input.
#[derive(Serialize, Deserialize)]
pub struct Schema {
    pub sample: Arc<Sample>,
    pub header: Header,
    pub column_hints: Vec<ColumnHints>,
    /// The sorted indices of repeated headers, totals and footnotes.
    pub non_data_rows: Vec<usize>,
    pub(super) candidate: SchemaCandidate,
    /// The specification that it was inferred under.
    spec: ViewSpec,
}

/// Returns `explicit_options` plus the options that they and `preset` imply.
pub(super) fn add_implied_options(
    header: &Header,
    preset: Option<&VendorPreset>,
    explicit_options: &ReadOptions,
) -> ReadOptions {
    let mut options = preset
        .map_or_else(|| explicit_options.clone(), |preset| preset.apply_defaults(header, explicit_options));
    // Without a basket id column, use (customer, time) as the basket key.
    if let (Some(customer), Some(time)) = (
        options.customer.as_ref().and_then(ColumnChoice::column),
        options.time.as_ref().and_then(ColumnChoice::column),
    ) && options.basket.is_empty()
        && header.names.iter().all(|name| !names::is_basket(name) || name == time)
    {
        options.basket = vec![customer.to_owned(), time.to_owned()];
    }
    options
}

impl Schema {
    pub(super) fn new(
        sample: &Arc<Sample>,
        table: &SampleTable,
        candidate: SchemaCandidate,
        spec: &ViewSpec,
    ) -> Self {
        let profiles = table.profiles.iter().enumerate();
        Self {
            sample: sample.clone(),
            header: table.header.clone(),
            column_hints: profiles
                .map(|(column_index, profile)| ColumnHints::new(profile, sample, column_index))
                .collect(),
            non_data_rows: Vec::new(),
            candidate,
            spec: spec.clone(),
        }
    }

    /// Finds the repeated headers, totals and footnotes in `table`, which was read with `projection`.
    pub(super) fn find_non_data_rows(&self, projection: &Projection, table: &Columns) -> Vec<usize> {
        let (header, SchemaCandidate { layout, basket_columns, .. }) = (&self.header, &self.candidate);
        // The file column is synthetic, so it is not a part of a repeated header.
        let column_indices = projection
            .columns
            .iter()
            .copied()
            .filter(|&column_index| Some(column_index) != header.file_column);
        let names =
            Vec::from_iter(column_indices.clone().map(|column_index| {
                if header.has_header { header.names[column_index].as_str() } else { "" }
            }));
        let is_wide_layout = matches!(layout, Layout::OneHot | Layout::Table);
        let label_column = match basket_columns.first() {
            Some(&id_column) => column_indices.clone().position(|column_index| column_index == id_column),
            None => (is_wide_layout && !names.is_empty()).then_some(0),
        };
        let (columns, item_lists) = (&table.columns[..names.len()], table.item_lists.as_deref());
        let mut rows = totals::find_non_data_rows(
            totals::Cells { row_count: table.row_count, columns, item_lists },
            &names,
            label_column,
            is_wide_layout,
        );
        if let Some(lists) = item_lists.filter(|_| projection.should_keep_blank_rows) {
            // Drop leading and trailing blank rows, which spreadsheets often write.
            rows.extend((0..table.row_count).take_while(|&row| lists.rows[row].is_empty()));
            rows.extend((0..table.row_count).rev().take_while(|&row| lists.rows[row].is_empty()));
            rows.sort_unstable();
            rows.dedup();
        }
        rows
    }

    /// Records `spec` as what this schema was inferred under, after options were added to select it.
    pub fn with_spec(self, spec: &ViewSpec) -> Self {
        Self { spec: spec.clone(), ..self }
    }

    pub(super) fn detect_preset(&self) -> Option<&'static VendorPreset> {
        VendorPreset::detect_preset(&self.header, &self.spec.options)
    }

    /// Whether this schema also applies under `spec`. For sales lines it does unless `spec` sets the schema
    /// differently, or gives an inferred basket or item column another role. In the other layouts, the items
    /// are the columns with no role, so the roles must not change.
    pub fn is_valid_for(&self, spec: &ViewSpec) -> bool {
        let (header, SchemaCandidate { layout, basket_columns, item_source, .. }) =
            (&self.header, &self.candidate);
        let extract_schema_inputs = |spec: &ViewSpec| {
            let ReadOptions {
                layout,
                basket,
                item,
                header: has_header,
                list_separator,
                use_columns,
                bins,
                ..
            } = add_implied_options(header, self.detect_preset(), &spec.options);
            let mut reserved_columns =
                ColumnRoles::new(header, header, spec, self.detect_preset()).ok()?.reserved_columns();
            reserved_columns.sort_unstable();
            reserved_columns.dedup();
            if self.candidate.layout == Layout::Long {
                reserved_columns.retain(|&column_index| {
                    basket.is_empty() && basket_columns.contains(&column_index)
                        || item.is_none() && *item_source == ItemSource::Column(column_index)
                });
            }
            Some((
                layout,
                basket,
                item,
                has_header,
                list_separator,
                use_columns,
                bins.is_some(),
                reserved_columns,
            ))
        };
        // An item such as `injury=yes` can turn another layout into a table.
        let may_imply_table = *layout != Layout::Table
            && spec.requirements.items != self.spec.requirements.items
            && spec.requirements.iter_item_parts().any(|(name, _)| header.resolve_column(name).is_ok());
        // A column that does not exist is reported by the read plan.
        !may_imply_table
            && extract_schema_inputs(spec)
                .is_none_or(|inputs| Some(inputs) == extract_schema_inputs(&self.spec))
    }
}
