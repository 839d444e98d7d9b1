//! Evaluates `where` conditions, once for each distinct value of a column.

use std::cmp::Ordering;

use basketry::internal::{format_name_hint, to_normalized_key, truncate_text};
use basketry::{Error, Result};
use jiff::civil::DateTime;

use crate::columns::ColumnParser;
use crate::values::{dates, numbers};
use crate::{Comparison, Condition, DateOrder, Diagnostic, diagnostic, message};

/// Whether `text` is a number whose value identifies it. `007` and a long id are compared as text.
fn parse_comparable_number(text: &str) -> Option<f64> {
    let is_zero_padded = text.starts_with('0') && text.len() > 1 && !text.starts_with("0.");
    numbers::parse_number(text.trim(), '.').filter(|number| !is_zero_padded && number.abs() < 2f64.powi(53))
}

/// Returns whether each distinct value of the column satisfies `condition`.
pub fn evaluate_condition(
    parser: &ColumnParser,
    condition: &Condition,
    date_order: Option<DateOrder>,
) -> Result<Vec<bool>> {
    fn compare_values<T: PartialOrd>(cells: Vec<Option<T>>, operand: T) -> Vec<Option<Ordering>> {
        cells.into_iter().map(|cell| cell?.partial_cmp(&operand)).collect()
    }
    let Condition { comparison, value, .. } = condition;
    let is_equality = matches!(comparison, Comparison::Equal | Comparison::NotEqual);
    let orderings =
        if let Some(datetime) = dates::parse_datetime(value, true).filter(|_| condition.has_date_value()) {
            // If `value` has no time of day, compare dates only.
            let truncate_time = |cell: DateTime| if value.contains(':') { cell } else { cell.start_of_day() };
            let cells = parser.parse_datetimes(date_order)?.into_iter().map(|cell| cell.map(truncate_time));
            compare_values(cells.collect(), datetime)
        } else if let Some(time) = dates::parse_time_literal(value)
            && let times = parser.parse_times_of_day()
            && (times.is_ok() || !is_equality)
        {
            compare_values(times?, time)
        } else if let Some(number) = numbers::parse_number(value, '.').filter(|_| !is_equality) {
            compare_values(parser.parse_numbers()?, number)
        } else {
            let (key, number) = (to_normalized_key(value), parse_comparable_number(value));
            let is_equal = |cell: &str| {
                to_normalized_key(cell) == key || number.is_some() && parse_comparable_number(cell) == number
            };
            parser.column.values.iter().map(|cell| is_equal(cell).then_some(Ordering::Equal)).collect()
        };
    Ok(orderings.into_iter().map(|ordering| comparison.is_satisfied_by(ordering)).collect())
}

/// Returns whether each of `row_count` rows satisfies the `conditions` of `option`. Equalities on one column are alternatives,
/// and everything else is a conjunction. It is an error if no row does because a condition matches nothing.
pub fn compute_row_mask(
    option: &str,
    conditions: &[(ColumnParser, &Condition)],
    row_count: usize,
    date_order: Option<DateOrder>,
    notes: &mut Vec<Diagnostic>,
) -> Result<Vec<bool>> {
    let (mut clauses, mut unmatched_condition) = (Vec::<(&ColumnParser, bool, Vec<bool>)>::new(), None);
    for (parser, condition) in conditions {
        let matches = evaluate_condition(parser, condition, date_order)?;
        if !matches.contains(&true) {
            unmatched_condition.get_or_insert((&parser.column.values, condition));
        }
        let is_equality = condition.comparison == Comparison::Equal;
        match clauses
            .iter_mut()
            .find(|clause| is_equality && clause.1 && std::ptr::eq(clause.0.column, parser.column))
        {
            Some((.., alternatives)) => alternatives.iter_mut().zip(matches).for_each(|(a, b)| *a |= b),
            None => clauses.push((parser, is_equality, matches)),
        }
    }
    let mut row_mask = vec![true; row_count];
    for (parser, _, matches) in clauses {
        row_mask
            .iter_mut()
            .zip(&*parser.column.codes)
            .for_each(|(is_match, &code)| *is_match &= matches[code as usize]);
    }
    if let Some((values, condition)) = unmatched_condition {
        let problem = message!(
            "no row meets ⟦{option}={condition}⟧: '{column}' has values such as '{example}'{hint}",
            option = message!(option),
            condition = condition.to_string(),
            column = &condition.column,
            example = truncate_text(values.iter().next().unwrap_or_default()),
            hint = format_name_hint(&condition.value, values.iter())
        );
        if !row_mask.contains(&true) {
            return Err(Error::data(problem.render("basket")));
        }
        notes.push(diagnostic!("condition_unmatched", "Note that {problem}", problem));
    }
    Ok(row_mask)
}
