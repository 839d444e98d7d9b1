//! Number formatting for the report.

use basketry::internal::format_thousands;

pub fn format_count(count: u32) -> String {
    format_thousands(count.into())
}

/// Formats a count from a result's table, in which NaN is missing.
pub fn format_count_cell(count: f64) -> String {
    if count.is_nan() { String::new() } else { format_thousands(count as u128) }
}

pub fn format_len(count: usize) -> String {
    format_thousands(count as u128)
}

/// Rounds ties away from zero, as SAS does. Rust's formatter rounds ties to even.
fn format_fixed(value: f64, precision: usize) -> String {
    let scale = 10f64.powi(precision as i32);
    format!("{:.precision$}", (value * scale).round() / scale)
}

/// Returns the number of decimal places that gives `value` two significant digits.
fn compute_two_digit_precision(value: f64) -> usize {
    (1. - value.log10().floor()) as usize
}

fn format_two_significant_digits(value: f64) -> String {
    format_fixed(value, compute_two_digit_precision(value)).trim_end_matches('0').into()
}

/// Formats `value` with two decimals, or with two significant digits if it is between 0 and 0.1.
pub fn format_decimal(value: f64) -> String {
    match value {
        _ if value.is_nan() => "–".into(),
        f64::INFINITY => "∞".into(),
        _ if value > 0. && value < 0.0995 => format_two_significant_digits(value),
        _ => format_fixed(value, 2),
    }
}

/// Formats `fraction` as a percentage. Only exactly 0 gives `0%`, and only exactly 1 gives `100%`.
pub fn format_percent(fraction: f64) -> String {
    if fraction.is_nan() {
        return "–".into();
    }
    // Saved rules may have any value.
    if fraction <= 0. || fraction > 1. {
        return format!("{:.0}%", 100. * fraction);
    }
    let value = 100. * fraction;
    let distance_to_bound = value.min(100. - value);
    let precision = match distance_to_bound {
        _ if fraction == 1. => 0,
        _ if value < 10. || distance_to_bound < 1. => compute_two_digit_precision(distance_to_bound),
        _ => 0,
    };
    let digits = format_fixed(value, precision);
    format!("{}%", if precision > 0 { digits.trim_end_matches('0').trim_end_matches('.') } else { &digits })
}

/// Formats a p-value with two significant digits.
pub fn format_p_value(p_value: f64) -> String {
    match p_value {
        ..1e-300 => "< 1e-300".into(),
        ..0.001 => format!("{p_value:.1e}"),
        _ => format_decimal(p_value),
    }
}

/// Formats a monetary `value` with thousands separators and two decimals.
pub fn format_money(value: f64) -> String {
    let cents = (value.abs() * 100.).round() as u128;
    format!("{}{}.{:02}", if value < 0. { "−" } else { "" }, format_thousands(cents / 100), cents % 100)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn small_values_have_two_significant_digits() {
        assert_eq!(
            [0.625, 0., 0.05, 0.0131, 0.00123, f64::NAN].map(format_decimal),
            ["0.63", "0.00", "0.05", "0.013", "0.0012", "–"]
        );
    }

    #[test]
    fn percentages_do_not_round_to_0_or_100() {
        let formatted = [0., 0.0001, 0.09, 0.095, 0.2, 0.9999, 1.].map(format_percent);
        assert_eq!(formatted, ["0%", "0.01%", "9%", "9.5%", "20%", "99.99%", "100%"]);
    }
}
