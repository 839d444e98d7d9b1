//! Some rows of any result as an HTML table, for reports and for the app.

use askama::Template;
use basketry::MeasureKind;

use crate::numbers::{format_count_cell, format_decimal, format_money, format_p_value, format_percent};
use crate::table::{Cells, Column};

/// The axis of a ratio spans `1 / MAX_AXIS_RATIO` to `MAX_AXIS_RATIO`.
const MAX_AXIS_RATIO: f64 = 16.;
/// The first of these columns that a table has is also drawn as bars.
const BAR_COLUMNS: [&str; 8] =
    ["share", "probability", "recall", "hit_rate", "excess_value", "confidence", "excess", "support"];

pub struct Heading {
    /// The name of the result's column, or of its list of items.
    name: String,
    title: String,
    is_numeric: bool,
}

#[derive(Default)]
pub struct Cell {
    /// Several for a list of items.
    texts: Vec<String>,
    /// The unrounded number, for sorting.
    value: Option<f64>,
    /// The class of a text that is shown as a tag.
    tag_class: Option<&'static str>,
    /// The percentage of the column's largest value, if that has bars.
    bar_percent: Option<f64>,
    /// For a ratio with an interval: the positions of the estimate and the bounds on its axis, as percentages.
    interval_percents: Option<[f64; 3]>,
    detail: String,
}

/// A formatted table.
#[derive(Template)]
#[template(path = "grid.html")]
pub struct Grid {
    headings: Vec<Heading>,
    rows: Vec<Vec<Cell>>,
}

fn format_title(name: &str) -> String {
    match name {
        "lhs" => "If".to_owned(),
        "lhs1" => "Because of".to_owned(),
        "rhs" => "Then".to_owned(),
        "p_value" => "p-value".to_owned(),
        "is_repeat" => "Repeat".to_owned(),
        _ => {
            let mut characters = name.chars().map(|character| if character == '_' { ' ' } else { character });
            characters.next().into_iter().flat_map(char::to_uppercase).chain(characters).collect()
        }
    }
}

fn format_number(name: &str, kind: MeasureKind, number: f64) -> String {
    match kind {
        _ if number.is_nan() => String::new(),
        MeasureKind::Integer => format_count_cell(number),
        MeasureKind::Boolean => if number == 1. { "yes" } else { "no" }.to_owned(),
        MeasureKind::Fraction | MeasureKind::Rate => format_percent(number),
        MeasureKind::Probability => format_p_value(number),
        _ if name.ends_with("value") => format_money(number),
        _ => format_decimal(number),
    }
}

/// Builds the cell of `columns`, which are one list of items, one other column, or a ratio and its bounds.
fn build_cell(columns: &[Column], row: usize, max_bar_value: Option<f64>) -> Cell {
    let get_number =
        |column: &Column| if let Cells::Numbers(_, numbers) = column.cells { numbers[row] } else { f64::NAN };
    let (name, value) = (columns[0].name, get_number(&columns[0]));
    let Cells::Numbers(kind, _) = columns[0].cells else {
        let get_text = |column: &Column| match column.cells {
            Cells::Text(names, codes) if (codes[row] as usize) < names.len() => {
                Some(names[codes[row] as usize].to_owned())
            }
            _ => None,
        };
        let texts = Vec::from_iter(columns.iter().filter_map(get_text));
        let get_class = |text: &String| match text.as_str() {
            "higher" | "stronger" => "tag passes",
            "lower" | "weaker" => "tag lower",
            _ => "tag",
        };
        return Cell {
            tag_class: texts.first().filter(|_| name == "change").map(get_class),
            texts,
            ..Cell::default()
        };
    };
    let mut cell = Cell {
        texts: vec![format_number(name, kind, value)],
        value: Some(value).filter(|value| !value.is_nan()),
        ..Cell::default()
    };
    cell.tag_class = (kind == MeasureKind::Boolean && value == 1.).then_some("tag passes");
    cell.bar_percent =
        max_bar_value.zip(cell.value).map(|(max_value, value)| (100. * value / max_value).max(0.));
    if let [_, low, high] = columns
        && let ratios @ [_, low, high] = [value, get_number(low), get_number(high)]
        && ratios.iter().all(|ratio| !ratio.is_nan())
    {
        cell.detail = format!("{} to {}", format_decimal(low), format_decimal(high));
        cell.interval_percents =
            Some(ratios.map(|ratio| (50. + 50. * ratio.ln() / MAX_AXIS_RATIO.ln()).clamp(0., 100.)));
    }
    cell
}

impl Grid {
    /// Formats `columns`. Adjacent text columns with the same name are one list of items, and a ratio that is followed by
    /// its `_low` and `_high` columns is one cell.
    pub fn new(columns: &[Column]) -> Self {
        let (mut groups, mut remaining_columns) = (Vec::new(), columns);
        while let [first, other_columns @ ..] = remaining_columns {
            let is_bound = |column: &Column, suffix| column.name.strip_suffix(suffix) == Some(first.name);
            let other_count = match (first.cells, other_columns) {
                (Cells::Text(..), _) => other_columns
                    .iter()
                    .take_while(|column| column.name == first.name && matches!(column.cells, Cells::Text(..)))
                    .count(),
                (Cells::Numbers(MeasureKind::Real, _), [low, high, ..])
                    if is_bound(low, "_low") && is_bound(high, "_high") =>
                {
                    2
                }
                _ => 0,
            };
            groups.extend(remaining_columns.split_off(..=other_count));
        }
        let find_numbers = |name: &str| {
            groups.iter().enumerate().find_map(|(index, group)| match group[0].cells {
                Cells::Numbers(_, numbers) if group[0].name == name => {
                    Some((index, numbers.iter().copied().fold(0., f64::max)))
                }
                _ => None,
            })
        };
        let bar_column =
            BAR_COLUMNS.into_iter().find_map(find_numbers).filter(|_| find_numbers("ratio").is_none());
        let row_count = columns.first().map_or(0, |column| match column.cells {
            Cells::Text(_, codes) => codes.len(),
            Cells::Numbers(_, numbers) => numbers.len(),
        });
        let build_row = |row: usize| {
            let get_max_value =
                |index: usize| bar_column.filter(|column| column.0 == index).map(|column| column.1);
            groups
                .iter()
                .enumerate()
                .map(|(index, group)| build_cell(group, row, get_max_value(index)))
                .collect()
        };
        let build_heading = |group: &&[Column]| Heading {
            name: group[0].name.to_owned(),
            title: format_title(group[0].name),
            is_numeric: matches!(group[0].cells, Cells::Numbers(..)),
        };
        Self {
            headings: groups.iter().map(build_heading).collect(),
            rows: (0..row_count).map(build_row).collect(),
        }
    }

    /// The number of rows.
    pub fn row_count(&self) -> usize {
        self.rows.len()
    }
}
