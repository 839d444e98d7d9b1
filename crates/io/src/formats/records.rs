//! Splits delimited text into records and cells.
//!
//! A general CSV reader is unsuitable for two reasons. It parses an unterminated quote as one long cell,
//! which silently drops baskets; and it scans byte by byte, which would take longer than mining.

use std::ops::{ControlFlow, Range};

use basketry::{Error, Result};
use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, u8x64};
use memchr::memchr;

use super::blocks::{count_line_endings, find_last_line_end};

/// Result of scanning a cell that starts with a quote.
enum QuotedCell {
    /// The closing quote is at `close_index`, and the following separator or line ending is at `end`.
    /// Embedded quotes are written as `escape`.
    Closed { close_index: usize, end: usize, escape: &'static str },
    /// The quote is part of the text, as in `"Best" apples`.
    Literal,
    /// The input ends before the closing quote.
    Unterminated,
    /// The cell spans several lines, and its closing quote is not followed by a cell terminator.
    Malformed,
}

/// Whether `byte` terminates a cell. A space `separator` matches any run of spaces and tabs.
fn is_cell_terminator(byte: u8, separator: u8) -> bool {
    byte == separator || matches!(byte, b'\n' | b'\r') || separator == b' ' && byte == b'\t'
}

fn is_opening_quote(bytes: &[u8], quote_index: usize, separator: u8) -> bool {
    bytes[..quote_index]
        .iter()
        .rfind(|&&byte| byte != b' ' || separator == b' ')
        .is_none_or(|&byte| is_cell_terminator(byte, separator))
}

/// Scans the cell that opens at `open_index`. Assumes doubled quotes, unless the cell parses on one line only
/// with Spark's backslash escapes.
fn scan_quoted_cell(bytes: &[u8], open_index: usize, separator: u8) -> QuotedCell {
    let doubled_result = scan_doubled_quotes(bytes, open_index, separator);
    if matches!(doubled_result, QuotedCell::Closed { close_index, .. } if memchr(b'\\', &bytes[open_index..close_index]).is_none() || count_line_endings(&bytes[open_index..close_index]) == 0)
    {
        return doubled_result;
    }
    let (mut index, mut is_escaped) = (open_index + 1, false);
    while let Some(&byte) = bytes.get(index).filter(|byte| !b"\"\r\n".contains(byte)) {
        let is_escape = byte == b'\\' && matches!(bytes.get(index + 1), Some(b'"' | b'\\'));
        is_escaped |= is_escape && bytes[index + 1] == b'"';
        index += 1 + usize::from(is_escape);
    }
    let is_closed = bytes.get(index) == Some(&b'"')
        && bytes.get(index + 1).is_none_or(|&byte| is_cell_terminator(byte, separator));
    if is_escaped && is_closed {
        QuotedCell::Closed { close_index: index, end: index + 1, escape: "\\\"" }
    } else {
        doubled_result
    }
}

fn scan_doubled_quotes(bytes: &[u8], open_index: usize, separator: u8) -> QuotedCell {
    let mut search_start = open_index + 1;
    while let Some(close_index) = memchr(b'"', &bytes[search_start..]).map(|offset| search_start + offset) {
        if bytes.get(close_index + 1) == Some(&b'"') {
            search_start = close_index + 2;
            continue;
        }
        let end = close_index
            + 1
            + bytes[close_index + 1..].iter().take_while(|&&byte| byte == b' ' && separator != b' ').count();
        return match bytes.get(end) {
            Some(&byte)
                if !is_cell_terminator(byte, separator)
                    && count_line_endings(&bytes[open_index..close_index]) > 0 =>
            {
                QuotedCell::Malformed
            }
            Some(&byte) if !is_cell_terminator(byte, separator) => QuotedCell::Literal,
            _ => QuotedCell::Closed { close_index, end, escape: "\"\"" },
        };
    }
    QuotedCell::Unterminated
}

/// Returns the length of the prefix of `bytes` that consists of complete records.
pub fn find_last_record_end(bytes: &[u8], separator: u8) -> usize {
    let bytes = &bytes[..find_last_line_end(bytes)];
    let (mut search_start, mut complete_len) = (0, 0);
    while let Some(open_index) = memchr(b'"', &bytes[search_start..]).map(|offset| search_start + offset) {
        complete_len = memchr::memrchr2(b'\n', b'\r', &bytes[search_start..open_index])
            .map_or(complete_len, |offset| search_start + offset + 1);
        search_start = match is_opening_quote(bytes, open_index, separator)
            .then(|| scan_quoted_cell(bytes, open_index, separator))
        {
            Some(QuotedCell::Closed { end, .. }) => end,
            Some(QuotedCell::Unterminated) => return complete_len,
            _ => open_index + 1,
        };
    }
    bytes.len()
}

/// Calls `visit_record` with the first line number and the cells of each non-blank record. With
/// `should_keep_blank_rows`, records that contain only separators are included.
#[inline]
pub fn split_records(
    text: &str,
    separator: u8,
    (first_line, should_keep_blank_rows): (u64, bool),
    visit_record: impl FnMut(u64, &[&str]) -> Result<ControlFlow<()>>,
) -> Result<()> {
    dispatch!(Level::new(), simd => split_records_simd(simd, text, separator, (first_line, should_keep_blank_rows), visit_record))
}

/// Returns a bitmask of the cell terminators and quotes in the 64 bytes from `block_start`. Bytes past the
/// end count as LF.
#[inline(always)]
fn build_structural_mask<S: Simd>(simd: S, bytes: &[u8], block_start: usize, separator: u8) -> u64 {
    let block = match bytes.get(block_start..block_start + 64) {
        Some(block) => u8x64::from_slice(simd, block),
        None => u8x64::from_fn(simd, |offset| bytes.get(block_start + offset).copied().unwrap_or(b'\n')),
    };
    let alternate_separator = if separator == b' ' { b'\t' } else { separator };
    (block.simd_eq(separator)
        | block.simd_eq(alternate_separator)
        | block.simd_eq(b'\n')
        | block.simd_eq(b'\r')
        | block.simd_eq(b'"'))
    .to_bitmask()
}

#[inline(always)]
fn split_records_simd<S: Simd>(
    simd: S,
    text: &str,
    separator: u8,
    (first_line, should_keep_blank_rows): (u64, bool),
    mut visit_record: impl FnMut(u64, &[&str]) -> Result<ControlFlow<()>>,
) -> Result<()> {
    let bytes = text.as_bytes();
    let (mut block_start, mut structural_mask) = (0, build_structural_mask(simd, bytes, 0, separator));
    let (mut start, mut line_number, mut embedded_line_count) = (0, first_line, 0);
    // Cells of the current record, and the indices of those that contain escaped quotes.
    let (mut cells, mut escaped_cells) = (Vec::<&str>::new(), Vec::new());
    loop {
        while structural_mask == 0 {
            block_start += 64;
            structural_mask = build_structural_mask(simd, bytes, block_start, separator);
        }
        let mut end = block_start + structural_mask.trailing_zeros() as usize;
        structural_mask &= structural_mask - 1;
        // A line that contains only `""` encodes an empty list, and is not blank.
        let mut is_explicitly_empty = false;
        if bytes.get(end) == Some(&b'"') {
            match is_opening_quote(bytes, end, separator).then(|| scan_quoted_cell(bytes, end, separator)) {
                Some(QuotedCell::Closed { close_index, end: cell_end, escape }) => {
                    let content = &text[end + 1..close_index];
                    let line_break_count = count_line_endings(content.as_bytes());
                    if line_break_count > 0 && has_stray_quotes(text, end..close_index, separator) {
                        return Err(unclosed_quote_error(line_number + embedded_line_count));
                    }
                    embedded_line_count += line_break_count as u64;
                    is_explicitly_empty = cells.is_empty();
                    escaped_cells.extend(content.contains('"').then_some((cells.len(), escape)));
                    cells.push(content);
                    (end, block_start) = (cell_end, cell_end);
                    structural_mask = build_structural_mask(simd, bytes, block_start, separator) & !1;
                }
                Some(QuotedCell::Unterminated | QuotedCell::Malformed) => {
                    return Err(unclosed_quote_error(line_number + embedded_line_count));
                }
                _ => continue,
            }
        } else if end > start || separator != b' ' {
            cells.push(&text[start..end]);
        }
        start = end + 1;
        let terminator = bytes.get(end).copied().unwrap_or(b'\n');
        if matches!(terminator, b'\n' | b'\r') {
            let is_blank = cells.iter().all(|cell| {
                cell.as_bytes().first().is_none_or(|byte| !byte.is_ascii_graphic()) && cell.trim().is_empty()
            });
            let control_flow = match () {
                () if is_blank && !is_explicitly_empty && !(should_keep_blank_rows && cells.len() > 1) => {
                    Ok(ControlFlow::Continue(()))
                }
                () if escaped_cells.is_empty() => visit_record(line_number, &cells),
                () => visit_unescaped(&cells, std::mem::take(&mut escaped_cells), &mut |cells| {
                    visit_record(line_number, cells)
                }),
            };
            if control_flow
                .map_err(|error| error.with_context(format_args!("line {line_number}")))?
                .is_break()
            {
                return Ok(());
            }
            if start >= bytes.len() {
                return Ok(());
            }
            // The LF of a CRLF terminates an empty record, which is skipped.
            line_number += std::mem::take(&mut embedded_line_count)
                + u64::from(terminator == b'\n' || bytes[start] != b'\n');
            cells.clear();
        }
    }
}

/// Whether every line of a quoted `cell` has as many separators as the enclosing record, which suggests two
/// stray quotes in separate rows.
#[cold]
fn has_stray_quotes(text: &str, cell: Range<usize>, separator: u8) -> bool {
    let count_separators = |text: &str| text.bytes().filter(|&byte| byte == separator).count();
    let start = text[..cell.start].rfind(['\n', '\r']).map_or(0, |offset| offset + 1);
    let end = text[cell.end..].find(['\n', '\r']).map_or(text.len(), |offset| cell.end + offset);
    let outside_separator_count =
        count_separators(&text[start..cell.start]) + count_separators(&text[cell.end..end]);
    count_separators(&text[cell.clone()]) > 0
        && outside_separator_count > 0
        && separator != b' '
        && text[start..end]
            .split(['\n', '\r'])
            .filter(|line| !line.is_empty())
            .all(|line| count_separators(line) == outside_separator_count)
}

#[cold]
fn unclosed_quote_error(line_number: u64) -> Error {
    let message = "the opening quote of a cell is not closed on its line. Enclose the cell in quotes, and double each quote inside it";
    Error::data(message).with_context(format_args!("line {line_number}"))
}

#[cold]
fn visit_unescaped<T>(
    cells: &[&str],
    escaped_cells: Vec<(usize, &str)>,
    visit_record: &mut dyn FnMut(&[&str]) -> T,
) -> T {
    let (unescaped_cells, mut cells) = (
        Vec::from_iter(
            escaped_cells.iter().map(|&(cell_index, escape)| cells[cell_index].replace(escape, "\"")),
        ),
        cells.to_vec(),
    );
    escaped_cells
        .into_iter()
        .zip(&unescaped_cells)
        .for_each(|((cell_index, _), cell)| cells[cell_index] = cell);
    visit_record(&cells)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn parse_records(text: &str, separator: u8) -> Result<Vec<Vec<String>>> {
        let mut records = Vec::new();
        split_records(text, separator, (1, false), |_, cells| {
            records.push(cells.iter().map(|cell| cell.to_string()).collect());
            Ok(ControlFlow::Continue(()))
        })?;
        Ok(records)
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 2000, rng_seed: RngSeed::Fixed(3), failure_persistence: None, ..Default::default() })]

        #[test]
        fn split_records_round_trips_csv_crate_output(rows in prop::collection::vec(prop::collection::vec("[a é,;\"\r\n]{0,30}", 1..5), 0..9), use_crlf: bool) {
            let terminator = if use_crlf { csv::Terminator::CRLF } else { csv::Terminator::Any(b'\n') };
            let mut writer = csv::WriterBuilder::new().flexible(true).terminator(terminator).from_writer(Vec::new());
            let rows = Vec::from_iter(rows.into_iter().filter(|row| row.iter().any(|cell| !cell.trim().is_empty())));
            rows.iter().for_each(|row| writer.write_record(row).unwrap());
            let text = String::from_utf8(writer.into_inner().unwrap()).unwrap();
            // A multi-line cell is rejected if each of its lines resembles a record.
            let has_record_like_cell = |row: &Vec<String>| row.len() > 1 && row.iter().any(|cell| cell.contains(['\r', '\n']) && cell.contains(','));
            match parse_records(&text, b',') {
                Ok(actual) => prop_assert_eq!(actual, rows),
                Err(error) => prop_assert!(rows.iter().any(has_record_like_cell) , "{error}"),
            }
        }

        #[test]
        fn block_boundary_preserves_records(text in "[ab ,\t\"\r\n\\\\]{0,90}", split_index in 0usize..90, is_space_separated: bool) {
            let separator = if is_space_separated { b' ' } else { b',' };
            let (first_block, second_block) = text.split_at(find_last_record_end(&text.as_bytes()[..split_index.min(text.len())], separator));
            let blockwise_records = parse_records(first_block, separator).and_then(|first_records| Ok([first_records, parse_records(second_block, separator)?].concat()));
            prop_assert_eq!(blockwise_records.ok(), parse_records(&text, separator).ok());
        }
    }
}
