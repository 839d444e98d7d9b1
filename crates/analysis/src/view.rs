//! The baskets of one view, and the helpers that all commands share.

use std::sync::{Arc, OnceLock};

use basketry::{Baskets, Companions, EaseModel, Error, Result, RuleOptions, Visits};
use basketry_io::{BasketTimes, Dataset, Diagnostic, Message, ReadOptions, diagnostic};
use serde::{Deserialize, Serialize};

use crate::RuleTable;
use crate::groups::{Grouped, ResultLimit};
use crate::lru_cache::LruCache;
use crate::metadata::ResultMetadata;
use crate::outcome::Outcome;

/// A customer's receipts that are under an hour apart are one visit. Half a second absorbs rounding error.
const MAX_VISIT_GAP_DAYS: f64 = 3599.5 / 86_400.;

/// The baskets that a query runs on. Each module of `commands` adds its method.
#[derive(Serialize, Deserialize)]
pub struct View {
    pub dataset: Dataset,
    /// The read options as supplied, before inference.
    pub options: ReadOptions,
    /// The recommender, fitted on first use.
    #[serde(with = "once_lock_serde")]
    pub ease_model: OnceLock<EaseModel>,
    /// The companions of all products for the latest options, since those of one depend on a level that all determine.
    #[serde(skip)]
    pub companions: LruCache<String, Arc<Companions>, 1>,
}

mod once_lock_serde {
    use std::sync::OnceLock;

    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    pub fn serialize<T: Serialize, S: Serializer>(
        cell: &OnceLock<T>,
        serializer: S,
    ) -> Result<S::Ok, S::Error> {
        cell.get().serialize(serializer)
    }

    pub fn deserialize<'de, T: Deserialize<'de>, D: Deserializer<'de>>(
        deserializer: D,
    ) -> Result<OnceLock<T>, D::Error> {
        Ok(Option::<T>::deserialize(deserializer)?.map_or_else(OnceLock::new, OnceLock::from))
    }
}

/// Enables `test` if `adjust_for` is set and `test` is unspecified.
pub fn with_implied_test(options: &RuleOptions, read_options: &ReadOptions) -> RuleOptions {
    RuleOptions {
        test: options.test.or((!read_options.adjust_for.is_empty()).then_some(true)),
        ..options.clone()
    }
}

/// Drops `lhs` and `rhs` items that are absent from a group's `baskets`. Returns `None`, to skip the group,
/// if either filter becomes empty or `min_support` exceeds the group's basket count.
fn restrict_options_to_group(options: &RuleOptions, baskets: &Baskets) -> Option<RuleOptions> {
    let filter_known_names = |names: &[String]| {
        let known_names =
            Vec::from_iter(names.iter().filter(|name| baskets.items().get(name).is_some()).cloned());
        (names.is_empty() || !known_names.is_empty()).then_some(known_names)
    };
    let options = RuleOptions {
        lhs: filter_known_names(&options.lhs)?,
        rhs: filter_known_names(&options.rhs)?,
        ..options.clone()
    };
    options.min_support.is_none_or(|support| support.to_min_count(baskets.total()).is_ok()).then_some(options)
}

impl View {
    pub fn new(dataset: Dataset, options: &ReadOptions) -> Self {
        Self {
            dataset,
            options: options.clone(),
            ease_model: OnceLock::new(),
            companions: Default::default(),
        }
    }

    pub fn baskets(&self) -> &Baskets {
        &self.dataset.baskets
    }

    /// Returns the baskets' times, or an error that names the column which `subject` lacks.
    pub(crate) fn get_visit_times(&self, subject: &str) -> Result<&BasketTimes> {
        let requirement = match (&self.dataset.times, self.baskets().features().has_customers) {
            (Some(times), true) => return Ok(times),
            (Some(_), false) => "a customer column: set ⟦customer⟧",
            (None, true) => "a time column and none was detected unambiguously: set ⟦time⟧",
            (None, false) => "a time column and a customer column: set ⟦time⟧ and ⟦customer⟧",
        };
        Err(Error::usage(format!("{subject} requires {requirement}")))
    }

    pub(crate) fn group_visits(&self, subject: &str) -> Result<Visits> {
        let times = self.get_visit_times(subject)?;
        self.baskets().group_visits(&times.values, if times.has_dates { MAX_VISIT_GAP_DAYS } else { 0. })
    }

    pub(crate) fn describe_missing_times(&self) -> Option<Diagnostic> {
        let times = self.dataset.times.as_ref()?;
        let basket_count = times.values.iter().filter(|time| time.is_nan()).count();
        (basket_count > 0).then(|| {
            diagnostic!(
                "times_missing",
                "Left out {basket_count:basket} with no time in '{column}'",
                basket_count,
                column = &times.title
            )
        })
    }

    pub(crate) fn resolve_options(&self, options: &RuleOptions) -> RuleOptions {
        with_implied_test(options, &self.options)
    }

    /// Divides `alpha` by the number of groups (Bonferroni correction).
    pub(crate) fn split_alpha_across_groups(&self, options: &RuleOptions) -> RuleOptions {
        let group_count =
            self.dataset.groups.as_ref().map_or(1, |groups| crate::groups::list_group_codes(groups).len());
        RuleOptions { alpha: options.alpha / group_count as f64, ..options.clone() }
    }

    pub(crate) fn build_rule_outcome(
        &self,
        settings: Vec<Message>,
        findings: Vec<Diagnostic>,
        mut table: RuleTable,
    ) -> Outcome<RuleTable> {
        table.baskets =
            (!self.baskets().items().has_antecedent_copies()).then(|| self.dataset.baskets.clone());
        table.adjustment = self.dataset.load_report.adjustment.clone();
        let plan = table.rules.results().find_map(|rules| rules.provenance.plan.clone());
        Outcome {
            metadata: ResultMetadata {
                uses_statistics: table.options.needs_statistics() || !table.saved_rules.is_empty(),
                plan,
                ..self.build_metadata(settings, findings)
            },
            result: table,
        }
    }

    pub(crate) fn build_metadata(&self, settings: Vec<Message>, findings: Vec<Diagnostic>) -> ResultMetadata {
        let dataset_size = Some((self.baskets().total(), self.baskets().items().product_count()));
        ResultMetadata {
            load_report: self.dataset.load_report.clone(),
            dataset_size,
            settings,
            findings,
            plan: None,
            uses_statistics: false,
            uses_time: self.dataset.times.is_some(),
        }
    }

    pub(crate) fn build_outcome<T>(
        &self,
        settings: Vec<Message>,
        findings: Vec<Diagnostic>,
        result: T,
    ) -> Outcome<T> {
        Outcome { metadata: self.build_metadata(settings, findings), result }
    }

    /// Runs `mine_group` on each group to which `options` apply. `options` must be valid for the whole
    /// dataset. Fails once the sum of `count_results` over groups exceeds `max_results`.
    pub(crate) fn mine_groups<T: Send>(
        &self,
        options: &RuleOptions,
        mine_group: impl Fn(&Baskets, &RuleOptions) -> Result<T> + Sync,
        count_results: impl Fn(&T) -> usize + Sync,
    ) -> Result<Grouped<T>> {
        options.min_support.map(|support| support.to_min_count(self.baskets().total())).transpose()?;
        options
            .lhs
            .iter()
            .chain(&options.rhs)
            .try_for_each(|name| self.baskets().items().find(name).map(drop))?;
        let options = &self.split_alpha_across_groups(options);
        let result_limit = ResultLimit::new(options.max_results);
        let results = Grouped::new(&self.dataset, |baskets| {
            restrict_options_to_group(options, baskets).map_or(Ok(None), |options| {
                result_limit.run_within_limit(|| mine_group(baskets, &options), &count_results)
            })
        })?;
        result_limit.check_limit().map(|()| results)
    }
}
