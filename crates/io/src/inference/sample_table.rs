//! A sample interpreted as a table for one choice of header row, with a profile of each column.

use basketry::internal::{format_name_hint, truncate_text};
use basketry::{Error, Result};
use rayon::prelude::*;

use super::header::{Row, TableStart, compute_sorted_widths, get_row_width};
use crate::columns::{Column, Columns, Sample, totals};
use crate::profile::{ColumnProfile, compute_fraction};
use crate::values::names;

/// Name of the synthetic column that identifies each row's input file when there are several inputs.
pub const FILE_COLUMN: &str = "(file)";

const MAX_RAGGED_FRACTION: f64 = 0.1;
/// Each name takes a search of the header, so more columns than this are all selected by ranges.
const MAX_NAMED_SELECTORS: usize = 500;

/// A table's column names and its position in the file.
#[derive(Clone, Debug, Default, serde::Serialize, serde::Deserialize)]
pub struct Header {
    /// The names in the header row, or else the 1-based column numbers.
    pub names: Vec<String>,
    pub has_header: bool,
    pub first_line: u64,
    pub title_row_count: usize,
    /// With several inputs, the index of [`FILE_COLUMN`], which is the last column.
    pub file_column: Option<usize>,
}

pub struct SampleTable<'a> {
    pub sample: &'a Sample,
    pub header: Header,

    /// The sample's data rows, without totals or repeated headers.
    pub rows: Vec<&'a Row>,
    /// One profile per column.
    pub profiles: Vec<ColumnProfile>,
}

impl Header {
    pub fn new(sample: &Sample, start: TableStart) -> Self {
        let widths = compute_sorted_widths(&sample.rows[start.first_row..]);
        let get_width_quartile =
            |quartile: usize| widths.get(widths.len() * quartile / 4).copied().unwrap_or(0);
        let (names, first_line) = match (&sample.header, start.header_row) {
            (Some(names), _) => (names.clone(), 0),
            (None, Some(row)) => {
                let get_name = |column_index: usize| {
                    sample.rows[row].get(column_index).map_or("", |name| name.trim()).to_owned()
                };
                (
                    (0..get_row_width(&sample.rows[row]).max(get_width_quartile(2))).map(get_name).collect(),
                    sample.line_numbers[start.first_row - 1] + 1,
                )
            }
            (None, None) => (
                (1..=get_width_quartile(3)).map(|number| number.to_string()).collect(),
                sample.line_numbers[start.first_row],
            ),
        };
        let has_header = sample.header.is_some() || start.header_row.is_some();
        Self {
            names,
            has_header,
            first_line,
            title_row_count: start.header_row.unwrap_or(start.first_row),
            file_column: None,
        }
    }

    /// Returns the columns whose name equals `target_name` exactly or, if there are none, after
    /// normalisation.
    pub fn find_columns_by_name(&self, target_name: &str) -> Vec<usize> {
        let find_matches = |predicate: &dyn Fn(&str) -> bool| {
            Vec::from_iter((0..self.names.len()).filter(|&column_index| predicate(&self.names[column_index])))
        };
        let (exact_matches, normalized_name) =
            (find_matches(&|name| name == target_name), names::normalize_name(target_name));
        if exact_matches.is_empty() && !normalized_name.is_empty() {
            find_matches(&|name| names::iter_normalized_chars(name).eq(normalized_name.chars()))
        } else {
            exact_matches
        }
    }

    /// Resolves `selector` as a column name, or else as a 1-based column number.
    pub fn resolve_column(&self, selector: &str) -> Result<usize> {
        let column_number =
            selector.parse::<usize>().ok().filter(|number| (1..=self.names.len()).contains(number));
        match (&self.find_columns_by_name(selector)[..], column_number) {
            (&[column_index], _) => Ok(column_index),
            ([], Some(number)) => Ok(number - 1),
            ([], None) => {
                let iter_names = || self.names.iter().map(String::as_str);
                let name_list = Vec::from_iter(iter_names().take(30).map(truncate_text)).join(", ");
                Err(Error::data(format!(
                    "no column '{selector}' among {name_list}{}",
                    format_name_hint(selector, iter_names())
                )))
            }
            _ => Err(Error::data(format!(
                "several columns are named '{selector}': select one by its column number, starting from 1"
            ))),
        }
    }

    /// Resolves `selectors` to sorted column indices. Each is a column, a pattern such as `DX*`, or a range
    /// such as `3-7` or `3-`.
    pub fn resolve_columns(&self, selectors: &[String]) -> Result<Vec<usize>> {
        let (mut columns, numeric_names) = (Vec::new(), self.collect_numeric_names());
        for selector in selectors {
            let range = selector.split_once('-').and_then(|(first_number, last_number)| {
                Some(
                    first_number.parse::<usize>().ok()?..=if last_number.is_empty() {
                        usize::MAX
                    } else {
                        last_number.parse().ok()?
                    },
                )
            });
            // Numbers are resolved without a search, because a wide file may need very many.
            let numbers = range.clone().or(selector.parse().ok().map(|number| number..=number));
            if let Some(numbers) = numbers.filter(|numbers| {
                (1..=self.names.len()).contains(numbers.start())
                    && !numbers.is_empty()
                    && !numeric_names.contains(&names::normalize_name(selector))
            }) {
                let indices = numbers.start() - 1..self.names.len().min(*numbers.end());
                columns.extend(indices.filter(|&column_index| Some(column_index) != self.file_column));
                continue;
            }
            let is_match = |&column_index: &usize| {
                Some(column_index) != self.file_column
                    && range.as_ref().map_or_else(
                        || names::matches_pattern(&self.names[column_index], selector),
                        |range| range.contains(&(column_index + 1)),
                    )
            };
            match (self.resolve_column(selector), Vec::from_iter((0..self.names.len()).filter(is_match))) {
                (Ok(column_index), _)
                    if !selector.contains('*') && range.is_none()
                        || self.names[column_index] == *selector =>
                {
                    columns.push(column_index)
                }
                (Err(error), matches) if matches.is_empty() => return Err(error),
                (_, matches) => columns.extend(matches),
            }
        }
        columns.sort_unstable();
        columns.dedup();
        Ok(columns)
    }

    /// The normalized names that a column number or a range could be taken for.
    fn collect_numeric_names(&self) -> foldhash::HashSet<String> {
        self.names
            .iter()
            .filter(|name| !name.contains(char::is_alphabetic))
            .map(|name| names::normalize_name(name))
            .collect()
    }

    /// Formats a column as an option value: its name if that is an unambiguous selector, or else its number.
    pub fn format_selector(&self, column_index: usize) -> String {
        let name = &self.names[column_index];
        let is_valid_selector = !name
            .contains(|character: char| character.is_control() || "*⟦⟧".contains(character))
            && !name.contains("  ")
            && name != "none";
        if is_valid_selector
            && !name.is_empty()
            && self.resolve_column(name).is_ok_and(|resolved_index| resolved_index == column_index)
        {
            name.clone()
        } else {
            (column_index + 1).to_string()
        }
    }

    /// Formats `columns` as a compact list of selectors for the `use` option.
    pub fn format_selectors(&self, columns: &[usize]) -> Vec<String> {
        let pattern = columns.first().map(|&first_column| {
            format!(
                "{}*",
                self.names[first_column].trim_end_matches(|character: char| character.is_ascii_digit())
            )
        });
        let is_exact = |pattern: &String| {
            columns.len() > 1
                && self
                    .resolve_columns(std::slice::from_ref(pattern))
                    .is_ok_and(|resolved_columns| resolved_columns == columns)
        };
        let numeric_names = self.collect_numeric_names();
        let format_run = |run: &[usize]| {
            let (first_number, last_number) = (run[0] + 1, run[run.len() - 1] + 1);
            let is_range_free = !numeric_names.contains(&format!("{first_number}{last_number}"))
                || !self.names.contains(&format!("{first_number}-{last_number}"));
            match is_range_free && (run.len() > 2 || columns.len() > MAX_NAMED_SELECTORS) {
                true => vec![format!("{first_number}-{last_number}")],
                false => run.iter().map(|&column_index| self.format_selector(column_index)).collect(),
            }
        };
        pattern.filter(is_exact).map_or_else(
            || columns.chunk_by(|a, b| a + 1 == *b).flat_map(format_run).collect(),
            |pattern| vec![pattern],
        )
    }
}

impl<'a> SampleTable<'a> {
    /// Whether the fraction of rows with too few or too many cells is below `MAX_RAGGED_FRACTION`.
    pub fn is_rectangular(&self) -> bool {
        let column_count = self.header.file_column.unwrap_or(self.header.names.len());
        // Workbooks omit the trailing blank cells of a row.
        let is_truncated =
            |row: &Row| row.len() < column_count && !(self.header.has_header && self.sample.sheet.is_some());
        compute_fraction(
            self.rows.iter().filter(|row| get_row_width(row) > column_count || is_truncated(row)).count(),
            self.rows.len(),
        ) < MAX_RAGGED_FRACTION
    }

    pub fn new(sample: &'a Sample, start: TableStart, has_multiple_inputs: bool) -> Self {
        let (mut header, rows) = (Header::new(sample, start), &sample.rows[start.first_row..]);
        let build_column = |column_index: usize| {
            Column::from_cells(rows.iter().map(|row| row.get(column_index).map_or("", |cell| cell.trim())))
        };
        if has_multiple_inputs {
            header.file_column = Some(header.names.len());
            header.names.push(FILE_COLUMN.to_owned());
        }
        let mut cells = Columns {
            row_count: rows.len(),
            columns: (0..header.names.len()).map(build_column).collect(),
            ..Columns::default()
        };
        let names = Vec::from_iter(
            header.names.iter().map(|name| if header.has_header { name.as_str() } else { "" }),
        );
        let label_column =
            cells.columns.iter().position(|column| column.values.iter().any(|value| !value.is_empty()));
        let non_data_rows = totals::find_non_data_rows(
            totals::Cells { row_count: rows.len(), columns: &cells.columns, item_lists: None },
            &names,
            label_column,
            true,
        );
        let is_data = |row: usize| non_data_rows.binary_search(&row).is_err();
        cells.retain_rows(is_data);
        let profiles = cells
            .columns
            .into_iter()
            .enumerate()
            .map(|(column_index, column)| header.profile_column(column_index, column))
            .collect();
        Self {
            sample,
            header,
            rows: (0..rows.len()).filter(|&row| is_data(row)).map(|row| &rows[row]).collect(),
            profiles,
        }
    }
}

impl Header {
    /// Profiles, in parallel, the full columns that `get_column` returns.
    pub fn profile_columns<'a>(&self, get_column: impl Fn(usize) -> &'a Column + Sync) -> Vec<ColumnProfile> {
        (0..self.names.len())
            .into_par_iter()
            .map(|column_index| self.profile_column(column_index, get_column(column_index).clone()))
            .collect()
    }

    /// Profiles `column`. Without a header row it gets a placeholder name that matches no keyword.
    fn profile_column(&self, column_index: usize, column: Column) -> ColumnProfile {
        ColumnProfile::new(
            if self.has_header || Some(column_index) == self.file_column {
                &self.names[column_index]
            } else {
                "?unnamed"
            },
            column,
        )
    }
}
