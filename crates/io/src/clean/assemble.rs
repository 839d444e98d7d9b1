//! Groups the selected rows into baskets of raw item names, which `items` then normalizes.

use std::sync::Arc;

use basketry::internal::{job, truncate_text};
use basketry::{CsrArray, Error, Labels, Result, TableColumns};
use rayon::prelude::*;

use super::assembler::{Assembler, BasketAssignment};
use super::attributes;
use super::basket_attributes::BasketAttributes;
use super::products::compute_modes;
use crate::columns::{Column, Lists, Values, for_each_run, ids, lists};
use crate::inference::ItemSource;
use crate::values::numbers;
use crate::{Layout, diagnostic};

/// Sentinel basket index for a line that belongs to no basket.
const SKIPPED: u32 = u32::MAX;
/// Stock systems record a sale as a negative quantity. That is assumed above this fraction of enough lines.
const MIN_NEGATIVE_SALES_FRACTION: f64 = 0.6;
const MIN_LINES_FOR_NEGATIVE_SALES: usize = 10;
const LINES_PER_TASK: usize = 1 << 16;

pub struct AssembledBaskets {
    pub lists: Lists,
    /// The monetary value of each entry of `lists`.
    pub values: Option<Vec<f64>>,
    /// Whether each entry of `lists` may be in an antecedent, if that is restricted.
    pub antecedent_mask: Option<Vec<bool>>,
    pub ids: Option<Values>,
    pub basket_attributes: BasketAttributes,
    /// Item attributes read from the input lines, indexed by raw item name.
    pub item_attributes: Vec<Labels>,
    /// Table layout only: the source column of each raw item name, and each row's columns with missing
    /// values.
    pub table: Option<TableColumns>,
}

/// Whether `quantity` denotes a return (0 or less). A missing value gives `Some(false)`; other non-numeric
/// text gives `None`.
pub fn is_return(quantity: &str) -> Option<bool> {
    numbers::parse_any_locale(quantity)
        .map(|number| number <= 0.)
        .or(numbers::is_missing(quantity).then_some(false))
}

/// Groups the `cells` of the lines that are not skipped by their `basket_indices`.
fn group_lines(basket_indices: &[u32], basket_count: usize, mut cells: Vec<u32>) -> CsrArray {
    let (mut offsets, mut last_basket, mut is_grouped) = (vec![0; basket_count + 1], 0, true);
    let mut skipped_lines = Vec::new();
    for_each_run([basket_indices], |lines| {
        let basket = basket_indices[lines.start];
        if basket != SKIPPED {
            is_grouped &= std::mem::replace(&mut last_basket, basket) <= basket;
            offsets[basket as usize + 1] += lines.len();
        } else {
            skipped_lines.push(lines);
        }
    });
    if !is_grouped {
        let pairs = basket_indices.iter().copied().zip(cells.iter().copied());
        return CsrArray::from_pairs(basket_count, pairs.filter(|pair| pair.0 != SKIPPED));
    }
    (0..basket_count).for_each(|basket| offsets[basket + 1] += offsets[basket]);
    let (mut removed_count, line_count) = (0, cells.len());
    for (index, lines) in skipped_lines.iter().enumerate() {
        removed_count += lines.len();
        let end = skipped_lines.get(index + 1).map_or(line_count, |next_lines| next_lines.start);
        cells.copy_within(lines.end..end, lines.end - removed_count);
    }
    cells.truncate(line_count - removed_count);
    CsrArray::from_parts(cells, offsets)
}

impl Assembler<'_> {
    pub fn assemble_baskets(mut self) -> Result<AssembledBaskets> {
        job::begin_phase("making baskets", 0);
        let plan = self.plan;
        if let (&ItemSource::Column(item_column), Layout::Long) = (&plan.item_source, plan.layout)
            && let Some(basket_ids) = self.basket_ids.take()
        {
            return self.assemble_long_layout(basket_ids, item_column);
        }
        if !plan.roles.lhs_conditions.is_empty() {
            return Err(Error::usage("⟦lhs_where⟧ requires the long layout, with one item on each line"));
        }
        if let ItemSource::Column(item_column) = plan.item_source {
            self.table.item_lists = Some(self.split_item_lists(item_column)?.into());
        }
        self.apply_item_conditions()?;
        let (lists, table) = match &plan.item_source {
            ItemSource::Attributes(column_indices) => {
                let name_column = |&column_index: &usize| {
                    (&plan.header.names[column_index][..], self.column(column_index).clone())
                };
                let named_columns = column_indices.iter().map(name_column).collect();
                if !plan.personal_columns.is_empty() {
                    let columns = Vec::from_iter(
                        plan.personal_columns.iter().map(|&column_index| &plan.header.names[column_index]),
                    );
                    self.notes.push(diagnostic!(
                        "personal_columns_ignored",
                        "Left out columns that identify people (⟦use⟧ keeps them): {columns}",
                        columns
                    ));
                }
                let (lists, table_columns) = attributes::encode_table_items(
                    named_columns,
                    self.table.row_count,
                    self.spec,
                    self.notes,
                )?;
                (lists, Some(table_columns))
            }
            _ => (self.take_item_lists(), None),
        };
        Ok(AssembledBaskets {
            lists,
            values: None,
            antecedent_mask: None,
            ids: self.basket_ids.as_ref().map(|ids| ids.values.select_codes(&ids.codes)),
            basket_attributes: self.extract_basket_attributes(None)?,
            item_attributes: Vec::new(),
            table,
        })
    }

    /// Takes the item lists, without what a vendor or a format adds to the items' names.
    fn take_item_lists(&mut self) -> Lists {
        let mut lists = Arc::unwrap_or_clone(self.table.item_lists.take().unwrap_or_default());
        if let Some(missing_item) = self.plan.preset.and_then(|preset| preset.missing_item) {
            lists.values =
                lists.values.iter().map(|name| if name == missing_item { "" } else { name }).collect();
        }
        if !self.options().exact_names
            && self.plan.layout != Layout::OneHot
            && let Some(names) = lists::strip_counts(&lists)
        {
            lists.values = names;
            self.notes.push(diagnostic!(
                "item_counts_removed",
                "Read each item 'name=count' as its name (⟦exact_names⟧ keeps it whole)"
            ));
        }
        lists
    }

    fn split_item_lists(&mut self, item_column: usize) -> Result<Lists> {
        let (column, explicit_separator) =
            (self.column(item_column).clone(), self.plan.options.list_separator.as_deref());
        let separator = match explicit_separator {
            Some("space") => " ",
            Some(separator) => separator,
            None => lists::detect_separator(column.values.iter()),
        };
        self.notes.push(diagnostic!(
            "lists_split",
            "Split the items' cells at {separator} (⟦list_separator⟧)",
            separator = format!("{separator:?}")
        ));
        let mut lists = lists::split_column(&column, separator);
        if separator == lists::RECORD_SEPARATOR {
            let line_counts = column.values.iter().zip(column.count_values());
            let refunded_count = line_counts
                .map(|(cell, count)| count * lists::iter_records(cell).filter(|record| record.1).count())
                .sum();
            self.add_count_note(refunded_count, |line_count| {
                diagnostic!("refunds_removed", "Left out {line_count:refunded line}", line_count)
            });
        }
        if lists::has_leading_ids(&lists) {
            self.notes.push(diagnostic!(
                "list_ids_removed",
                "Took each cell's first part for an id, as none comes twice"
            ));
            lists.rows = lists.rows.iter().map(|row| &row[1..]).collect();
        }
        if explicit_separator.is_none()
            && let Some((item, other_separator)) = lists::find_unsplit_item(&lists.values)
        {
            let row = (0..lists.rows.len()).find(|&row| lists.rows[row].contains(&(item as u32)));
            let message = format!(
                "'{}' joins items with {other_separator:?}, but other cells use the separator {separator:?}. Use one separator in all cells, or set ⟦list_separator⟧ if this is a single item name",
                truncate_text(&lists.values[item])
            );
            return Err(self.table.origins.error_at_row(row.unwrap_or(0), message));
        }
        Ok(lists)
    }

    fn assemble_long_layout(mut self, basket_ids: Column, item_column: usize) -> Result<AssembledBaskets> {
        let (plan, items) = (self.plan, self.column(item_column).clone());
        ids::check_not_rounded(&items, &plan.header.names[item_column], &self.table.origins)?;
        let assignment = self.assign_baskets(basket_ids)?;
        if let Some(file_column) = plan.header.file_column {
            let (_, conflicting_lines) = assignment.find_basket_codes(self.column(file_column));
            self.add_count_note(assignment.count_baskets(&conflicting_lines), |basket_count| {
                diagnostic!(
                    "baskets_span_files",
                    "Joined the lines of {basket_count:basket} from several files",
                    basket_count
                )
            });
        }
        let basket_attributes = self.extract_basket_attributes(Some(&assignment))?;
        let amounts = self.compute_line_amounts(&assignment)?;
        let line_mask = self.evaluate_conditions("lhs_where", &plan.roles.lhs_conditions)?;
        let attribute_columns = plan.roles.attributes.iter();
        let item_attributes = attribute_columns
            .map(|&column_index| self.infer_item_attribute(column_index, &items, &assignment))
            .collect::<Result<_>>()?;
        drop(self);

        let BasketAssignment { basket_indices, ids } = assignment;
        let lines_by_basket = (amounts.is_some() || line_mask.is_some())
            .then(|| group_lines(&basket_indices, ids.len(), Vec::from_iter(0..basket_indices.len() as u32)));
        let iter_lines = || lines_by_basket.iter().flat_map(CsrArray::values).map(|&line| line as usize);
        let values = amounts.map(|amounts| iter_lines().map(|line| amounts[line]).collect());
        let antecedent_mask = line_mask.map(|line_mask| iter_lines().map(|line| line_mask[line]).collect());
        drop(lines_by_basket);
        let (rows, names) = rayon::join(
            || group_lines(&basket_indices, ids.len(), items.codes.into_vec()),
            || Arc::unwrap_or_clone(items.values.into()),
        );
        Ok(AssembledBaskets {
            lists: Lists { values: names, rows },
            values,
            antecedent_mask,
            ids: Some(ids),
            basket_attributes,
            item_attributes,
            table: None,
        })
    }

    /// Returns the most frequent value of the column for each raw item name.
    fn infer_item_attribute(
        &mut self,
        column_index: usize,
        items: &Column,
        assignment: &BasketAssignment,
    ) -> Result<Labels> {
        let (title, column) =
            (&self.plan.header.names[column_index], self.normalize_column(self.column(column_index).clone()));
        let (blank_code, lines) =
            (column.blank_code(), items.codes.iter().zip(&*column.codes).zip(&assignment.basket_indices));
        let observations = lines
            .filter(|&((_, &code), &basket)| basket != SKIPPED && code != blank_code)
            .map(|((&item, &code), _)| (item, code, 1));
        let (modes, mismatch_count) = compute_modes(&column.values, items.values.len(), observations);
        if mismatch_count > 0 && assignment.find_basket_codes(&column).1.is_empty() {
            return Err(Error::data(format!(
                "column '{title}' is a basket attribute, not a product attribute: its value is constant within each basket. Use it with ⟦by⟧ or ⟦where⟧, or set ⟦layout=table⟧"
            )));
        }
        self.add_count_note(mismatch_count, |line_count| {
            diagnostic!(
                "attribute_conflicts",
                "Gave each product its commonest '{column}', which {line_count:line} differ from",
                column = title,
                line_count
            )
        });
        Ok(modes.into_labels(title))
    }

    /// Returns whether each distinct quantity denotes a return.
    fn find_returns(&mut self, column_index: usize) -> Result<Vec<bool>> {
        let add_hint = |error: Error| {
            let arguments = vec![("quantity", vec!["none".to_owned().into()])];
            let description = "ignores that column, so that no line is a return".to_owned();
            Error::ambiguous(
                error.message_template(),
                vec![basketry::Disambiguation { arguments, description }],
            )
        };
        let signs = self.column_parser(column_index).parse_quantity_signs().map_err(add_hint)?;
        let (is_negative, column) =
            (|sign: &Option<f64>| sign.is_some_and(|sign| sign < 0.), self.column(column_index));
        let count_negative = || {
            signs
                .iter()
                .zip(column.count_values())
                .filter(|entry| is_negative(entry.0))
                .map(|entry| entry.1)
                .sum::<usize>()
        };
        let is_stock_movement = signs.iter().any(is_negative)
            && column.codes.len() >= MIN_LINES_FOR_NEGATIVE_SALES
            && count_negative() as f64 > MIN_NEGATIVE_SALES_FRACTION * column.codes.len() as f64;
        if is_stock_movement {
            self.notes.push(diagnostic!(
                "negative_quantities_kept",
                "Most of '{column}' is negative, so its sign does not mark returns (⟦where⟧ can select the negative lines)",
                column = &self.plan.header.names[column_index]
            ));
        }
        Ok(signs
            .into_iter()
            .map(|sign| sign.is_some_and(|sign| sign == 0. || sign < 0. && !is_stock_movement))
            .collect())
    }

    /// Skips returns and lines without a basket id, and renumbers the remaining baskets.
    fn assign_baskets(&mut self, basket_ids: Column) -> Result<BasketAssignment> {
        let blank_code = basket_ids.blank_code();
        let (ids, mut basket_indices) = (basket_ids.values, basket_ids.codes.into_vec());
        let is_return_by_code = self
            .plan
            .roles
            .quantity
            .map(|column_index| self.find_returns(column_index))
            .transpose()?
            .unwrap_or_default();
        let quantity_codes =
            self.plan.roles.quantity.map_or(&[][..], |column_index| &self.column(column_index).codes);
        if blank_code as usize >= ids.len() && !is_return_by_code.contains(&true) {
            return Ok(BasketAssignment { basket_indices, ids });
        }
        let (mut new_indices, mut retained_codes) = (vec![SKIPPED; ids.len()], Vec::new());
        let skip_lines = |(chunk_index, baskets): (usize, &mut [u32])| {
            let (mut missing_id_count, mut return_count) = (0, 0);
            for (basket, line) in baskets.iter_mut().zip(chunk_index * LINES_PER_TASK..) {
                if *basket == blank_code {
                    (*basket, missing_id_count) = (SKIPPED, missing_id_count + 1);
                } else if quantity_codes.get(line).is_some_and(|&code| is_return_by_code[code as usize]) {
                    (*basket, return_count) = (SKIPPED, return_count + 1);
                }
            }
            (missing_id_count, return_count)
        };
        let (missing_id_count, return_count) = (basket_indices.par_chunks_mut(LINES_PER_TASK).enumerate())
            .map(skip_lines)
            .reduce(|| (0, 0), |a, b| (a.0 + b.0, a.1 + b.1));
        for_each_run([&basket_indices], |lines| {
            let code = basket_indices[lines.start];
            if let Some(new_index @ &mut SKIPPED) = new_indices.get_mut(code as usize) {
                *new_index = retained_codes.len() as u32;
                retained_codes.push(code);
            }
        });
        basket_indices.par_chunks_mut(LINES_PER_TASK).for_each(|baskets| {
            baskets
                .iter_mut()
                .for_each(|basket| *basket = *new_indices.get(*basket as usize).unwrap_or(&SKIPPED))
        });
        self.add_count_note(missing_id_count, |line_count| {
            diagnostic!("basket_ids_missing", "Skipped {line_count:line} with no basket id", line_count)
        });
        self.add_count_note(return_count, |line_count| {
            diagnostic!(
                "returns_removed",
                "Left out {line_count:line} with a quantity of 0 or less (⟦quantity=none⟧ keeps them)",
                line_count
            )
        });
        Ok(BasketAssignment { basket_indices, ids: ids.select_codes(&retained_codes) })
    }

    /// Returns each line's monetary value, or `None` if there is no amount column.
    fn compute_line_amounts(&mut self, assignment: &BasketAssignment) -> Result<Option<Vec<f64>>> {
        let Some(amount_column) = self.plan.roles.amount else { return Ok(None) };
        let mut amounts: Vec<Option<f64>> = self.iter_numeric_cells(amount_column)?.collect();
        match (self.options().price.is_some(), self.plan.roles.quantity) {
            (true, Some(quantity_column)) => amounts
                .iter_mut()
                .zip(self.iter_numeric_cells(quantity_column)?)
                .for_each(|(amount, unit_count)| {
                    *amount = amount.map(|price| price * unit_count.map_or(1., f64::abs))
                }),
            (true, None) => self.notes.push(diagnostic!(
                "quantity_missing",
                "With no quantity column, each line is priced as one unit"
            )),
            (false, _) => {}
        }
        let lines = amounts.iter().zip(&assignment.basket_indices);
        let missing_amount_count =
            lines.filter(|(amount, basket)| amount.is_none() && **basket != SKIPPED).count();
        self.add_count_note(missing_amount_count, |line_count| {
            diagnostic!("amounts_missing", "Valued {line_count:line} with no amount at 0", line_count)
        });
        Ok(Some(amounts.into_iter().map(|amount| amount.unwrap_or(0.)).collect()))
    }
}
