//! Options for rule mining: their defaults, validation and output columns.

use std::ops::RangeInclusive;

use super::StatisticsLevel;
use crate::itemsets::{resolve_length_range, validate_result_limits};
use crate::options::Availability::Cluster;
use crate::options::Command::{Compare, Next, Pairs, Rules};
use crate::options::{Command, Precondition};
use crate::{
    DEFAULT_MAX_RESULTS, DatasetFeatures, Decimal, Direction, Error, Items, Measure, MinSupport, Result,
    Sort, declare_options,
};

/// The default `top` of the shortlist.
pub const SHORTLIST_TOP: usize = 1000;
/// The default `max_length` of the shortlist.
pub const SHORTLIST_MAX_LENGTH: usize = 3;

/// Precondition: the significance test is run.
pub const REQUIRES_TEST: Precondition = Precondition("the significance test: add ⟦test⟧ or ⟦significant⟧");
/// Precondition: only significant results are listed.
pub const REQUIRES_SIGNIFICANCE_FILTER: Precondition = Precondition("⟦significant⟧");
/// Precondition: stratified statistics are computed.
pub const REQUIRES_STATISTICS: Precondition = Precondition(
    "the significance test, the shortlist or a measure such as excess: add ⟦test⟧ or ⟦significant⟧",
);
/// Precondition: the output lists rules, not a count or baskets.
pub const REQUIRES_LISTING: Precondition =
    Precondition("a list of rules, which ⟦count⟧ and ⟦show_baskets⟧ do not output");
/// Precondition: the output depends on the sort order.
pub const REQUIRES_ORDERING: Precondition =
    Precondition("a result list to sort, which ⟦count⟧ does not output");

const ASSOCIATION_COMMANDS: &[Command] =
    &[Rules, Pairs, Command::Companions, Command::Bundles, Compare, Next];
const LISTING_COMMANDS: &[Command] = &[Rules, Pairs, Next];
const MEASURE_COMMANDS: &[Command] = &[Rules, Pairs, Command::Measure, Next];

declare_options! {
    /// Options for [`Baskets::rules`](crate::Baskets::rules).
    ///
    /// With `min_support`, the result is every rule that meets the thresholds. Without it, the result is the
    /// shortlist, for which `top`, `max_length`, `prune` and `test` default to 1000, 3, true and true.
    #[common(heading("Which rules").commands(&[Rules, Pairs, Compare, Next]))]
    pub struct RuleOptions {
        /// Minimum support of a rule: a count such as 4, or a fraction such as 0.2 or 20%
        #[option(value_name("S").availability(Cluster))]
        pub min_support: Option<MinSupport>,
        /// Minimum number of items in a rule, both sides included
        #[option(value_name("N").commands(&[Rules, Compare, Next]).availability(Cluster))]
        pub min_length: Option<usize>,
        /// Maximum number of items in a rule, both sides included
        #[option(value_name("N").commands(&[Rules, Compare, Next]).availability(Cluster))]
        pub max_length: Option<usize>,
        /// Minimum confidence, such as 0.5 or 50%
        #[option(value_name("C").availability(Cluster))]
        pub min_confidence: Option<Decimal>,
        /// Minimum lift
        #[option(value_name("L").availability(Cluster))]
        pub min_lift: Option<Decimal>,
        /// Minimum number of distinct customers that support a rule
        #[option(value_name("N").commands(ASSOCIATION_COMMANDS))]
        pub min_customers: Option<usize>,
        /// Direction of association to search and test; down finds protective combinations. The default is
        /// up, or both for measure on a table
        #[option(value_name("SIDE").commands(LISTING_COMMANDS))]
        #[option(value_name("SIDE").commands(&[Command::Measure]).preconditions(&[REQUIRES_TEST]))]
        pub direction: Option<Direction>,
        /// The antecedent contains one of these: an item, a label, or a category as COL=VALUE
        #[option(value_name("ITEM").availability(Cluster))]
        pub lhs: Vec<String>,
        /// The consequent contains only these items
        #[option(value_name("ITEM").availability(Cluster))]
        pub rhs: Vec<String>,
        /// Only rules whose consequent differs from every antecedent item in this attribute, such as the category
        #[option(value_name("COL").commands(ASSOCIATION_COMMANDS))]
        pub across: Option<String>,
        /// Only rules whose items all share this attribute
        #[option(value_name("COL").commands(ASSOCIATION_COMMANDS))]
        pub within: Option<String>,
        /// Count an antecedent item only on the lines that satisfy this test, such as discount>0, written as for `where`
        #[option(value_name("TEST").commands(&[Rules, Pairs, Command::Measure, Compare]).conflicts_with(&["unordered", "show_baskets"]))]
        pub lhs_where: Vec<String>,
        /// Only rules whose consequent is no variant of an antecedent item, as two colours of one bag are by their names
        #[option(commands(ASSOCIATION_COMMANDS))]
        pub no_variants: bool,
        /// List each pair once, rarer item first, with the confidence both ways
        #[option(commands(&[Pairs]))]
        pub unordered: bool,
        /// Maximum number of items in a consequent
        #[option(value_name("N").commands(&[Rules, Compare, Next]))]
        pub max_rhs: usize = 1,
        /// Keep the K best by `sort`
        #[option(value_name("K").availability(Cluster))]
        pub top: Option<usize>,
        /// Only rules whose confidence exceeds that of every more general rule
        #[option(negation_help("Do not prune the shortlist").availability(Cluster))]
        pub prune: Option<bool>,
        /// Keep the lines that are not products, such as postage, which all but a `min_support` listing omit
        #[option(negation_help("Omit non-products from a --min-support listing too").commands(&[Rules, Command::Companions, Command::Bundles, Compare, Next]))]
 pub keep_non_products: Option<bool>,
        /// Only rules that pass the significance test
        #[option(commands(LISTING_COMMANDS).availability(Cluster))]
        #[option(commands(&[Command::Bundles]))]
        pub significant: bool,
        /// Sort order: a measure, lhs, rhs, or none for search order. The default is leverage, or excess for
        /// the shortlist
        #[option(value_name("COLUMN").preconditions(&[REQUIRES_ORDERING]).availability(Cluster))]
        pub sort: Option<Sort>,
        /// Fail if the result has more rows than this
        #[option(value_name("N").preconditions(&[REQUIRES_ORDERING]).availability(Cluster))]
        pub max_results: u64 = DEFAULT_MAX_RESULTS,
        /// The measures to write instead of the default columns
        #[option(value_name("A,B,C").heading("Measures").commands(MEASURE_COMMANDS).preconditions(&[REQUIRES_LISTING]).availability(Cluster))]
        pub columns: Option<Vec<Measure>>,
        /// Test each rule's significance, which adds adjusted_lift, p_value and significant
        #[option(negation_help("Do not test the shortlist").availability(Cluster).heading("Measures").commands(MEASURE_COMMANDS).preconditions(&[REQUIRES_LISTING]))]
        pub test: Option<bool>,
        /// Significance level: the accepted probability that any false rule passes the test
        #[option(value_name("ALPHA").heading("Measures").commands(MEASURE_COMMANDS).preconditions(&[REQUIRES_TEST]).availability(Cluster))]
        #[option(value_name("ALPHA").heading("Measures").commands(&[Command::Bundles]).preconditions(&[REQUIRES_SIGNIFICANCE_FILTER]))]
        #[option(value_name("ALPHA").heading("Measures").commands(&[Compare]))]
        pub alpha: f64 = 0.05,
    }
}

impl RuleOptions {
    /// Options for all rules with at least `min_support`.
    pub fn new(min_support: MinSupport) -> Self {
        Self { min_support: Some(min_support), ..Self::default() }
    }

    /// Whether the result is the shortlist.
    pub fn is_shortlist(&self) -> bool {
        self.min_support.is_none()
    }

    /// The effective range of rule lengths.
    pub fn length_range(&self) -> Result<RangeInclusive<usize>> {
        let default_max_length = SHORTLIST_MAX_LENGTH.max(self.min_length.unwrap_or(0));
        resolve_length_range(
            self.min_length,
            self.max_length.or(self.is_shortlist().then_some(default_max_length)),
            2,
        )
    }

    /// The effective `top`, or `None` if the result is not truncated.
    pub fn top(&self) -> Option<usize> {
        self.top.or(self.is_shortlist().then_some(SHORTLIST_TOP))
    }

    /// Whether the rules omit the non-products of `items`. Naming one in `lhs` or `rhs` keeps them.
    pub fn omits_non_products(&self, items: &Items) -> bool {
        let is_non_product = |name: &String| items.get(name).is_some_and(|item| items.is_non_product(item));
        !(items.non_products.is_empty()
            || self.keep_non_products.unwrap_or(!self.is_shortlist())
            || self.lhs.iter().chain(&self.rhs).any(is_non_product))
    }

    /// These options for a command that omits non-products even with `min_support`.
    pub fn without_non_products(&self) -> Self {
        Self { keep_non_products: self.keep_non_products.or(Some(false)), ..self.clone() }
    }

    /// The effective value of `prune`.
    pub fn should_prune(&self) -> bool {
        self.prune.unwrap_or(self.is_shortlist())
    }

    /// Whether the significance test is run: by `test`, or because `significant`, `columns` or `sort` needs
    /// it.
    pub fn should_test(&self) -> bool {
        self.test.unwrap_or(self.is_shortlist()) || self.needs_test()
    }

    fn needs_test(&self) -> bool {
        self.significant || Measure::TEST_COLUMNS.iter().any(|&measure| self.uses_measure(measure))
    }

    /// The effective sort order.
    pub fn sort(&self) -> Sort {
        self.sort.unwrap_or(Sort::By(if self.is_shortlist() { Measure::Excess } else { Measure::Leverage }))
    }

    /// The statistics level that the sort order requires.
    pub(crate) fn sort_statistics_level(&self) -> Option<StatisticsLevel> {
        if let Sort::By(measure) = self.sort() { StatisticsLevel::from_measure(measure) } else { None }
    }

    /// The highest statistics level that any option requires.
    pub(crate) fn statistics_level(&self) -> Option<StatisticsLevel> {
        let column_levels =
            self.columns.iter().flatten().filter_map(|&measure| StatisticsLevel::from_measure(measure));
        let option_levels = [
            self.should_test().then_some(StatisticsLevel::PValue),
            self.min_customers.map(|_| StatisticsLevel::CustomerCount),
            self.sort_statistics_level(),
        ];
        column_levels.chain(option_levels.into_iter().flatten()).max()
    }

    /// Whether stratified statistics or customer counts are computed.
    pub fn needs_statistics(&self) -> bool {
        self.is_shortlist() || self.statistics_level().is_some()
    }

    /// Whether `columns` or `sort` names `measure`.
    pub fn uses_measure(&self, measure: Measure) -> bool {
        self.sort == Some(Sort::By(measure)) || self.columns.iter().flatten().any(|&column| column == measure)
    }

    /// The measure columns of a result: `columns` if set, otherwise the defaults for `max_lhs_length`
    /// antecedent items and the dataset's `features`.
    pub fn measures(&self, max_lhs_length: usize, features: DatasetFeatures) -> Vec<Measure> {
        let default_measures =
            Measure::DEFAULT_COLUMNS.into_iter().chain((0..max_lhs_length).map(Measure::ItemLift));
        let test_measures = Measure::TEST_COLUMNS.into_iter().filter(|_| self.should_test());
        let mut measures = self.complete_measures(
            default_measures.chain([Measure::Interaction]).chain(test_measures).collect(),
            features,
        );
        if features.is_table && self.should_test() && self.columns.is_none() {
            let risk_measures = Measure::list_risk_columns(features.is_adjusted);
            measures.retain(|measure| !risk_measures.contains(measure));
            measures.extend(risk_measures);
        }
        measures
    }

    /// Like [`RuleOptions::measures`], with a shorter default list that fits a terminal.
    pub fn select_terminal_measures(&self, features: DatasetFeatures) -> Vec<Measure> {
        use Measure::*;
        let extra_measures: &[Measure] = match (self.should_test(), features.is_table || !self.rhs.is_empty())
        {
            (true, _) if features.is_adjusted => &[
                RelativeRisk,
                AdjustedRelativeRisk,
                AdjustedRelativeRiskLow,
                AdjustedRelativeRiskHigh,
                PValue,
                Significant,
            ],
            (true, true) => &[BaseRate, RelativeRisk, AdjustedLift, PValue, Significant],
            (true, false) => &[Lift, AdjustedLift, PValue, Significant],
            (false, true) => &[BaseRate, RelativeRisk, Support, Interaction],
            (false, false) => &[Lift, Support, Interaction],
        };
        self.complete_measures([&[Count, Confidence], extra_measures].concat(), features)
    }

    fn complete_measures(&self, mut measures: Vec<Measure>, features: DatasetFeatures) -> Vec<Measure> {
        if let Some(index) =
            measures.iter().position(|&measure| self.unordered && measure == Measure::Confidence)
        {
            measures.insert(index + 1, Measure::ReverseConfidence);
        }
        measures.extend(features.has_values.then_some(Measure::Value));
        measures.extend(
            (features.has_customers && self.statistics_level() >= Some(StatisticsLevel::CustomerCount))
                .then_some(Measure::Customers),
        );
        measures.extend(features.has_missing_values.then_some(Measure::Cases));
        if let Sort::By(measure) = self.sort()
            && (self.sort.is_some() || self.is_shortlist())
            && !measures.contains(&measure)
        {
            measures.push(measure);
        }
        self.columns.clone().unwrap_or(measures)
    }

    /// Returns a usage error if an option requires data that `features` lacks.
    pub(crate) fn validate_features(&self, features: DatasetFeatures) -> Result<()> {
        Err(Error::usage(match () {
            () if !features.has_values
                && (self.uses_measure(Measure::Value) || self.uses_measure(Measure::ExcessValue)) =>
            {
                "the measures value and excess_value require ⟦value⟧ or ⟦price⟧"
            }
            () if !features.has_customers
                && (self.min_customers.is_some() || self.uses_measure(Measure::Customers)) =>
            {
                "⟦min_customers⟧ and the measure customers require a customer column; set ⟦customer⟧"
            }
            () => return Ok(()),
        }))
    }

    /// Validates the constraints that do not depend on the data.
    pub fn validate(&self) -> Result<()> {
        self.min_support.map_or(Ok(()), MinSupport::validate)?;
        self.length_range()?;
        if self.is_shortlist() && self.sort() == Sort::None {
            return Err(Error::usage("⟦sort=none⟧ requires ⟦min_support⟧: the shortlist needs a sort order"));
        }
        validate_result_limits(self.top(), self.sort(), self.max_results)?;
        let columns = self.columns.as_deref().unwrap_or_default();
        let message = match () {
            () if let Some(confidence) =
                self.min_confidence.filter(|confidence| confidence.is_above_one()) =>
            {
                format!(
                    "⟦min_confidence⟧ is a fraction, such as 0.8 or 80%, and cannot be above 1, \
                     got {confidence}"
                )
            }
            () if self.min_customers == Some(0) => "⟦min_customers⟧ must be 1 or more, got 0".to_owned(),
            () if self.max_rhs == 0 => "⟦max_rhs⟧ must be 1 or more, got 0".to_owned(),
            () if !(self.alpha > 0. && self.alpha < 1.) => {
                format!("⟦alpha⟧ must be above 0 and below 1, got {}", self.alpha)
            }
            () if self.test == Some(false) && self.needs_test() => {
                "⟦test=false⟧ cannot be combined with options that require the significance test".to_owned()
            }
            () if let Some(index) =
                (1..columns.len()).find(|&index| columns[..index].contains(&columns[index])) =>
            {
                format!("⟦columns⟧ lists the measure '{}' twice", columns[index])
            }
            () => return Ok(()),
        };
        Err(Error::usage(message))
    }
}
