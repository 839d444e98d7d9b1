//! Selects the rows of a view: drops non-data rows, attaches joined columns, and applies the row filters.

use std::sync::Arc;

use basketry::{Error, Result};

use super::assembler::Assembler;
use super::conditions::{compute_row_mask, evaluate_condition};
use crate::columns::{Column, ColumnParser, RowOrigins, UnpivotSpec, ids, indicator};
use crate::inference::ItemSource;
use crate::values::names::normalize_name;
use crate::{Condition, Layout, diagnostic};

/// A column with values in under half of the baskets is basket-level only if a line-level column would have
/// them all on first lines with at most this probability.
const MAX_FIRST_LINE_PROBABILITY: f64 = 0.01;

impl Assembler<'_> {
    /// Removes `non_data_rows`, rows voided in a vendor export, and rows that fail a `where` condition.
    pub fn select_rows(&mut self, non_data_rows: &[usize]) -> Result<()> {
        if !non_data_rows.is_empty() {
            let row_count = self.table.retain_rows(|row| non_data_rows.binary_search(&row).is_err());
            self.notes.push(diagnostic!(
                "non_data_rows_skipped",
                "Skipped {row_count:row} of repeated headers, totals or notes",
                row_count
            ));
        }
        // A join key needs the basket ids to be filled down, unless those come from a joined table.
        let has_joined_ids =
            self.plan.basket_columns.iter().any(|&column| column >= self.plan.input_column_count);
        if !has_joined_ids {
            self.build_basket_ids()?;
        }
        self.attach_joined_columns()?;
        if has_joined_ids {
            self.build_basket_ids()?;
        }
        self.attach_catalog_columns()?;
        self.fill_basket_level_columns();
        self.drop_blank_lists();
        self.apply_preset_exclusions()?;
        self.apply_conditions()?;
        if matches!(self.plan.item_source, ItemSource::Unpivot(UnpivotSpec::Indicators(_))) {
            let lists = self.table.item_lists.take();
            self.table.item_lists = lists
                .map(|lists| {
                    indicator::entries_to_items(Arc::unwrap_or_clone(lists), &self.table.origins)
                        .map(Arc::new)
                })
                .transpose()?;
        }
        Ok(())
    }

    fn build_basket_ids(&mut self) -> Result<()> {
        let (plan, is_long) = (self.plan, self.plan.layout == Layout::Long);
        for (part_index, &column_index) in plan.basket_columns.iter().enumerate() {
            let id_column = std::mem::take(self.column_mut(column_index)).trim_values();
            let mut id_column = if part_index == 0 { ids::blank_null_ids(id_column) } else { id_column };
            if is_long && column_index < plan.input_column_count && ids::is_on_first_lines_only(&id_column) {
                self.notes.push(diagnostic!(
                    "basket_ids_filled",
                    "Gave {line_count:line} the basket id above, as each id is only on a basket's first line",
                    line_count = id_column.codes.len() + 1 - id_column.values.len()
                ));
                id_column = ids::forward_fill_ids(id_column);
            }
            if is_long {
                ids::check_not_rounded(&id_column, &plan.header.names[column_index], &self.table.origins)?;
            }
            *self.column_mut(column_index) = id_column;
        }
        let parts = plan.basket_columns.iter().map(|&column_index| self.column(column_index).clone());
        self.basket_ids = parts.reduce(|key, part| ids::join_ids(key, &part));
        Ok(())
    }

    fn attach_joined_columns(&mut self) -> Result<()> {
        for join in &self.lookups.joins {
            self.fill_from_first_lines(join.left_column, false);
            let keys = self.column(join.left_column).clone();
            let (rows_by_code, note) = join.match_keys(&keys, &self.plan.header.names[join.left_column])?;
            self.notes.push(note);
            for (column_index, column) in join.iter_columns() {
                if self.plan.projection.columns.binary_search(&column_index).is_ok() {
                    *self.column_mut(column_index) =
                        keys.clone().replace_values(column.select_rows(&rows_by_code));
                }
            }
        }
        Ok(())
    }

    /// Gives each line its product's value in the catalogue columns that have a role, such as a price.
    fn attach_catalog_columns(&mut self) -> Result<()> {
        let (plan, Some(catalog)) = (self.plan, &self.lookups.catalog) else { return Ok(()) };
        let column_indices = &plan.projection.columns[plan.projected_index(plan.first_catalog_column)..];
        if let (&ItemSource::Column(item_column), [_, ..]) = (&plan.item_source, column_indices) {
            let items = self.column(item_column).clone();
            let columns = catalog.look_up_columns(&items.values, column_indices, plan, self.spec)?;
            for (&column_index, column) in column_indices.iter().zip(columns) {
                *self.column_mut(column_index) = items.clone().replace_values(column);
            }
        }
        Ok(())
    }

    fn fill_basket_level_columns(&mut self) {
        let (plan, roles) = (self.plan, &self.plan.roles);
        for &(column_index, _) in roles.conditions.iter().chain(&roles.lhs_conditions) {
            let column = &plan.header.names[column_index];
            if self.fill_from_first_lines(column_index, plan.is_order_column(column)) {
                self.notes.push(diagnostic!(
                    "basket_column_filled",
                    "Applied '{column}' to whole baskets, as it is only on their first lines",
                    column
                ));
            }
        }
        // These values must survive the removal of a basket's first line, as a return or by a condition.
        roles
            .iter_basket_level_columns()
            .for_each(|column_index| _ = self.fill_from_first_lines(column_index, true));
    }

    /// If a column has values only on the first lines of baskets, copies each to the basket's other lines.
    /// Returns whether it did. Unless `is_basket_level` is known, chance must not explain that pattern.
    fn fill_from_first_lines(&mut self, column_index: usize, is_basket_level: bool) -> bool {
        let (Some(basket_ids), Layout::Long) = (&self.basket_ids, self.plan.layout) else { return false };
        let column = self.column(column_index).clone().trim_values();
        let Some(blank_code) = column.values.find_blank().map(|code| code as u32) else { return false };
        // The code on the first line of each basket, and its number of lines.
        let (mut baskets, no_basket) =
            (vec![(blank_code, 0u32); basket_ids.values.len()], basket_ids.blank_code());
        for (&basket, &code) in
            basket_ids.codes.iter().zip(&*column.codes).filter(|line| *line.0 != no_basket)
        {
            match &mut baskets[basket as usize] {
                entry @ (_, 0) => *entry = (code, 1),
                (_, line_count) if code == blank_code => *line_count += 1,
                _ => return false,
            }
        }
        let iter_filled_sizes =
            || baskets.iter().filter(|basket| basket.0 != blank_code).map(|basket| basket.1);
        let probability: f64 = iter_filled_sizes().map(|line_count| f64::from(line_count).recip()).product();
        let is_supported = is_basket_level
            || probability <= MAX_FIRST_LINE_PROBABILITY
            || 2 * iter_filled_sizes().count() > baskets.len();
        if probability == 1. || !is_supported {
            return false;
        }
        let fill_code = |(&basket, &code): (&u32, &u32)| {
            if code == blank_code { baskets[basket as usize].0 } else { code }
        };
        let codes = basket_ids.codes.iter().zip(&*column.codes).map(fill_code).collect();
        // Selecting every row drops the blank value if no cell uses it now.
        let filled_column =
            Column { codes, ..column }.select_rows(&Vec::from_iter(0..self.table.row_count as u32));
        *self.column_mut(column_index) = filled_column;
        true
    }

    fn drop_blank_lists(&mut self) {
        if let (Layout::List, Some(&id_index), &ItemSource::Column(items_index)) =
            (self.plan.layout, self.plan.basket_columns.first(), &self.plan.item_source)
        {
            let is_blank =
                |column_index: usize, row: usize| self.column(column_index).cell(row).trim().is_empty();
            let is_basket = |row| !is_blank(id_index, row) || !is_blank(items_index, row);
            let removed_count = self.retain_rows(&Vec::from_iter((0..self.table.row_count).map(is_basket)));
            self.add_count_note(removed_count, |row_count| {
                diagnostic!(
                    "blank_rows_skipped",
                    "Skipped {row_count:row} with neither an id nor items",
                    row_count
                )
            });
        }
    }

    /// Returns whether each row satisfies any of `conditions`.
    fn find_excluded_rows(&self, conditions: &[(usize, Condition)]) -> Result<Vec<bool>> {
        let mut is_excluded = vec![false; self.table.row_count];
        for (column_index, condition) in conditions {
            let parser = self.column_parser(*column_index);
            let matches = evaluate_condition(&parser, condition, self.options().date_order)?;
            is_excluded
                .iter_mut()
                .zip(&*parser.column.codes)
                .for_each(|(is_excluded, &code)| *is_excluded |= matches[code as usize]);
        }
        Ok(is_excluded)
    }

    fn apply_preset_exclusions(&mut self) -> Result<()> {
        let plan = self.plan;
        let (Some(_), Some(&id_index)) = (plan.preset, plan.basket_columns.first()) else { return Ok(()) };
        let [order_exclusions, line_exclusions] = &plan.roles.preset_exclusions;
        let (is_cancelled_line, mut is_voided) =
            (self.find_excluded_rows(order_exclusions)?, self.find_excluded_rows(line_exclusions)?);
        if let (Some(quantity), Some(refunded_quantity)) = (plan.roles.quantity, plan.roles.refunded_quantity)
        {
            let lines = self.iter_numeric_cells(quantity)?.zip(self.iter_numeric_cells(refunded_quantity)?);
            for (is_voided, (quantity, refunded_quantity)) in is_voided.iter_mut().zip(lines) {
                *is_voided |=
                    quantity.zip(refunded_quantity).is_some_and(|pair| pair.1.abs() >= pair.0.max(1.));
            }
        }
        let id_column = self.column(id_index);
        let (mut is_cancelled, mut is_visited) =
            (vec![false; id_column.values.len()], vec![false; id_column.values.len()]);
        id_column
            .codes
            .iter()
            .zip(is_cancelled_line)
            .for_each(|(&order, is_match)| is_cancelled[order as usize] |= is_match);
        // If each row is a whole order, a repeated id is a refund or a duplicate page-load event.
        let has_order_rows = plan.layout != Layout::Long
            && plan
                .basket_columns
                .iter()
                .all(|&column_index| !normalize_name(&plan.header.names[column_index]).contains("user"));
        let is_retained = |row: usize| {
            let order = id_column.codes[row] as usize;
            let is_order_row = has_order_rows && !["", "(not set)"].contains(&id_column.cell(row));
            !(is_cancelled[order]
                || is_voided[row]
                || is_order_row && std::mem::replace(&mut is_visited[order], true))
        };
        let removed_count = self.retain_rows(&Vec::from_iter((0..self.table.row_count).map(is_retained)));
        self.add_count_note(removed_count, |row_count| {
            diagnostic!(
                "cancellations_removed",
                "Left out {row_count:row} of cancelled orders, voided lines, refunds or other events",
                row_count
            )
        });
        Ok(())
    }

    /// Returns whether each row satisfies the `conditions` of `option`, or `None` if there are none.
    pub(super) fn evaluate_conditions(
        &mut self,
        option: &str,
        conditions: &[(usize, Condition)],
    ) -> Result<Option<Vec<bool>>> {
        if conditions.is_empty() {
            return Ok(None);
        }
        let parsers =
            conditions.iter().map(|(column_index, condition)| (self.column_parser(*column_index), condition));
        let mut notes = Vec::new();
        let row_mask = compute_row_mask(
            option,
            &Vec::from_iter(parsers),
            self.table.row_count,
            self.options().date_order,
            &mut notes,
        )?;
        self.notes.append(&mut notes);
        Ok(Some(row_mask))
    }

    fn apply_conditions(&mut self) -> Result<()> {
        let plan = self.plan;
        let row_mask = self.evaluate_conditions("where", &plan.roles.conditions)?;
        // Later steps need fewer columns, and an item column that is not shared is modified in place.
        let used_columns = foldhash::HashSet::from_iter(plan.iter_assembly_columns());
        for (column_index, column) in plan.projection.columns.iter().zip(&mut self.table.columns) {
            if !used_columns.contains(column_index) {
                *column = Column::default();
            }
        }
        let Some(row_mask) = row_mask else { return Ok(()) };
        let partial_count =
            match &self.basket_ids {
                Some(basket_ids) if plan.layout == Layout::Long => {
                    // Bit 0 records a removed line, and bit 1 a retained one.
                    let mut flags = vec![0u8; basket_ids.values.len()];
                    basket_ids.codes.iter().zip(&row_mask).for_each(|(&basket, &is_retained)| {
                        flags[basket as usize] |= 1 << u8::from(is_retained)
                    });
                    basket_ids.values.find_blank().inspect(|&code| flags[code] = 0);
                    flags.iter().filter(|&&flag| flag == 3).count()
                }
                _ => 0,
            };
        let removed_count = self.retain_rows(&row_mask);
        self.add_count_note(removed_count, |row_count| {
            diagnostic!("rows_filtered", "Left out {row_count:row} that fail ⟦where⟧", row_count)
        });
        self.add_partial_basket_note(partial_count);
        Ok(())
    }

    fn add_partial_basket_note(&mut self, partial_count: usize) {
        self.add_count_note(partial_count, |basket_count| {
            diagnostic!(
                "partial_baskets",
                "In {basket_count:basket}, ⟦where⟧ removed some lines and kept others",
                basket_count
            )
        });
    }

    /// Applies the conditions on catalogue columns to `table.item_lists`, where each row is a basket. As in
    /// the long layout, a basket with no matching item is removed.
    pub(super) fn apply_item_conditions(&mut self) -> Result<()> {
        let (plan, conditions) = (self.plan, &self.plan.roles.item_conditions);
        let (Some(catalog), [_, ..]) = (&self.lookups.catalog, &conditions[..]) else { return Ok(()) };
        let Some(lists) = self.table.item_lists.as_mut().map(Arc::make_mut) else {
            return Err(Error::usage("⟦where⟧ cannot use a column of ⟦catalog⟧ in the table layout"));
        };
        let mut column_indices = Vec::from_iter(conditions.iter().map(|condition| condition.0));
        column_indices.sort_unstable();
        column_indices.dedup();
        let columns = catalog.look_up_columns(&lists.values, &column_indices, plan, self.spec)?;
        let origins = RowOrigins { files: vec![(0, "item".to_owned())], ..Default::default() };
        let conditions = conditions.iter().map(|(column_index, condition)| {
            let parser = ColumnParser {
                name: &plan.header.names[*column_index],
                column: &columns[column_indices.partition_point(|index| index < column_index)],
                origins: &origins,
                is_semicolon_delimited: plan.column_hints[*column_index].is_semicolon_delimited,
            };
            (parser, condition)
        });
        let item_mask = compute_row_mask(
            "where",
            &Vec::from_iter(conditions),
            lists.values.len(),
            self.spec.options.date_order,
            self.notes,
        )?;
        let filter_items =
            |items: &[u32]| Vec::from_iter(items.iter().copied().filter(|&item| item_mask[item as usize]));
        let retained_rows = lists.rows.iter().map(filter_items).collect();
        let original_rows = std::mem::replace(&mut lists.rows, retained_rows);
        let iter_sizes = || {
            original_rows
                .iter()
                .zip(lists.rows.iter())
                .map(|(original, retained)| (original.len(), retained.len()))
        };
        let partial_count =
            iter_sizes().filter(|&(original_size, size)| 0 < size && size < original_size).count();
        let row_mask = Vec::from_iter(iter_sizes().map(|(_, size)| size > 0));
        let removed_count = self.retain_rows(&row_mask);
        self.add_count_note(removed_count, |row_count| {
            diagnostic!(
                "rows_filtered",
                "Left out {row_count:row} with no item that meets ⟦where⟧",
                row_count
            )
        });
        self.add_partial_basket_note(partial_count);
        Ok(())
    }
}

/// Trims `ids`, and replaces null markers with the empty string.
pub fn normalize_ids<'a>(ids: impl Iterator<Item = &'a str>) -> Vec<String> {
    let ids = ids::blank_null_ids(Column::from_cells(ids).trim_values());
    (0..ids.codes.len()).map(|row| ids.cell(row).to_owned()).collect()
}
