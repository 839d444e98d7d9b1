//! Validation and normalisation of basket ids and item codes exported by spreadsheets and databases.

use basketry::{Names, Result};
use foldhash::HashMap;

use super::runs::for_each_run;
use super::{Column, RowOrigins};
use crate::values::names::is_total_label;
use crate::values::numbers;

/// Minimum number of blank ids for forward filling. Fewer are treated as missing values.
const MIN_BLANKS_TO_FILL: usize = 5;

/// Rejects long codes that were saved as floats or in scientific notation (`4.00123E+12`), which makes distinct
/// codes equal.
pub fn check_not_rounded(column: &Column, name: &str, origins: &RowOrigins) -> Result<()> {
    if column.values.as_scalars().is_some_and(|scalars| scalars.scalar_type != super::ScalarType::Float) {
        return Ok(());
    }
    let is_rounded = |value: &str| {
        let Some((digits, exponent)) = value.trim().split_once("E+").or(value.trim().split_once("e+")) else {
            return false;
        };

        // Either digits are missing, or there are all 15 that a float is sure to keep.
        numbers::parse_any_locale(digits).is_some()
            && exponent.parse().is_ok_and(|exponent| digits.len().max(11) <= exponent || digits.len() >= 16)
    };
    let rounded_code = column.values.text().contains('+').then(|| column.values.iter().position(is_rounded));
    rounded_code.flatten().map_or(Ok(()), |code| {
        let message = format!(
            "'{}' in column '{name}' is a long code that was rounded by a spreadsheet or by a conversion to floats. Export the file again with that column formatted as text",
            &column.values[code]
        );
        Err(origins.error_at_row(column.find_first_row(code), message))
    })
}

/// Blanks placeholders such as `NULL` or `Total` in a column of codes, and converts full-width digits to
/// ASCII.
pub fn blank_null_ids(ids: Column) -> Column {
    if ids.values.as_scalars().is_some() {
        return ids;
    }
    let ids = if ids.values.text().is_ascii() {
        ids
    } else {
        ids.map_values(|_, id| id.chars().map(basketry::internal::to_half_width).collect::<String>())
    };
    let is_null = |id: &str| {
        id.bytes().last().is_some_and(|last_byte| !last_byte.is_ascii_digit())
            && (numbers::is_missing(id) || is_total_label(id))
    };
    if !ids.values.iter().any(is_null) || !super::totals::is_mostly_codes(&ids) {
        return ids;
    }
    ids.map_values(|_, id| if is_null(id) { String::new() } else { id.to_owned() })
}

/// Builds a compound id from `first_ids` and `second_ids`. It is blank if either part is blank.
pub fn join_ids(mut first_ids: Column, second_ids: &Column) -> Column {
    let (mut pair_codes, mut values) = (HashMap::default(), Names::default());
    for (code, &second_code) in first_ids.codes.iter_mut().zip(&*second_ids.codes) {
        let parts = [&first_ids.values[*code as usize], &second_ids.values[second_code as usize]];
        *code =
            *pair_codes.entry((!parts.contains(&"")).then_some((*code, second_code))).or_insert_with(|| {
                values.push(&if parts.contains(&"") { String::new() } else { parts.join(" / ") });
                values.len() as u32 - 1
            });
    }
    Column { values: values.into(), codes: first_ids.codes }
}

/// Whether each id appears only on the first line of its basket, as in exports of merged cells and pivot
/// tables.
pub fn is_on_first_lines_only(ids: &Column) -> bool {
    let Some(blank_code) = ids.values.find_blank() else { return false };
    let (line_count, blank_count) =
        (ids.codes.len(), ids.codes.iter().filter(|&&code| code as usize == blank_code).count());
    blank_count >= MIN_BLANKS_TO_FILL.max(line_count / 5)
        && line_count - blank_count == ids.values.len() - 1
        && !ids.cell(0).is_empty()
}

/// Replaces each blank id with the preceding non-blank id.
pub fn forward_fill_ids(mut ids: Column) -> Column {
    let mut values = Names::default();
    for code in ids.codes.iter_mut() {
        if !ids.values[*code as usize].is_empty() {
            values.push(&ids.values[*code as usize]);
        }
        *code = values.len() as u32 - 1;
    }
    Column { values: values.into(), codes: ids.codes }
}

/// Returns each basket's first non-blank code in `column`, and the lines whose code conflicts with it. Lines
/// whose id is `basket_count` or greater are skipped.
pub fn find_basket_codes(ids: &[u32], basket_count: usize, column: &Column) -> (Vec<u32>, Vec<usize>) {
    let blank_code = column.blank_code();
    let (mut codes, mut conflicting_lines) = (vec![blank_code; basket_count], Vec::new());
    for_each_run([ids, &column.codes], |lines| {
        let code = column.codes[lines.start];
        match codes.get_mut(ids[lines.start] as usize) {
            Some(basket_code) if *basket_code == blank_code => *basket_code = code,
            Some(basket_code) if *basket_code != code && code != blank_code => {
                conflicting_lines.extend(lines)
            }
            _ => {}
        }
    });
    (codes, conflicting_lines)
}

/// Trims `ids`, blanks null placeholders, and forward-fills if ids appear only on first lines.
pub fn normalize_basket_ids(ids: Column) -> Column {
    let ids = blank_null_ids(ids.trim_values());
    if is_on_first_lines_only(&ids) { forward_fill_ids(ids) } else { ids }
}
