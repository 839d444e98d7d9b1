//! Generates `docs/reference.md` from the option table, and checks that the committed page is current.

use std::fmt::Write;
use std::path::Path;

use basketry::Measure;
use basketry::options::{Arity, Availability, Command, OptionSpec, ValueType};
use basketry_analysis::frontend::{DataSource, Inputs, OptionSyntax, Request, Response, iter_option_specs};

use crate::arguments::{build_cli, extract_arguments};

const INTRODUCTION: &str = "# Reference

This page is generated from the option table: run `UPDATE_REFERENCE=1 cargo test -p basketry-cli` after changing an option.
A Python keyword is the flag with underscores, and a trailing one in `from_` and `with_`. The [glossary](glossary.md) defines the terms.
";

/// Invocations whose output columns are listed. Each reads `examples/shop.csv`.
const COLUMN_EXAMPLES: &[&str] = &[
    "rules",
    "rules --min-support 50 --max-length 3 --max-rhs 2",
    "rules --catalog examples/products.csv --price price --by date:year --max-length 2",
    "itemsets --min-support 50 --max-length 3",
    "pairs",
    "pairs --unordered",
    "measure --lhs 1018 --rhs 1019",
    "measure --lhs 1018 --rhs 1019 --show-baskets",
    "measure --rules tests/fixtures/saved/customers_value.csv",
    "companions",
    "companions --joined",
    "recommend --from examples/shop.csv",
    "recommend --rules tests/fixtures/saved/customers_value.csv",
    "recommend --next-basket",
    "recommend --next-basket --evaluate",
    "items --price price",
    "items --by date:weekend",
    "bundles --price price",
    "switching --catalog examples/products.csv --within category",
    "compare --by date:weekend",
    "next",
];

fn format_code_list<T: std::fmt::Display>(names: impl IntoIterator<Item = T>) -> String {
    Vec::from_iter(names.into_iter().map(|name| format!("`{name}`"))).join(", ")
}

/// Converts the option names that `help` has in backticks to flags.
fn format_help(help: &str) -> String {
    let format_part = |(part_index, part): (usize, &str)| {
        let option = iter_option_specs().find(|option| part_index % 2 == 1 && option.name == part);
        option.map_or(part.replace('*', "\\*"), |option| OptionSyntax::Flags.format_name(option))
    };
    Vec::from_iter(help.split('`').enumerate().map(format_part)).join("`").replace('|', "\\|")
}

fn format_option_row(option: &OptionSpec) -> String {
    let flag = OptionSyntax::Flags.format_name(option);
    let mut flags = Vec::from_iter(option.short_flag.map(|letter| format!("-{letter}")));
    match option.arity {
        Arity::Switch => flags.push(flag),
        Arity::Toggle => flags.extend([flag.clone(), flag.replacen("--", "--no-", 1)]),
        Arity::Single | Arity::Multiple => flags.push(format!("{flag} {}", option.value_name)),
    }
    let defaults = (option.default)();
    let has_default = !defaults.is_empty() && option.value_type != ValueType::Bool && !option.is_required;
    let sentences = [
        Some(format_help(option.help)),
        match option.value_type {
            ValueType::Choice(choices) if choices.len() < Measure::DEFINITIONS.len() => {
                Some(format!("One of {}", format_code_list(choices)))
            }
            _ => None,
        },
        has_default
            .then(|| format!("Default: {}", format_code_list(defaults.iter().map(|value| value.display())))),
        (option.arity == Arity::Multiple).then(|| "Repeatable".to_owned()),
        option.is_required.then(|| "Required".to_owned()),
    ];
    let commands =
        if option.commands == Command::ALL { "all".to_owned() } else { format_code_list(option.commands) };
    let frontends = match option.availability {
        Availability::CliOnly => "",
        Availability::Python => "Python",
        Availability::Cluster => "Python, Spark",
    };
    let description = Vec::from_iter(sentences.into_iter().flatten()).join(". ");
    format!("| {} | {description} | {commands} | {frontends} |\n", format_code_list(flags))
}

fn list_output_columns(invocation: &str) -> basketry::Result<Vec<String>> {
    let args = ["basketry"].into_iter().chain(invocation.split(' ')).chain(["examples/shop.csv"]);
    let args = Vec::from_iter(args.into_iter().map(std::ffi::OsString::from));
    let (command, matches) = build_cli(Some(&args)).get_matches_from(&args).remove_subcommand().unwrap();
    let command = command.parse()?;
    let (files, arguments) = extract_arguments(command, &matches);
    let request = Request::new(command, &arguments, &Default::default())?;
    let inputs = Inputs { data: Some(DataSource::Files(&files)), ..Inputs::default() };
    let Response::Table(outcome) = request.execute(inputs)? else { panic!("{invocation} has no table") };
    Ok(outcome.to_table().fields.into_iter().map(|field| field.name).collect())
}

fn render_reference() -> Result<String, Box<dyn std::error::Error>> {
    let mut page = format!("{INTRODUCTION}\n## Commands\n\n| Command | Result |\n|---|---|\n");
    for command in Command::ALL {
        writeln!(page, "| `basketry {command} FILE…` | {} |", format_help(command.help()))?;
    }
    page += "| `basketry ui [FILE…]` | The [app](app.md) |\n\n## Options\n";
    let mut headings = Vec::new();
    for heading in iter_option_specs().map(|option| option.heading) {
        if !headings.contains(&heading) {
            headings.push(heading);
            let title = if heading == "Options" { "Search" } else { heading };
            writeln!(
                page,
                "\n### {title}\n\n| Flag | Description | Commands | Also in |\n|---|---|---|---|"
            )?;
            page.extend(
                iter_option_specs().filter(|option| option.heading == heading).map(format_option_row),
            );
        }
    }
    page += "\n## Columns\n\nThe default columns for `examples/shop.csv`, which has customers.\n\n| Arguments | Columns |\n|---|---|\n";
    for invocation in COLUMN_EXAMPLES {
        let arguments = invocation.replace("tests/fixtures/saved/customers_value.csv", "SAVED");
        writeln!(page, "| `{arguments}` | {} |", format_code_list(list_output_columns(invocation)?))?;
    }
    page += "\n## Measures\n\n`--columns` and `--sort` take these, for a rule X → Y. [Measures](measures.md) has the formulas.\n\n| Column | Definition |\n|---|---|\n";
    for (name, definition) in Measure::DEFINITIONS {
        writeln!(page, "| `{name}` | {} |", definition.trim_end_matches('.'))?;
    }
    Ok(page + "| `lhs1_lift`, `lhs2_lift` … | The lift of one antecedent item alone |\n")
}

#[test]
fn reference_page_matches_option_table() {
    std::env::set_current_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")).unwrap();
    let expected = render_reference().unwrap();
    if std::env::var_os("UPDATE_REFERENCE").is_some() {
        std::fs::write("docs/reference.md", &expected).unwrap();
    }
    assert!(
        std::fs::read_to_string("docs/reference.md").unwrap() == expected,
        "docs/reference.md is stale: run UPDATE_REFERENCE=1 cargo test -p basketry-cli"
    );
}
