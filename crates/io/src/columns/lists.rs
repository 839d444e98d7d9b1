//! Parses cells that contain a list: `a,b`, `a; b`, `['a', 'b']` or `{a,b}`.

use basketry::{CsrArray, Names};
use foldhash::HashSet;

use super::{Column, Dictionary, Lists};

const MIN_ROWS_TO_DETECT_IDS: usize = 10;
/// Sentinel separator for quantity-prefixed lists such as `2× Hoodie, 1× Cap`, whose item names may contain
/// commas.
pub const QUANTITY_SEPARATOR: &str = "×";
/// Sentinel separator for WooCommerce's records, such as `id:1|name:Tea|quantity:2;id:2|name:Jam|quantity:1`.
pub const RECORD_SEPARATOR: &str = ";id:";
const SEPARATORS: [&str; 4] = [",", ";", "|", "\n"];
/// These also occur inside item names, so they are tried only if no cell contains one of `SEPARATORS`.
pub const FALLBACK_SEPARATORS: [&str; 3] = [" / ", " + ", " "];

/// Returns `text` without its quantity prefix, such as `2× ` or `2 x `, or `None` if it has none.
fn strip_quantity_prefix(text: &str) -> Option<&str> {
    let suffix = text.trim_start().trim_start_matches(|character: char| character.is_ascii_digit());
    let name = suffix.trim_start().strip_prefix(['×', 'x'])?.strip_prefix(' ');
    name.filter(|_| suffix.len() < text.trim_start().len())
}

/// Yields the name of each record in `cell`, and whether its whole quantity was refunded.
pub fn iter_records(cell: &str) -> impl Iterator<Item = (&str, bool)> {
    cell.split(RECORD_SEPARATOR).filter_map(|record| {
        let get_number = |key| Some(record.split_once(key)?.1.split('|').next()?.parse::<f64>().ok()?.abs());
        let is_refunded =
            get_number("|refunded_qty:").zip(get_number("|quantity:")).is_some_and(|pair| pair.0 >= pair.1);
        let name = record.split_once("|name:")?.1;
        // A name may contain a bar, so it ends at the next key if that is known.
        Some((
            name.split_once("|product_id:").or(name.split_once('|')).map_or(name, |parts| parts.0),
            is_refunded,
        ))
    })
}

/// Returns the names of items such as `tea=2`. Returns `None` unless most have a count, and none has another value.
/// The rows of a table, such as `children=2`, differ in that nearly all have the same length.
pub fn strip_counts(Lists { values, rows }: &Lists) -> Option<Names> {
    let mut counted_items =
        values.text().contains('=').then(|| values.iter().filter_map(|item| item.rsplit_once('=')))?;
    let max_len = rows.iter().map(<[u32]>::len).max()?;
    let has_counts = 2 * counted_items.clone().count() > values.len()
        && counted_items.all(|(_, count)| count.trim().parse::<f64>().is_ok_and(|count| count > 0.))
        && 2 * rows.iter().filter(|row| row.len() == max_len).count() <= rows.len();
    has_counts
        .then(|| values.iter().map(|item| item.rsplit_once('=').map_or(item, |parts| parts.0)).collect())
}

fn strip_brackets(cell: &str) -> Option<&str> {
    let strip_delimiters = |(open, close)| cell.trim().strip_circumfix(open, close);
    // Parentheses are common in item names, so a tuple must start with a quote.
    let strip_tuple = || {
        strip_delimiters(("(", ")"))
            .filter(|contents| contents.is_empty() || contents.starts_with(['\'', '"']))
    };
    [("[", "]"), ("{", "}"), ("frozenset({", "})"), ("frozenset(", ")"), ("set(", ")")]
        .into_iter()
        .find_map(strip_delimiters)
        .or_else(strip_tuple)
}

/// Returns the separator that occurs in the most `cells`, and the number of cells that contain it or are
/// bracketed.
pub fn find_dominant_separator<'a>(cells: impl Iterator<Item = &'a str> + Clone) -> (&'static str, usize) {
    let count_matching_cells = |separator| {
        (
            separator,
            cells.clone().filter(|cell| cell.contains(separator) || strip_brackets(cell).is_some()).count(),
        )
    };
    SEPARATORS
        .map(count_matching_cells)
        .into_iter()
        .reduce(|best_entry, next_entry| if next_entry.1 > best_entry.1 { next_entry } else { best_entry })
        .unwrap_or((",", 0))
}

/// Detects the separator of `cells` that are known to be lists, including quantity and fallback separators.
pub fn detect_separator<'a>(cells: impl Iterator<Item = &'a str> + Clone) -> &'static str {
    let is_common = |fallback: &&str| {
        cells.clone().filter(|cell| cell.trim().contains(fallback)).count() * 2 > cells.clone().count()
    };
    let is_record = |cell: &str| cell.starts_with("id:") && cell.contains("|name:");
    match find_dominant_separator(cells.clone()) {
        (_, 1..) if cells.clone().all(|cell| cell.trim().is_empty() || is_record(cell)) => RECORD_SEPARATOR,
        _ if cells.clone().all(|cell| cell.trim().is_empty() || strip_quantity_prefix(cell).is_some()) => {
            QUANTITY_SEPARATOR
        }
        (default_separator, 0) => {
            FALLBACK_SEPARATORS.into_iter().find(is_common).unwrap_or(default_separator)
        }
        (separator, _) => separator,
    }
}

/// Finds the first item that consists of other `items` joined by a separator. Returns its index and that
/// separator.
pub fn find_unsplit_item(items: &Names) -> Option<(usize, &'static str)> {
    let separators =
        Vec::from_iter(SEPARATORS.into_iter().filter(|separator| items.text().contains(separator)));
    let item_names =
        HashSet::from_iter(items.iter().filter(|item| !separators.is_empty() && !item.is_empty()));
    let is_unsplit = |item: &str, separator: &str| {
        item.contains(separator) && item.split(separator).all(|part| item_names.contains(part.trim()))
    };
    let unsplit_items = Vec::from_iter(items.iter().enumerate().filter_map(|(item_index, item)| {
        Some((item_index, *separators.iter().find(|separator| is_unsplit(item, separator))?))
    }));
    // Require at least three such items: a single name such as `salt, pepper` may be a real product.
    unsplit_items.first().copied().filter(|_| unsplit_items.len() > 2)
}

/// Calls `visit_item` for each item in `cell`. A quoted item may contain `separator`.
pub fn split_cell(cell: &str, separator: &str, is_bracketed: bool, mut visit_item: impl FnMut(&str)) {
    if is_bracketed && let Ok(list) = serde_json::from_str::<Vec<String>>(cell) {
        return list.iter().for_each(|item| visit_item(item));
    }
    if separator == RECORD_SEPARATOR {
        return iter_records(cell).filter(|record| !record.1).for_each(|record| visit_item(record.0));
    }
    if separator == QUANTITY_SEPARATOR {
        let boundaries = cell
            .match_indices([',', ';'])
            .map(|(offset, _)| offset)
            .filter(|offset| strip_quantity_prefix(&cell[offset + 1..]).is_some());
        let mut start = 0;
        for end in boundaries.chain([cell.len()]).filter(|_| !cell.trim().is_empty()) {
            visit_item(strip_quantity_prefix(&cell[start..end]).unwrap_or(&cell[start..end]).trim());
            start = end + 1;
        }
        return;
    }
    let mut remainder = strip_brackets(cell).filter(|_| is_bracketed).unwrap_or(cell);
    while !remainder.is_empty() {
        let quoted_item =
            ['"', '\''].into_iter().filter(|&quote| is_bracketed || quote == '"').find_map(|quote| {
                let (item, suffix) = remainder
                    .trim_start()
                    .strip_prefix(quote)
                    .or_else(|| {
                        remainder.trim_start().strip_prefix('u').filter(|_| is_bracketed)?.strip_prefix(quote)
                    })?
                    .split_once(quote)?;
                // NumPy prints arrays with only whitespace between elements.
                let space_separated_suffix =
                    (is_bracketed && suffix.starts_with(char::is_whitespace)).then_some(suffix.trim_start());
                let suffix = suffix
                    .trim_start_matches(' ')
                    .strip_prefix(separator)
                    .or(space_separated_suffix)
                    .or(suffix.trim().is_empty().then_some(""))?;
                Some((item, suffix))
            });
        let (item, suffix) = quoted_item.or(remainder.split_once(separator)).unwrap_or((remainder, ""));
        visit_item(if quoted_item.is_some() { item } else { item.trim() });
        remainder = suffix;
    }
}

/// Whether every non-blank cell is bracketed, in which case the brackets are list syntax and not part of a
/// name.
pub fn is_all_bracketed(cells: &Names) -> bool {
    cells.iter().all(|cell| cell.trim().is_empty() || strip_brackets(cell).is_some())
}

/// Splits `column` into item lists at `separator`, parsing each distinct value once.
pub fn split_column(column: &Column, separator: &str) -> Lists {
    let (mut dictionary, is_bracketed) = (Dictionary::default(), is_all_bracketed(&column.values));
    let encode_cell = |cell| {
        let mut codes = Vec::new();
        split_cell(cell, separator, is_bracketed, |item| codes.push(dictionary.intern_text(item)));
        codes
    };
    let distinct_lists: CsrArray = column.values.iter().map(encode_cell).collect();
    Lists {
        values: dictionary.into_names(),
        rows: column.codes.iter().map(|&code| &distinct_lists[code as usize]).collect(),
    }
}

/// Whether the first item of every list is unique, while the remaining items mostly repeat across lists.
pub fn has_leading_ids(Lists { values, rows }: &Lists) -> bool {
    let value_counts = super::count_codes(values.len(), rows.values());
    let trailing_item_count = rows.values().len().saturating_sub(rows.len());
    rows.len() >= MIN_ROWS_TO_DETECT_IDS
        && rows
            .iter()
            .all(|row| row.first().is_some_and(|&first_code| value_counts[first_code as usize] == 1))
        && 2 * (values.len() - rows.len()) < trailing_item_count
}
