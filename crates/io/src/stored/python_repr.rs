//! Parses the text that Python prints for a collection of items, such as `frozenset({'a', np.str_('b')})`.

use std::str::Chars;

/// An element of a collection.
#[derive(Debug, PartialEq)]
pub struct Element {
    pub text: String,
    /// Whether it is an unquoted integer.
    pub is_integer: bool,
}

/// Returns the elements of a set, list, tuple or NumPy array, or `None` if `cell` is not one.
pub fn parse_collection(cell: &str) -> Option<Vec<Element>> {
    let delimiters = [
        ("frozenset({", "})"),
        ("frozenset([", "])"),
        ("frozenset(", ")"),
        ("{", "}"),
        ("[", "]"),
        ("(", ")"),
    ];
    let mut remainder =
        delimiters.into_iter().find_map(|(open, close)| cell.trim().strip_circumfix(open, close))?;
    let mut elements = Vec::new();
    loop {
        // NumPy separates the elements of an array with whitespace only.
        remainder = remainder.trim_start_matches(is_separator);
        if remainder.is_empty() {
            return Some(elements);
        }
        let (element, suffix) = parse_element(remainder)?;
        elements.push(element);
        remainder = Some(suffix).filter(|suffix| suffix.is_empty() || suffix.starts_with(is_separator))?;
    }
}

fn is_separator(character: char) -> bool {
    character == ',' || character.is_whitespace()
}

/// Returns the first element of `text`, and the text after it.
fn parse_element(text: &str) -> Option<(Element, &str)> {
    if let Some(call) = text.strip_prefix("np.") {
        let (element, suffix) = parse_literal(call.split_once('(')?.1)?;
        return Some((element, suffix.strip_prefix(')')?));
    }
    parse_literal(text)
}

fn parse_literal(text: &str) -> Option<(Element, &str)> {
    let mut characters = text.trim_prefix('u').chars();
    let Some(quote) = characters.next().filter(|quote| matches!(quote, '\'' | '"')) else {
        let end = text.find(|character| is_separator(character) || character == ')').unwrap_or(text.len());
        // An integral float is the same item as the integer, as in a column of baskets.
        let (number, suffix) = (text[..end].trim_suffix(".0"), &text[end..]);
        number.parse::<f64>().ok()?;
        return Some((
            Element { text: number.to_owned(), is_integer: number.parse::<i64>().is_ok() },
            suffix,
        ));
    };
    let mut text = String::new();
    loop {
        match characters.next()? {
            '\\' => text.push(parse_escape(&mut characters)?),
            character if character == quote => break,
            character => text.push(character),
        }
    }
    Some((Element { text, is_integer: false }, characters.as_str()))
}

/// Parses the escape sequence after a backslash.
fn parse_escape(characters: &mut Chars) -> Option<char> {
    let digit_count = match characters.next()? {
        'x' => 2,
        'u' => 4,
        'U' => 8,
        'n' => return Some('\n'),
        'r' => return Some('\r'),
        't' => return Some('\t'),
        character => return Some(character),
    };
    char::from_u32(u32::from_str_radix(&String::from_iter(characters.take(digit_count)), 16).ok()?)
}
