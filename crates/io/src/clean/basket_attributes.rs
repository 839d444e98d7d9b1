//! Basket-level columns: group, covariates, customer, cluster, visit time, frequency and weight.

use basketry::internal::truncate_text;
use basketry::{Confounder, Design, Labels, MAX_BASKETS, Result, SamplingUnits};

use super::assembler::{Assembler, BasketAssignment};
use super::attributes::bin_covariate;
use super::grouping::{map_to_periods, sort_groups};
use crate::columns::{Column, count_codes};
use crate::inference::GroupingRole;
use crate::normalize::canonicalize_column;
use crate::values::{dates, names, numbers};
use crate::{Layout, Period, diagnostic, message};

/// An inferred customer column, or a period of time, may have at most one conflicting line per this many lines.
const MIN_LINES_PER_CONFLICT: usize = 100;
/// Placeholder names that denote an anonymous customer.
const ANONYMOUS_CUSTOMER_NAMES: &[&str] =
    &["guest", "anonymous", "unknown", "walkin", "cash", "default", "general", "umum"];

pub struct BasketAttributes {
    pub groups: Option<Labels>,
    pub adjust_for: Vec<Labels>,
    pub confounders: Vec<Confounder>,
    /// The customer of each basket, which is blank if it is anonymous.
    pub customers: Option<Labels>,
    pub design: Design,
    pub frequencies: Option<Vec<u32>>,
    pub times: Option<BasketTimes>,
}

/// The timestamp of each basket.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub struct BasketTimes {
    /// The name of the source column.
    pub title: String,
    /// Days since the Unix epoch if `has_dates`, otherwise the column's numeric values. NaN means missing.
    pub values: Vec<f64>,
    /// Whether the source column contains dates.
    pub has_dates: bool,
}

impl Assembler<'_> {
    /// Reads all basket-level columns. If `assignment` is `None`, each row is a basket.
    pub(super) fn extract_basket_attributes(
        &mut self,
        assignment: Option<&BasketAssignment>,
    ) -> Result<BasketAttributes> {
        let (plan, customers) = (self.plan, self.extract_customers(assignment)?);
        let roles = &plan.roles;
        let read_cluster = |&column_index: &usize| {
            self.extract_labels(&GroupingRole { column_index, period: None }, assignment)
        };
        let clusters = roles.clusters.iter().map(read_cluster).collect::<Result<Vec<_>>>()?;
        let groups = roles
            .group
            .as_ref()
            .map(|role| {
                Ok::<_, basketry::Error>(sort_groups(
                    self.extract_labels(role, assignment)?,
                    role.period.as_ref(),
                ))
            })
            .transpose()?;
        let read_covariate = |role: &GroupingRole| {
            let mut labels = match self.bin_covariate(role) {
                Some(column) => self.reduce_to_baskets(role.column_index, column, assignment, false)?.0,
                None => self.extract_labels(role, assignment)?,
            };
            labels.title.extend(role.period.iter().map(|period| format!(":{period}")));
            Ok(labels)
        };
        let adjust_for = roles.adjust_for.iter().map(read_covariate).collect::<Result<_>>()?;
        let confounders = [self.extract_periods(assignment)?, self.extract_stores(assignment)?]
            .into_iter()
            .flatten()
            .collect();
        let times = self.extract_required_times(assignment)?;
        let read_weights = |column_index: Option<usize>, is_frequency| {
            column_index
                .map(|column_index| self.extract_weights(column_index, is_frequency, assignment))
                .transpose()
        };
        let attributes = BasketAttributes {
            groups,
            adjust_for,
            confounders,
            customers,
            frequencies: read_weights(roles.frequency, true)?
                .map(|frequencies| frequencies.into_iter().map(|count| count as u32).collect()),
            times,
            design: Design {
                customers: None,
                table: None,
                weights: read_weights(roles.weight, false)?,
                clusters: combine_cluster_labels(&clusters),
            },
        };
        if let Some(units) = &attributes.design.clusters {
            self.notes.push(diagnostic!(
                "sampling_units",
                "Sampled in {unit_count:unit} of '{column}'",
                unit_count = units.unit_count(),
                column = &units.title
            ));
        }
        Ok(attributes)
    }

    /// Reduces `column` to the first value of each basket, and counts the baskets that also have another. Those
    /// are an error, unless they are rare and `allows_conflicts` is set.
    pub(super) fn reduce_to_baskets(
        &self,
        column_index: usize,
        column: Column,
        assignment: Option<&BasketAssignment>,
        allows_conflicts: bool,
    ) -> Result<(Labels, usize)> {
        let title = &self.plan.header.names[column_index];
        let Some(assignment) = assignment else { return Ok((column.into_labels(title), 0)) };
        let (codes, conflicts) = assignment.find_basket_codes(&column);
        if let Some(&line) = conflicts
            .first()
            .filter(|_| !allows_conflicts || conflicts.len() * MIN_LINES_PER_CONFLICT > column.codes.len())
        {
            let basket = assignment.basket_indices[line] as usize;
            let (id, first_value, other_value) =
                (&assignment.ids[basket], &column.values[codes[basket] as usize], column.cell(line));
            let message = format!(
                "basket '{id}' has both '{first_value}' and '{other_value}' in column '{title}'. If these are separate baskets, add that column to the basket key with another ⟦basket⟧"
            );
            return Err(self.table.origins.error_at_row(line, message));
        }
        Ok((
            Column { codes: codes.into(), ..column }.into_labels(title),
            assignment.count_baskets(&conflicts),
        ))
    }

    pub(super) fn normalize_column(&self, column: Column) -> Column {
        if self.options().exact_names { column.trim_values() } else { canonicalize_column(column) }
    }

    /// Returns the ranges of a covariate that is a measurement, since each of its values would be a stratum with
    /// nothing to compare.
    fn bin_covariate(&self, role: &GroupingRole) -> Option<Column> {
        let (name, is_table) =
            (&self.plan.header.names[role.column_index], self.plan.layout == Layout::Table);
        bin_covariate(
            name,
            role.period.is_none().then(|| self.column(role.column_index).clone())?,
            self.options(),
            is_table,
        )
    }

    fn extract_labels(
        &mut self,
        GroupingRole { column_index, period }: &GroupingRole,
        assignment: Option<&BasketAssignment>,
    ) -> Result<Labels> {
        let column = match period {
            Some(period) => {
                map_to_periods(&self.column_parser(*column_index), period, self.options().date_order)?
            }
            None => self.normalize_column(self.column(*column_index).clone()),
        };
        // The lines of one basket can be scanned on either side of a period's boundary.
        let (labels, conflict_count) = self.reduce_to_baskets(
            *column_index,
            column,
            assignment,
            period.as_ref().is_some_and(Period::is_temporal),
        )?;
        self.add_count_note(conflict_count, |basket_count| {
            diagnostic!(
                "baskets_span_periods",
                "Used the first line's '{column}' for {basket_count:basket} with lines in two periods",
                column = &labels.title,
                basket_count
            )
        });
        Ok(labels)
    }

    fn extract_customers(&mut self, assignment: Option<&BasketAssignment>) -> Result<Option<Labels>> {
        let Some(column_index) = self.plan.roles.customer else { return Ok(None) };
        let column = self.column(column_index).clone().trim_values();
        // `0` is a regular customer id if the ids are zero-based: `1` occurs too, and `0` is not
        // disproportionately frequent.
        let is_zero_based = column.values.iter().any(|name| name == "1")
            && column.values.iter().position(|name| name == "0").is_some_and(|zero_code| {
                let frequencies = column.count_values();
                frequencies.iter().any(|&frequency| {
                    frequency != frequencies[zero_code] && 3 * frequency > frequencies[zero_code]
                }) || frequencies.iter().all(|&frequency| frequency == frequencies[zero_code])
            });
        let is_anonymous = |name: &str| {
            let is_placeholder = || {
                name.starts_with(char::is_alphabetic)
                    && ANONYMOUS_CUSTOMER_NAMES
                        .contains(&names::normalize_name(name).trim_end_matches("customer"))
            };
            numbers::is_missing(name) || name == "-1" || name == "0" && !is_zero_based || is_placeholder()
        };
        let column =
            column.map_values(|_, name| if is_anonymous(name) { String::new() } else { name.to_owned() });
        let is_inferred = self.plan.roles.is_customer_inferred;
        let labels = match self.reduce_to_baskets(
            column_index,
            self.normalize_column(column),
            assignment,
            is_inferred,
        ) {
            Err(_) if is_inferred => return Ok(None),
            result => result?.0,
        };

        let anonymous_count =
            labels.codes.iter().filter(|&&code| labels.names[code as usize].is_empty()).count();
        if is_inferred && anonymous_count == labels.codes.len() {
            return Ok(None);
        }
        let basket_counts = count_codes(labels.names.len(), &labels.codes);
        let customer_count = labels
            .names
            .iter()
            .zip(basket_counts)
            .filter(|(name, count)| *count > 0 && !name.is_empty())
            .count();
        let anonymous_clause = (anonymous_count > 0)
            .then(|| message!(", and {anonymous_count:basket} with none", anonymous_count));
        self.notes.push(diagnostic!(
            "customers_found",
            "Found {customer_count:customer} in '{column}'{anonymous_clause} (⟦customer⟧)",
            customer_count,
            column = &labels.title,
            anonymous_clause
        ));
        Ok(Some(labels))
    }

    /// Returns the times if the query has a use for them.
    fn extract_required_times(
        &mut self,
        assignment: Option<&BasketAssignment>,
    ) -> Result<Option<BasketTimes>> {
        let requirements = &self.spec.requirements;
        let Some(column_index) = self.plan.roles.time.filter(|_| requirements.needs_time) else {
            return Ok(None);
        };
        match self.extract_times(column_index, assignment) {
            Err(error) if requirements.is_time_optional && self.options().time.is_none() => {
                let (column, problem) = (&self.plan.header.names[column_index], error.message_template());
                self.notes.push(diagnostic!(
                    "times_unreadable",
                    "Did not use the times in '{column}': {problem}",
                    column,
                    problem
                ));
                Ok(None)
            }
            result => result.map(Some),
        }
    }

    /// Returns each basket's time, taken from its first line with a non-blank value.
    fn extract_times(
        &self,
        column_index: usize,
        assignment: Option<&BasketAssignment>,
    ) -> Result<BasketTimes> {
        let (column, column_parser) = (self.column(column_index), self.column_parser(column_index));
        let has_dates = column.values.as_scalars().is_some_and(|scalars| scalars.scalar_type.is_temporal())
            || column.values.iter().any(|cell| dates::is_date(cell.trim()))
            || !names::is_id(column_parser.name)
                && column.values.iter().any(|cell| dates::parse_unix_time(cell.trim()).is_some());
        let times_by_code = if has_dates {
            let instants = column_parser.parse_instants(self.options().date_order)?;
            instants.into_iter().map(|seconds| Some(seconds? as f64 / 86_400.)).collect()
        } else {
            column_parser.parse_numbers()?
        };
        let codes = assignment
            .map_or_else(|| column.codes.to_vec(), |assignment| assignment.find_basket_codes(column).0);
        let values = codes.iter().map(|&code| times_by_code[code as usize].unwrap_or(f64::NAN)).collect();
        Ok(BasketTimes { title: column_parser.name.to_owned(), values, has_dates })
    }

    /// Returns each basket's weight, or its integer frequency if `is_frequency`.
    fn extract_weights(
        &self,
        column_index: usize,
        is_frequency: bool,
        assignment: Option<&BasketAssignment>,
    ) -> Result<Vec<f64>> {
        let (numbers, column) =
            (self.column_parser(column_index).parse_numbers()?, self.column(column_index));
        let get_weight = |&code: &u32| {
            let is_valid = |number: &f64| {
                *number >= 0. && (!is_frequency || number.fract() == 0. && *number <= MAX_BASKETS as f64)
            };
            numbers[code as usize].filter(is_valid).ok_or_else(|| {
                let requirement = if is_frequency {
                    "a frequency must be a non-negative integer. For survey weights, use ⟦weight⟧"
                } else {
                    "a weight must be a non-negative number"
                };
                let (cell, name) =
                    (truncate_text(&column.values[code as usize]), &self.plan.header.names[column_index]);
                self.table.origins.error_at_row(
                    column.find_first_row(code as usize),
                    format!("column '{name}' has '{cell}', but {requirement}"),
                )
            })
        };
        self.reduce_to_baskets(column_index, column.clone(), assignment, false)?
            .0
            .codes
            .iter()
            .map(get_weight)
            .collect()
    }
}

/// Assigns one sampling unit to each distinct combination of `label_columns` values.
fn combine_cluster_labels(label_columns: &[Labels]) -> Option<SamplingUnits> {
    let title = Vec::from_iter(label_columns.iter().map(|labels| labels.title.as_str())).join(" + ");
    let build_key = |row: usize| {
        label_columns
            .iter()
            .map(|labels| Some(labels.codes[row]).filter(|&code| !labels.names[code as usize].is_empty()))
            .collect::<Option<Vec<_>>>()
    };
    Some(SamplingUnits::new(&title, (0..label_columns.first()?.codes.len()).map(build_key)))
}
