//! Parses a column as numbers or datetimes, with errors that identify the invalid cell.

use basketry::Result;
use basketry::internal::truncate_text;
use jiff::civil::{DateTime, Time};

use super::scalars::{EPOCH, ScalarConverter};
use super::{Column, RowOrigins, ScalarType};
use crate::DateOrder;
use crate::values::dates;
use crate::values::numbers::{is_missing, parse_any_locale, parse_number};

/// Parses the distinct values of `column`. `name` and `origins` are used in error messages.
pub struct ColumnParser<'a> {
    pub name: &'a str,
    pub column: &'a Column,
    pub origins: &'a RowOrigins,
    /// A semicolon as the delimiter suggests a decimal comma, so that `1.234` is ambiguous.
    pub is_semicolon_delimited: bool,
}

impl ColumnParser<'_> {
    fn make_value_error(&self, code: usize, message: &str) -> basketry::Error {
        let cell = truncate_text(&self.column.values[code]);
        self.origins.error_at_row(
            self.column.find_first_row(code),
            format!("'{cell}' in column '{}' {message}", self.name),
        )
    }

    /// Converts the values of a typed column. Returns `None` for text, or if `convert` rejects a value.
    fn convert_scalars<T>(
        &self,
        convert: impl Fn(&ScalarConverter, i64) -> Option<T>,
    ) -> Option<Vec<Option<T>>> {
        self.column.values.as_scalars()?.convert_values(convert)
    }

    fn parse_values<T>(
        &self,
        parse_value: impl Fn(&str) -> Option<T>,
        message: &str,
    ) -> Result<Vec<Option<T>>> {
        let parse_cell = |(code, cell)| {
            if is_missing(cell) {
                Ok(None)
            } else {
                parse_value(cell).map(Some).ok_or_else(|| self.make_value_error(code, message))
            }
        };
        self.column.values.iter().enumerate().map(parse_cell).collect()
    }

    /// Returns the sign of each quantity, which may be a number or start with one, as `1/2` and `2 kg` do.
    pub fn parse_quantity_signs(&self) -> Result<Vec<Option<f64>>> {
        let parse_cell = |cell: &str| {
            let number = cell
                .trim()
                .split(|character: char| !character.is_ascii_digit() && !"-.,".contains(character))
                .next()?;
            parse_any_locale(cell)
                .or_else(|| parse_any_locale(number))
                .or(cell.starts_with(char::is_numeric).then_some(1.))
        };
        self.convert_scalars(|converter, scalar| converter.to_number(scalar))
            .map_or_else(|| self.parse_values(parse_cell, "is not a number"), Ok)
    }

    /// Parses each value with either decimal separator: the sign is correct, but the magnitude may not be.
    pub fn parse_signs(&self) -> Result<Vec<Option<f64>>> {
        self.convert_scalars(|converter, scalar| converter.to_number(scalar))
            .map_or_else(|| self.parse_values(parse_any_locale, "is not a number"), Ok)
    }

    /// Parses each value with the one decimal separator that is valid for the whole column.
    pub fn parse_numbers(&self) -> Result<Vec<Option<f64>>> {
        let signs = self.parse_signs()?;
        if self.column.values.as_scalars().is_some() {
            return Ok(signs);
        }
        let parse_with_separator = |decimal_separator| {
            self.parse_values(
                |cell| parse_number(cell, decimal_separator),
                "has a different decimal separator from the other values",
            )
        };
        match (parse_with_separator('.'), parse_with_separator(',')) {
            (Ok(point_values), Ok(comma_values)) => {
                let is_ambiguous = |&code: &usize| {
                    point_values[code] != comma_values[code]
                        && (self.is_semicolon_delimited || self.column.values[code].contains(','))
                };
                let message = "is ambiguous: its separator could be a decimal separator or a thousands separator. Save the column with decimal points and no thousands separators";
                (0..point_values.len())
                    .find(is_ambiguous)
                    .map_or(Ok(point_values), |code| Err(self.make_value_error(code, message)))
            }
            (Err(_), Ok(comma_values)) => Ok(comma_values),
            (point_values, _) => point_values,
        }
    }

    /// Parses each value's time of day. A date alone is midnight if other values have a time, because exports omit a zero time.
    pub fn parse_times_of_day(&self) -> Result<Vec<Option<Time>>> {
        let values = &self.column.values;
        let is_timestamp = values
            .as_scalars()
            .is_some_and(|scalars| matches!(scalars.scalar_type, ScalarType::Timestamp { .. }));
        if is_timestamp
            && let Some(times) =
                self.convert_scalars(|converter, scalar| Some(converter.to_datetime(scalar)?.time()))
        {
            return Ok(times);
        }
        let has_times = values.iter().any(|cell| dates::parse_time(cell).is_some());
        let parse_cell = |cell: &str| {
            dates::parse_time(cell)
                .or_else(|| dates::parse_unix_time(cell.trim()).map(|datetime| datetime.time()))
                .or_else(|| (has_times && dates::is_date(cell)).then(Time::midnight))
        };
        self.parse_values(parse_cell, "has no time of day in a known form, such as 14:30")
    }

    /// Parses each value's local date, as days since the Unix epoch.
    pub fn parse_days(&self, order: Option<DateOrder>) -> Result<Vec<Option<i64>>> {
        if let Some(days) = self.convert_scalars(|converter, scalar| converter.to_day(scalar)) {
            return Ok(days);
        }
        let to_day = |datetime: &Option<DateTime>| {
            Some(datetime.as_ref()?.duration_since(EPOCH).as_secs().div_euclid(86_400))
        };
        // Many timestamps share a date, which is parsed once. An error must name the whole cell and its row.
        let strip_time = |cell| {
            let (date, time) = dates::split_at_time(cell);
            let is_plain = time.bytes().all(|byte| byte.is_ascii_digit() || b" :.+-ZAPM".contains(&byte));
            if is_plain && date.len() >= 6 { date } else { cell }
        };
        let dates = Column::from_cells(self.column.values.iter().map(strip_time));
        match (ColumnParser { column: &dates, ..*self }).parse_datetimes(order) {
            Ok(datetimes) => Ok(dates.codes.iter().map(|&code| to_day(&datetimes[code as usize])).collect()),
            Err(_) => Ok(self.parse_datetimes(order)?.iter().map(to_day).collect()),
        }
    }

    /// Parses each value as an instant, in seconds since the Unix epoch. A time with no offset is taken as UTC.
    pub fn parse_instants(&self, order: Option<DateOrder>) -> Result<Vec<Option<i64>>> {
        if let Some(seconds) = self.convert_scalars(|converter, scalar| converter.to_unix_seconds(scalar)) {
            return Ok(seconds);
        }
        let to_seconds = |(datetime, cell): (Option<DateTime>, &str)| {
            let offset_seconds = dates::parse_offset(cell.trim()).map_or(0, |offset| offset.seconds());
            Some(datetime?.duration_since(EPOCH).as_secs() - i64::from(offset_seconds))
        };
        Ok(self.parse_datetimes(order)?.into_iter().zip(self.column.values.iter()).map(to_seconds).collect())
    }

    /// Parses each value as a datetime, in `order` or else in the one day/month order valid for the whole
    /// column.
    pub fn parse_datetimes(&self, order: Option<DateOrder>) -> Result<Vec<Option<DateTime>>> {
        if let Some(datetimes) = self.convert_scalars(|converter, scalar| converter.to_datetime(scalar)) {
            return Ok(datetimes);
        }
        let parse_with_order = |is_day_first| {
            self.parse_values(
                |cell| dates::parse_datetime(cell.trim(), is_day_first),
                "is not a date in a known form, or has a different day/month order from the other values",
            )
        };
        if let Some(order) = order {
            return parse_with_order(order == DateOrder::DayFirst);
        }
        let starts_with_year =
            |cell: &str| is_missing(cell) || cell.trim().bytes().take_while(u8::is_ascii_digit).count() >= 4;
        match (
            parse_with_order(true),
            (!self.column.values.iter().all(starts_with_year)).then(|| parse_with_order(false)),
        ) {
            (Ok(day_first_dates), Some(Ok(month_first_dates))) => {
                let ambiguous_code =
                    (0..day_first_dates.len()).find(|&code| day_first_dates[code] != month_first_dates[code]);
                let message = "has an ambiguous day/month order; set ⟦date_order⟧ to dmy or mdy";
                ambiguous_code.map_or(Ok(day_first_dates), |code| Err(self.make_value_error(code, message)))
            }
            (Err(_), Some(month_first_dates)) => month_first_dates,
            (day_first_dates, _) => day_first_dates,
        }
    }
}
