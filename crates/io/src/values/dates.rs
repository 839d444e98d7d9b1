//! Date and time parsing. A cell is split into its date, time and zone, which `jiff` parses. A cell with any
//! other token is rejected.

use jiff::civil::{Date, DateTime, Time};
use jiff::fmt::strtime;
use jiff::fmt::temporal::Pieces;
use jiff::tz::{Offset, TimeZone};
use jiff::{Span, Timestamp};

use super::calendar::{CalendarWord, classify_word};
use super::numbers;

/// The longest known form is JavaScript's, which ends with the name of the zone.
const MAX_CELL_LEN: usize = 100;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Token<'a> {
    Number(&'a str),
    Word(&'a str),
    /// Whitespace is `' '`.
    Symbol(char),
}

fn split_tokens(text: &str) -> Vec<Token<'_>> {
    let (mut tokens, mut remainder) = (Vec::new(), text);
    while let Some(first) = remainder.chars().next() {
        let is_same_class = |character: char| match () {
            () if first.is_ascii_digit() => character.is_ascii_digit(),
            () if first.is_alphabetic() => character.is_alphabetic(),
            () => first.is_whitespace() && character.is_whitespace(),
        };
        let len = remainder.find(|character| !is_same_class(character)).unwrap_or(remainder.len());
        let (run, tail) = remainder.split_at(len.max(first.len_utf8()));
        tokens.push(match () {
            () if first.is_ascii_digit() => Token::Number(run),
            () if first.is_alphabetic() => Token::Word(run),
            () => Token::Symbol(if first.is_whitespace() { ' ' } else { first }),
        });
        remainder = tail;
    }
    tokens
}

/// The parts of a cell, before the order of its day and month is known.
#[derive(Default)]
struct Fields<'a> {
    /// The numbers of the date, and its month if that is a name.
    numbers: Vec<&'a str>,
    month: Option<u8>,
    /// The hour, the minute and the second.
    clock: Option<[&'a str; 3]>,
    meridiem: Option<&'static str>,
    offset: Option<Offset>,
    zone: Option<TimeZone>,
}

/// Matches a time of day at the start of `tokens`. Returns it and the remaining tokens.
fn match_clock<'a, 'b>(tokens: &'b [Token<'a>], has_date: bool) -> Option<([&'a str; 3], &'b [Token<'a>])> {
    use Token::*;
    let is_unit = |word: &str, unit: CalendarWord| classify_word(word) == Some(unit);
    let skip_space = |tokens: &'b [Token<'a>]| tokens.strip_prefix(&[Symbol(' ')]).unwrap_or(tokens);
    let (clock, remainder) = match *tokens {
        // In SAS's `14MAR25:15:30:00`, the first number is the year.
        [Number(_), Symbol(':'), Number(_), Symbol(':'), Number(_), Symbol(':'), ..] if !has_date => {
            return None;
        }
        [Number(hour), Symbol(separator), Number(minute), ref tail @ ..]
            if hour.len() <= 2
                && minute.len() == 2
                && (separator == ':'
                    || has_date && (separator == '.' || separator == '-' && tail.len() > 1)) =>
        {
            match *tail {
                [Symbol(next), Number(second), ref tail @ ..] if next == separator && second.len() == 2 => {
                    ([hour, minute, second], tail)
                }
                _ => return Some(([hour, minute, "0"], tail)),
            }
        }
        [Number(hour), Word(word), ref tail @ ..] if is_unit(word, CalendarWord::Hour) => {
            let (mut clock, mut tail) = ([hour, "0", "0"], tail);
            for (field, unit) in clock[1..].iter_mut().zip([CalendarWord::Minute, CalendarWord::Second]) {
                match *skip_space(tail) {
                    [Number(number), Word(word), ref rest @ ..] if is_unit(word, unit) => {
                        (*field, tail) = (number, rest)
                    }
                    [Number(number)] => (*field, tail) = (number, &[]),
                    _ => {}
                }
            }
            return Some((clock, tail));
        }
        [Number(digits), ref tail @ ..] if has_date && matches!(digits.len(), 4 | 6) => {
            ([&digits[..2], &digits[2..4], digits.get(4..6).unwrap_or("0")], tail)
        }
        [Number(hour), ref tail @ ..] if has_date && match_meridiem(skip_space(tail)).is_some() => {
            ([hour, "0", "0"], tail)
        }
        _ => return None,
    };
    Some(match *remainder {
        [Symbol(separator @ ('.' | ',' | ':')), Number(fraction), ref tail @ ..]
            if separator != ':' || fraction.len() == 3 =>
        {
            (clock, tail)
        }
        _ => (clock, remainder),
    })
}

/// Matches a word such as `PM`, `p.m.`, `p. m.` or `오후`.
fn match_meridiem<'a, 'b>(tokens: &'b [Token<'a>]) -> Option<(&'static str, &'b [Token<'a>])> {
    use Token::*;
    let (word, remainder) = match *tokens {
        [Word(first), Symbol('.'), Word(second @ ("m" | "M")), ref tail @ ..]
        | [Word(first), Symbol('.'), Symbol(' '), Word(second @ ("m" | "M")), ref tail @ ..] => {
            (classify_word(&format!("{first}{second}")), tail)
        }
        [Word(word), ref tail @ ..] => (classify_word(word), tail),
        _ => return None,
    };
    let CalendarWord::Meridiem(meridiem) = word? else { return None };
    Some((meridiem, remainder))
}

impl<'a> Fields<'a> {
    fn parse(cell: &'a str) -> Option<Self> {
        use Token::*;
        let cell = Some(cell.trim()).filter(|cell| cell.len() <= MAX_CELL_LEN)?;
        // pandas writes a time as a duration, and a compact date as a float if another is missing.
        let cell =
            cell.strip_suffix(".0").filter(|digits| digits.len() == 8).unwrap_or(cell.trim_prefix("0 days "));
        // JavaScript follows the offset with a comment.
        let cell =
            cell.split_once(" (").filter(|parts| parts.0.contains("GMT")).map_or(cell, |parts| parts.0);
        let zone_name = cell
            .rsplit_once([' ', '['])
            .filter(|parts| parts.1.starts_with(char::is_uppercase) && parts.1.contains('/'));
        let zone =
            zone_name.and_then(|(text, name)| Some((text, TimeZone::get(name.trim_suffix(']')).ok()?)));
        let tokens = split_tokens(zone.as_ref().map_or(cell, |zone| zone.0));
        let (mut fields, mut tokens) =
            (Self { zone: zone.map(|zone| zone.1), ..Self::default() }, &tokens[..]);
        while let [token, tail @ ..] = tokens {
            let (has_date, has_clock) =
                (fields.numbers.len() + usize::from(fields.month.is_some()) >= 3, fields.clock.is_some());
            // Cameras separate the fields of a date with colons too.
            let is_inside_date = !has_date
                && fields.month.is_none()
                && fields.numbers.first().is_some_and(|year| year.len() == 4);
            if !has_clock
                && !is_inside_date
                && let Some((clock, remainder)) = match_clock(tokens, has_date)
            {
                (fields.clock, tokens) = (Some(clock), remainder);
                continue;
            }
            if let Some((meridiem, remainder)) = match_meridiem(tokens).filter(|_| fields.meridiem.is_none())
            {
                (fields.meridiem, tokens) = (Some(meridiem), remainder);
                continue;
            }
            tokens = tail;
            match *token {
                Symbol(sign @ ('+' | '-'))
                    if has_clock && (has_date || fields.numbers.is_empty()) || sign == '+' =>
                {
                    let (hours, minutes, remainder) = match *tail {
                        [Number(hours), Symbol(':'), Number(minutes), ref rest @ ..] => {
                            (hours, minutes, rest)
                        }
                        [Number(digits), ref rest @ ..] if digits.len() == 4 => {
                            (&digits[..2], &digits[2..], rest)
                        }
                        [Number(hours), ref rest @ ..] => (hours, "00", rest),
                        _ => return None,
                    };
                    let offset =
                        strtime::parse("%z", format!("{sign}{hours:0>2}{minutes}")).ok()?.offset()?;
                    (fields.offset, tokens) = (Some(offset), remainder);
                }
                // A number after a hyphen makes an id, such as `2025-03-01-0001`.
                Symbol('-')
                    if has_date
                        && !matches!(tail, [Symbol(' '), ..] | [Number(_), Symbol(':' | '.' | '-'), ..]) =>
                {
                    return None;
                }
                Symbol(
                    ' ' | '-' | '/' | '.' | ',' | ':' | '\'' | '(' | ')' | '[' | ']' | '_' | '@' | '|',
                ) => {}
                // Before the time, this is Spanish for `at`.
                Word("a") if !has_clock => {}
                Number(digits) if fields.numbers.is_empty() && matches!(digits.len(), 8 | 14) => {
                    fields.numbers.extend([&digits[..4], &digits[4..6], &digits[6..8]]);
                    if digits.len() == 14 {
                        fields.clock = Some([&digits[8..10], &digits[10..12], &digits[12..]]);
                    }
                }
                Number(digits) if !has_date && digits.len() <= 4 => fields.numbers.push(digits),
                Word(word) => match classify_word(word)? {
                    CalendarWord::Month(month) if fields.month.is_none() => fields.month = Some(month),
                    // The Spanish, French and Italian `mar` is also Tuesday.
                    CalendarWord::Month(month) if fields.month == Some(3) => fields.month = Some(month),
                    CalendarWord::Zone(minutes) if has_clock || has_date => {
                        fields.offset = Offset::from_seconds(60 * minutes).ok()
                    }
                    CalendarWord::Connective => {}
                    CalendarWord::Hour if has_clock => {}
                    _ => return None,
                },
                _ => return None,
            }
        }
        Some(fields)
    }

    /// Returns `Some(None)` if there is no time.
    fn to_time(&self) -> Option<Option<Time>> {
        let Some([hour, minute, second]) = self.clock else { return self.meridiem.is_none().then_some(None) };
        // Some programs write `15:30 PM` or `0:30 AM`, where the hour alone is unambiguous.
        let (format, meridiem) = match (self.meridiem, hour.parse::<u8>().ok()?) {
            (None, _) | (Some("pm"), 13..) | (Some("am"), 0) => ("%H %M %S", ""),
            (Some(meridiem), _) => ("%I %M %S %p", meridiem),
        };
        Time::strptime(format, format!("{hour} {minute} {second} {meridiem}").trim_end()).ok().map(Some)
    }

    fn to_date(&self, is_day_first: bool) -> Option<Date> {
        let month_number = self.month.map(|month| month.to_string());
        let [year, month, day] = match (&self.numbers[..], month_number.as_deref()) {
            (&[year, day], Some(month)) | (&[year, month, day], None) if year.len() == 4 => {
                [year, month, day]
            }
            (&[day, year], Some(month)) => [year, month, day],
            (&[day, month, year], None) if is_day_first => [year, month, day],
            (&[month, day, year], None) => [year, month, day],
            _ => return None,
        };
        let format = match year.len() {
            2 => "%y %m %d",
            4 => "%Y %m %d",
            _ => return None,
        };
        Date::strptime(format, format!("{year} {month} {day}")).ok()
    }

    fn has_valid_date(&self) -> bool {
        self.to_date(true).or_else(|| self.to_date(false)).is_some()
    }
}

/// Parses a date with an optional time and zone. Returns the local time and its offset from UTC.
fn parse_zoned_datetime(cell: &str, is_day_first: bool) -> Option<(DateTime, Option<Offset>)> {
    if cell.as_bytes().get(4) == Some(&b'-')
        && let Ok(pieces) = Pieces::parse(cell)
    {
        let datetime = pieces.date().to_datetime(pieces.time().unwrap_or_default());
        return Some((datetime.with().subsec_nanosecond(0).build().ok()?, pieces.to_numeric_offset()));
    }
    let fields = Fields::parse(cell)?;
    let datetime = fields.to_date(is_day_first)?.to_datetime(fields.to_time()?.unwrap_or_default());
    let find_zone_offset = || Some(fields.zone.as_ref()?.to_zoned_datetime(datetime).ok()?.offset());
    Some((datetime, fields.offset.or_else(find_zone_offset)))
}

pub fn is_date(cell: &str) -> bool {
    Fields::parse(cell).is_some_and(|fields| fields.has_valid_date() && fields.to_time().is_some())
}

/// Parses a month, week or quarter of a year, such as `2024-01`, `Jan 2024` or `2024-W05`, into a sortable key.
pub fn parse_period_key(cell: &str) -> Option<i64> {
    let (first, second) = cell.split_once(['-', '/', ' ', '.']).or(cell.split_at_checked(4))?;
    let parse_year = |part: &str| part.parse::<i64>().ok().filter(|year| (1900..2200).contains(year));
    let (year, period) = parse_year(first).zip(Some(second)).or(parse_year(second).zip(Some(first)))?;
    let number = match classify_word(period) {
        Some(CalendarWord::Month(month)) => month,
        _ => period.trim_start_matches(['W', 'Q', 'M', 'P']).parse().ok()?,
    };
    (number <= 53).then_some(100 * year + i64::from(number))
}

/// Parses the time of day of `cell`, which is a time such as `9:05` or `10:57:01 PM`, or a date with one.
pub fn parse_time(cell: &str) -> Option<Time> {
    let fields = Fields::parse(cell)?;
    fields
        .to_time()?
        .filter(|_| fields.numbers.is_empty() && fields.month.is_none() || fields.has_valid_date())
}

/// Parses `text` that is only a time of day, such as `9:05`, `14:30:15` or `2:30 pm`.
pub fn parse_time_literal(text: &str) -> Option<Time> {
    let fields = Fields::parse(text).filter(|fields| fields.numbers.is_empty() && fields.month.is_none())?;
    // In a list of times, a comma or a stray colon is not part of any of them.
    let has_colons_between_digits = text.contains(':')
        && text
            .split(':')
            .all(|part| part.trim_start().starts_with(|character: char| character.is_ascii_digit()));
    fields.to_time()?.filter(|_| has_colons_between_digits && !text.contains(',') && fields.offset.is_none())
}

/// Splits `cell` before its time of day.
pub fn split_at_time(cell: &str) -> (&str, &str) {
    let date = cell
        .split_once(':')
        .map(|(date, _)| date.trim_end_matches(|character: char| character.is_ascii_digit()));
    cell.split_at(date.unwrap_or(cell).len())
}

/// Returns the offset from UTC of the time in `cell`, given as `+09:00`, `AEST` or `America/New_York`.
pub fn parse_offset(cell: &str) -> Option<Offset> {
    parse_zoned_datetime(cell, true).or_else(|| parse_zoned_datetime(cell, false))?.1
}

/// Parses a Unix time from 1979 to 2103, in seconds, milliseconds, microseconds or nanoseconds.
pub fn parse_unix_time(cell: &str) -> Option<DateTime> {
    let number: f64 = cell.parse().ok()?;
    let seconds = [1., 1e3, 1e6, 1e9]
        .map(|units| number / units)
        .into_iter()
        .find(|seconds| (3e8..4.2e9).contains(seconds))?;
    Some(Offset::UTC.to_datetime(Timestamp::from_second(seconds as i64).ok()?))
}

/// Parses a local date and optional time, ignoring any UTC offset. A number from 30,000 to 60,000 is a
/// spreadsheet serial date (1982 to 2064), and a larger one may be a Unix time.
pub fn parse_datetime(cell: &str, is_day_first: bool) -> Option<DateTime> {
    let parse_serial_date = || {
        let days = numbers::parse_any_locale(cell).filter(|days| (30_000.0..60_000.0).contains(days))?;
        let span = Span::new().seconds((days * 86_400.).round() as i64);
        Date::constant(1899, 12, 30).at(0, 0, 0, 0).checked_add(span).ok()
    };
    let datetime = parse_zoned_datetime(cell, is_day_first).map(|parts| parts.0);
    datetime.or_else(|| parse_unix_time(cell)).or_else(parse_serial_date)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn localized_forms_have_the_same_datetime() {
        let cells = [
            "2025-11-14T15:30:00Z",
            "2025-11-14 15:30:00 -0500",
            "2025-11-14 15:30:00 AEST",
            "2025-11-14 15:30 America/New_York",
            "2025-11-14 오후 3:30:00",
            "2025. 11. 14. 오후 3:30",
            "2025年11月14日 15時30分",
            "14/11/2025 3:30:00 p. m.",
            "14 de noviembre de 2025 15:30",
            "14. marraskuuta 2025 klo 15.30",
            "14.11.2025, 15:30 Uhr",
            "14/11/2025 15h30",
            "15:30 14/11/2025",
            "14NOV25:15:30:00",
            "14/Nov/2025:15:30:00 +0000",
            "14-NOV-25 03.30.00.000000 PM",
            "November 14th, 2025 at 3:30 PM",
            "Fri Nov 14 15:30:00 +0000 2025",
            "Fri Nov 14 2025 15:30:00 GMT+0100 (Central European Standard Time)",
            "20251114T153000",
            "20251114153000",
            "20251114_153000",
            "2025-11-14_15-30-00",
            "2025-11-14-15.30.00.000000",
            "2025:11:14 15:30:00",
            "Nov 14, 2025 @ 15:30:00.000",
            "11/14/2025 3:30 PM Eastern Standard Time",
            "14/11/2025 a las 15:30 hrs",
        ];
        for cell in cells {
            let expected = DateTime::constant(2025, 11, 14, 15, 30, 0, 0);
            assert_eq!(
                (parse_datetime(cell, true).or(parse_datetime(cell, false)), parse_time(cell)),
                (Some(expected), Some(expected.time())),
                "{cell}"
            );
        }
    }

    #[test]
    fn unknown_tokens_are_rejected() {
        let cells = [
            "2025-03-14 12:05 XYZT",
            "14 marchx 2025",
            "2025-03-14 3:30 nachm",
            "2025-03-01-0001",
            "14/03/2025 7",
            "1/2/2025 13:00 AM",
        ];
        for cell in cells {
            assert_eq!(
                (parse_datetime(cell, true), parse_time(cell), is_date(cell)),
                (None, None, false),
                "{cell}"
            );
        }
    }

    #[test]
    fn zones_have_offsets() {
        let cells = ["2025-03-14 12:05 AEST", "2025-03-14 12:05 America/New_York", "3/14/2025 12:05 -05:30"];
        assert_eq!(
            cells.map(|cell| parse_offset(cell).map(Offset::seconds)),
            [Some(36_000), Some(-14_400), Some(-19_800)]
        );
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Default::default() })]

        #[test]
        fn formatted_datetime_round_trips(
            seconds in 0i64..3_000_000_000,
            date_format in prop::sample::select(&["%Y-%m-%d", "%d/%m/%Y", "%-d.%-m.%y", "%a, %d %b %Y", "%B %-d, %Y", "%Y%m%d"][..]),
            time_format in prop::sample::select(&["%H:%M:%S", "%-I:%M:%S %p", "%H:%M:%S.123+02:00", "%I:%M:%S%P UTC"][..]),
        ) {
            let datetime = Offset::UTC.to_datetime(Timestamp::from_second(seconds).unwrap());
            let cell = datetime.strftime(&format!("{date_format} {time_format}")).to_string();
            prop_assert_eq!(parse_datetime(&cell, true), Some(datetime), "{}", cell);
        }

        #[test]
        fn parsers_agree_on_arbitrary_text(cell in "([0-9]{1,4}|[0-9]{8}|[ :./+,T-]{1,2}|Mar|pm|h|時|Z|\\PC){0,14}") {
            let datetimes = [true, false].map(|is_day_first| parse_datetime(&cell, is_day_first));
            if is_date(&cell) {
                let datetime = datetimes.into_iter().flatten().next();
                prop_assert_eq!(datetime.map(|datetime| datetime.time()), Some(parse_time(&cell).unwrap_or_default()));
            }
            prop_assert!(parse_time_literal(&cell).is_none_or(|time| Some(time) == parse_time(&cell)));
        }
    }
}
