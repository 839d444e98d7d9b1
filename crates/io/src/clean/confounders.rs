//! Reads each basket's week and store, which every test adjusts for.

use std::collections::BTreeSet;

use basketry::internal::argsort_names;
use basketry::{Confounder, Result};

use super::assembler::{Assembler, BasketAssignment};
use crate::columns::{Column, ColumnParser, RowOrigins};
use crate::normalize::canonicalize_column;
use crate::values::dates;
use crate::values::numbers::is_missing;
use crate::{DateOrder, diagnostic, message};

/// Returns the rank of each of `keys` among the distinct ones. A missing key is last.
fn rank_keys(keys: &[Option<i64>]) -> Vec<u32> {
    let runs = keys.chunk_by(Option::eq);
    let distinct_keys = Vec::from_iter(BTreeSet::from_iter(runs.filter_map(|run| run[0])));
    let find_rank = |key: Option<i64>| {
        key.map_or(distinct_keys.len(), |key| distinct_keys.partition_point(|&other| other < key))
    };
    keys.chunk_by(Option::eq)
        .flat_map(|run| std::iter::repeat_n(find_rank(run[0]) as u32, run.len()))
        .collect()
}

/// Returns the key of each distinct value, if all are missing or are periods such as `2024-01`.
fn parse_period_keys(column: &Column) -> Option<Vec<Option<i64>>> {
    let parse_cell = |cell: &str| {
        if is_missing(cell) { Some(None) } else { dates::parse_period_key(cell.trim()).map(Some) }
    };
    column.values.iter().map(parse_cell).collect()
}

/// Ranks the week, from Monday, of each distinct value, or the period of a year that it names. With `allows_numbers`,
/// a column with no dates has numbered periods.
fn rank_periods(
    parser: &ColumnParser,
    date_order: Option<DateOrder>,
    allows_numbers: bool,
) -> Result<Vec<u32>> {
    let keys: Vec<_> = match parser.parse_days(date_order) {
        // Day 0 is a Thursday.
        Ok(days) => days.into_iter().map(|day| Some((day? + 3).div_euclid(7))).collect(),
        Err(_) if let Some(keys) = parse_period_keys(parser.column) => keys,
        Err(_) if allows_numbers && !parser.column.values.iter().any(|cell| dates::is_date(cell.trim())) => {
            parser.parse_numbers()?.into_iter().map(|number| Some(number?.floor() as i64)).collect()
        }
        Err(error) => return Err(error),
    };
    Ok(rank_keys(&keys))
}

/// Ranks each value of the normalized `column` by name.
fn rank_stores(column: &Column) -> Vec<u32> {
    let mut ranks = vec![0; column.values.len()];
    argsort_names(&column.values).into_iter().zip(0..).for_each(|(code, rank)| ranks[code as usize] = rank);
    ranks
}

/// The name that summaries give the time or store `column`.
pub fn format_confounder_title(column: &str, is_time: bool) -> String {
    format!("{} ('{column}')", if is_time { "time" } else { "store" })
}

/// Ranks the distinct `cells` of the time or store column `name` of data that is read elsewhere, as on Spark.
pub fn rank_confounder_values(
    name: &str,
    cells: &[String],
    is_time: bool,
    date_order: Option<DateOrder>,
    allows_numbers: bool,
) -> Result<Vec<u32>> {
    let mut column = Column::from_cells(cells.iter());
    let ranks = if is_time {
        let origins = &RowOrigins { files: vec![(0, "distinct value".to_owned())], ..RowOrigins::default() };
        rank_periods(
            &ColumnParser { name, column: &column, origins, is_semicolon_delimited: false },
            date_order,
            allows_numbers,
        )?
    } else {
        column = canonicalize_column(column);
        rank_stores(&column)
    };
    Ok(column.codes.iter().map(|&code| ranks[code as usize]).collect())
}

impl Assembler<'_> {
    fn build_confounder(
        &self,
        column_index: usize,
        is_time: bool,
        ranks: &[u32],
        basket_codes: &[u32],
    ) -> Confounder {
        Confounder {
            title: format_confounder_title(&self.plan.header.names[column_index], is_time),
            codes: basket_codes.iter().map(|&code| ranks[code as usize]).collect(),
            is_time,
        }
    }

    /// An inferred column that cannot be parsed is skipped, with a note.
    pub(super) fn extract_periods(
        &mut self,
        assignment: Option<&BasketAssignment>,
    ) -> Result<Option<Confounder>> {
        let Some(role) = self.plan.roles.period else { return Ok(None) };
        let (parser, needs_time) = (self.column_parser(role.column_index), self.spec.requirements.needs_time);
        let ranks = match rank_periods(&parser, self.options().date_order, role.is_named && !needs_time) {
            Ok(ranks) => ranks,
            // Visit numbers order the visits, but are not seasons.
            Err(_) if self.plan.roles.time == Some(role.column_index) && needs_time => return Ok(None),
            Err(error) if self.options().time.is_some() => return Err(error),
            Err(_) => {
                let is_ambiguous = [DateOrder::DayFirst, DateOrder::MonthFirst]
                    .iter()
                    .all(|&order| parser.parse_days(Some(order)).is_ok());
                let reason = message!(match is_ambiguous {
                    true => "its order of day and month is ambiguous (⟦date_order⟧ sets it)",
                    false =>
                        "some of its values are not dates (⟦time⟧ names the column, and shows the first)",
                });
                let note = diagnostic!(
                    "time_column_skipped",
                    "Did not adjust for the time in '{column}': {reason}",
                    column = parser.name,
                    reason
                );
                self.notes.push(note);
                return Ok(None);
            }
        };
        let basket_codes = assignment.map(|assignment| assignment.find_basket_codes(parser.column).0);
        Ok(Some(self.build_confounder(
            role.column_index,
            true,
            &ranks,
            basket_codes.as_deref().unwrap_or(&parser.column.codes),
        )))
    }

    /// An inferred column that varies within baskets, as a marketplace's sellers do, is not a store.
    pub(super) fn extract_stores(&self, assignment: Option<&BasketAssignment>) -> Result<Option<Confounder>> {
        let Some(role) = self.plan.roles.store else { return Ok(None) };
        let (column, is_inferred) =
            (canonicalize_column(self.column(role.column_index).clone()), self.options().store.is_none());
        let ranks = rank_stores(&column);
        match self.reduce_to_baskets(role.column_index, column, assignment, is_inferred) {
            Err(_) if is_inferred => Ok(None),
            result => Ok(Some(self.build_confounder(role.column_index, false, &ranks, &result?.0.codes))),
        }
    }
}
