//! Value types of the read options.

use std::fmt;
use std::str::FromStr;

use basketry::{Error, Result, impl_arg_value, keywords};
use encoding_rs::Encoding;
use serde::{Deserialize, Serialize};

pub(crate) const ENCODINGS: &str = "windows-1252 (Western), windows-1250 (Central European), windows-1251 (Cyrillic), gbk or big5 (Chinese), shift_jis (Japanese), euc-kr (Korean) or utf-16le";

keywords! {
    /// What one row of the input represents.
    pub enum Layout {
        /// One item of one basket
        Long "long",
        /// One basket, with its items in one cell
        List "list",
        /// One basket, with an item in each cell
        Baskets "baskets",
        /// One basket, with a column for each item
        OneHot "onehot",
        /// One case, whose items are `column=value`
        Table "table",
    }
}

keywords! {
    /// How a missing value in the table layout is interpreted.
    pub enum Missing {
        /// The case is excluded from the rules that involve that column
        Unknown "unknown",
        /// The case has none of that column's values
        Absent "absent",
    }
}

/// The bin boundaries for a numeric column.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Cut {
    /// The column, by name or number.
    pub column: String,
    /// The inclusive lower bounds of the bins, in ascending order.
    pub cut_points: Vec<f64>,
}

impl FromStr for Cut {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let cut = text.rsplit_once('=').and_then(|(column, cut_points)| {
            Some(Self {
                column: column.to_owned(),
                cut_points: crate::grouping::parse_cut_points(cut_points)?,
            })
        });
        cut.filter(|cut| cut.cut_points.is_sorted_by(|a, b| a < b)).ok_or_else(|| {
            Error::usage(format!("invalid ⟦cut⟧ '{text}': expected a column and strictly increasing numbers, such as age=25,45,65"))
        })
    }
}

impl fmt::Display for Cut {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}={}", self.column, Vec::from_iter(self.cut_points.iter().map(f64::to_string)).join(","))
    }
}

keywords! {
    /// The order of day and month in a date such as 01/02/2024.
    pub enum DateOrder {
        /// Day first
        DayFirst "dmy",
        /// Month first
        MonthFirst "mdy",
    }
}

/// An explicit column, or none, for a role that is otherwise inferred.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ColumnChoice {
    /// The column with this name or number.
    Column(String),
    /// No column has the role.
    NoColumn,
}

impl ColumnChoice {
    /// The column name or number, or `None` for `NoColumn`.
    pub fn column(&self) -> Option<&str> {
        if let Self::Column(name) = self { Some(name) } else { None }
    }
}

impl FromStr for ColumnChoice {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Ok(if text == "none" { Self::NoColumn } else { Self::Column(text.to_owned()) })
    }
}

impl fmt::Display for ColumnChoice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.column().unwrap_or("none"))
    }
}

/// The key of a join: one column name, or `LEFT=RIGHT`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct JoinKey {
    /// The column of the input, or of an earlier join.
    pub left: String,
    /// The column of the joined table.
    pub right: String,
}

impl FromStr for JoinKey {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let (left, right) = text.split_once('=').unwrap_or((text, text));
        Ok(Self { left: left.trim().to_owned(), right: right.trim().to_owned() })
    }
}

impl fmt::Display for JoinKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.left == self.right {
            f.write_str(&self.left)
        } else {
            write!(f, "{}={}", self.left, self.right)
        }
    }
}

/// The cell delimiter byte. A space matches any run of spaces and tabs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Delimiter(pub(crate) u8);

impl FromStr for Delimiter {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text.as_bytes() {
            b"tab" | b"\\t" => Ok(Self(b'\t')),
            b"space" => Ok(Self(b' ')),
            &[byte] if !b"\"\r\n".contains(&byte) => Ok(Self(byte)),
            _ => Err(Error::usage(format!(
                "invalid ⟦delimiter⟧ '{text}': expected tab, space, or one ASCII character other than a double quote or line break"
            ))),
        }
    }
}

impl fmt::Display for Delimiter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            b'\t' => f.write_str("tab"),
            b' ' => f.write_str("space"),
            byte => char::from(byte).fmt(f),
        }
    }
}

/// A text encoding, parsed from a standard label or a code page number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TextEncoding(&'static Encoding);

impl TextEncoding {
    pub(crate) fn get(self) -> &'static Encoding {
        self.0
    }
}

impl FromStr for TextEncoding {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let labels = [text.to_owned(), text.replace('-', ""), text.replace('_', "-")];
        let label_encoding =
            labels.iter().find_map(|label| Encoding::for_label_no_replacement(label.as_bytes()));
        let code_page_encoding = text
            .trim_start_matches(|character: char| !character.is_ascii_digit())
            .parse()
            .ok()
            .and_then(codepage::to_encoding_no_replacement);
        label_encoding
            .or(code_page_encoding)
            .map(Self)
            .ok_or_else(|| Error::usage(format!("unknown ⟦encoding⟧ '{text}': try {ENCODINGS}")))
    }
}

impl fmt::Display for TextEncoding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.name().to_lowercase())
    }
}

impl_arg_value!(ColumnChoice, Name);
impl_arg_value!(JoinKey, Name);
impl_arg_value!(Delimiter, Name);
impl_arg_value!(TextEncoding, Name);

impl_arg_value!(Cut, Name);
