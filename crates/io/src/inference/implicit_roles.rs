//! Infers the customer, quantity, time and store columns that the options do not name.

use super::candidate::ItemSource;
use super::plan::ReadPlan;
use super::roles::ConfounderRole;
use crate::values::names;
use crate::{ColumnChoice, Layout, ViewSpec};

impl ReadPlan {
    /// Returns the columns that satisfy the first of `predicates` that any does. The input's own columns come
    /// first: a joined table may have dates of birth or of opening.
    fn find_first_matches(&self, predicates: &[&dyn Fn(usize) -> bool]) -> Vec<usize> {
        let column_ranges = [0..self.input_column_count, self.input_column_count..self.first_catalog_column];
        let mut matches = column_ranges.iter().flat_map(|columns| {
            predicates.iter().map(|predicate| {
                Vec::from_iter(columns.clone().filter(|&column_index| predicate(column_index)))
            })
        });
        matches.find(|columns| !columns.is_empty()).unwrap_or_default()
    }

    fn infer_customer(&self, spec: &ViewSpec) -> Option<usize> {
        let (reserved_columns, is_table) = (self.roles.reserved_columns(), self.layout == Layout::Table);
        let is_unassigned = |column_index: &usize| {
            self.basket_columns != [*column_index]
                && !reserved_columns.contains(column_index)
                && !self.is_item_column(*column_index)
                && (!is_table || spec.options.use_columns.is_empty())
        };
        let is_candidate = |&column_index: &usize| {
            let hints = &self.column_hints[column_index];
            hints.is_customer_candidate || is_table && hints.is_person_key
        };
        let candidates = (0..self.first_catalog_column).filter(is_candidate).filter(is_unassigned);
        let rank_column = |&column_index: &usize| {
            (
                !names::is_person(&self.header.names[column_index]),
                !self.column_hints[column_index].is_customer_candidate,
            )
        };
        let preset_column = self.preset.and_then(|preset| preset.find_customer_column(&self.header));
        preset_column.filter(is_unassigned).or(candidates.min_by_key(rank_column))
    }

    fn is_preset_time(&self, column_index: usize) -> bool {
        self.preset.and_then(|preset| preset.find_time_column(&self.header)) == Some(column_index)
    }

    /// Returns the column that orders each customer's visits, unless several could.
    fn infer_visit_time(&self) -> Option<usize> {
        let names = &self.header.names;
        let columns = self.find_first_matches(&[
            &|column_index| self.is_preset_time(column_index),
            &|column_index| names::is_date(&names[column_index]),
            &|column_index| self.column_hints[column_index].has_dates,
            &|column_index| names::is_sequence(&names[column_index]),
            // An order number that restarts for each customer counts that customer's visits.
            &|column_index| {
                let is_key = |customer| {
                    [[customer, column_index], [column_index, customer]]
                        .iter()
                        .any(|key| self.basket_columns == key)
                };
                self.roles.customer.is_some_and(is_key) && names::is_order_number(&names[column_index])
            },
        ]);
        columns.first().copied().filter(|_| columns.len() == 1)
    }

    /// Infers the customer, visit time and quantity columns that `spec` does not set.
    pub(super) fn infer_roles(&mut self, spec @ ViewSpec { options, requirements }: &ViewSpec) {
        if options.customer.is_none() && self.header.has_header {
            self.roles.customer = self.infer_customer(spec);
        }
        let is_time_declined = requirements.is_time_optional
            && (self.roles.customer.is_none() || options.time == Some(ColumnChoice::NoColumn));
        if requirements.needs_time && self.roles.time.is_none() && !is_time_declined {
            self.roles.time = self.infer_visit_time();
            self.options.time =
                self.options.time.take().or(self.roles.time.map(|column_index| self.to_choice(column_index)));
        }
        self.roles.attributes.retain(|_| self.layout == Layout::Long);
        if let ItemSource::Attributes(columns) = &mut self.item_source {
            let is_personal = |&column_index: &usize| {
                self.column_hints[column_index].is_personal && options.use_columns.is_empty()
            };
            self.personal_columns =
                columns.extract_if(.., |column_index| is_personal(column_index)).collect();
            columns.retain(|&column_index| Some(column_index) != self.roles.customer);
        }
        if self.layout == Layout::Long && options.quantity.is_none() {
            let is_quantity = |column_index: &usize| {
                !self.is_item_column(*column_index)
                    && !self.basket_columns.contains(column_index)
                    && self.header.has_header
                    && names::is_quantity(&self.header.names[*column_index])
            };
            self.roles.quantity = (0..self.input_column_count).find(is_quantity);
            self.options.quantity = Some(
                self.roles
                    .quantity
                    .map_or(ColumnChoice::NoColumn, |column_index| self.to_choice(column_index)),
            );
        }
    }

    pub fn to_choice(&self, column_index: usize) -> ColumnChoice {
        ColumnChoice::Column(self.header.format_selector(column_index))
    }

    /// Returns the time and the store columns that the test adjusts for, given those that the options name. In a
    /// table, either is an attribute unless it is named.
    pub fn infer_confounders(&self, spec: &ViewSpec) -> [Option<ConfounderRole>; 2] {
        let (names, hints) = (&self.header.names, &self.column_hints);
        let is_eligible = |column_index: usize| {
            hints[column_index].is_readable
                && !self.is_item_column(column_index)
                && !self.roles.attributes.contains(&column_index)
        };
        // A constant column, such as the date of the export, would adjust for nothing.
        let select_varying = |columns: Vec<usize>| {
            columns.into_iter().min_by_key(|&column_index| hints[column_index].has_single_value)
        };
        let infer_time = || {
            let is_date =
                |column_index: usize| is_eligible(column_index) && names::is_date(&names[column_index]);
            let columns = self.find_first_matches(&[
                &|column_index| self.is_preset_time(column_index),
                &|column_index| is_date(column_index) && hints[column_index].has_dates,
                &|column_index| {
                    is_eligible(column_index)
                        && hints[column_index].has_dates
                        && column_index < self.input_column_count
                        && !names::is_other_date(&names[column_index])
                },
                &is_date,
            ]);
            self.roles.time.filter(|&column_index| hints[column_index].has_dates).or(select_varying(columns))
        };
        let infer_store = || {
            select_varying(self.find_first_matches(&[&|column_index| {
                is_eligible(column_index) && names::is_store(&names[column_index])
            }]))
        };
        let can_infer = self.layout != Layout::Table && !self.options.is_adjustment_disabled();
        let saved =
            spec.requirements.saved_adjustment.as_ref().filter(|_| !spec.options.has_adjustment_options());
        let resolve_role = |choice: &Option<ColumnChoice>,
                            named_column: Option<usize>,
                            saved_name: Option<&Option<String>>,
                            infer: &dyn Fn() -> Option<usize>| {
            let saved_column = saved_name.and_then(|name| self.header.resolve_column(name.as_ref()?).ok());
            match (choice, saved_name) {
                (Some(ColumnChoice::NoColumn), _) | (None, Some(None)) => None,
                _ if let Some(column_index) = choice.as_ref().and(named_column).or(saved_column) => {
                    Some(ConfounderRole { column_index, is_named: true })
                }
                _ => infer()
                    .filter(|_| can_infer)
                    .map(|column_index| ConfounderRole { column_index, is_named: false }),
            }
        };
        [
            resolve_role(&spec.options.time, self.roles.time, saved.map(|saved| &saved.time), &infer_time),
            resolve_role(
                &spec.options.store,
                self.roles.store.map(|role| role.column_index),
                saved.map(|saved| &saved.store),
                &infer_store,
            ),
        ]
    }

    /// Adds the confounders to the roles. Schema inference runs without them, so that they cannot change it.
    pub fn with_confounders(mut self, spec: &ViewSpec) -> Self {
        let confounders = self.infer_confounders(spec);
        [self.roles.period, self.roles.store] = confounders;
        self.project_columns(confounders.iter().flatten().map(|role| role.column_index).collect());
        self
    }
}
