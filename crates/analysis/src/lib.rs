//! Market basket analysis from files: exact association rules with significance tests.
//!
//! ```
//! use basketry_analysis::{Measure, ReadOptions, RuleOptions, read};
//!
//! # std::env::set_current_dir("../..")?;
//! let sales = read(["examples/sales.csv"], &ReadOptions::default())?;
//! let shortlist = sales.rules(&RuleOptions::default())?;
//! for rule in shortlist.iter().filter(|rule| rule.is_significant()) {
//!     println!("{:?} → {:?}, lift {}", rule.lhs_names(), rule.rhs_names(), rule.get(Measure::Lift));
//! }
//! # if false {
//! shortlist.write(&["rules.xlsx", "report.html"])?;
//! # }
//! # assert_eq!(shortlist.iter().next().unwrap().to_string(), "chips → soda");
//! # Ok::<(), basketry_analysis::Error>(())
//! ```
//!
//! [`read`] loads the data once, and returns an [`Analysis`], which has a method for each command.
//! Each method returns an [`Outcome`]
//! that wraps the typed result and can summarise and write it. For baskets that are already in memory, use
//! the `basketry` crate directly.

#![warn(missing_docs)]

mod analysis;
mod any_result;
mod code;
mod columns;
mod commands;
mod description;
mod differences;
mod groups;
mod lru_cache;
mod metadata;
mod option_syntax;
mod options;
mod outcome;
mod output_files;
mod paging;
mod preview;
mod query;
mod report;
mod request;
mod result_page;
mod rule_families;
mod rule_table;
mod saved;
mod saved_table;
mod selection;
mod summary;
mod table_reader;
mod tabular;
mod view;
mod view_cache;

pub use basketry::{
    Bundle, BundleOptions, Change, CompanionOptions, Counts, Decimal, Difference, Direction, Disambiguation,
    Error, ErrorKind, GroupComparison, InstructionSet, ItemContrast, ItemStatistics, ItemsetOptions, Job,
    Measure, MinSupport, NextBasketRecall, NextItem, Pairs, Result, Rule, RuleOptions, Sort, Substitution,
    SwitchingOptions, Target,
};
pub use basketry_io::{
    ColumnChoice, Comparison, Condition, Cut, DateOrder, Delimiter, Diagnostic, Format, Frame, Grouping,
    Input, JoinKey, Layout, Message, MessageValue, Missing, Period, ReadOptions, StoredRules, TextEncoding,
};

pub use analysis::{Analysis, read};
pub use any_result::AnyResult;
pub use commands::bundles::BundleTable;
pub use commands::companions::CompanionTable;
pub use commands::compare::ComparisonTable;
pub use commands::items::{ItemRow, ItemTable};
pub use commands::itemsets::ItemsetTable;
pub use commands::measure::BasketList;
pub use commands::next_basket::NextBasketTable;
pub use commands::recommend::{RuleRecommendation, RuleRecommendations};
pub use commands::recommend_model::{HitRates, ModelRecommendations};
pub use commands::switching::SwitchingTable;
pub use options::{ItemMeasure, ItemOptions, RecommendOptions};
pub use outcome::Outcome;
pub use rule_table::RuleTable;
pub use saved::SavedRules;
pub use saved_table::read_rules;
pub use tabular::TabularResult;

#[cfg(doctest)]
#[doc = include_str!("../../../docs/rust.md")]
struct ManualExamples;

/// Internal API for the CLI, the app and the Python package. It may change in any release.
#[doc(hidden)]
pub mod frontend {
    pub use basketry_io::output::files::remove_temp_files;

    pub use crate::any_result::{AnyResult, Response};
    pub use crate::code::{format_command, format_python};
    pub use crate::lru_cache::LruCache;
    pub use crate::metadata::ResultMetadata;
    pub use crate::option_syntax::OptionSyntax;
    pub use crate::options::{
        RunOptions, disambiguation_to_keywords, iter_option_specs, render_disambiguation, render_error,
        render_help,
    };
    pub use crate::preview::{Preview, escape_control_chars};
    pub use crate::request::{DataSource, Inputs, Request};
    pub use crate::result_page::PageRequest;
    pub use basketry_report::STYLE;
}
