//! Reads baskets from files in common formats, and writes tables to files.
//!
//! This crate is a component of `basketry-analysis`: depend on that crate instead.

#![warn(missing_docs)]

mod adjustment;
mod clean;
mod columns;
mod condition;
mod dataset;
mod diagnostic;
mod formats;
mod grouping;
mod inference;
mod input;
mod lookup;
mod normalize;
mod option_values;
mod options;
#[doc(hidden)]
pub mod output;
mod profile;
mod stored;
mod table;
mod values;
mod view_spec;

pub use adjustment::{ADJUSTMENT_COLUMN, AdjustmentSpec};
pub use clean::BasketTimes;
pub use columns::MAX_COLUMNS;
pub use condition::{Comparison, Condition};
pub use dataset::{Dataset, LoadReport};
pub use diagnostic::{Diagnostic, Message, MessageValue};
pub use formats::MAX_LINE_BYTES;
pub use grouping::{Grouping, Period};
pub use input::{Batches, Frame, Input, SharedFrame};
pub use option_values::{ColumnChoice, Cut, DateOrder, Delimiter, JoinKey, Layout, Missing, TextEncoding};
pub use options::ReadOptions;
pub use output::Format;
pub use stored::{LHS_WHERE_COLUMN, StoredColumn, StoredRules, format_lhs_conditions};
pub use table::{InputDescription, LoadedTable, LookupKey, read};
pub use view_spec::{Requirements, ViewSpec};

/// Internal API for the other basketry crates. It may change in any release.
#[doc(hidden)]
pub mod internal {
    pub use crate::clean::{
        build_items, format_confounder_title, is_return, normalize_ids, rank_confounder_values,
    };
    pub use crate::options::{
        REQUIRES_EVALUATION, REQUIRES_GROUPED_RULES, REQUIRES_GROUPS, REQUIRES_MODEL_OR_TABLE,
        REQUIRES_NEXT_BASKET, REQUIRES_TABLE_TO_EXCLUDE,
    };

    pub use crate::values::names::{
        is_customer, is_date, is_id, is_other_date, is_quantity, is_store, normalize_name,
    };
}
