//! The read plan for the selected schema: the role of each column, and the projection for each file.

use basketry::internal::pluralize;
use basketry::options::{Options, Precondition};
use basketry::{Disambiguation, Error, Result};

use super::candidate::{ItemSource, SchemaCandidate};
use super::roles::{ColumnRoles, GroupingRole};
use super::sample_table::Header;
use super::schema::{ColumnHints, ExternalColumns, Schema, add_implied_options};
use super::vendor_presets::VendorPreset;
use crate::columns::{Columns, Projection, Sample, UnpivotSpec};
use crate::values::{names, numbers};
use crate::{
    ColumnChoice, Condition, Delimiter, Diagnostic, Layout, Period, ReadOptions, ViewSpec, diagnostic,
    message, options,
};

#[derive(Clone, Debug)]
pub struct ReadPlan {
    /// The columns of the input, then those of the joined tables, then those of the catalogue.
    pub header: Header,
    pub column_hints: Vec<ColumnHints>,
    pub input_column_count: usize,
    pub first_catalog_column: usize,
    pub layout: Layout,
    pub basket_columns: Vec<usize>,
    pub item_source: ItemSource,
    pub roles: ColumnRoles,
    /// The columns of a table that are not attributes because they identify people.
    pub personal_columns: Vec<usize>,
    pub preset: Option<&'static VendorPreset>,
    /// Options that reproduce this plan without inference.
    pub options: ReadOptions,
    /// Its `columns` are indices into `header`.
    pub projection: Projection,
    pub has_integer_items: bool,
    pub has_integer_ids: bool,
}

impl ReadPlan {
    /// Assigns the roles of `spec` to the columns of `schema` and `external_columns`, and infers the others.
    pub fn new(schema: &Schema, external_columns: &ExternalColumns, spec: &ViewSpec) -> Result<Self> {
        let (sample, preset, input_column_count) =
            (&*schema.sample, schema.detect_preset(), schema.header.names.len());
        let (mut line_header, mut column_hints) = (schema.header.clone(), schema.column_hints.clone());
        line_header.names.extend(external_columns.joined.iter().map(|column| column.0.clone()));
        let mut header = line_header.clone();
        header.names.extend(external_columns.catalog.iter().map(|column| column.0.clone()));
        column_hints
            .extend(external_columns.joined.iter().chain(&external_columns.catalog).map(|column| column.1));
        let mut options = add_implied_options(&schema.header, preset, &spec.options);
        if let Some(saved) =
            spec.requirements.saved_adjustment.as_ref().filter(|_| !spec.options.has_adjustment_options())
        {
            let is_available = |choice: &ColumnChoice| {
                choice.column().is_none_or(|expression| {
                    expression.parse().and_then(|grouping| GroupingRole::new(&header, &grouping)).is_ok()
                })
            };
            options.adjust_for =
                saved.adjust_for.iter().flat_map(|value| value.parse()).filter(is_available).collect();
        }
        let implied_spec = ViewSpec { options, requirements: spec.requirements.clone() };
        let roles = ColumnRoles {
            join_keys: external_columns.join_keys.clone(),
            ..ColumnRoles::new(&header, &line_header, &implied_spec, preset)?
        };
        let mut candidate = schema.candidate.clone();
        if line_header.names.len() > input_column_count {
            use_joined_columns(&mut candidate, &line_header, input_column_count, &roles, &spec.options)?;
        }
        let mut plan = Self {
            options: candidate.to_read_options(sample, &line_header, &implied_spec.options),
            header,
            column_hints,
            input_column_count,
            first_catalog_column: line_header.names.len(),
            layout: candidate.layout,
            basket_columns: candidate.basket_columns,
            item_source: candidate.item_source,
            roles,
            personal_columns: Vec::new(),
            preset,
            projection: Projection::default(),
            has_integer_items: false,
            has_integer_ids: false,
        };
        plan.infer_roles(&implied_spec);
        plan.restrict_catalog_roles()?;
        plan.options.delimiter = sample.delimiter.map(Delimiter);
        if plan.options.sheet.len() <= 1 {
            plan.options.sheet = Vec::from_iter(sample.sheet.clone());
        }
        let (item_columns, unpivot) = match &plan.item_source {
            ItemSource::Column(item_column) => (std::slice::from_ref(item_column), None),
            ItemSource::Unpivot(unpivot @ UnpivotSpec::Cells(columns)) => {
                (&columns[..], Some(unpivot.clone()))
            }
            ItemSource::Unpivot(unpivot) => (&[][..], Some(unpivot.clone())),
            ItemSource::Attributes(_) => (&[][..], None),
        };
        let is_integer = |&column_index: &usize| plan.column_hints[column_index].is_integer;
        plan.has_integer_items = !item_columns.is_empty() && item_columns.iter().all(is_integer);
        plan.has_integer_ids = plan.basket_columns.len() == 1 && plan.basket_columns.iter().all(is_integer);
        let column_names = match unpivot {
            Some(UnpivotSpec::CellsFrom(_)) => Vec::new(),
            _ => plan.header.names[..plan.count_file_columns()].to_vec(),
        };
        let has_single_value = |&column_index: &usize| plan.column_hints[column_index].has_single_value;
        let should_keep_blank_rows = plan.basket_columns.is_empty()
            && matches!(&unpivot, Some(UnpivotSpec::Indicators(columns)) if columns.iter().all(has_single_value));
        plan.projection = Projection {
            first_line: plan.header.first_line,
            column_names,
            should_keep_blank_rows,
            unpivot,
            ..Projection::default()
        };
        plan.project_columns(Vec::from_iter(plan.role_columns().chain(plan.header.file_column)));
        Ok(plan)
    }

    /// The number of columns that the files have: those of the input, without the file column.
    fn count_file_columns(&self) -> usize {
        self.header.file_column.unwrap_or(self.input_column_count)
    }

    pub fn is_item_column(&self, column_index: usize) -> bool {
        match &self.item_source {
            ItemSource::Column(item_column) => *item_column == column_index,
            ItemSource::Unpivot(UnpivotSpec::Cells(columns) | UnpivotSpec::Indicators(columns)) => {
                columns.binary_search(&column_index).is_ok()
            }
            ItemSource::Unpivot(UnpivotSpec::CellsFrom(first_column)) => {
                (*first_column..self.input_column_count).contains(&column_index)
            }
            ItemSource::Attributes(_) => false,
        }
    }

    /// Outside the long layout a row has several items, so a catalogue column can only filter those items.
    fn restrict_catalog_roles(&mut self) -> Result<()> {
        if self.layout == Layout::Long {
            return Ok(());
        }
        self.roles.item_conditions = self
            .roles
            .conditions
            .extract_if(.., |condition| condition.0 >= self.first_catalog_column)
            .collect();
        self.role_columns().find(|&column_index| column_index >= self.first_catalog_column).map_or(Ok(()), |column_index| {
            Err(Error::usage(format!("column '{}' of ⟦catalog⟧ describes items, but this option requires one value for each row of the {} layout", self.header.names[column_index], self.layout)))
        })
    }

    /// Whether the vendor preset defines the column `name` as describing a whole order.
    pub fn is_order_column(&self, name: &str) -> bool {
        self.preset
            .and_then(|preset| preset.line_column_prefix)
            .is_some_and(|prefix| !name.starts_with(prefix))
    }

    /// Yields the columns that are still needed once the rows are selected and the basket ids are built.
    pub fn iter_assembly_columns(&self) -> impl Iterator<Item = usize> {
        let item_columns = match &self.item_source {
            ItemSource::Column(item_column) => std::slice::from_ref(item_column),
            ItemSource::Attributes(columns) => columns,
            ItemSource::Unpivot(_) => &[],
        };
        item_columns.iter().copied().chain(self.roles.iter_assembly_columns()).chain(self.header.file_column)
    }

    /// Yields the index of each column that has a role, once per role.
    fn role_columns(&self) -> impl Iterator<Item = usize> {
        self.basket_columns
            .iter()
            .copied()
            .chain(self.iter_assembly_columns())
            .chain(self.roles.iter_filter_columns())
    }

    /// Yields the columns of the files that the projection lacks, and that can be read individually.
    pub fn iter_unread_columns(&self, sample: &Sample) -> impl Iterator<Item = usize> {
        (0..self.count_file_columns())
            .filter(|column_index| {
                self.projection.columns.binary_search(column_index).is_err()
                    && !sample.is_list_column(*column_index)
                    && !sample.unreadable_columns.contains(column_index)
            })
            .filter(|&column_index| !self.is_item_column(column_index))
    }

    /// Adds `column_indices` to the projection, which stays sorted.
    pub(super) fn project_columns(&mut self, column_indices: Vec<usize>) {
        self.projection.columns.extend(column_indices);
        self.projection.columns.sort_unstable();
        self.projection.columns.dedup();
    }

    /// Maps `column_index` in the input to its index among the projected columns.
    pub fn projected_index(&self, column_index: usize) -> usize {
        self.projection.columns.partition_point(|&projected_column| projected_column < column_index)
    }

    /// Builds the projection for the first file, without the file column and the columns of side tables.
    pub fn build_file_projection(&self) -> Projection {
        Projection {
            columns: self.projection.columns[..self.projected_index(self.count_file_columns())].to_vec(),
            ..self.projection.clone()
        }
    }

    /// Translates `first_projection` for a subsequent file, which must have the same columns, in any order.
    pub fn build_sibling_projection(
        &self,
        first_projection: &Projection,
        sample: &Sample,
        options: &ReadOptions,
    ) -> Result<Projection> {
        let (names, has_header) = (&self.header.names[..self.input_column_count], &self.header.has_header);
        let use_columns = if *has_header { names.to_vec() } else { Vec::new() };
        let starts = super::detect_table_starts(
            sample,
            &ReadOptions { layout: Some(self.layout), use_columns, ..options.clone() },
        )?;
        let sibling_header = Header::new(sample, starts[if *has_header { 0 } else { starts.len() - 1 }]);
        let should_match_by_name =
            *has_header && sibling_header.has_header && sibling_header.names != first_projection.column_names;
        let locate_column = |&column_index: &usize| match () {
            () if should_match_by_name && !names[column_index].is_empty() => {
                sibling_header.resolve_column(&names[column_index])
            }
            () if column_index < sibling_header.names.len() => Ok(column_index),
            () => Err(Error::data("this file has fewer columns than the first file")),
        };
        // A column projected only for inference may be absent.
        let is_required = |column_index: usize| {
            self.role_columns().any(|role_column| role_column == column_index)
                && (!self.roles.is_inferred(column_index) || self.basket_columns.contains(&column_index))
        };
        let locate_columns = |columns: &[usize]| {
            let locate_or_omit = |column_index: &usize| {
                locate_column(column_index).or_else(|error| {
                    if is_required(*column_index) { Err(error) } else { Ok(Projection::ABSENT_COLUMN) }
                })
            };
            columns.iter().map(locate_or_omit).collect::<Result<Vec<_>>>()
        };
        // The item columns may differ from the first file's, in names and in number.
        let is_new_column = |column_index: &usize| {
            !sibling_header.names[*column_index].is_empty()
                && !names.iter().any(|name| {
                    names::normalize_name(name) == names::normalize_name(&sibling_header.names[*column_index])
                })
        };
        let with_new_columns = |first_columns: &[usize]| {
            let new_columns = (0..sibling_header.names.len())
                .filter(|column_index| options.use_columns.is_empty() && is_new_column(column_index));
            Vec::from_iter(first_columns.iter().flat_map(locate_column).chain(new_columns))
        };
        let unpivot = match &first_projection.unpivot {
            Some(UnpivotSpec::Cells(item_columns)) if item_columns.len() == 1 => {
                Some(UnpivotSpec::Cells(vec![locate_column(&item_columns[0])?]))
            }
            Some(UnpivotSpec::Cells(first_columns)) => {
                Some(UnpivotSpec::Cells(with_new_columns(first_columns)))
            }
            Some(UnpivotSpec::Indicators(first_columns)) => {
                Some(UnpivotSpec::Indicators(with_new_columns(first_columns)))
            }
            unchanged_spec => unchanged_spec.clone(),
        };

        let names = match () {
            () if first_projection.column_names.is_empty() && sample.header.is_none() => Vec::new(),
            () if !sibling_header.has_header
                && sibling_header.names.len() <= first_projection.column_names.len() =>
            {
                first_projection.column_names.clone()
            }
            () => sibling_header.names.clone(),
        };
        Ok(Projection {
            first_line: sibling_header.first_line,
            column_names: names,
            columns: locate_columns(&first_projection.columns)?,
            prefetched_columns: locate_columns(&first_projection.prefetched_columns)?,
            unpivot,
            min_cell_count: None,
            ..*first_projection
        })
    }

    /// Rejects each of `explicit_options` whose preconditions this plan and `sample` do not meet.
    pub fn check_preconditions(&self, sample: &Sample, explicit_options: &ReadOptions) -> Result<()> {
        let layout = self.layout;
        let preconditions = [
            (options::DELIMITED_TEXT, sample.delimiter.is_some()),
            (
                options::ENCODED_TEXT,
                sample.has_variable_encoding
                    || explicit_options.catalog.is_some()
                    || !explicit_options.join.is_empty(),
            ),
            (options::WORKBOOK, sample.sheet.is_some()),
            (options::SCHEMALESS_FORMAT, sample.header.is_none()),
            (options::LONG_LAYOUT, layout == Layout::Long),
            (options::SINGLE_ITEM_COLUMN, matches!(layout, Layout::Long | Layout::List)),
            (
                options::DELIMITED_LIST_CELLS,
                layout == Layout::List && matches!(self.item_source, ItemSource::Column(_)),
            ),
            (options::MULTIPLE_ITEM_COLUMNS, !matches!(layout, Layout::Long | Layout::List)),
            (options::TABLE_LAYOUT, layout == Layout::Table),
            (
                options::DATE_COLUMN,
                self.roles
                    .iter_groupings()
                    .any(|grouping| grouping.period.as_ref().is_some_and(Period::is_temporal))
                    || explicit_options.conditions.iter().any(Condition::has_date_value)
                    || self.roles.time.is_some()
                    || self.roles.period.is_some(),
            ),
        ];
        let unmet_preconditions: Vec<Precondition> = preconditions
            .into_iter()
            .filter(|precondition| !precondition.1)
            .map(|precondition| precondition.0)
            .collect();
        explicit_options
            .list_explicit_options()
            .iter()
            .try_for_each(|(option, _)| option.check_preconditions(&unmet_preconditions))
    }

    /// Returns an ambiguity error if an attribute column could be a survey weight or a frequency, since any
    /// default could be wrong.
    pub fn check_weight_ambiguity(
        &self,
        table: &Columns,
        ViewSpec { options: explicit_options, requirements }: &ViewSpec,
    ) -> Result<()> {
        let ItemSource::Attributes(columns) = &self.item_source else { return Ok(()) };
        let names = &self.header.names;
        let is_requested_attribute = |name: &String| {
            requirements
                .items
                .iter()
                .any(|item| item.strip_prefix(name).is_some_and(|suffix| suffix.starts_with('=')))
                || explicit_options.cut.iter().any(|cut| cut.column == *name)
        };
        let has_explicit_weight = explicit_options.weight.is_some()
            || explicit_options.frequency.is_some()
            || explicit_options.use_columns.iter().any(|name| names::is_weight_candidate(name, names));
        let mut weight_candidates = columns.iter().filter(|&&column_index| {
            !has_explicit_weight
                && names::is_weight_candidate(&names[column_index], names)
                && !is_requested_attribute(&names[column_index])
        });
        let parse_weights = |&column_index: &usize| {
            let values = table.columns[self.projected_index(column_index)]
                .values
                .iter()
                .filter(|cell| !numbers::is_missing(cell));
            let numbers: Option<Vec<f64>> =
                values.map(|cell| numbers::parse_any_locale(cell).filter(|&number| number >= 0.)).collect();
            Some((
                column_index,
                numbers.filter(|numbers| numbers.iter().any(|&number| number != 0. && number != 1.))?,
            ))
        };
        let Some((column_index, numbers)) = weight_candidates.find_map(parse_weights) else { return Ok(()) };
        let make_choice = |name, value: String, description: &str| Disambiguation {
            arguments: vec![(name, vec![value.into()])],
            description: format!("{}, {description}", pluralize(table.row_count, "row")),
        };
        let mut choices = vec![make_choice(
            "weight",
            self.header.format_selector(column_index),
            "each a sampled case with that survey weight",
        )];
        if numbers.iter().all(|number| number.fract() == 0.) {
            let insert_index = usize::from(names::normalize_name(&names[column_index]).contains('w'));
            choices.insert(
                insert_index,
                make_choice(
                    "frequency",
                    self.header.format_selector(column_index),
                    "each representing that many cases",
                ),
            );
        }
        choices.push(make_choice(
            "weight",
            "none".to_owned(),
            "each one case, with that column as an attribute",
        ));
        Err(Error::ambiguous(format!("the column '{}' may be a weight", names[column_index]), choices))
    }

    /// Describes the layout and column roles of `row_count` rows of `format`, for the summary.
    pub fn describe(&self, row_count: usize, format: &str, needs_time: bool) -> Diagnostic {
        let Header { names, has_header, .. } = &self.header;
        let format_column = |&column_index: &usize| {
            if *has_header {
                format!("'{}'", names[column_index])
            } else {
                format!("column {}", column_index + 1)
            }
        };
        let describe_role = |role: &str, column: String| message!("{role} {column}", role, column);
        let mut parts =
            Vec::from_iter(self.preset.map(|preset| message!("an export of {vendor}", vendor = preset.name)));
        parts.push(message!("{layout} layout", layout = self.layout.keyword()));
        parts.push(message!(if *has_header { "with a header" } else { "no header" }));
        if !self.basket_columns.is_empty() {
            parts.push(message!(
                "{basket} {columns: + }",
                columns = Vec::from_iter(self.basket_columns.iter().map(format_column))
            ));
        }
        match &self.item_source {
            ItemSource::Column(item_column) => parts.push(describe_role("item", format_column(item_column))),
            ItemSource::Unpivot(UnpivotSpec::Cells(columns)) if columns.len() == 1 => {
                parts.push(describe_role("items", format_column(&columns[0])))
            }
            ItemSource::Unpivot(unpivot) => {
                let is_unused = |column_index: &usize| {
                    let is_excluded = match unpivot {
                        UnpivotSpec::Indicators(columns) | UnpivotSpec::Cells(columns) => {
                            columns.binary_search(column_index).is_err() && !names[*column_index].is_empty()
                        }
                        UnpivotSpec::CellsFrom(first_column) => column_index < first_column,
                    };
                    let is_confounder =
                        self.roles.iter_confounder_columns().any(|role_column| role_column == *column_index);
                    is_excluded
                        && (is_confounder
                            || self.role_columns().all(|role_column| role_column != *column_index))
                };
                let unused_names = Vec::from_iter(
                    (0..self.input_column_count)
                        .filter(is_unused)
                        .map(|column_index| format_column(&column_index)),
                );
                parts.extend(match unused_names.len() {
                    0 => None,
                    1..6 => Some(message!("without {columns: or }", columns = unused_names)),
                    unused_count => Some(message!(
                        "without {column} or {other_count} other columns",
                        column = &unused_names[0],
                        other_count = unused_count - 1
                    )),
                });
            }
            _ => {}
        }
        let ColumnRoles { quantity, weight, frequency, time, .. } = &self.roles;
        let roles = [
            ("quantity", quantity),
            ("survey weight", weight),
            ("frequency", frequency),
            ("time", &time.filter(|_| needs_time)),
        ];
        parts.extend(roles.iter().filter_map(|(role, column_index)| {
            Some(describe_role(role, format_column(column_index.as_ref()?)))
        }));
        diagnostic!(
            "input_read",
            "Read {row_count:row} of {format}: {schema}",
            row_count,
            format,
            schema = parts
        )
    }
}

/// Lets `basket`, `item` and `use` name joined columns, and adds those to the attributes of a table.
fn use_joined_columns(
    candidate: &mut SchemaCandidate,
    header: &Header,
    input_column_count: usize,
    roles: &ColumnRoles,
    options: &ReadOptions,
) -> Result<()> {
    if !options.basket.is_empty() {
        candidate.basket_columns =
            options.basket.iter().map(|name| header.resolve_column(name)).collect::<Result<_>>()?;
    }
    let (item_column, used_columns) = (
        options.item.as_ref().map(|name| header.resolve_column(name)).transpose()?,
        header.resolve_columns(&options.use_columns)?,
    );
    match (&mut candidate.item_source, item_column) {
        (ItemSource::Column(column_index), Some(item_column)) => *column_index = item_column,
        (ItemSource::Attributes(columns), None) if !used_columns.is_empty() => *columns = used_columns,
        (ItemSource::Attributes(columns), None) => {
            let reserved_columns = roles.reserved_columns();
            columns.extend((input_column_count..header.names.len()).filter(|column_index| {
                !reserved_columns.contains(column_index) && !candidate.basket_columns.contains(column_index)
            }));
        }
        _ if let Some(column_index) = used_columns
            .into_iter()
            .chain(item_column)
            .find(|&column_index| column_index >= input_column_count) =>
        {
            return Err(Error::usage(format!(
                "the joined column '{}' cannot contain items in the {} layout",
                header.names[column_index], candidate.layout
            )));
        }
        _ => {}
    }
    Ok(())
}
