//! Readers for SAS data sets and transport files.

use std::io::BufRead;
use std::path::{Path, PathBuf};

use basketry::{Error, Result};
use encoding_rs::{Encoding, ISO_8859_2, UTF_8};
use sas_xport::sas::xport::{XportDataset, XportReader, XportValue};
use sas7bdat::{CellValue, Dataset, SasDateTime};

use super::rows::{RowReader, RowVisitor};
use super::{decode_error, format_number, format_time_of_day, format_unix_time};
use crate::TextEncoding;
use crate::columns::Sample;

const DATA_SET_FORMAT: &str = "a SAS data set";
const TRANSPORT_FORMAT: &str = "a SAS transport file";
const TRANSPORT_RECORD_BYTES: u64 = 80;

/// Formats `seconds` since the SAS epoch, 1960-01-01.
fn format_sas_time(seconds: i64) -> String {
    format_unix_time(seconds.saturating_sub(SasDateTime::SECONDS_SAS_TO_UNIX))
}

/// Returns the function that formats the numbers of a variable with the SAS `format`.
fn select_formatter(format: &str) -> fn(f64) -> String {
    const TIME_FORMATS: [&str; 7] = ["TIME", "TOD", "HHMM", "NLTIM", "E8601TM", "B8601TM", "IS8601TM"];
    const DATETIME_FORMATS: [&str; 11] = [
        "DATETIME", "DATEAMPM", "DT", "MDYAMPM", "NLDATM", "E8601DT", "B8601DT", "IS8601DT", "E8601DN",
        "B8601DN", "IS8601DN",
    ];
    const DATE_FORMATS: [&str; 18] = [
        "DATE", "DDMMYY", "MMDDYY", "MMYY", "YYMM", "YYMON", "YYQ", "MONYY", "JULIAN", "WEEKDAT", "WORDDAT",
        "NLDATE", "EURDFD", "NENGO", "MINGUO", "E8601DA", "B8601DA", "IS8601DA",
    ];
    let has_any_prefix =
        |prefixes: &[&str]| prefixes.iter().any(|prefix| format.to_ascii_uppercase().starts_with(prefix));
    match () {
        () if has_any_prefix(&DATETIME_FORMATS) => |seconds| format_sas_time(seconds as i64),
        () if has_any_prefix(&DATE_FORMATS) => |days| format_sas_time((days * 86_400.) as i64),
        () if has_any_prefix(&TIME_FORMATS) => |seconds| format_time_of_day(seconds as i64),
        () => format_number,
    }
}

/// Header offset of the encoding code, and the code for ISO 8859-2, which maps every byte to a character.
const ENCODING_BYTE_OFFSET: usize = 70;
const LATIN_2_CODE: u8 = 30;

/// Workaround for encodings that the decoder does not support and would treat as UTF-8. The header is patched
/// to ISO 8859-2, which is reversible, and the recovered bytes are decoded as `encoding`.
struct Transcoding {
    label: String,
    encoding: Option<&'static Encoding>,
}

pub struct Sas7bdatReader(Dataset, Option<Transcoding>);

impl Sas7bdatReader {
    pub fn open(path: &Path, explicit_encoding: Option<&'static Encoding>) -> Result<Self> {
        let data_set = Dataset::open(path).map_err(|error| decode_error(DATA_SET_FORMAT, error))?;
        let label = data_set.metadata().encoding.clone().unwrap_or_default();
        if explicit_encoding.is_none() && Encoding::for_label_no_replacement(label.as_bytes()).is_some() {
            return Ok(Self(data_set, None));
        }
        let parse_label = || {
            label.replace("MACROMAN", "macintosh").replace("X0213", "").parse().ok().map(TextEncoding::get)
        };
        let (encoding, mut bytes) = (explicit_encoding.or_else(parse_label), std::fs::read(path)?);
        bytes.get_mut(ENCODING_BYTE_OFFSET).into_iter().for_each(|byte| *byte = LATIN_2_CODE);
        let label = explicit_encoding.map_or(label, |explicit_encoding| explicit_encoding.name().to_owned());
        Ok(Self(
            Dataset::from_bytes(bytes).map_err(|error| decode_error(DATA_SET_FORMAT, error))?,
            Some(Transcoding { label, encoding }),
        ))
    }

    fn transcode_text(&self, text: &str) -> Result<String> {
        let Some(Transcoding { label, encoding }) = self.1.as_ref().filter(|_| !text.is_ascii()) else {
            return Ok(text.to_owned());
        };
        let bytes = ISO_8859_2.encode(text).0;
        let decoded_text = encoding
            .and_then(|encoding| encoding.decode_without_bom_handling_and_without_replacement(&bytes));
        decoded_text.map(String::from).ok_or_else(|| {
            Error::data(format!(
                "the text cannot be decoded as {label}: set ⟦encoding⟧, or save the file from SAS as UTF-8"
            ))
        })
    }
}

impl RowReader for Sas7bdatReader {
    fn create_empty_sample(&mut self) -> Result<Sample> {
        let mut sample = Sample::new("SAS data set", "row");
        sample.header = Some(
            self.0.columns().iter().map(|column| self.transcode_text(&column.name)).collect::<Result<_>>()?,
        );
        sample.has_variable_encoding = true;
        Ok(sample)
    }

    fn visit_rows(&mut self, visitor: RowVisitor) -> Result<()> {
        let format_cell = |cell: &CellValue| match *cell {
            CellValue::Null => String::new(),
            CellValue::Int32(number) => number.to_string(),
            CellValue::Int64(number) => number.to_string(),
            CellValue::Float64(number) => format_number(number),
            CellValue::Str(text) => text.to_owned(),
            CellValue::Bytes(bytes) => String::from_utf8_lossy(bytes).into_owned(),
            CellValue::Date(date) => format_sas_time(86_400 * i64::from(date.days_since_sas_epoch)),
            CellValue::DateTime(time) => format_sas_time(time.seconds_since_sas_epoch),
            CellValue::Time(time) => format_time_of_day(time.seconds_since_midnight.into()),
        };
        let (mut row_count, mut is_stopped, mut first_error) = (0, false, None);
        let result = self.0.visit_rows(|row| {
            row_count += 1;
            let cells = row
                .iter()
                .map(format_cell)
                .map(|cell| if self.1.is_some() { self.transcode_text(&cell) } else { Ok(cell) });
            let control_flow = match cells.collect::<Result<Vec<_>>>() {
                Ok(cells) => visitor(row_count, &cells),
                Err(error) => {
                    first_error = Some(error.with_context(format_args!("row {row_count}")));
                    std::ops::ControlFlow::Break(())
                }
            };
            is_stopped = control_flow.is_break();
            Ok(control_flow)
        });
        result.map_err(|error| decode_error(DATA_SET_FORMAT, error))?;
        first_error.map_or(Ok(()), Err)?;
        let expected_row_count =
            self.0.metadata().row_count.saturating_sub(self.0.metadata().deleted_row_count);
        if !is_stopped && row_count < expected_row_count {
            return Err(decode_error(
                DATA_SET_FORMAT,
                format!("the file is truncated: found {row_count} of {expected_row_count} rows"),
            ));
        }
        Ok(())
    }
}

pub struct TransportReader {
    path: PathBuf,
    encoding: &'static Encoding,
}

impl TransportReader {
    pub fn new(path: &Path, encoding: Option<&'static Encoding>) -> Self {
        Self { path: path.to_owned(), encoding: encoding.unwrap_or(UTF_8) }
    }

    fn open_data_set(&self) -> Result<XportDataset<impl BufRead + use<>>> {
        if self.path.metadata()?.len() % TRANSPORT_RECORD_BYTES != 0 {
            return Err(decode_error(
                TRANSPORT_FORMAT,
                format!(
                    "the file is truncated or has another format (its size is not a multiple of {TRANSPORT_RECORD_BYTES} bytes)"
                ),
            ));
        }
        let reader = XportReader::options().encoding(self.encoding).from_path(&self.path);
        let first_data_set = reader
            .and_then(XportReader::next_dataset)
            .map_err(|error| decode_error(TRANSPORT_FORMAT, error))?;
        first_data_set.ok_or_else(|| decode_error(TRANSPORT_FORMAT, "the file contains no data set"))
    }
}

impl RowReader for TransportReader {
    fn create_empty_sample(&mut self) -> Result<Sample> {
        let mut sample = Sample::new("SAS transport file", "row");
        sample.has_variable_encoding = true;
        sample.header = Some(
            self.open_data_set()?
                .schema()
                .variables()
                .iter()
                .map(|variable| variable.full_name().to_owned())
                .collect(),
        );
        Ok(sample)
    }

    fn visit_rows(&mut self, visitor: RowVisitor) -> Result<()> {
        let format_cell = |(value, format_value): (&XportValue, &fn(f64) -> String)| match value {
            XportValue::Character(text) => text.trim_end().to_owned(),
            XportValue::Number(number) if number.is_finite() => format_value(*number),
            XportValue::Number(number) => format_number(*number),
        };
        let mut data_set = self.open_data_set()?;
        let formatters = Vec::from_iter(
            data_set.schema().variables().iter().map(|variable| select_formatter(variable.short_format())),
        );
        for row_number in 1.. {
            let to_error = |error| {
                decode_error(TRANSPORT_FORMAT, format!("{error}. If the text is not UTF-8, set ⟦encoding⟧"))
                    .with_context(format_args!("row {row_number}"))
            };
            let Some(record) = data_set.next_record().map_err(to_error)? else { break };
            if visitor(row_number, &Vec::from_iter(record.iter().zip(&formatters).map(format_cell)))
                .is_break()
            {
                return Ok(());
            }
        }
        match data_set.next_dataset().map_err(|error| decode_error(TRANSPORT_FORMAT, error))? {
            Some(_) => Err(Error::data(
                "the file contains several data sets: export the one to analyse to a separate file",
            )),
            None => Ok(()),
        }
    }
}
