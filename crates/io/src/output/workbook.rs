//! Writes a table as .xlsx, with a frozen header, autofilter, number formats and highlighted interaction
//! rows.

use std::io::Write;

use basketry::internal::{format_thousands, job};
use basketry::{Error, Measure, MeasureKind, Result};
use rust_xlsxwriter::{Format, Workbook, XlsxError};

use super::table::{ColumnChunk, DataType, Field, Table};

/// A worksheet has 2^20 rows, and one is the header.
const MAX_ROWS: usize = (1 << 20) - 1;
const HIGHLIGHT_COLOR: u32 = 0xFFF59D;

fn get_number_format(field: &Field) -> &'static str {
    let DataType::Number(measure_kind) = field.data_type else { return "@" };
    match measure_kind {
        MeasureKind::Boolean => "General",
        MeasureKind::Integer => "#,##0",
        MeasureKind::Fraction => "0.00%",
        MeasureKind::Rate => "0.0%",
        MeasureKind::Difference => "0.0000",
        MeasureKind::Probability => "0.00E+00",
        MeasureKind::Real => "#,##0.00",
    }
}

fn to_error(error: XlsxError) -> Error {
    match error {
        XlsxError::IoError(error) => error.into(),
        error => Error::limit(format!("the result exceeds a workbook limit: {error}")),
    }
}

pub fn write_workbook(
    table: &Table,
    title: &str,
    notes: &[String],
    writer: &mut (dyn Write + Send),
) -> Result<()> {
    if table.row_count() > MAX_ROWS {
        let (row_count, max_rows) =
            (format_thousands(table.row_count() as u128), format_thousands(MAX_ROWS as u128));
        return Err(Error::limit(format!(
            "{row_count} rows do not fit a worksheet, whose limit is {max_rows}: write .csv or .parquet, or set ⟦top⟧"
        )));
    }
    job::begin_phase("writing", table.chunk_row_counts.len());
    let mut workbook = Workbook::new();
    // The default compression level takes twice as long and reduces the size by only 10%.
    workbook.set_zip_compression_level(2);
    // A fixed creation date makes the output byte-for-byte reproducible.
    let creation_date = rust_xlsxwriter::ExcelDateTime::from_ymd(2000, 1, 1).map_err(to_error)?;
    workbook.set_properties(&rust_xlsxwriter::DocProperties::new().set_creation_datetime(&creation_date));
    let sheet =
        workbook.add_worksheet_with_low_memory().and_then(|sheet| sheet.set_name(title)).map_err(to_error)?;
    sheet.set_freeze_panes(1, 0).map_err(to_error)?;
    sheet.autofilter(0, 0, table.row_count() as u32, table.fields.len() as u16 - 1).map_err(to_error)?;
    let header_format = Format::new().set_bold().set_background_color(0xE8ECF1);
    let mut formats = Vec::new();
    for (field, column) in table.fields.iter().zip(0..) {
        let max_name_len = if let DataType::Text(vocabulary) = &field.data_type {
            vocabulary.names.iter().map(|name| name.chars().count()).max().unwrap_or(0)
        } else {
            6
        };
        sheet
            .set_column_width(column, max_name_len.min(40).max(field.name.len() + 2) as f64 + 3.)
            .map_err(to_error)?;
        sheet.write_string_with_format(0, column, &field.name, &header_format).map_err(to_error)?;
        let base_format = Format::new().set_num_format(get_number_format(field));
        formats.push([base_format.clone(), base_format.set_background_color(HIGHLIGHT_COLOR)]);
    }
    let (interaction_index, mut sheet_row) =
        (table.fields.iter().position(|field| field.name == Measure::Interaction.to_string()), 0);
    for columns in table.chunks() {
        job::advance_progress(1)?;
        for row in 0..columns[0].row_count() {
            sheet_row += 1;
            let is_highlighted = interaction_index
                .is_some_and(|interaction_index| columns[interaction_index].numbers().get(row) == Some(&1.));
            for (column_index, (cells, field)) in columns.iter().zip(&table.fields).enumerate() {
                let (column, format) =
                    (column_index as u16, &formats[column_index][usize::from(is_highlighted)]);
                let result = match (&field.data_type, cells.codes().get(row), cells.numbers().get(row)) {
                    (DataType::Text(vocabulary), Some(&code), _) if code != ColumnChunk::NULL => sheet
                        .write_string_with_format(
                            sheet_row,
                            column,
                            &vocabulary.names[code as usize],
                            format,
                        ),
                    (DataType::Number(MeasureKind::Boolean), _, Some(&flag)) if !flag.is_nan() => {
                        sheet.write_boolean_with_format(sheet_row, column, flag == 1., format)
                    }
                    (_, _, Some(&number)) if number.is_finite() => {
                        sheet.write_number_with_format(sheet_row, column, number, format)
                    }
                    (_, _, Some(number)) if number.is_infinite() => {
                        sheet.write_string_with_format(sheet_row, column, number.to_string(), format)
                    }
                    _ if is_highlighted => sheet.write_blank(sheet_row, column, format),
                    _ => continue,
                };
                result.map_err(to_error)?;
            }
        }
    }
    let metadata_sheet = workbook
        .add_worksheet()
        .set_name("about")
        .and_then(|metadata_sheet| metadata_sheet.set_column_width(0, 120))
        .map_err(to_error)?;
    for (note, row) in notes.iter().zip(0..) {
        metadata_sheet.write_string(row, 0, note).map_err(to_error)?;
    }
    Ok(writer.write_all(&workbook.save_to_buffer().map_err(to_error)?)?)
}
