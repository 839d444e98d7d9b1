//! Reader for Excel and OpenDocument workbooks.

use std::io::Cursor;

use basketry::internal::{format_name_hint, job, pluralize};
use basketry::{Disambiguation, Error, Names, Result};
use bytes::Bytes;
use calamine::{Data, Reader, SheetType, SheetVisible, Sheets, open_workbook_auto_from_rs};

use super::sheet_view::SheetView;

use crate::columns::{Projection, UnpivotSpec};
use calamine::{Xlsx, XlsxError};

use super::rows::{RowReader, RowVisitor};
use super::{decode_error, format_number};
use crate::columns::Sample;

type Workbook = Sheets<Cursor<Bytes>>;

/// A formula's coordinate, whether its cached value is blank or 0, and whether it is a sum.
type Formula = ((u32, u32), bool, bool);

/// A worksheet in sparse form: only non-blank cells are stored, so a distant cell adds no overhead.
#[derive(Default)]
pub struct SheetReader {
    name: String,
    coordinates: Vec<(u32, u32)>,
    cell_values: Names,
    hidden_row_count: usize,
    /// Coordinates of formula cells that have no cached result.
    uncalculated_cells: Vec<(u32, u32)>,
}

fn to_error(error: impl Into<calamine::Error>) -> Error {
    let error = error.into();
    if error.to_string().to_lowercase().contains("password") {
        return Error::data("the workbook is password-protected: save a copy without the password")
            .with_source(error);
    }
    decode_error("a workbook", error)
}

impl SheetReader {
    /// Opens the sheet whose name or 1-based number is `sheet_selector`. By default, opens the only visible
    /// sheet that is large enough to contain data.
    pub fn open(bytes: Bytes, sheet_selector: Option<&str>) -> Result<Self> {
        let mut workbook = open_workbook_auto_from_rs(Cursor::new(bytes.clone())).map_err(|error| {
            match Xlsx::new(Cursor::new(bytes.clone())) {
                Err(password_error @ XlsxError::Password) => to_error(password_error),
                _ => to_error(error),
            }
        })?;
        let mut worksheets = workbook.sheets_metadata().to_vec();
        worksheets.retain(|sheet| sheet.typ == SheetType::WorkSheet);
        if let Some(sheet_selector) = sheet_selector {
            let name_match = worksheets
                .iter()
                .find(|sheet| sheet.name.trim().to_lowercase() == sheet_selector.trim().to_lowercase());
            let find_by_number = || worksheets.get(sheet_selector.parse::<usize>().ok()?.checked_sub(1)?);
            let iter_names = || worksheets.iter().map(|sheet| sheet.name.as_str());
            let Some(sheet) = name_match.or_else(find_by_number) else {
                let (sheet_names, name_hint) =
                    (Vec::from_iter(iter_names()).join(", "), format_name_hint(sheet_selector, iter_names()));
                return Err(Error::data(format!(
                    "there is no sheet '{sheet_selector}' among {sheet_names}{name_hint}"
                )));
            };
            return Self::load_sheet(&mut workbook, &bytes, &sheet.name);
        }
        let visible_sheets = worksheets.iter().filter(|sheet| sheet.visible == SheetVisible::Visible);
        let mut sheets = visible_sheets
            .map(|sheet| Self::load_sheet(&mut workbook, &bytes, &sheet.name))
            .collect::<Result<Vec<_>>>()?;
        let max_cell_count = sheets.iter().map(|sheet| sheet.coordinates.len()).max().unwrap_or(0);
        let is_notes_sheet = |sheet: &Self| {
            sheet.coordinates.len() * 4 < max_cell_count.min(200)
                || sheet.coordinates.len() < max_cell_count.min(20)
                    && sheet.coordinates.iter().all(|coordinate| coordinate.1 == sheet.coordinates[0].1)
        };
        sheets.retain(|sheet| !sheet.coordinates.is_empty() && !is_notes_sheet(sheet));
        if sheets.len() > 1 {
            // A much smaller sheet is probably a summary or a lookup table.
            sheets.sort_by_key(|sheet| sheet.coordinates.len() * 4 < max_cell_count);
            let to_disambiguation = |sheet: &Self| Disambiguation {
                arguments: vec![("sheet", vec![sheet.name.clone().into()])],
                description: pluralize(sheet.coordinates.chunk_by(|a, b| a.0 == b.0).count(), "row"),
            };
            return Err(Error::ambiguous(
                "several sheets contain data",
                sheets.iter().map(to_disambiguation).collect(),
            ));
        }
        sheets.pop().ok_or_else(|| Error::data("the workbook is empty"))
    }

    fn load_sheet(workbook: &mut Workbook, bytes: &Bytes, name: &str) -> Result<Self> {
        let mut sheet = Self { name: name.to_owned(), ..Self::default() };
        let (formulas, view) = rayon::join(
            || super::panic_guard::catch_decoder_panic(|| sheet.add_cells(workbook)),
            || SheetView::from_workbook(bytes.clone(), name),
        );
        let (formulas, view) = (formulas?, view.unwrap_or_default());
        let merged_ranges = match workbook {
            Sheets::Xls(workbook) => workbook.merge_cells_by_sheet_name(name).map_err(to_error)?,
            Sheets::Xlsb(workbook) => workbook.merge_cells_by_sheet_name(name).map_err(to_error)?,
            _ => Vec::new(),
        };
        // An unevaluated formula has an empty or zero cached value.
        if view.is_uncalculated && formulas.iter().all(|formula| formula.1) {
            let last_row = sheet.coordinates.last().map_or(0, |coordinate| coordinate.0);
            sheet.uncalculated_cells = formulas
                .into_iter()
                .filter(|&((row, _), _, is_sum)| !(is_sum && row >= last_row))
                .map(|formula| formula.0)
                .collect();
        }
        sheet.hidden_row_count = view.hidden_row_count;
        sheet.fill_merged_ranges(
            view.merged_ranges
                .into_iter()
                .chain(merged_ranges.into_iter().map(|range| [range.start, range.end]))
                .collect(),
        );
        Ok(sheet)
    }

    /// Loads the cell values, and returns the formula cells.
    fn add_cells(&mut self, workbook: &mut Workbook) -> Result<Vec<Formula>> {
        let mut formulas = Vec::new();
        if let Sheets::Xlsx(workbook) = workbook {
            let mut cells = workbook.worksheet_cells_reader(&self.name.clone()).map_err(to_error)?;
            while let Some(cell) = cells.next_cell_with_formula().map_err(to_error)? {
                let value = Data::from(cell.value);
                formulas.extend(cell.formula.map(|formula| {
                    (cell.pos, ["", "0"].contains(&&*value.to_string()), formula.starts_with("SU"))
                }));
                self.add_cell(cell.pos, &value)?;
            }
        } else {
            let range = workbook.worksheet_range(&self.name).map_err(to_error)?;
            let (first_row, first_column) = range.start().unwrap_or_default();
            range.used_cells().try_for_each(|(row, column, cell)| {
                self.add_cell((first_row + row as u32, first_column + column as u32), cell)
            })?;
        }
        Ok(formulas)
    }

    /// Copies the value of each merged range to every non-empty row that the range spans.
    fn fill_merged_ranges(&mut self, mut ranges: Vec<[(u32, u32); 2]>) {
        ranges.retain(|[top_left, bottom_right]| top_left.0 < bottom_right.0);
        if ranges.is_empty() || !self.coordinates.is_sorted() {
            return;
        }
        let mut cells = Vec::from_iter(self.coordinates.iter().copied().zip(0..));
        for [top_left, bottom_right] in ranges {
            let Ok(source_index) = self.coordinates.binary_search(&top_left) else { continue };
            let covered_cells =
                &self.coordinates[self.coordinates.partition_point(|coordinate| coordinate.0 <= top_left.0)
                    ..self.coordinates.partition_point(|coordinate| coordinate.0 <= bottom_right.0)];
            cells.extend(
                covered_cells.chunk_by(|a, b| a.0 == b.0).map(|row| ((row[0].0, top_left.1), source_index)),
            );
        }
        cells.sort_by_key(|cell| cell.0);
        cells.dedup_by_key(|cell| cell.0);
        (self.coordinates, self.cell_values) = (
            cells.iter().map(|cell| cell.0).collect(),
            cells.iter().map(|cell| &self.cell_values[cell.1]).collect(),
        );
    }

    fn add_cell(&mut self, coordinate: (u32, u32), cell: &Data) -> Result<()> {
        let text = match cell {
            // A spreadsheet keeps 15 digits, and replaces the others with zeros.
            Data::Float(number) if number.abs() >= 1e15 && number % 10. == 0. => {
                super::format_rounded_number(*number)
            }
            Data::Float(number) => format_number(*number),
            Data::DateTime(time) if time.is_datetime() => match time.to_ymd_hms_milli() {
                (year, month, day, 0, 0, 0, _) => format!("{year:04}-{month:02}-{day:02}"),
                (year, month, day, hour, minute, second, _) => {
                    format!("{year:04}-{month:02}-{day:02} {hour:02}:{minute:02}:{second:02}")
                }
            },
            // Treat error values such as #N/A as nulls.
            Data::Error(_) => String::new(),
            value => value.to_string(),
        };
        if !text.trim().is_empty() {
            basketry::internal::check_limit("columns", coordinate.1 as usize, crate::columns::MAX_COLUMNS)?;
            self.coordinates.push(coordinate);
            self.cell_values.push(&text);
        }
        job::advance_progress(0)
    }
}

impl RowReader for SheetReader {
    fn create_empty_sample(&mut self) -> Result<Sample> {
        let mut sample = Sample::new(format!("sheet '{}'", self.name), "row");
        sample.sheet = Some(self.name.clone());
        sample.notes.extend((self.hidden_row_count > 0).then(|| {
            crate::diagnostic!(
                "hidden_rows_read",
                "Read {row_count:row} that the sheet hides, as a filter does",
                row_count = self.hidden_row_count
            )
        }));
        sample.unreadable_columns =
            self.uncalculated_cells.iter().map(|&(_, column)| column as usize).collect();
        sample.unreadable_columns.sort_unstable();
        sample.unreadable_columns.dedup();
        Ok(sample)
    }

    fn validate_projection(&self, projection: &Projection) -> Result<()> {
        let is_used = |&&(row, column): &&(u32, u32)| {
            let is_unpivoted = projection.unpivot.as_ref().is_some_and(|unpivot| match unpivot {
                UnpivotSpec::Cells(columns) | UnpivotSpec::Indicators(columns) => {
                    columns.contains(&(column as usize))
                }
                UnpivotSpec::CellsFrom(first_index) => column as usize >= *first_index,
            });
            u64::from(row) + 1 >= projection.first_line
                && (is_unpivoted || projection.columns.contains(&(column as usize)))
        };
        self.uncalculated_cells.iter().find(is_used).map_or(Ok(()), |(row, column)| {
        let message = format!("column {} contains a formula with no cached value. Open the workbook in a spreadsheet, recalculate and save it", column + 1);
        Err(Error::data(message).with_context(format_args!("row {}", row + 1)))
    })
    }

    fn visit_rows(&mut self, visitor: RowVisitor) -> Result<()> {
        let (mut cell_values, mut cells) = (self.cell_values.iter(), Vec::<String>::new());
        for row in self.coordinates.chunk_by(|a, b| a.0 == b.0) {
            cells.iter_mut().for_each(String::clear);
            cells.resize(
                row.iter().map(|coordinate| coordinate.1 as usize + 1).max().unwrap_or(0),
                String::new(),
            );
            row.iter()
                .zip(&mut cell_values)
                .for_each(|(coordinate, text)| cells[coordinate.1 as usize].push_str(text));
            if visitor(u64::from(row[0].0) + 1, &cells).is_break() {
                break;
            }
        }
        Ok(())
    }
}
