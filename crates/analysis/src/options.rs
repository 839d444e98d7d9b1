//! Command-specific options, run options, and the table of all option specs.

use std::path::PathBuf;

use basketry::options::Command::{Companions, Itemsets, Measure, Recommend, Rules};
use basketry::options::{Availability, Command, OptionSpec, Options, Precondition};
use basketry::{
    BundleOptions, CompanionOptions, DEFAULT_MAX_RESULTS, Disambiguation, Error, ItemsetOptions, MinSupport,
    Pairs, Result, RuleOptions, SwitchingOptions, declare_options, keywords,
};
use basketry_io::ReadOptions;
use basketry_io::internal::REQUIRES_GROUPS;

use crate::option_syntax::{OptionSyntax, to_keyword_value};

pub const REQUIRES_SAVED_RULES: Precondition = Precondition("⟦rules⟧");

declare_options! {
    /// Options of the `pairs` command.
    #[common(commands(&[Command::Pairs]))]
    pub struct PairOptions {
        /// Pairs that co-occur, unless `all` or `substitutes` is set
        #[option(as_switch("all", Pairs::All.help()).conflicts_with(&["substitutes"]))]
        #[option(as_switch("substitutes", Pairs::Substitutes.help()))]
        pub which: Pairs = Pairs::Together,
    }
}

keywords! {
    /// A column of an [`ItemTable`](crate::ItemTable) that can order its rows.
    pub enum ItemMeasure {
        /// The baskets that contain the item
        Count "count",
        /// Their fraction of all baskets
        Support "support",
        /// Their mean number of distinct items
        MeanBasketSize "mean_basket_size",
        /// The identified customers who bought it
        Customers "customers",
        /// The fraction of them who bought it on two visits or more
        RepeatRate "repeat_rate",
        /// The median time between a customer's purchases of it
        MedianDays "median_days",
        /// The sum of its lines
        Value "value",
        /// The sum of all other lines in its baskets
        AttachedValue "attached_value",
    }
}

declare_options! {
    /// Options of the `items` command.
    #[common(commands(&[Command::Items]))]
    pub struct ItemOptions {
        /// List only the items with this support in all baskets: a count such as 4, or a fraction such as 0.2 or 20%
        #[option(value_name("S"))]
        pub min_support: Option<MinSupport>,
        /// List only this item
        #[option(value_name("ITEM"))]
        pub only: Vec<String>,
        /// Sort by this column, highest first. The default is count, or with `by` the clearest differences
        #[option(value_name("COLUMN"))]
        pub sort: Option<ItemMeasure>,
        /// Keep the first K rows
        #[option(value_name("K"))]
        pub top: Option<usize>,
        /// Fail if the result has more rows than this
        #[option(value_name("N"))]
        pub max_results: u64 = DEFAULT_MAX_RESULTS,
        /// Significance level: the accepted probability that any row shows a false difference
        #[option(value_name("ALPHA").heading("Measures").preconditions(&[REQUIRES_GROUPS]))]
        pub alpha: f64 = 0.05,
    }
}

declare_options! {
    /// Options of the `measure` command.
    #[common(commands(&[Measure]).conflicts_with(&["rules"]))]
    pub struct MeasureOptions {
        /// An item of the antecedent
        #[option(value_name("ITEM"))]
        pub lhs: Vec<String>,
        /// An item of the consequent
        #[option(value_name("ITEM"))]
        pub rhs: Vec<String>,
        /// List the baskets that contain all items of the rule
        #[option(heading("Output"))]
        pub show_baskets: bool,
    }
}

declare_options! {
    /// Options of the `recommend` command.
    #[common(commands(&[Recommend]))]
    pub struct RecommendOptions {
        /// Number of items to recommend for each basket or customer
        #[option(value_name("K"))]
        pub top: usize = 5,
        /// Never recommend this item. It is still used as input when a basket contains it
        #[option(value_name("ITEM"))]
        pub exclude: Vec<String>,
        /// Keep the lines that are not products, such as postage
        #[option(conflicts_with(&["rules"]))]
        pub keep_non_products: bool,
    }
}

declare_options! {
    /// Options of the `next` command.
    #[common(commands(&[Command::Next]))]
    pub struct NextOptions {
        /// Use all later visits within this many days, instead of only the next visit
        #[option(value_name("N"))]
        pub days: Option<f64>,
    }
}

declare_options! {
    /// Additional inputs, outputs and execution settings of a run.
    #[common(heading("Output"))]
    pub struct RunOptions {
        /// Rules, or for measure also bundles or itemsets, that were saved as .csv, .tsv, .parquet, .xlsx or .jsonl
        #[option(value_name("SAVED").heading("Options").commands(&[Measure, Recommend]))]
        pub rules: Option<PathBuf>,
        /// A basket history to fit the model to, instead of `rules`. It is read with the same options as FILE
        #[option(value_name("HISTORY").heading("Options").commands(&[Recommend]).conflicts_with(&["rules", "by"]))]
        pub from: Option<PathBuf>,
        /// Predict each customer's next visit from the history, repeats included
        #[option(heading("Options").commands(&[Recommend]).conflicts_with(&["rules", "with", "by", "frequency", "weight"]))]
        pub next_basket: bool,
        /// Measure the model on held-out data: one item of each of the history's latest baskets or, with `next_basket`,
        /// each customer's last visit
        #[option(heading("Options").commands(&[Recommend]).conflicts_with(&["rules", "with"]))]
        pub evaluate: bool,
        /// Use only this group of rules that were saved with groups
        #[option(value_name("VALUE").heading("Options").commands(&[Measure, Recommend]).preconditions(&[REQUIRES_SAVED_RULES]))]
        pub group: Option<String>,
        /// An item of a single basket to recommend for, instead of FILE
        #[option(value_name("ITEM").heading("Options").commands(&[Recommend]))]
        pub with: Vec<String>,
        /// Write .csv, .tsv, .parquet, .xlsx, .jsonl, .html or, for itemsets, .txt
        #[option(value_name("PATH").short_flag(Some('o')).commands(TABULAR_COMMANDS).conflicts_with(&["count"]).availability(Availability::CliOnly))]
        pub output: Vec<PathBuf>,
        /// Write the summary as JSON
        #[option(value_name("PATH").availability(Availability::CliOnly))]
        pub summary: Option<PathBuf>,
        /// Output only the number of results
        #[option(commands(&[Rules, Itemsets]))]
        pub count: bool,
        /// Number of threads (default: one per core)
        #[option(value_name("N").heading("Running"))]
        pub threads: Option<usize>,
        /// Suppress the summary and progress
        #[option(short_flag(Some('q')).heading("Running").availability(Availability::CliOnly))]
        pub quiet: bool,
    }
}

const TABULAR_COMMANDS: &[Command] = &[
    Rules,
    Itemsets,
    Command::Pairs,
    Measure,
    Companions,
    Command::Compare,
    Command::Next,
    Recommend,
    Command::Items,
    Command::Bundles,
    Command::Switching,
];

macro_rules! define_all_options {
    ($($field:ident: $options_type:ty,)*) => {
        /// The options of all commands.
        #[derive(Clone, Debug, Default)]
        pub struct AllOptions {
            $(pub $field: $options_type,)*
        }

        /// Iterates over all option specs. A name can occur more than once, for different commands.
        pub fn iter_option_specs() -> impl Iterator<Item = &'static OptionSpec> + Clone {
            [$(<$options_type>::SPECS),*].into_iter().flatten()
        }

        impl AllOptions {
            /// Sets the option `name` of `command` from `args`. Returns its spec, or `None` if there is no
            /// such option.
            pub fn set(&mut self, command: Command, name: &str, args: &[std::ffi::OsString]) -> Result<Option<&'static OptionSpec>> {
                let is_match = |option: &&OptionSpec| option.name == name && option.commands.contains(&command);
                $(if let Some(option) = <$options_type>::SPECS.iter().find(is_match) {
                    return self.$field.set(option, args).map(|()| Some(option));
                })*
                Ok(None)
            }
        }
    };
}

define_all_options! {
    pairs: PairOptions,
    measure: MeasureOptions,
    recommend: RecommendOptions,
    next: NextOptions,
    companions: CompanionOptions,
    items: ItemOptions,
    bundles: BundleOptions,
    switching: SwitchingOptions,
    itemsets: ItemsetOptions,
    rules: RuleOptions,
    run: RunOptions,
    read_options: ReadOptions,
}

/// Renders the option placeholders in `message` in the given `syntax`.
pub fn render_message(message: &str, syntax: OptionSyntax) -> String {
    syntax.render_message(message, iter_option_specs())
}

/// Renders the backticked option names in `help` in the given `syntax`.
pub fn render_help(help: &str, syntax: OptionSyntax) -> String {
    let render_segment = |(index, segment): (usize, &str)| match iter_option_specs()
        .find(|option| index % 2 == 1 && option.name == segment)
    {
        Some(option) => syntax.format_name(option),
        None => segment.to_owned(),
    };
    help.split('`').enumerate().map(render_segment).collect()
}

/// Renders the options of `disambiguation` in the given `syntax`.
pub fn render_disambiguation(disambiguation: &Disambiguation, syntax: OptionSyntax) -> String {
    let rendered_options = iter_disambiguation_options(disambiguation)
        .map(|(option, args)| syntax.format_with_args(option, args));
    Vec::from_iter(rendered_options).join(if syntax == OptionSyntax::Flags { " " } else { ", " })
}

/// Converts the options of `disambiguation` to a JSON object of Python keyword arguments.
pub fn disambiguation_to_keywords(disambiguation: &Disambiguation) -> serde_json::Value {
    iter_disambiguation_options(disambiguation)
        .map(|(option, args)| (OptionSyntax::Keywords.format_name(option), to_keyword_value(option, args)))
        .collect()
}

fn iter_disambiguation_options(
    disambiguation: &Disambiguation,
) -> impl Iterator<Item = (&'static OptionSpec, &[std::ffi::OsString])> {
    disambiguation.arguments.iter().filter_map(|(name, args)| {
        Some((iter_option_specs().find(|option| option.name == *name)?, &args[..]))
    })
}

/// Renders the error message, followed by one line for each disambiguation, in the given `syntax`.
pub fn render_error(error: &Error, syntax: OptionSyntax) -> Vec<String> {
    let disambiguations =
        Vec::from_iter(error.disambiguations().iter().map(|disambiguation| {
            (render_disambiguation(disambiguation, syntax), &disambiguation.description)
        }));
    let width =
        disambiguations.iter().map(|disambiguation| disambiguation.0.chars().count()).max().unwrap_or(0);
    let message = render_message(error.message_template(), syntax)
        + if disambiguations.is_empty() { "" } else { ". Choose one:" };
    [message]
        .into_iter()
        .chain(
            disambiguations.iter().map(|(options, description)| format!("{options:width$}   {description}")),
        )
        .collect()
}
