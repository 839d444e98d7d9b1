//! The typed queries, and what each requires of the view that it runs on.

use std::sync::Arc;

use basketry::{
    BundleOptions, CompanionOptions, ItemsetOptions, Pairs, Result, RuleOptions, SwitchingOptions,
};
use basketry_io::Requirements;

use crate::any_result::Response;
use crate::view::View;
use crate::{ItemOptions, RecommendOptions, SavedRules};

/// One computation on a view, with all of its parameters.
pub enum Query<'a> {
    Rules(&'a RuleOptions),
    CountRules(&'a RuleOptions),
    Itemsets(&'a ItemsetOptions),
    CountItemsets(&'a ItemsetOptions),
    Pairs(Pairs, &'a RuleOptions),
    Measure {
        lhs: &'a [String],
        rhs: &'a [String],
        options: &'a RuleOptions,
    },
    MeasureSaved(&'a SavedRules, &'a RuleOptions),
    FindBaskets(Vec<String>),
    Companions(&'a CompanionOptions, &'a RuleOptions),
    Compare(&'a RuleOptions),
    Items(&'a ItemOptions),
    Bundles(&'a BundleOptions, &'a RuleOptions),
    Switching(&'a SwitchingOptions),
    NextBasket(&'a RecommendOptions),
    EvaluateNextBasket(&'a RecommendOptions),
    Next {
        days: Option<f64>,
        options: &'a RuleOptions,
    },
    RecommendByRules(&'a SavedRules, &'a RecommendOptions),
    /// With `should_evaluate`, the findings include the hit rate on `history`.
    RecommendByModel {
        history: Arc<View>,
        options: &'a RecommendOptions,
        should_evaluate: bool,
    },
    /// The view is the history, as it is for `Evaluate`.
    RecommendForBasket(&'a [String], &'a RecommendOptions),
    Evaluate(&'a RecommendOptions),
    Inspect,
}

impl Query<'_> {
    pub fn to_requirements(&self) -> Result<Requirements> {
        let requirements = Requirements::default();
        let add_filters = |requirements: Requirements, options: &RuleOptions| {
            requirements
                .with_items(options.lhs.iter().chain(&options.rhs))
                .with_attributes(options.across.iter().chain(&options.within))
        };
        Ok(match self {
            Self::Rules(options)
            | Self::CountRules(options)
            | Self::Pairs(_, options)
            | Self::Compare(options) => {
                add_filters(requirements, options).with_lhs_conditions(&options.lhs_where)?
            }
            Self::Next { options, .. } => add_filters(requirements, options).with_time(),
            Self::Companions(options, filters) => {
                add_filters(requirements, filters).with_attributes(&options.fallback)
            }
            Self::Bundles(_, filters) => add_filters(requirements, filters),
            Self::Items(_) => requirements.with_optional_time(),
            Self::Switching(options) => requirements.with_attributes(&options.within).with_time(),
            Self::Measure { lhs, rhs, options } => {
                requirements.with_items(lhs.iter().chain(*rhs)).with_lhs_conditions(&options.lhs_where)?
            }
            Self::FindBaskets(names) => requirements.with_items(names),
            Self::MeasureSaved(saved_rules, options) => requirements
                .with_items(saved_rules.to_item_names())
                .with_adjustment(saved_rules.get_adjustment())
                .with_lhs_conditions(saved_rules.resolve_lhs_where(options))?,
            Self::RecommendByRules(saved_rules, _) => requirements.with_items(saved_rules.to_item_names()),
            Self::Evaluate(_) | Self::NextBasket(_) | Self::EvaluateNextBasket(_) => requirements.with_time(),
            Self::Itemsets(_)
            | Self::CountItemsets(_)
            | Self::RecommendByModel { .. }
            | Self::RecommendForBasket(..)
            | Self::Inspect => requirements,
        })
    }

    /// Runs the query on `view`, which must meet its requirements.
    pub fn execute(&self, view: &View) -> Result<Response> {
        let to_count_response = |count| Response::Count(count, view.build_metadata(Vec::new(), Vec::new()));
        match *self {
            Self::Rules(options) => view.rules(options).map(Response::from_outcome),
            Self::CountRules(options) => view.count_rules(options).map(to_count_response),
            Self::Itemsets(options) => view.itemsets(options).map(Response::from_outcome),
            Self::CountItemsets(options) => view.count_itemsets(options).map(to_count_response),
            Self::Pairs(selection, options) => view.pairs(selection, options).map(Response::from_outcome),
            Self::Measure { lhs, rhs, options } => {
                view.measure(lhs, rhs, options).map(Response::from_outcome)
            }
            Self::MeasureSaved(saved_sets, options) if saved_sets.rules().is_itemsets => {
                view.measure_saved_sets(saved_sets, options).map(Response::from_outcome)
            }
            Self::MeasureSaved(saved_rules, options) => {
                view.measure_saved(saved_rules, options).map(Response::from_outcome)
            }
            Self::FindBaskets(ref names) => view.find_baskets_containing(names).map(Response::from_outcome),
            Self::Companions(options, filters) => {
                view.companions(options, filters).map(Response::from_outcome)
            }
            Self::Items(options) => view.items(options).map(Response::from_outcome),
            Self::Bundles(options, filters) => view.bundles(options, filters).map(Response::from_outcome),
            Self::Switching(options) => view.switching(options).map(Response::from_outcome),
            Self::NextBasket(options) => view.recommend_next_basket(options).map(Response::from_outcome),
            Self::EvaluateNextBasket(options) => {
                view.evaluate_next_basket(options).map(Response::from_outcome)
            }
            Self::Compare(options) => view.compare(options).map(Response::from_outcome),
            Self::Next { days, options } => view.next(days, options).map(Response::from_outcome),
            Self::RecommendByRules(saved_rules, options) => {
                view.recommend(saved_rules, options).map(Response::from_outcome)
            }
            Self::RecommendByModel { ref history, options, should_evaluate } => {
                let mut outcome = view.recommend_from(history, options)?;
                if should_evaluate {
                    outcome.metadata.findings.extend(history.evaluate(options)?.metadata.findings);
                }
                Ok(Response::from_outcome(outcome))
            }
            Self::RecommendForBasket(basket, options) => {
                view.recommend_for_basket(basket, options).map(Response::from_outcome)
            }
            Self::Evaluate(options) => view.evaluate(options).map(Response::from_outcome),
            Self::Inspect => Ok(Response::Inspection(view.inspect())),
        }
    }
}
