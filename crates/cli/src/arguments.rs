//! The clap command-line definition, generated from the option specs.

use std::ffi::OsString;
use std::path::PathBuf;

use basketry::options::{Arguments, Arity, Command, OptionSpec, Options, ValueType};
use basketry_analysis::ReadOptions;
use basketry_analysis::frontend::{OptionSyntax, iter_option_specs, render_help};
use clap::builder::PossibleValuesParser;
use clap::parser::ValueSource;
use clap::{Arg, ArgAction, ArgMatches, Command as ClapCommand, ValueHint, value_parser};

use crate::examples;

const FILES_ARG_ID: &str = "files";
/// Options under this heading are global: they may also precede the subcommand.
const GLOBAL_HEADING: &str = "Running";

/// Without `args`, the definition is for documentation. With them, it is for parsing: a subcommand that they name also
/// has other commands' options, so that validation can explain the rejection, and the others have none, to start sooner.
pub fn build_cli(args: Option<&[OsString]>) -> ClapCommand {
    let build_listed_subcommand = |&command: &Command| match args {
        Some(args) if !args.iter().any(|arg| arg == command.keyword()) => ClapCommand::new(command.keyword()),
        _ => build_subcommand(command, args.is_some()),
    };
    let shell_arg = Arg::new("shell")
        .value_name("SHELL")
        .required(true)
        .value_parser(value_parser!(clap_complete::Shell));
    ClapCommand::new("basketry")
        .version(env!("CARGO_PKG_VERSION"))
        .about("Market basket analysis: association rules that are exact, few enough to read, and not noise")
        .help_template(format!(
            "{{about-with-newline}}\n{{usage-heading}} {{usage}}\n\n{}\nOptions:\n{{options}}{{after-help}}",
            format_command_list()
        ))
        .after_help(examples::GENERAL_EXAMPLES)
        .max_term_width(110)
        .subcommand_required(true)
        .arg_required_else_help(true)
        .args(
            iter_option_specs()
                .filter(|option| option.heading == GLOBAL_HEADING)
                .flat_map(build_flags)
                .map(|flag| flag.global(true).display_order(usize::MAX)),
        )
        .subcommands(Command::ALL.iter().map(build_listed_subcommand))
        .subcommand(build_app_subcommand())
        .subcommand(ClapCommand::new("completions").about("Print a shell's completion script").arg(shell_arg))
        .subcommand(ClapCommand::new("man").about("Print the manual page"))
}

/// Lists the commands under the user's job, which clap cannot do.
fn format_command_list() -> String {
    let mut text = String::new();
    for (heading, entries) in examples::COMMAND_GROUPS {
        text += &format!("{heading}:\n");
        text.extend(entries.iter().map(|(name, description)| format!("  {name:<12} {description}\n")));
        text += "\n";
    }
    text.trim_end().to_owned() + "\n"
}

fn build_files_arg() -> Arg {
    Arg::new(FILES_ARG_ID)
        .value_name("FILE")
        .help("Delimited text (.gz and .zst too, - for standard input), a workbook, Parquet, Arrow, JSON, ARFF, SAS, or a zip of one file. Several files read as one")
        .num_args(1..)
        .action(ArgAction::Append)
        .value_parser(value_parser!(PathBuf))
}

fn build_app_subcommand() -> ClapCommand {
    let input_options = ReadOptions::SPECS.iter().filter(|option| option.commands.contains(&Command::Rules));
    ClapCommand::new("ui")
        .about("Explore files in the browser, with no flags to learn")
        .after_help(examples::APP_EXAMPLES)
        .arg(build_files_arg())
        .arg(
            Arg::new("port")
                .long("port")
                .value_name("N")
                .value_parser(value_parser!(u16))
                .help("The port, or 0 for a free one [default: 8642, if it is free]"),
        )
        .arg(
            Arg::new("host")
                .long("host")
                .value_name("ADDRESS")
                .help("The address to listen on, such as 0.0.0.0 in a container [default: 127.0.0.1]"),
        )
        .arg(
            Arg::new("no-open")
                .long("no-open")
                .action(ArgAction::SetTrue)
                .help("Print the address without opening a browser"),
        )
        .args(input_options.flat_map(build_flags))
}

fn build_subcommand(command: Command, is_lenient: bool) -> ClapCommand {
    let files_arg = build_files_arg();
    let files_arg = if command == Command::Recommend {
        files_arg.required_unless_present_any(["with", "evaluate", "next_basket"]).conflicts_with("with")
    } else {
        files_arg.required(true)
    };
    let options = list_unique_options(command).filter(|option| option.heading != GLOBAL_HEADING);
    let is_supported = |option: &OptionSpec| option.commands.contains(&command);
    ClapCommand::new(command.keyword())
        .about(render_help(command.help(), OptionSyntax::Flags))
        .after_help(examples::get_examples(command))
        .arg(files_arg)
        .args(options.filter(|option| is_lenient || is_supported(option)).flat_map(|option| {
            build_flags(option).map(move |flag| {
                flag.hide(!is_supported(option)).required(option.is_required && is_supported(option))
            })
        }))
}

/// Lists one spec per option name, preferring the spec that `command` accepts.
fn list_unique_options(command: Command) -> impl Iterator<Item = &'static OptionSpec> {
    let (mut options, other_options): (Vec<&OptionSpec>, Vec<_>) =
        iter_option_specs().partition(|option| option.commands.contains(&command));
    for other_option in other_options {
        if options.iter().all(|option| option.name != other_option.name) {
            options.push(other_option);
        }
    }
    options.into_iter()
}

fn format_negated_name(option: &OptionSpec) -> String {
    format!("no-{}", option.name.replace('_', "-"))
}

/// Builds the flag for `option` and, for a toggle, its `--no-` flag.
fn build_flags(option: &'static OptionSpec) -> impl Iterator<Item = Arg> {
    let mut help = render_help(option.help, OptionSyntax::Flags);
    let flag = Arg::new(option.name)
        .long(option.name.replace('_', "-"))
        .short(option.short_flag)
        .help_heading(option.heading);
    let flag = match option.arity {
        Arity::Switch | Arity::Toggle => flag.action(ArgAction::SetTrue),
        Arity::Single | Arity::Multiple => {
            match (option.value_type, option.arity) {
                (ValueType::List(keywords), _) => help += &format!(": {}", keywords.join(", ")),
                (_, Arity::Multiple) => help += "; repeatable",
                _ => {}
            }
            help.extend(
                (option.default)()
                    .iter()
                    .filter(|_| !option.is_required)
                    .map(|arg| format!(" [default: {}]", arg.display())),
            );
            let flag = flag.value_name(option.value_name).allow_negative_numbers(true);
            let flag =
                flag.action(if option.arity == Arity::Single { ArgAction::Set } else { ArgAction::Append });
            match option.value_type {
                ValueType::Choice(keywords) => {
                    flag.value_parser(UnvalidatedChoiceParser(PossibleValuesParser::new(keywords)))
                }
                ValueType::Path | ValueType::Table => {
                    flag.value_parser(value_parser!(OsString)).value_hint(ValueHint::FilePath)
                }
                _ => flag.value_parser(value_parser!(OsString)),
            }
        }
    };
    let negated_flag = (option.arity == Arity::Toggle).then(|| {
        let negated_flag = Arg::new(format_negated_name(option))
            .long(format_negated_name(option))
            .action(ArgAction::SetTrue);
        negated_flag.help(option.negation_help).help_heading(option.heading).conflicts_with(option.name)
    });
    [flag.help(help)].into_iter().chain(negated_flag)
}

/// Lists the possible values for help and completions, but leaves validation to the option's parser.
#[derive(Clone)]
struct UnvalidatedChoiceParser(PossibleValuesParser);

impl clap::builder::TypedValueParser for UnvalidatedChoiceParser {
    type Value = OsString;

    fn parse_ref(
        &self,
        _: &ClapCommand,
        _: Option<&Arg>,
        arg: &std::ffi::OsStr,
    ) -> Result<OsString, clap::Error> {
        Ok(arg.to_owned())
    }

    fn possible_values(&self) -> Option<Box<dyn Iterator<Item = clap::builder::PossibleValue> + '_>> {
        self.0.possible_values()
    }
}

/// Extracts the input files and the explicitly supplied options from `matches`.
pub fn extract_arguments(command: Command, matches: &ArgMatches) -> (Vec<PathBuf>, Arguments) {
    let is_present = |id: &str| {
        matches.try_contains_id(id).is_ok() && matches.value_source(id) == Some(ValueSource::CommandLine)
    };
    let get_args = |option: &OptionSpec| match option.arity {
        Arity::Toggle if is_present(&format_negated_name(option)) => Some(vec!["false".into()]),
        _ if !is_present(option.name) => None,
        Arity::Switch | Arity::Toggle => Some(vec!["true".into()]),
        Arity::Single | Arity::Multiple => {
            Some(matches.get_many::<OsString>(option.name)?.cloned().collect())
        }
    };
    let files = matches.get_many::<PathBuf>(FILES_ARG_ID).unwrap_or_default().cloned().collect();
    (
        files,
        list_unique_options(command).filter_map(|option| Some((option.name, get_args(option)?))).collect(),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn help_lists_each_subcommand_once() {
        let cli = build_cli(None);
        let mut expected = Vec::from_iter(cli.get_subcommands().map(ClapCommand::get_name));
        let mut actual =
            Vec::from_iter(examples::COMMAND_GROUPS.iter().flat_map(|group| group.1).map(|entry| entry.0));
        expected.sort_unstable();
        actual.sort_unstable();
        assert_eq!(actual, expected);
    }
}
