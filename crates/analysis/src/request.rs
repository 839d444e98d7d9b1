//! A command with its user-supplied options, validated against the option specs and resolved to a query.

use std::path::PathBuf;
use std::sync::Arc;

use basketry::internal::{
    REQUIRES_LISTING, REQUIRES_ORDERING, REQUIRES_SIGNIFICANCE_FILTER, REQUIRES_STATISTICS, REQUIRES_TEST,
};
use basketry::options::{Arguments, Command, OptionSpec, Options, Precondition};
use basketry::{Error, Result, RuleOptions};
use basketry_io::internal::{
    REQUIRES_EVALUATION, REQUIRES_GROUPED_RULES, REQUIRES_GROUPS, REQUIRES_MODEL_OR_TABLE,
    REQUIRES_NEXT_BASKET, REQUIRES_TABLE_TO_EXCLUDE,
};
use basketry_io::{ReadOptions, ViewSpec};

use crate::any_result::Response;
use crate::description::BasketSample;
use crate::options::{AllOptions, REQUIRES_SAVED_RULES, iter_option_specs};
use crate::query::Query;
use crate::view::{View, with_implied_test};
use crate::{Analysis, SavedRules};

/// A validated command invocation from a frontend.
pub struct Request {
    command: Command,
    /// The effective options, including defaults.
    pub options: AllOptions,
    explicit_options: Vec<&'static OptionSpec>,
}

/// Where the baskets of a request come from.
#[derive(Clone, Copy)]
pub enum DataSource<'a> {
    /// Files to read for this request only.
    Files(&'a [PathBuf]),
    /// A loaded data set, which the request's read options apply to.
    Loaded(&'a Analysis),
    /// A loaded data set that keeps its own read options.
    Fixed(&'a Analysis),
}

/// The inputs of a request. Those that a frontend has loaded replace the files of `rules` and `from`.
#[derive(Default)]
pub struct Inputs<'a> {
    /// The baskets to analyse, or `None` to use only the history or the rules.
    pub data: Option<DataSource<'a>>,
    /// Saved rules.
    pub saved_rules: Option<SavedRules>,
    /// A basket history.
    pub history: Option<DataSource<'a>>,
}

impl Request {
    /// Parses and validates `arguments`, rejecting any option that has no effect. They override
    /// `inherited_options`, which a data set was read with.
    pub fn new(command: Command, arguments: &Arguments, inherited_options: &ReadOptions) -> Result<Self> {
        let request = Self::parse_arguments(command, arguments, inherited_options)?;
        request.validate().map(|()| request)
    }

    /// Returns `arguments`, after those of `shared_arguments` that they do not replace and that have an effect on
    /// `command`. A frontend can so keep one set of read options for all commands.
    pub fn merge_arguments(
        command: Command,
        shared_arguments: &Arguments,
        arguments: &Arguments,
    ) -> Result<Arguments> {
        let is_own = |name: &str| arguments.iter().any(|argument| argument.0 == name);
        let is_supported = |name: &str| {
            iter_option_specs().any(|option| option.name == name && option.commands.contains(&command))
        };
        let mut merged_arguments = Vec::from_iter(
            shared_arguments
                .iter()
                .filter(|argument| is_supported(argument.0) && !is_own(argument.0))
                .cloned(),
        );
        merged_arguments.extend(arguments.iter().cloned());
        let request = Self::parse_arguments(command, &merged_arguments, &ReadOptions::default())?;
        let preconditions = request.list_preconditions()?;
        let has_effect = |option: &&OptionSpec| {
            !option.conflicts_with.iter().any(|name| is_own(name))
                && preconditions
                    .iter()
                    .all(|(precondition, is_met)| *is_met || !option.preconditions.contains(precondition))
        };
        let entries = merged_arguments.into_iter().zip(&request.explicit_options);
        Ok(entries
            .filter(|(argument, option)| is_own(argument.0) || has_effect(option))
            .map(|entry| entry.0)
            .collect())
    }

    fn parse_arguments(
        command: Command,
        arguments: &Arguments,
        inherited_options: &ReadOptions,
    ) -> Result<Self> {
        let mut options = AllOptions { read_options: inherited_options.clone(), ..AllOptions::default() };
        if command == Command::Recommend {
            // An excluded item is never recommended, but stays in the baskets as a predictor.
            options.recommend.exclude = std::mem::take(&mut options.read_options.exclude);
        }
        let set_option = |(name, args): &(&str, Vec<_>)| {
            options.set(command, name, args)?.ok_or_else(|| build_unsupported_option_error(command, name))
        };
        let explicit_options = arguments.iter().map(set_option).collect::<Result<_>>()?;
        Ok(Self { command, options, explicit_options })
    }

    /// Rejects the explicit options that have a precondition which is false in `preconditions`.
    fn check_preconditions(&self, preconditions: &[(Precondition, bool)]) -> Result<()> {
        let unmet_preconditions =
            Vec::from_iter(preconditions.iter().filter(|entry| !entry.1).map(|entry| entry.0));
        self.explicit_options.iter().try_for_each(|option| option.check_preconditions(&unmet_preconditions))
    }

    /// Rejects conflicting options, and requires the options that the command cannot run without.
    fn check_declared_constraints(&self) -> Result<()> {
        let is_explicit = |name: &str| self.explicit_options.iter().any(|option| option.name == name);
        for option in &self.explicit_options {
            if let Some(other_name) = option.conflicts_with.iter().find(|other_name| is_explicit(other_name))
            {
                return Err(Error::usage(format!(
                    "⟦{}⟧ has no effect with ⟦{other_name}⟧: set only one of them",
                    option.name
                )));
            }
        }
        let read_options = self.options.read_options.list_explicit_options();
        let is_missing = |option: &&OptionSpec| {
            option.is_required
                && option.commands.contains(&self.command)
                && !is_explicit(option.name)
                && read_options.iter().all(|(read_option, _)| read_option.name != option.name)
        };
        iter_option_specs().find(is_missing).map_or(Ok(()), |option| {
            Err(Error::usage(format!("{} requires ⟦{}⟧", self.command, option.name)))
        })
    }

    fn resolve_rule_options(&self) -> Result<RuleOptions> {
        let rules = with_implied_test(&self.options.rules, &self.options.read_options);
        match self.command {
            Command::Pairs => self.options.pairs.which.resolve_options(&rules),
            Command::Measure => Ok(crate::commands::measure::disable_shortlist_defaults(&rules)),
            _ => Ok(rules),
        }
    }

    /// Lists the preconditions that do not depend on the data, and whether each is met.
    fn list_preconditions(&self) -> Result<Vec<(Precondition, bool)>> {
        let (AllOptions { measure, run, read_options, .. }, rules) =
            (&self.options, self.resolve_rule_options()?);
        let is_listed = !run.count && !measure.show_baskets;
        let is_tested = if is_listed { rules.should_test() } else { rules.significant };
        let needs_statistics = match is_listed {
            true => rules.needs_statistics() || run.rules.is_some(),
            false => run.count && (is_tested || rules.is_shortlist() || rules.min_customers.is_some()),
        };
        Ok(vec![
            (REQUIRES_LISTING, is_listed),
            (REQUIRES_ORDERING, is_listed || rules.is_shortlist()),
            (REQUIRES_TEST, is_tested),
            (REQUIRES_SIGNIFICANCE_FILTER, rules.significant),
            (REQUIRES_STATISTICS, needs_statistics),
            (REQUIRES_SAVED_RULES, run.rules.is_some()),
            (REQUIRES_EVALUATION, run.evaluate || run.next_basket),
            (REQUIRES_NEXT_BASKET, run.next_basket),
            (REQUIRES_GROUPS, read_options.by.is_some()),
        ])
    }

    fn validate(&self) -> Result<()> {
        let AllOptions { measure, itemsets, run, read_options, .. } = &self.options;
        read_options.validate()?;
        self.check_declared_constraints()?;
        let is_read_option = |option: &&&OptionSpec| {
            ReadOptions::SPECS
                .iter()
                .any(|spec| spec.name == option.name && spec.commands.contains(&self.command))
        };
        if let Some(option) = self
            .explicit_options
            .iter()
            .find(is_read_option)
            .filter(|_| !run.with.is_empty() && run.from.is_none())
        {
            return Err(Error::usage(format!(
                "⟦{}⟧ has no effect here: it applies to input files, and no file is read with ⟦with⟧",
                option.name
            )));
        }
        self.check_preconditions(&self.list_preconditions()?)?;
        match self.command {
            Command::Measure if run.rules.is_none() && (measure.lhs.is_empty() || measure.rhs.is_empty()) => {
                Err(Error::usage("measure requires either ⟦lhs⟧ and ⟦rhs⟧, or ⟦rules⟧"))
            }
            Command::Recommend if run.rules.is_none() && run.from.is_none() && !run.next_basket => {
                Err(Error::usage("recommend requires ⟦from⟧ or ⟦rules⟧"))
            }
            Command::Itemsets => itemsets.validate(),
            _ => self.resolve_rule_options()?.validate(),
        }
    }

    fn prepare_view(&self, source: DataSource, query: &Query) -> Result<Arc<View>> {
        let (options, requirements) = (&self.options.read_options, query.to_requirements()?);
        let spec = ViewSpec { options: options.clone(), requirements };
        match source {
            DataSource::Files(paths) => Ok(View::new(basketry_io::read(paths, &spec)?, options).into()),
            DataSource::Loaded(analysis) => analysis.prepare_view(spec),
            DataSource::Fixed(analysis) => {
                analysis.prepare_view(ViewSpec { options: analysis.options().clone(), ..spec })
            }
        }
    }

    /// Resolves the options to a query, and returns it with the source of the view that it runs on.
    fn build_query<'a>(&'a self, inputs: &'a Inputs) -> Result<(Query<'a>, Option<DataSource<'a>>)> {
        let AllOptions {
            pairs,
            measure,
            recommend,
            next,
            companions,
            items,
            bundles,
            switching,
            itemsets,
            rules,
            run,
            ..
        } = &self.options;
        let history =
            inputs.history.or(run.from.as_ref().map(|path| DataSource::Files(std::slice::from_ref(path))));
        let query = match (self.command, &inputs.saved_rules, history) {
            (Command::Rules, ..) if run.count => Query::CountRules(rules),
            (Command::Rules, ..) => Query::Rules(rules),
            (Command::Itemsets, ..) if run.count => Query::CountItemsets(itemsets),
            (Command::Itemsets, ..) => Query::Itemsets(itemsets),
            (Command::Pairs, ..) => Query::Pairs(pairs.which, rules),
            (Command::Measure, Some(saved_rules), _) => Query::MeasureSaved(saved_rules, rules),
            (Command::Measure, ..) if measure.show_baskets => {
                Query::FindBaskets([&measure.lhs[..], &measure.rhs].concat())
            }
            (Command::Measure, ..) => Query::Measure { lhs: &measure.lhs, rhs: &measure.rhs, options: rules },
            (Command::Companions, ..) => Query::Companions(companions, rules),
            (Command::Items, ..) => Query::Items(items),
            (Command::Bundles, ..) => Query::Bundles(bundles, rules),
            (Command::Switching, ..) => Query::Switching(switching),
            (Command::Recommend, ..) if run.next_basket => {
                if history.is_some() && inputs.data.is_some() {
                    return Err(Error::usage(
                        "⟦next_basket⟧ predicts for the customers of one history: give either ⟦from⟧ or an input file",
                    ));
                }
                let query = if run.evaluate {
                    Query::EvaluateNextBasket(recommend)
                } else {
                    Query::NextBasket(recommend)
                };
                return Ok((query, history.or(inputs.data)));
            }
            (Command::Compare, ..) => Query::Compare(rules),
            (Command::Next, ..) => Query::Next { days: next.days, options: rules },
            (Command::Recommend, Some(saved_rules), _) => Query::RecommendByRules(saved_rules, recommend),
            (Command::Recommend, None, Some(history)) => {
                let history_query = if run.evaluate {
                    Query::Evaluate(recommend)
                } else {
                    Query::RecommendForBasket(&run.with, recommend)
                };
                if inputs.data.is_none() {
                    return Ok((history_query, Some(history)));
                }
                let history = self.prepare_view(history, &history_query)?;
                Query::RecommendByModel { history, options: recommend, should_evaluate: run.evaluate }
            }
            (Command::Recommend | Command::Inspect, ..) => Query::Inspect,
        };
        Ok((query, inputs.data))
    }

    /// Lists the first `limit` baskets of the request's view or, for `measure`, of those that contain its rule.
    pub fn sample_baskets(&self, analysis: &Analysis, limit: usize) -> Result<BasketSample> {
        let inputs = Inputs { data: Some(DataSource::Loaded(analysis)), ..Inputs::default() };
        let view = self.prepare_view(DataSource::Loaded(analysis), &self.build_query(&inputs)?.0)?;
        view.sample_baskets(&self.options.measure.lhs, &self.options.measure.rhs, limit)
    }

    /// Loads what `inputs` lacks, and runs the command.
    pub fn execute(&self, mut inputs: Inputs) -> Result<Response> {
        let AllOptions { recommend, run, .. } = &self.options;
        if let (None, Some(path)) = (&inputs.saved_rules, &run.rules) {
            inputs.saved_rules = Some(SavedRules::read(path)?);
        }
        if let (Some(saved_rules), Some(group)) = (&mut inputs.saved_rules, &run.group) {
            *saved_rules = saved_rules.select_group(group)?;
        }
        let saved_rules = inputs.saved_rules.as_ref();
        if let Some(saved_rules) = saved_rules.filter(|_| inputs.data.is_none() || !run.with.is_empty()) {
            return saved_rules.recommend(&run.with, recommend).map(Response::from_outcome);
        }
        let (query, source) = self.build_query(&inputs)?;
        let view =
            self.prepare_view(source.ok_or_else(|| Error::usage("no input file was specified"))?, &query)?;
        let is_table = view.baskets().features().is_table;
        self.check_preconditions(&[
            (REQUIRES_GROUPED_RULES, saved_rules.is_some_and(SavedRules::has_groups)),
            (REQUIRES_TABLE_TO_EXCLUDE, is_table),
            (REQUIRES_MODEL_OR_TABLE, is_table || saved_rules.is_none()),
        ])?;
        query.execute(&view)
    }
}

fn build_unsupported_option_error(command: Command, name: &str) -> Error {
    let supporting_commands =
        iter_option_specs().filter(|option| option.name == name).flat_map(|option| option.commands);
    let supporting_commands = Vec::from_iter(supporting_commands.map(|command| command.keyword())).join(", ");
    Error::usage(format!("⟦{name}⟧ has no effect on {command}: it is an option of {supporting_commands}"))
}
