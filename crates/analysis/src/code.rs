//! Formats a request as the command and the Python call that give the same result.

use basketry::options::{Arguments, Arity, Command, Options};
use basketry_io::ReadOptions;
use serde_json::Value;

use crate::option_syntax::{OptionSyntax, quote_for_shell};
use crate::options::iter_option_specs;

fn format_arguments(
    command: Command,
    arguments: &Arguments,
    syntax: OptionSyntax,
) -> Vec<(&'static str, String)> {
    let format_argument = |(name, args): &(&'static str, Vec<_>)| {
        let option =
            iter_option_specs().find(|option| option.name == *name && option.commands.contains(&command))?;
        let text = match option.arity {
            Arity::Toggle if syntax == OptionSyntax::Flags => {
                crate::option_syntax::to_cli_args(option, args).join(" ")
            }
            _ => syntax.format_with_args(option, args),
        };
        Some((*name, text))
    };
    arguments.iter().filter_map(format_argument).collect()
}

/// Formats the shell command that runs `command` on `files`.
pub fn format_command(command: Command, files: &[String], arguments: &Arguments) -> String {
    let files = files.iter().map(|file| {
        quote_for_shell(&if file.starts_with('-') && file != "-" {
            format!("./{file}")
        } else {
            file.clone()
        })
    });
    let flags =
        format_arguments(command, arguments, OptionSyntax::Flags).into_iter().map(|argument| argument.1);
    Vec::from_iter([format!("basketry {command}")].into_iter().chain(files).chain(flags)).join(" ")
}

/// Formats the Python expression that runs `command` on `files`.
pub fn format_python(command: Command, files: &[String], arguments: &Arguments) -> String {
    let is_read_option =
        |name: &str| name != "exclude" && ReadOptions::SPECS.iter().any(|option| option.name == name);
    let (read_keywords, keywords): (Vec<_>, Vec<_>) =
        format_arguments(command, arguments, OptionSyntax::Keywords)
            .into_iter()
            .partition(|argument| is_read_option(argument.0));
    let source = if let [file] = files { Value::from(file.as_str()) } else { Value::from(files) };
    let read_arguments = Vec::from_iter(
        [source.to_string()].into_iter().chain(read_keywords.into_iter().map(|keyword| keyword.1)),
    );
    let keywords = Vec::from_iter(keywords.into_iter().map(|keyword| keyword.1));
    format!("basketry.read({}).{command}({})", read_arguments.join(", "), keywords.join(", "))
}
