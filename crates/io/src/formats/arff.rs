//! Reader for Weka's ARFF format, dense or sparse.

use std::borrow::Cow;

use basketry::internal::{check_limit, pluralize, truncate_text};
use basketry::{Error, Result};

use super::blocks::{BlockReader, find_last_line_end};
use crate::columns::{Columns, MAX_COLUMNS, Projection, Sample, Source, UnpivotSpec, gather_blocks};
use crate::diagnostic;
use crate::values::indicator::parse_indicator;

pub struct ArffSource {
    blocks: BlockReader,
    names: Vec<String>,
    /// Value of each attribute that a sparse row omits: its first nominal value, or 0.
    defaults: Vec<String>,
}

#[derive(Debug, PartialEq)]
enum Token<'a> {
    Open,
    Close,
    /// An unquoted `?` is missing, and becomes an empty string.
    Value(Cow<'a, str>),
}

/// Splits `line` as Weka does: at commas and whitespace outside quotes, up to any `%` comment.
fn split_tokens(line: &str) -> Result<Vec<Token<'_>>> {
    let is_separator = |character: char| character == ',' || character <= ' ';
    let (mut tokens, mut remainder) = (Vec::new(), line);
    loop {
        remainder = remainder.trim_start_matches(is_separator);
        let (token, len) = match remainder.chars().next() {
            None | Some('%') => return Ok(tokens),
            Some('{') => (Token::Open, 1),
            Some('}') => (Token::Close, 1),
            Some(quote @ ('\'' | '"')) => {
                let (text, len) = unquote_text(remainder, quote).ok_or_else(|| {
                    Error::data(format!("the quoted value {} has no closing quote", truncate_text(remainder)))
                })?;
                (Token::Value(text.into()), len)
            }
            Some(_) => {
                let len = remainder.find(|character| is_separator(character) || "{}%".contains(character));
                let word = &remainder[..len.unwrap_or(remainder.len())];
                (Token::Value(if word == "?" { "" } else { word }.into()), word.len())
            }
        };
        tokens.push(token);
        remainder = &remainder[len..];
    }
}

/// Returns the unescaped value that `text` starts with, and its length with the quotes.
fn unquote_text(text: &str, quote: char) -> Option<(String, usize)> {
    let (mut value, mut characters) = (String::new(), text.char_indices().skip(1));
    loop {
        value.push(match characters.next()? {
            (offset, character) if character == quote => return Some((value, offset + 1)),
            (_, '\\') => match characters.next()?.1 {
                'n' => '\n',
                'r' => '\r',
                't' => '\t',
                character => character,
            },
            (_, character) => character,
        });
    }
}

pub fn is_arff(text: &str) -> bool {
    let mut lines = text.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('%'));
    lines.next().is_some_and(|line| strip_keyword(line, "@relation").is_some())
}

fn strip_keyword<'a>(line: &'a str, keyword: &str) -> Option<&'a str> {
    let (prefix, remainder) = line.split_at_checked(keyword.len())?;
    prefix.eq_ignore_ascii_case(keyword).then_some(remainder)
}

/// Returns the name and the default value of an attribute.
fn parse_attribute(declaration: &str) -> Result<(String, String)> {
    use Token::*;
    match &split_tokens(declaration)?[..] {
        // An attribute with a single nominal value encodes an item, so it defaults to absent.
        [Value(name), Open, Value(_), Close] => Ok((name.to_string(), String::new())),
        [Value(name), Open, Value(first_value), ..] => Ok((name.to_string(), first_value.to_string())),
        [Value(name), ..] => Ok((name.to_string(), "0".to_owned())),
        _ => Err(Error::data(format!("the @attribute '{}' has no name", truncate_text(declaration.trim())))),
    }
}

impl ArffSource {
    pub fn open(mut blocks: BlockReader) -> Result<Self> {
        let (mut attributes, mut has_data) = (Vec::new(), false);
        blocks.consume_lines_while(|line| {
            attributes.extend(strip_keyword(line, "@attribute").filter(|_| !has_data).map(parse_attribute));
            let is_header_line = !has_data && attributes.len() <= MAX_COLUMNS;
            has_data |= strip_keyword(line, "@data").is_some();
            is_header_line
        })?;
        check_limit("columns", attributes.len(), MAX_COLUMNS)?;
        let (names, defaults): (Vec<_>, _) = attributes.into_iter().collect::<Result<_>>()?;
        if names.is_empty() {
            return Err(Error::data("cannot be read as ARFF: it has no @attribute lines"));
        }
        Ok(Self { blocks, names, defaults })
    }
}

struct Instance<'a> {
    line_number: u64,
    /// The values that the row lists, with their ascending attribute indices.
    entries: Vec<(usize, Cow<'a, str>)>,
    has_weight: bool,
}

impl<'a> Instance<'a> {
    fn into_cells(self, defaults: &'a [String]) -> Vec<Cow<'a, str>> {
        let mut cells = Vec::from_iter(defaults.iter().map(Cow::from));
        self.entries.into_iter().for_each(|(index, value)| cells[index] = value);
        cells
    }
}

/// Returns the entries of a row that has no weight.
fn collect_entries<'a>(tokens: Vec<Token<'a>>, attribute_count: usize) -> Result<Vec<(usize, Cow<'a, str>)>> {
    let is_sparse = tokens.first() == Some(&Token::Open) && tokens.last() == Some(&Token::Close);
    let value_count = tokens.len() - 2 * usize::from(is_sparse);
    let to_value = |token| match token {
        Token::Value(value) => Ok(value),
        _ => Err(Error::data("a brace must enclose a sparse row or a weight, or be in quotes")),
    };
    let values = tokens
        .into_iter()
        .skip(is_sparse.into())
        .take(value_count)
        .map(to_value)
        .collect::<Result<Vec<_>>>()?;
    if !is_sparse && values.len() != attribute_count {
        let actual_values = pluralize(values.len(), "value");
        return Err(Error::data(format!(
            "the row has {actual_values}, expected {attribute_count}. A value with a space or a % must be in quotes"
        )));
    } else if !is_sparse {
        return Ok(values.into_iter().enumerate().collect());
    }
    let parse_entry = |entry: &[Cow<'a, str>]| match entry {
        [index, value]
            if let Ok(index) = index.parse::<usize>()
                && index < attribute_count =>
        {
            Ok((index, value.clone()))
        }
        _ => Err(Error::data(format!(
            "invalid sparse ARFF entry '{}': expected '<attribute index> <value>'",
            truncate_text(&entry.join(" "))
        ))),
    };
    let mut entries = values.chunks(2).map(parse_entry).collect::<Result<Vec<_>>>()?;
    entries.sort_by_key(|entry| entry.0);
    Ok(entries)
}

fn parse_instances<'a>(
    text: &'a str,
    first_line: u64,
    defaults: &'a [String],
) -> impl Iterator<Item = Result<Instance<'a>>> {
    text.lines().zip(first_line..).filter_map(move |(line, line_number)| {
        let parse_line = || {
            let mut tokens = split_tokens(line)?;
            let has_weight = matches!(tokens[..], [_, .., Token::Open, Token::Value(_), Token::Close]);
            tokens.truncate(tokens.len() - 3 * usize::from(has_weight));
            let entries =
                (!tokens.is_empty()).then(|| collect_entries(tokens, defaults.len())).transpose()?;
            Ok(entries.map(|entries| Instance { line_number, entries, has_weight }))
        };
        parse_line()
            .map_err(|error: Error| error.with_context(format_args!("line {line_number}")))
            .transpose()
    })
}

impl Source for ArffSource {
    fn read_sample(&mut self) -> Result<Sample> {
        let (mut sample, mut has_weights) = (Sample::new("ARFF", "line"), false);
        (sample.header, sample.has_variable_encoding) = (Some(self.names.clone()), true);
        for instance in parse_instances(self.blocks.peek_lines(), self.blocks.line_number(), &self.defaults) {
            let instance = instance?;
            has_weights |= instance.has_weight;
            sample.push_row(instance.line_number, &instance.into_cells(&self.defaults));
            if sample.is_full() {
                break;
            }
        }
        sample.notes.extend(has_weights.then(|| {
            diagnostic!("instance_weights_ignored", "Counted each row once, whatever its instance weight")
        }));
        Ok(sample)
    }

    fn read_columns(&mut self, projection: &Projection) -> Result<Columns> {
        let defaults = &self.defaults;
        let are_defaults_absent = match &projection.unpivot {
            Some(UnpivotSpec::Indicators(columns)) => {
                columns.iter().all(|&index| parse_indicator(&defaults[index]) == Some(false))
            }
            unpivot => unpivot.is_none(),
        };
        gather_blocks(projection, self.blocks.split_blocks(find_last_line_end), |block, collector| {
            for instance in parse_instances(block.as_text()?, block.first_line, defaults) {
                let instance = instance?;
                if are_defaults_absent {
                    collector.push_sparse_row(instance.line_number, &instance.entries, |index| {
                        defaults.get(index).map_or("", String::as_str)
                    });
                } else {
                    collector.push_row(instance.line_number, &instance.into_cells(defaults), &[])?;
                }
            }
            Ok(())
        })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn quote_value(value: &str) -> String {
        format!(
            "'{}'",
            value.replace('\\', "\\\\").replace('\'', "\\'").replace('\n', "\\n").replace('\r', "\\r")
        )
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(3), failure_persistence: None, ..Default::default() })]

        #[test]
        fn quoted_values_round_trip(
            values in prop::collection::vec("[a-c'\"\\\\%,{}? \n\té]{0,6}", 1..5),
            is_sparse: bool,
            suffix in prop::sample::select(&["", ", {2.5}", " % it's"][..]),
        ) {
            let format_entry = |(index, value): (usize, &String)| match is_sparse {
                true => format!("{index} {}", quote_value(value)),
                false => quote_value(value),
            };
            let row = Vec::from_iter(values.iter().enumerate().map(format_entry)).join(",");
            let line = if is_sparse { format!("{{{row}}}{suffix}") } else { row + suffix };
            let defaults = vec![String::new(); values.len()];
            prop_assert_eq!(parse_instances(&line, 1, &defaults).next().unwrap().unwrap().into_cells(&defaults), values);
        }

        #[test]
        fn arbitrary_row_is_rejected_or_has_valid_indices(text in "[0-2a'\"\\\\%,{}? \né]{0,20}") {
            let defaults = vec![String::new(); 2];
            prop_assert!(parse_instances(&text, 1, &defaults).flatten().all(|instance| instance.entries.iter().all(|entry| entry.0 < 2)));
        }
    }
}
