//! Message formatting shared by all crates.
//!
//! A message names an option as `⟦top⟧`, or with a value as `⟦top=5⟧`. Each frontend renders that placeholder
//! in its own syntax: `--top 5` in the CLI, and `top=5` in Python.

/// Formats `number` with commas as thousands separators.
pub fn format_thousands(number: u128) -> String {
    match number {
        ..1000 => number.to_string(),
        _ => format!("{},{:03}", format_thousands(number / 1000), number % 1000),
    }
}

/// Formats `count` with the singular or plural of `noun`, such as `1 basket` or `9,835 baskets`.
pub fn pluralize(count: usize, noun: &str) -> String {
    format!("{} {noun}{}", format_thousands(count as u128), if count == 1 { "" } else { "s" })
}

/// Truncates `text` to 60 characters plus an ellipsis, for quoting in a message.
pub fn truncate_text(text: &str) -> String {
    match text.char_indices().nth(60) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

/// Replaces each option placeholder in `message` with `render_option(name, value)`. The placeholder is left
/// unchanged if that returns `None`, as for an item name that contains these brackets.
pub fn render_options(message: &str, render_option: impl Fn(&str, Option<&str>) -> Option<String>) -> String {
    let mut parts = message.split('⟦');
    let mut rendered_message = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let option = part.split_once('⟧').and_then(|(option, suffix)| {
            let (name, value) =
                option.split_once('=').map_or((option, None), |(name, value)| (name, Some(value)));
            Some(render_option(name, value)? + suffix)
        });
        rendered_message += &option.unwrap_or_else(|| format!("⟦{part}"));
    }
    rendered_message
}
