//! The meanings of the words in dates and times, from `calendar.txt`.

use std::sync::LazyLock;

use foldhash::HashMap;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum CalendarWord {
    Month(u8),
    /// `am` or `pm`.
    Meridiem(&'static str),
    /// An offset from UTC in minutes.
    Zone(i32),
    Hour,
    Minute,
    Second,
    /// A word that adds nothing to the fields, such as a weekday.
    Connective,
}

fn parse_meaning(text: &'static str) -> Option<CalendarWord> {
    Some(match text.split_once(' ').unwrap_or((text, "")) {
        ("month", number) => CalendarWord::Month(number.parse().ok()?),
        ("meridiem", meridiem) => CalendarWord::Meridiem(meridiem),
        ("zone", minutes) => CalendarWord::Zone(minutes.parse().ok()?),
        ("hour", _) => CalendarWord::Hour,
        ("minute", _) => CalendarWord::Minute,
        ("second", _) => CalendarWord::Second,
        ("connective", _) => CalendarWord::Connective,
        _ => return None,
    })
}

static WORDS: LazyLock<HashMap<&str, CalendarWord>> = LazyLock::new(|| {
    let entries = include_str!("calendar.txt").lines().filter_map(|line| line.split_once(':'));
    let entries = entries.filter_map(|(meaning, words)| Some((parse_meaning(meaning)?, words)));
    entries.flat_map(|(meaning, words)| words.split_whitespace().map(move |word| (word, meaning))).collect()
});

pub fn classify_word(word: &str) -> Option<CalendarWord> {
    WORDS.get(word.to_lowercase().as_str()).copied()
}
