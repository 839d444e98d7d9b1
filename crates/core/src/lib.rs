//! Market basket analysis: fast, exact mining of frequent itemsets and association rules.
//!
//! Build [`Baskets`], then call [`itemsets`](Baskets::itemsets), [`rules`](Baskets::rules) or
//! [`pairs`](Baskets::pairs), or [`measure`](Baskets::measure) to evaluate a single rule.
//!
//! ```
//! use basketry::{Baskets, Measure, RuleOptions};
//!
//! let baskets = Baskets::from_lists([
//!     vec!["bread", "butter", "jam"],
//!     vec!["bread", "butter"],
//!     vec!["bread", "tea"],
//!     vec!["tea"],
//! ])?;
//! for rule in baskets.rules(&RuleOptions::new("50%".parse()?))?.iter() {
//!     println!("{rule}: lift {:.2}", rule.get(Measure::Lift));
//! }
//! # Ok::<(), basketry::Error>(())
//! ```
//!
//! Thresholds are inclusive and compared in integer arithmetic. Results and their order do not depend on the
//! thread count or instruction set. A [`Job`] sets both, and lets another thread monitor or cancel the
//! computation. This crate does no file I/O; see `basketry-analysis`.

#![warn(missing_docs)]

#[doc(hidden)]
pub mod cluster;
mod cooccurrence;
mod data;
mod error;
mod format;
mod itemsets;
mod job;
mod measures;
mod mining;
#[doc(hidden)]
pub mod options;
mod recommend;
mod retail;
mod rules;
mod search;
mod significance;
mod util;

use self::internal::{CHUNK_ROWS, check_limit, format_name_hint, format_thousands, split_into_batches};
pub use data::baskets::{Baskets, MAX_BASKETS, MAX_ITEMS, MAX_LINES};
pub use data::csr_array::CsrArray;
pub use data::design::{
    Adjustment, Confounder, DatasetFeatures, Design, SamplingUnits, TableColumns, UnitKind,
};
pub use data::items::{Items, MISSING_LABEL};
pub use data::labels::Labels;
pub use data::names::{Item, Names};
pub use data::visits::Visits;
pub use error::{Disambiguation, Error, ErrorKind, Result};
pub use itemsets::{DEFAULT_MAX_RESULTS, ItemsetOptions, Itemsets, MAX_RESULTS_LIMIT};
pub use job::{InstructionSet, Job, Progress};
pub use measures::direction::Direction;
pub use measures::threshold::{Decimal, MinSupport};
pub use measures::{Counts, Measure, MeasureKind, Ratio, Sort};
pub use mining::bundles::{Bundle, BundleOptions, Bundles, SavedBundle};
pub use mining::next_visit::VisitTransitions;
pub use mining::{Companion, CompanionOptions, Companions, NamedRule, Pairs};
pub use recommend::ease::{EaseModel, ModelRecommendation};
pub use recommend::next_basket::{NextBasket, NextBasketRecall, NextItem};
pub use recommend::rule_based::{Advice, Recommendation, Recommender, RecommenderScratch};
pub use retail::item_statistics::ItemStatistics;
pub use retail::switching::{Substitution, Switching, SwitchingOptions};
pub use rules::{Provenance, Rule, RuleOptions, Rules, SHORTLIST_MAX_LENGTH, SHORTLIST_TOP};
pub use search::Target;
pub use significance::{Change, Difference, GroupComparison, ItemContrast, ItemContrasts};

/// Internal API for the other basketry crates. It may change in any release.
#[doc(hidden)]
pub mod internal {
    pub use crate::data::baskets::{append_category_codes, check_limit};
    pub use crate::data::csr_array::{CHUNK_ROWS, split_into_batches};
    pub use crate::data::items::argsort_names;
    pub use crate::data::name_matching::{format_name_hint, to_half_width, to_lookup_key, to_normalized_key};
    pub use crate::data::variants::{RuleScope, VariantFamilies, VariantIndex, select_across_scopes};
    pub use crate::format::{format_thousands, pluralize, render_options, truncate_text};
    pub use crate::itemsets::validate_top;
    pub use crate::mining::rule_induction::{Partition, add_missing_subsets, enumerate_partitions};
    pub use crate::recommend::rule_based::rank_recommendations;
    pub use crate::rules::{NO_ITEM, RuleColumn, RuleColumns};
    pub use crate::rules::{
        REQUIRES_LISTING, REQUIRES_ORDERING, REQUIRES_SIGNIFICANCE_FILTER, REQUIRES_STATISTICS, REQUIRES_TEST,
    };
    pub use crate::search::ItemsetHypercube;
    pub use crate::significance::MIN_COMPARISON_COUNT;
    pub use crate::util::random::next_split_mix64;

    /// Progress reporting and cancellation checks, for code that runs in a [`Job`](crate::Job).
    pub mod job {
        pub use crate::job::{advance_progress, begin_phase};
    }
}
