//! Column roles assigned by the read options and vendor presets.

use basketry::Result;

use super::sample_table::Header;
use super::vendor_presets::VendorPreset;
use crate::{ColumnChoice, Condition, Grouping, Period, ViewSpec};

/// A resolved [`Grouping`].
#[derive(Clone, Debug)]
pub struct GroupingRole {
    pub column_index: usize,
    pub period: Option<Period>,
}

impl GroupingRole {
    pub(super) fn new(header: &Header, grouping: &Grouping) -> Result<Self> {
        match header.resolve_column(&grouping.column) {
            Ok(column_index) => Ok(Self { column_index, period: grouping.period.clone() }),
            // The suffix may be a part of the name, as in `ratio:1`.
            Err(error) => {
                let column_index = header.resolve_column(&grouping.to_string()).map_err(|_| error)?;
                Ok(Self { column_index, period: None })
            }
        }
    }
}

/// A time or store column that the test adjusts for.
#[derive(Clone, Copy, Debug)]
pub struct ConfounderRole {
    pub column_index: usize,
    /// Whether an option or the saved rules name the column.
    pub is_named: bool,
}

/// Indices of the columns with a role other than basket id or item.
#[derive(Clone, Debug, Default)]
pub struct ColumnRoles {
    pub quantity: Option<usize>,
    /// The column of line amounts or unit prices.
    pub amount: Option<usize>,
    pub group: Option<GroupingRole>,
    pub adjust_for: Vec<GroupingRole>,
    pub customer: Option<usize>,
    /// Whether `customer` is inferred rather than explicit. An inferred column is dropped if it varies within
    /// baskets.
    pub is_customer_inferred: bool,
    pub weight: Option<usize>,
    pub frequency: Option<usize>,
    pub clusters: Vec<usize>,
    /// Columns that must be product attributes, because no catalogue can supply them.
    pub required_attributes: Vec<usize>,
    pub attributes: Vec<usize>,
    /// The column that the `time` option names, or that orders the visits.
    pub time: Option<usize>,
    pub period: Option<ConfounderRole>,
    pub store: Option<ConfounderRole>,
    /// Conditions that a row must satisfy, each with its column index.
    pub conditions: Vec<(usize, Condition)>,
    /// Conditions that a line must satisfy to be in an antecedent.
    pub lhs_conditions: Vec<(usize, Condition)>,
    /// Conditions on catalogue columns, if a row has several items.
    pub item_conditions: Vec<(usize, Condition)>,
    /// The vendor preset's order exclusions and line exclusions, in that order.
    pub preset_exclusions: [Vec<(usize, Condition)>; 2],
    /// The vendor preset's column of refunded quantities.
    pub refunded_quantity: Option<usize>,
    /// The left key of each join.
    pub join_keys: Vec<usize>,
}

impl ColumnRoles {
    /// Resolves the options of `spec` in `header`. Product attributes are resolved in `line_header`, which
    /// lacks the catalogue's columns.
    pub(super) fn new(
        header: &Header,
        line_header: &Header,
        spec: &ViewSpec,
        preset: Option<&VendorPreset>,
    ) -> Result<Self> {
        let options = &spec.options;
        let resolve_column = |name: Option<&str>| name.map(|name| header.resolve_column(name)).transpose();
        let resolve_condition =
            |condition: &Condition| Ok((header.resolve_column(&condition.column)?, condition.clone()));
        let adjustments = options.adjust_for.iter().filter_map(ColumnChoice::column);
        Ok(Self {
            quantity: resolve_column(options.quantity.as_ref().and_then(ColumnChoice::column))?,
            amount: resolve_column(options.value.as_deref().or(options.price.as_deref()))?,
            group: options.by.as_ref().map(|by| GroupingRole::new(header, by)).transpose()?,
            adjust_for: adjustments
                .map(|expression| GroupingRole::new(header, &expression.parse()?))
                .collect::<Result<_>>()?,
            customer: resolve_column(options.customer.as_ref().and_then(ColumnChoice::column))?,
            is_customer_inferred: options.customer.is_none(),
            weight: resolve_column(options.weight.as_ref().and_then(ColumnChoice::column))?,
            frequency: resolve_column(options.frequency.as_deref())?,
            clusters: options
                .cluster
                .iter()
                .map(|name| header.resolve_column(name))
                .collect::<Result<_>>()?,
            required_attributes: spec
                .iter_explicit_attributes()
                .filter(|_| options.catalog.is_none())
                .flat_map(|name| line_header.resolve_column(name))
                .collect(),
            attributes: spec
                .iter_candidate_attributes()
                .filter(|_| header.has_header)
                .flat_map(|name| line_header.resolve_column(name))
                .fold(Vec::new(), |mut columns, column_index| {
                    columns.extend((!columns.contains(&column_index)).then_some(column_index));
                    columns
                }),
            time: resolve_column(options.time.as_ref().and_then(ColumnChoice::column))?,
            store: resolve_column(options.store.as_ref().and_then(ColumnChoice::column))?
                .map(|column_index| ConfounderRole { column_index, is_named: true }),
            conditions: options.conditions.iter().map(resolve_condition).collect::<Result<_>>()?,
            lhs_conditions: spec
                .requirements
                .lhs_conditions
                .iter()
                .map(resolve_condition)
                .collect::<Result<_>>()?,
            refunded_quantity: preset.and_then(|preset| preset.find_refunded_quantity_column(line_header)),
            preset_exclusions: preset
                .map(|preset| preset.resolve_exclusions(line_header, options))
                .unwrap_or_default(),
            ..Self::default()
        })
    }

    pub fn iter_groupings(&self) -> impl Iterator<Item = &GroupingRole> {
        self.group.iter().chain(&self.adjust_for)
    }

    /// The columns that have one value for each basket.
    pub fn iter_basket_level_columns(&self) -> impl Iterator<Item = usize> {
        let single_columns = [self.customer, self.time, self.weight, self.frequency].into_iter().flatten();
        self.iter_groupings()
            .map(|grouping| grouping.column_index)
            .chain(single_columns)
            .chain(self.clusters.iter().copied())
            .chain(self.iter_confounder_columns())
    }

    pub(super) fn iter_confounder_columns(&self) -> impl Iterator<Item = usize> {
        self.period.iter().chain(&self.store).map(|role| role.column_index)
    }

    /// Whether the column has a role by inference, so that a file may lack it.
    pub fn is_inferred(&self, column_index: usize) -> bool {
        self.is_customer_inferred && self.customer == Some(column_index)
            || self
                .period
                .iter()
                .chain(&self.store)
                .any(|role| !role.is_named && role.column_index == column_index)
                && self.time != Some(column_index)
                && !self.reserved_columns().contains(&column_index)
                && self.iter_filter_columns().all(|filter_column| filter_column != column_index)
    }

    /// The columns whose role excludes them from being item columns.
    pub(super) fn reserved_columns(&self) -> Vec<usize> {
        let single_columns = [self.quantity, self.amount, self.weight, self.frequency].into_iter().flatten();
        single_columns
            .chain(self.iter_groupings().map(|grouping| grouping.column_index))
            .chain(self.clusters.iter().chain(&self.required_attributes).copied())
            .chain(self.store.filter(|role| role.is_named).map(|role| role.column_index))
            .collect()
    }

    /// The columns that are used after the rows have been selected.
    pub(super) fn iter_assembly_columns(&self) -> impl Iterator<Item = usize> {
        let columns = self.reserved_columns().into_iter().chain(self.customer).chain(self.time);
        let lhs_columns = self.lhs_conditions.iter().map(|condition| condition.0);
        columns
            .chain(self.attributes.iter().copied())
            .chain(self.iter_confounder_columns())
            .chain(lhs_columns)
    }

    /// The columns that are used to select the rows.
    pub(super) fn iter_filter_columns(&self) -> impl Iterator<Item = usize> {
        let conditions = self.conditions.iter().chain(self.preset_exclusions.iter().flatten());
        conditions
            .map(|condition| condition.0)
            .chain(self.join_keys.iter().copied())
            .chain(self.refunded_quantity)
    }
}
