//! Usage examples that are appended to the help of each command.

use basketry::options::Command;

/// The subcommands by the user's job, each with the question that it answers.
pub const COMMAND_GROUPS: &[(&str, &[(&str, &str)])] = &[
    ("In the browser", &[("ui", "Drop in a file and explore it, with no flags to learn")]),
    (
        "What goes together",
        &[
            ("rules", "Which combinations are more common than expected?"),
            ("pairs", "How does each pair of items go together, or avoid each other?"),
            ("itemsets", "Which sets of items are frequent?"),
            ("bundles", "Which sets should we sell together?"),
        ],
    ),
    (
        "Each product",
        &[
            ("items", "What sells, in which baskets, and more in which group?"),
            ("companions", "What goes with it?"),
            ("switching", "What do its buyers take instead?"),
        ],
    ),
    (
        "Each basket or customer",
        &[
            ("recommend", "What should this basket be offered, or what will each customer buy next?"),
            ("next", "What follows on the next visit?"),
        ],
    ),
    (
        "Comparing and checking",
        &[
            ("compare", "What differs between stores, periods or groups?"),
            ("measure", "How strong is one rule, and do saved rules or bundles still hold?"),
            ("inspect", "How is the file read and cleaned?"),
        ],
    ),
    (
        "Shell set-up",
        &[("completions", "Print a shell's completion script"), ("man", "Print the manual page")],
    ),
];

pub const GENERAL_EXAMPLES: &str = "Examples:
  basketry rules sales.csv -o report.html          the shortlist, with no thresholds to guess
  basketry rules sales.csv --min-support 1% -o rules.xlsx
  basketry rules staff.xlsx --rhs injury=yes --adjust-for site
  basketry inspect sales.csv                       how the file is read

Results go to standard output: a short table on a terminal, and complete CSV in a pipe.
Exit status: 0 done, 1 data or limit error, 2 usage error, 130 interrupted.";

pub const APP_EXAMPLES: &str = "Examples:
  basketry ui
  basketry ui sales.csv --catalog products.csv
  basketry ui --host 0.0.0.0 --port 8642 --no-open";

pub fn get_examples(command: Command) -> &'static str {
    match command {
        Command::Rules => {
            "Without --min-support the result is the shortlist: --top 1000 --sort excess --prune --test --max-length 3.

Examples:
  basketry rules sales.csv -o report.html
  basketry rules sales.csv --min-support 0.2 --max-length 3 --rhs bologna --rhs bread -o rules.csv
  basketry rules sales.csv --price UnitPrice --sort value --top 50 --by Country
  basketry rules staff.xlsx --rhs injury=yes --adjust-for site --significant"
        }
        Command::Itemsets => {
            "Examples:
  basketry itemsets sales.csv --min-support 4
  basketry itemsets retail.dat.gz --min-support 0.1% --closed -o closed.txt
  basketry itemsets chess.dat --min-support 600 --count"
        }
        Command::Pairs => {
            "Examples:
  basketry pairs groceries.xlsx --all -o pairs.xlsx
  basketry pairs sales.csv --lhs milk --sort lift
  basketry pairs sales.csv --substitutes"
        }
        Command::Measure => {
            "Examples:
  basketry measure sales.csv --lhs milk --lhs eggs --rhs bread
  basketry measure sales.csv --lhs milk --rhs bread --show-baskets
  basketry measure july.csv --rules june-rules.csv"
        }
        Command::Companions => {
            "Examples:
  basketry companions sales.csv --catalog products.csv -o companions.xlsx
  basketry companions sales.csv --catalog products.csv --fallback category --joined -o cross-sells.csv"
        }
        Command::Recommend => {
            "Examples:
  basketry recommend carts.csv --from sales.csv -o offers.csv
  basketry recommend --from sales.csv --evaluate
  basketry recommend --from sales.csv --next-basket --top 10 -o next.csv
  basketry recommend carts.csv --rules rules.parquet -o offers.csv
  basketry recommend --rules rules.csv --with bread --with cheese --top 3"
        }
        Command::Items => {
"Examples:
  basketry items sales.csv --price UnitPrice --sort attached_value
  basketry items sales.csv --by time:12:00
  basketry items lines.parquet --join households.csv --by children -o families.html"
}
Command::Bundles => {
"Examples:
  basketry bundles sales.csv --price UnitPrice --size 3 --top 10 -o bundles.csv
  basketry bundles sales.csv --size 2 --no-variants
  basketry measure july.csv --rules bundles.csv"
}
Command::Switching => {
"Examples:
  basketry switching sales.csv --catalog products.csv --within category -o switching.xlsx
  basketry switching sales.csv --within category --lhs cola"
}
Command::Compare => {
            "Examples:
  basketry compare sales.csv --by store -o stores.html
  basketry compare sales.csv --by date:weekend
  basketry compare sales.csv --by date:2024-07-01 --lhs burgers"
        }
        Command::Next => {
            "Examples:
  basketry next sales.csv --customer member --time date --significant
  basketry next sales.csv --lhs paint --days 30"
        }
        Command::Inspect => {
            "Examples:
  basketry inspect sales.xlsx
  basketry inspect visits.csv --basket member --basket date --exclude POSTAGE"
        }
    }
}
