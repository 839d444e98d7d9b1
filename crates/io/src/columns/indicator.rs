//! Encodes a one-hot row as a list, with one entry per cell that is not a false indicator.
//!
//! An entry is the column name, followed by a NUL and the cell text unless the cell is `1` or a true keyword.
//! This lets totals, repeated headers and invalid values be detected after the read, in the same way for
//! every format.

use std::borrow::Cow;

use basketry::Result;

use super::{Dictionary, Lists, RowOrigins};
use crate::values::indicator::{format_invalid_indicator, parse_indicator};
use crate::values::{is_flag, numbers};

#[inline]
pub fn encode_entry<'a>(column_name: &'a str, cell: &str) -> Option<Cow<'a, str>> {
    match parse_indicator(cell) {
        Some(false) => None,
        Some(true) if cell == "1" || is_flag(cell) => Some(column_name.into()),
        None if cell.trim().eq_ignore_ascii_case(column_name) => {
            Some(format!("{column_name}\0{column_name}").into())
        }
        _ => Some(format!("{column_name}\0{}", cell.trim()).into()),
    }
}

/// Splits `entry` into its column name and cell text.
pub fn split_entry(entry: &str) -> (&str, &str) {
    entry.rsplit_once('\0').unwrap_or((entry, "1"))
}

/// Whether the cell in `entry` is its column's name, as in a repeated header, or in a file that marks presence so.
pub fn has_column_name(entry: &str) -> bool {
    entry.rsplit_once('\0').is_some_and(|(column_name, cell)| column_name == cell)
}

/// The numeric value of the cell in `entry`, or NaN if it is not a number.
pub fn parse_amount(entry: &str) -> f64 {
    numbers::parse_any_locale(split_entry(entry).1).unwrap_or(f64::NAN)
}

/// Maps the entries in `lists` to item names. Returns an error if a cell is not a valid indicator.
pub fn entries_to_items(lists: Lists, origins: &RowOrigins) -> Result<Lists> {
    let Lists { values, rows } = lists;
    let is_invalid = Vec::from_iter(
        values.iter().map(|entry| parse_indicator(split_entry(entry).1).is_none() && !has_column_name(entry)),
    );
    if is_invalid.contains(&true)
        && let Some((row, code)) = rows.iter_pairs().find(|&(_, code)| is_invalid[code as usize])
    {
        let (column_name, cell) = split_entry(&values[code as usize]);
        return Err(origins.error_at_row(row as usize, format_invalid_indicator(column_name, cell)));
    }
    let mut column_names = Dictionary::default();
    let item_codes =
        Vec::from_iter(values.iter().map(|entry| column_names.intern_text(split_entry(entry).0)));
    let (mut cells, row_offsets) = rows.into_parts();
    cells.iter_mut().for_each(|code| *code = item_codes[*code as usize]);
    Ok(Lists { values: column_names.into_names(), rows: basketry::CsrArray::from_parts(cells, row_offsets) })
}
