//! Formatting of options in CLI or Python syntax.

use std::ffi::OsString;

use basketry::internal::render_options;
use basketry::options::{Arity, OptionSpec, ValueType};
use serde_json::Value;

/// The syntax in which a frontend writes options.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OptionSyntax {
    /// `--min-support 4`
    Flags,
    /// `min_support=4`
    Keywords,
}

impl OptionSyntax {
    /// Formats the name of `option`, without a value.
    pub fn format_name(self, option: &OptionSpec) -> String {
        match self {
            Self::Flags => format!("--{}", option.name.replace('_', "-")),
            // `with` and `from` are reserved words in Python.
            Self::Keywords if matches!(option.name, "with" | "from") => format!("{}_", option.name),
            Self::Keywords => option.name.to_owned(),
        }
    }

    /// Formats `option` with `value`, quoted as a user would type it.
    pub fn format_with_value(self, option: &OptionSpec, value: &str) -> String {
        let is_number = option.value_type != ValueType::Name && value.parse::<f64>().is_ok();
        match self {
            // Sheet names often contain spaces, so always quote them for consistency.
            Self::Flags => {
                let quoted_value =
                    if option.name == "sheet" { add_quotes(value) } else { quote_for_shell(value) };
                to_cli_args(option, &[quoted_value.into()]).join(" ")
            }
            Self::Keywords if option.value_type == ValueType::Bool => {
                format!("{}={}", self.format_name(option), if value == "false" { "False" } else { "True" })
            }
            Self::Keywords if is_number => format!("{}={value}", self.format_name(option)),
            Self::Keywords => format!("{}={}", self.format_name(option), Value::from(value)),
        }
    }

    /// Formats `option` with all of its `args`.
    pub(crate) fn format_with_args(self, option: &OptionSpec, args: &[OsString]) -> String {
        let settings = args.iter().map(|arg| self.format_with_value(option, &arg.to_string_lossy()));
        match self {
            Self::Keywords if args.len() > 1 => {
                format!("{}={}", self.format_name(option), to_keyword_value(option, args))
            }
            _ => Vec::from_iter(settings).join(" "),
        }
    }

    /// Renders the placeholders in `message` that name an option in `option_specs`.
    pub(crate) fn render_message<'a>(
        self,
        message: &str,
        option_specs: impl Iterator<Item = &'a OptionSpec> + Clone,
    ) -> String {
        render_options(message, |name, value| {
            let option = option_specs.clone().find(|option| option.name == name)?;
            Some(
                value.map_or_else(|| self.format_name(option), |value| self.format_with_value(option, value)),
            )
        })
    }
}

fn add_quotes(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}

/// Quotes `text` unless a shell would take it literally.
pub fn quote_for_shell(text: &str) -> String {
    let is_literal = !text.is_empty()
        && text.chars().all(|character| character.is_alphanumeric() || "_-.,:=%/".contains(character));
    if is_literal { text.to_owned() } else { add_quotes(text) }
}

/// Returns the CLI arguments that set `option` to `args`.
pub fn to_cli_args(option: &OptionSpec, args: &[OsString]) -> Vec<String> {
    let flag = OptionSyntax::Flags.format_name(option);
    let format_flag_with_value = |arg: &OsString| match arg.to_string_lossy() {
        // Join with `=`, because a separate argument that starts with `-` would be parsed as a flag.
        arg if arg.starts_with('-') => vec![format!("{flag}={arg}")],
        arg => vec![flag.clone(), arg.into_owned()],
    };
    match option.arity {
        Arity::Toggle if args == ["false"] => vec![flag.replacen("--", "--no-", 1)],
        Arity::Switch | Arity::Toggle => vec![flag],
        Arity::Single | Arity::Multiple => args.iter().flat_map(format_flag_with_value).collect(),
    }
}

/// Converts `args` to the JSON value of the Python keyword argument for `option`.
pub fn to_keyword_value(option: &OptionSpec, args: &[OsString]) -> Value {
    let mut values = args.iter().map(|arg| arg.to_string_lossy()).map(|arg| match option.value_type {
        ValueType::Bool | ValueType::Count | ValueType::Real => arg.parse().unwrap_or(Value::Null),
        _ => Value::from(arg),
    });
    if option.arity == Arity::Multiple {
        values.collect()
    } else {
        values.next().unwrap_or(Value::Bool(true))
    }
}
