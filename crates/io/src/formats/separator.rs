//! Detects the separator of delimited text. Basket rows vary in length, so a constant field count is only one
//! criterion.

use std::ops::ControlFlow;

use super::records::split_records;

const MAX_SAMPLE_ROWS: usize = 200;
/// In order of preference. The comma is last, because it also occurs in names, lists and numbers.
const SEPARATORS: [u8; 4] = *b"\t;|,";

pub fn get_name(separator: u8) -> String {
    match separator {
        b',' => "comma".to_owned(),
        b';' => "semicolon".to_owned(),
        b'\t' => "tab".to_owned(),
        b' ' => "space".to_owned(),
        byte => format!("'{}'", char::from(byte)),
    }
}

/// Returns the separator declared by a first line such as `sep=;`.
pub fn parse_declaration(text: &str) -> Option<u8> {
    let line = text.split(['\n', '\r']).next()?.trim_matches('"').as_bytes();
    line.get(4).copied().filter(|separator| {
        line[..4].eq_ignore_ascii_case(b"sep=")
            && separator.is_ascii()
            && line[5..].iter().all(|byte| b",; \"".contains(byte))
    })
}

/// Returns the fraction of rows that `separator` splits, and the fraction that it splits into the modal
/// number of fields.
fn compute_scores(text: &str, separator: u8) -> (f64, f64) {
    let mut widths = Vec::new();
    // A quoting error stops the scan and counts as one unsplit row.
    let result = split_records(text, separator, (1, false), |_, cells| {
        widths.push(cells.len());
        Ok(if widths.len() < MAX_SAMPLE_ROWS { ControlFlow::Continue(()) } else { ControlFlow::Break(()) })
    });
    let row_count = (widths.len() + usize::from(result.is_err())).max(1) as f64;
    widths.retain(|&width| width > 1);
    widths.sort_unstable();
    let modal_row_count = widths.chunk_by(|a, b| a == b).map(<[usize]>::len).max().unwrap_or(0);
    (widths.len() as f64 / row_count, modal_row_count as f64 / row_count)
}

pub fn detect_separator(text: &str, extension: &str) -> u8 {
    // Skip leading comment lines, whose punctuation would bias the scores.
    let comments = text
        .split_inclusive('\n')
        .take_while(|line| line.starts_with("# ") || line.starts_with("% ") || line.trim().is_empty());
    let text = Some(&text[comments.map(str::len).sum()..]).filter(|body| !body.is_empty()).unwrap_or(text);
    let candidates = SEPARATORS.map(|separator| (separator, compute_scores(text, separator)));
    let get_total_score =
        |(_, (split_fraction, regular_fraction)): &(u8, (f64, f64))| split_fraction + regular_fraction;
    let (best_separator, (split_fraction, _)) = candidates
        .into_iter()
        .reduce(|best_candidate, candidate| {
            if get_total_score(&candidate) > get_total_score(&best_candidate) {
                candidate
            } else {
                best_candidate
            }
        })
        .unwrap_or(candidates[3]);
    let iter_lines = || {
        text.split(['\n', '\r']).map(str::trim_start).filter(|line| !line.is_empty()).take(MAX_SAMPLE_ROWS)
    };
    let starts_with_number = |line: &&str| {
        line.split_once(' ').is_some_and(|(id, _)| id.bytes().all(|byte| byte.is_ascii_digit()))
    };
    let is_mostly_numbered = iter_lines().filter(starts_with_number).count() * 10 >= iter_lines().count() * 8;
    let has_decimal_commas = || {
        let is_decimal =
            |window: &[u8]| window[1] != b',' || window[0].is_ascii_digit() && window[2].is_ascii_digit();
        iter_lines().all(|line| line.as_bytes().windows(3).all(is_decimal))
    };
    match extension {
        "tsv" | "tab" if candidates[0].1.0 > 0. || split_fraction == 0. => b'\t',
        _ if candidates[1].1.0 >= 0.5
            && candidates[3].1.1 < 0.9
            && best_separator == b','
            && has_decimal_commas() =>
        {
            b';'
        }
        "dat" if split_fraction < 0.5 => b' ',
        _ if split_fraction < 0.5 && is_mostly_numbered => b' ',
        _ if split_fraction > 0. => best_separator,
        // A single column of quoted lists, or of quoted names that contain spaces.
        _ if iter_lines()
            .any(|line| line.starts_with('"') && line.ends_with('"') && line.matches('"').count() == 2) =>
        {
            b','
        }
        _ => b' ',
    }
}
