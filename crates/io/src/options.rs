//! The options that control how input is read.

use std::path::PathBuf;

use basketry::internal::REQUIRES_STATISTICS;
use basketry::options::Availability::Cluster;
use basketry::options::Command::{
    Bundles, Companions, Compare, Inspect, Items, Itemsets, Measure, Next, Pairs, Recommend, Rules, Switching,
};
use basketry::options::{Command, Precondition};
use basketry::{Error, Result, declare_options};

use crate::{
    ColumnChoice, Condition, Cut, DateOrder, Delimiter, Grouping, Input, JoinKey, Layout, Missing,
    TextEncoding,
};

pub(crate) const DELIMITED_TEXT: Precondition = Precondition("delimited text");
pub(crate) const ENCODED_TEXT: Precondition =
    Precondition("text or a SAS file, but this format defines its own encoding");
pub(crate) const WORKBOOK: Precondition = Precondition("a workbook");
pub(crate) const SCHEMALESS_FORMAT: Precondition =
    Precondition("text or a workbook, but this format stores its column names in a schema");
pub(crate) const LONG_LAYOUT: Precondition = Precondition("the long layout, with one item on each line");
pub(crate) const SINGLE_ITEM_COLUMN: Precondition =
    Precondition("the long or list layout, with the items in one column");
pub(crate) const DELIMITED_LIST_CELLS: Precondition =
    Precondition("the list layout, with the items joined in a cell of text");
pub(crate) const MULTIPLE_ITEM_COLUMNS: Precondition = Precondition("the baskets, onehot or table layout");
pub(crate) const TABLE_LAYOUT: Precondition = Precondition("the table layout");
pub(crate) const DATE_COLUMN: Precondition =
    Precondition("a column that is read as dates, as with ⟦by=COL:month⟧");

/// The precondition of `time` on `recommend`.
pub const REQUIRES_EVALUATION: Precondition = Precondition("⟦evaluate⟧ or ⟦next_basket⟧");
/// The precondition of `customer` on `recommend`.
pub const REQUIRES_NEXT_BASKET: Precondition = Precondition("⟦next_basket⟧");
/// The precondition of the options of `items` that only its test uses.
pub const REQUIRES_GROUPS: Precondition = Precondition("⟦by⟧");
/// The precondition of `by` on `recommend`.
pub const REQUIRES_GROUPED_RULES: Precondition = Precondition("rules that were saved with groups");
/// The precondition of `weight` on `recommend`, where it only excludes a column from a table's attributes.
pub const REQUIRES_TABLE_TO_EXCLUDE: Precondition =
    Precondition("the table layout, since recommendations are computed per basket, without weights");
/// The precondition of `frequency` on `recommend`.
pub const REQUIRES_MODEL_OR_TABLE: Precondition =
    Precondition("⟦from⟧ or the table layout, since saved rules are applied per basket, without weights");

const VALUE_COMMANDS: &[Command] = &[Rules, Pairs, Measure, Companions, Bundles, Items, Inspect];
const SIGNIFICANCE_COMMANDS: &[Command] = &[Rules, Pairs, Measure];
const STRATIFIED_COMMANDS: &[Command] = &[Rules, Pairs, Measure, Companions, Bundles, Compare, Next];
const WEIGHTED_COMMANDS: &[Command] =
    &[Rules, Itemsets, Pairs, Measure, Companions, Bundles, Items, Compare, Inspect];
const GROUPED_COMMANDS: &[Command] = &[Rules, Itemsets, Pairs, Measure, Items, Next, Inspect];
const TABLE_COMMANDS: &[Command] = &[
    Rules,
    Itemsets,
    Pairs,
    Measure,
    Companions,
    Bundles,
    Items,
    Compare,
    Next,
    Command::Recommend,
    Inspect,
];
const NON_RECOMMEND_COMMANDS: &[Command] =
    &[Rules, Itemsets, Pairs, Measure, Companions, Bundles, Items, Switching, Compare, Next, Inspect];

declare_options! {
    /// Options for reading the input. Unset options are inferred.
    ///
    /// A column is specified by its case-insensitive name or its 1-based number.
    #[common(heading("Input (detected unless given)").value_name("COL"))]
    pub struct ReadOptions {
        /// What one input row represents
        #[option(value_name("LAYOUT"))]
        pub layout: Option<Layout>,
        /// The column of basket ids, by name or number. Several columns form a compound key
        #[option(availability(Cluster))]
        pub basket: Vec<String>,
        /// The column of items. items.name selects a field in a list of objects
        #[option(preconditions(&[SINGLE_ITEM_COLUMN]).availability(Cluster))]
        pub item: Option<String>,
        /// The separator of delimited text: a character, tab or space
        #[option(value_name("CHAR").preconditions(&[DELIMITED_TEXT]))]
        pub delimiter: Option<Delimiter>,
        /// The separator between items in a cell of the list layout
        #[option(value_name("TEXT").preconditions(&[DELIMITED_LIST_CELLS]))]
        pub list_separator: Option<String>,
        /// The first row contains the column names
        #[option(negation_help("The first row is data").preconditions(&[SCHEMALESS_FORMAT]))]
        pub header: Option<bool>,
        /// The workbook sheet, by name or number. Several sheets are concatenated
        #[option(value_name("SHEET").preconditions(&[WORKBOOK]))]
        pub sheet: Vec<String>,
        /// The encoding of text that is not UTF-8 and has no byte-order mark, such as windows-1252
        #[option(value_name("ENCODING").preconditions(&[ENCODED_TEXT]))]
        pub encoding: Option<TextEncoding>,
        /// The column of quantities. Lines with 0 or less are dropped; none keeps them
        #[option(preconditions(&[LONG_LAYOUT]).availability(Cluster))]
        pub quantity: Option<ColumnChoice>,
        /// A column to use in the table, onehot or baskets layout, a pattern such as 'DX*', or numbers such as 3-7 or 3-
        #[option(name("use").preconditions(&[MULTIPLE_ITEM_COLUMNS]))]
        pub use_columns: Vec<String>,
        /// The number of bins for a table's numeric columns, 4 by default
        #[option(value_name("N").commands(TABLE_COMMANDS).preconditions(&[TABLE_LAYOUT]))]
        pub bins: Option<usize>,
        /// The bin boundaries for a table's numeric column, such as age=25,45,65. Each boundary starts a bin
        #[option(heading("Studies").value_name("COL=A,B").commands(TABLE_COMMANDS).preconditions(&[TABLE_LAYOUT]))]
        pub cut: Vec<Cut>,
        /// How to treat a table's blank, NA, N/A, NULL, NaN, ? or . cells, unknown by default
        #[option(heading("Studies").value_name("HOW").commands(TABLE_COMMANDS).preconditions(&[TABLE_LAYOUT]))]
        pub missing: Option<Missing>,
        /// Take this column's risk and odds ratios against one level, instead of against all other cases
        #[option(heading("Studies").value_name("COL=VALUE").commands(SIGNIFICANCE_COMMANDS).preconditions(&[TABLE_LAYOUT]).conflicts_with(&["count", "show_baskets"]))]
        pub reference: Vec<String>,
        /// The column of survey weights; none treats a column named like a weight as an attribute
        #[option(heading("Studies").commands(WEIGHTED_COMMANDS))]
        #[option(heading("Studies").commands(&[Recommend]).preconditions(&[REQUIRES_TABLE_TO_EXCLUDE]))]
        pub weight: Option<ColumnChoice>,
        /// The column of a survey's sampling units. Several columns form a compound key
        #[option(heading("Studies").commands(SIGNIFICANCE_COMMANDS).conflicts_with(&["show_baskets"]))]
        pub cluster: Vec<String>,
        /// The column of frequency weights: the number of cases or baskets that each row represents
        #[option(heading("Studies").commands(WEIGHTED_COMMANDS))]
        #[option(heading("Studies").commands(&[Recommend]).preconditions(&[REQUIRES_MODEL_OR_TABLE]))]
        pub frequency: Option<String>,
        /// The order of day and month in dates such as 01/02/2024
        #[option(value_name("ORDER").preconditions(&[DATE_COLUMN]).availability(Cluster))]
        pub date_order: Option<DateOrder>,
        /// A table with one row for each key, such as order headers, customers or stores, whose columns every
        /// option can then use
        #[option(heading("Joins").value_name("FILE"))]
        pub join: Vec<Input>,
        /// The key of each `join`, as COL or LEFT=RIGHT. The default is the one shared column that is unique in
        /// the joined table
        #[option(heading("Joins").value_name("KEY"))]
        pub join_on: Vec<JoinKey>,
        /// Keep the rows that satisfy COL=V, or !=, <, <=, > or >= on numbers, dates and times of day. Several =
        /// on one column match any of the values
        #[option(name("where").heading("Cleaning").value_name("TEST"))]
        pub conditions: Vec<Condition>,
        /// Do not merge names that differ only in case, spacing or Unicode form
        #[option(heading("Cleaning").availability(Cluster))]
        pub exact_names: bool,
        /// Exclude an item, such as postage
        #[option(heading("Cleaning").value_name("ITEM").commands(NON_RECOMMEND_COMMANDS))]
        pub exclude: Vec<String>,
        /// Exclude baskets with more than N items, such as wholesale orders
        #[option(heading("Cleaning").value_name("N"))]
        pub max_basket_size: Option<usize>,
        /// A product list with the items' names and other attributes
        #[option(heading("Products").value_name("FILE"))]
        pub catalog: Option<PathBuf>,
        /// Replace each item with this attribute, such as its category: a column of `catalog` or of the input.
        /// Several attributes are concatenated
        #[option(heading("Products"))]
        pub level: Vec<String>,
        /// Keep the items, and show this attribute beside each. Several attributes are concatenated
        #[option(heading("Products").conflicts_with(&["count", "show_baskets"]))]
        pub label: Vec<String>,
        /// The column of dates, timestamps or visit numbers. The test adjusts for its weeks; none disables that
        #[option(heading("Measures").commands(&[Rules, Pairs, Measure, Companions, Inspect]).preconditions(&[REQUIRES_STATISTICS]).availability(Cluster))]
        #[option(heading("Measures").commands(&[Bundles, Items, Switching, Compare, Next]))]
        #[option(heading("Measures").commands(&[Recommend]).preconditions(&[REQUIRES_EVALUATION]))]
        pub time: Option<ColumnChoice>,
        /// The column of stores, which the test adjusts for; none disables that
        #[option(heading("Measures").commands(&[Rules, Pairs, Measure, Companions, Inspect]).preconditions(&[REQUIRES_STATISTICS]).availability(Cluster))]
        #[option(heading("Measures").commands(&[Bundles, Compare, Next]))]
        pub store: Option<ColumnChoice>,
        /// The column of groups to mine separately, or to compare. For dates: COL:month, or quarter, year, day, weekday, weekend, hour, or a split date such as COL:2024-07-01. For ranges: COL:11:00,14:00 or
        /// COL:25,45
        #[option(heading("Groups and money").commands(GROUPED_COMMANDS))]
        #[option(heading("Groups and money").commands(&[Recommend]).preconditions(&[REQUIRES_GROUPED_RULES]))]
        #[option(heading("Groups and money").commands(&[Compare]).is_required(true))]
        pub by: Option<Grouping>,
        /// The column of line amounts, which adds each rule's value
        #[option(heading("Groups and money").commands(VALUE_COMMANDS).preconditions(&[LONG_LAYOUT]).conflicts_with(&["count", "show_baskets"]))]
        pub value: Option<String>,
        /// The column of unit prices, multiplied by quantity, instead of `value`
        #[option(heading("Groups and money").commands(VALUE_COMMANDS).preconditions(&[LONG_LAYOUT]).conflicts_with(&["count", "show_baskets"]))]
        pub price: Option<String>,
        /// Stratify the test by a column such as the promotion, or by its periods or ranges as in `by`. none also
        /// disables the adjustment for basket size, time and store
        #[option(heading("Measures").commands(STRATIFIED_COMMANDS).preconditions(&[REQUIRES_STATISTICS]))]
        #[option(heading("Measures").commands(&[Items]).preconditions(&[REQUIRES_GROUPS]))]
        pub adjust_for: Vec<ColumnChoice>,
        /// The column of customer ids, so that the test accounts for repeat customers; none ignores it
        #[option(heading("Measures").commands(&[Rules, Pairs, Measure, Companions, Inspect]).preconditions(&[REQUIRES_STATISTICS]).availability(Cluster))]
        #[option(heading("Measures").commands(&[Bundles, Items, Switching, Compare, Next]))]
        #[option(heading("Measures").commands(&[Recommend]).preconditions(&[REQUIRES_NEXT_BASKET]))]
        pub customer: Option<ColumnChoice>,
    }
}

impl ReadOptions {
    /// Validates the options that can be checked without reading the data.
    pub fn validate(&self) -> Result<()> {
        let message = match () {
            () if self.value.is_some() && self.price.is_some() => "set ⟦value⟧ or ⟦price⟧, not both",
            () if self.frequency.is_some()
                && self.weight.as_ref().is_some_and(|weight| weight.column().is_some()) =>
            {
                "set ⟦weight⟧ or ⟦frequency⟧, not both"
            }
            () if !self.join_on.is_empty() && self.join_on.len() != self.join.len() => {
                let (key_count, table_count) = (self.join_on.len(), self.join.len());
                return Err(Error::usage(format!(
                    "⟦join_on⟧ must be set once for each ⟦join⟧ (got {key_count} for {table_count})"
                )));
            }
            () if let Some(level) = self.reference.iter().find(|level| !level.contains('=')) => {
                return Err(Error::usage(format!("⟦reference⟧ must be COL=VALUE, got '{level}'")));
            }
            () if self.bins.is_some_and(|bins| bins < 2) => "⟦bins⟧ must be 2 or more",
            () if self.max_basket_size == Some(0) => "⟦max_basket_size⟧ must be 1 or more",
            () if self.list_separator.as_deref() == Some("") => "⟦list_separator⟧ cannot be empty",
            () if self.is_adjustment_disabled() && self.adjust_for.len() > 1 => {
                let values = Vec::from_iter(self.adjust_for.iter().map(ColumnChoice::to_string)).join(", ");
                return Err(Error::usage(format!(
                    "⟦adjust_for=none⟧ cannot be combined with other ⟦adjust_for⟧ values (got: {values})"
                )));
            }
            () => {
                return self
                    .adjust_for
                    .iter()
                    .filter_map(ColumnChoice::column)
                    .try_for_each(|expression| expression.parse::<Grouping>().map(drop));
            }
        };
        Err(Error::usage(message))
    }

    /// Unsets each option that gives a role to a column for which `is_retained` is false.
    pub(crate) fn retain_columns(&mut self, is_retained: impl Fn(&str) -> bool) {
        // Only a joined table can supply the baskets or the items.
        if !self.join.is_empty() {
            self.item.take_if(|column| !is_retained(column));
            self.basket.retain(|column| is_retained(column));
            self.use_columns.retain(|column| is_retained(column));
        }
        for column in [&mut self.frequency, &mut self.value, &mut self.price] {
            column.take_if(|column| !is_retained(column));
        }
        for choice in
            [&mut self.quantity, &mut self.weight, &mut self.customer, &mut self.time, &mut self.store]
        {
            choice.take_if(|choice| choice.column().is_some_and(|column| !is_retained(column)));
        }
        self.by.take_if(|grouping| !is_retained(&grouping.column));
        self.adjust_for.retain(|choice| {
            choice
                .column()
                .and_then(|expression| expression.parse().ok())
                .is_none_or(|grouping: Grouping| is_retained(&grouping.column))
        });
        self.cluster.retain(|column| is_retained(column));
        self.conditions.retain(|condition| is_retained(&condition.column));
    }

    /// Whether an option sets what the test adjusts for.
    pub(crate) fn has_adjustment_options(&self) -> bool {
        self.time.is_some() || self.store.is_some() || !self.adjust_for.is_empty()
    }

    pub(crate) fn is_adjustment_disabled(&self) -> bool {
        self.adjust_for.contains(&ColumnChoice::NoColumn)
    }
}
