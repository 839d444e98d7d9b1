//! Rows of items with a number that has no column of its own: an id prefix, as in `T1: bread, milk`, or a
//! trailing count, as in `bread milk 120`. Either is moved to the first column.

use foldhash::HashSet;

use crate::columns::Sample;
use crate::profile::compute_fraction;

/// Minimum fraction of the values after the ids that must also occur in other cells for them to count as
/// items.
const MIN_RECURRING_FRACTION: f64 = 0.5;

#[derive(Clone, Copy, PartialEq)]
pub enum Numbering {
    IdPrefix,
    TrailingCount,
}

impl Numbering {
    pub fn detect(sample: &Sample) -> Option<Self> {
        has_id_prefixes(sample)
            .then_some(Self::IdPrefix)
            .or_else(|| has_trailing_counts(sample).then_some(Self::TrailingCount))
    }

    /// Returns the cells of `row` with its number first.
    pub fn rearrange_cells<'a>(self, row: &[&'a str]) -> Vec<&'a str> {
        match (self, row.split_first(), row.iter().rposition(|cell| !cell.trim().is_empty())) {
            (Self::IdPrefix, Some((first_cell, other_cells)), _)
                if let Some(id_and_item) = split_id_prefix(first_cell) =>
            {
                [&id_and_item[..], other_cells].concat()
            }
            (Self::TrailingCount, _, Some(last_index)) => {
                [&row[last_index..=last_index], &row[..last_index]].concat()
            }
            _ => row.to_vec(),
        }
    }
}

/// Whether rows of different lengths all have names, and then one whole number.
fn has_trailing_counts(sample: &Sample) -> bool {
    let is_count = |cell: &String| cell.trim().parse::<u32>().is_ok();
    let find_count = |row: &Vec<String>| {
        let last_index = row.iter().rposition(|cell| !cell.trim().is_empty())?;
        (row.iter().position(is_count) == Some(last_index)).then_some(last_index).filter(|&index| index > 0)
    };
    let count_indices: Option<HashSet<usize>> = sample.rows.iter().map(find_count).collect();
    // Numbers of equal length, such as postcodes, are items.
    let mut lengths =
        Vec::from_iter(sample.rows.iter().filter_map(|row| Some(row[find_count(row)?].trim().len())));
    lengths.sort_unstable();
    let are_codes =
        || lengths[lengths.len() / 5] > 2 && lengths[lengths.len() / 5] == lengths[lengths.len() * 4 / 5];
    lengths.len() > 2 && !are_codes() && count_indices.is_some_and(|indices| indices.len() > 1)
}

/// Splits `cell` into an id and the item that follows it.
fn split_id_prefix(cell: &str) -> Option<[&str; 2]> {
    let (id, item) = cell.trim_start().split_once([' ', ':'])?;
    let id = id.trim_suffix('.').trim_suffix(')');
    let digits =
        id.trim_start_matches(|character: char| character.is_alphabetic() || "#(-".contains(character));
    let is_id = !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit());
    is_id.then(|| [id, item.trim_start_matches([' ', ':']).trim_prefix("- ")])
}

/// Whether every non-header row starts with a unique id followed by an item.
fn has_id_prefixes(sample: &Sample) -> bool {
    let has_header = sample.rows.first().is_some_and(|row| split_id_prefix(&row[0]).is_none());
    let rows = &sample.rows[usize::from(has_header)..];
    let Some(id_item_pairs) = rows.iter().map(|row| split_id_prefix(&row[0])).collect::<Option<Vec<_>>>()
    else {
        return false;
    };
    let remaining_cells = HashSet::from_iter(rows.iter().flat_map(|row| &row[1..]).map(|cell| cell.trim()));
    let items = Vec::from_iter(id_item_pairs.iter().map(|[_, item]| item.trim()));
    let is_recurring = |item: &&&str| {
        remaining_cells.contains(**item) || items.iter().filter(|other_item| other_item == item).count() > 1
    };
    rows.len() > 2
        && HashSet::from_iter(id_item_pairs.iter().map(|[id, _]| id)).len() == rows.len()
        && items.iter().any(|item| !item.is_empty() && remaining_cells.contains(item))
        && compute_fraction(items.iter().filter(is_recurring).count(), rows.len()) >= MIN_RECURRING_FRACTION
}
