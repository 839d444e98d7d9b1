//! The `recommend` command with saved rules: the top items to add to each basket.

use std::sync::Arc;

use basketry::internal::{format_name_hint, job};
use basketry::{Advice, CsrArray, Error, Item, Labels, Measure, MeasureKind, Names, Recommender, Result};
use basketry_io::output::{ColumnChunk, DataType, Field, Table};
use basketry_io::{Diagnostic, LoadReport, StoredRules, diagnostic};
use foldhash::HashMap;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::columns::{ItemColumns, build_item_fields, build_measure_field};
use crate::metadata::ResultMetadata;
use crate::view::View;
use crate::{Outcome, RecommendOptions, SavedRules, TabularResult};

const BASKETS_PER_CHUNK: usize = 2048;
/// The measures that rank recommendations and are included in the output.
const RANKING_MEASURES: [Measure; 2] = [Measure::Confidence, Measure::Lift];

/// One recommendation.
#[derive(Clone, Debug, PartialEq)]
pub struct RuleRecommendation<'a> {
    /// The basket id, or `None` if a single basket was passed as a list of items.
    pub basket: Option<&'a str>,
    /// The 1-based rank within the basket.
    pub rank: u32,
    /// The recommended item.
    pub item: &'a str,
    /// The antecedent of the rule that produced the recommendation.
    pub antecedent: Vec<&'a str>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
struct RecommendationRow {
    basket_index: u32,
    rank: u32,
    item: Item,
    rule_index: u32,
}

/// Rule-based recommendations, ordered by basket.
#[derive(Clone, Serialize, Deserialize)]
pub struct RuleRecommendations {
    rules: StoredRules,
    /// The baskets' ids, and whether they are integers.
    ids: Option<(Arc<Names>, bool)>,
    chunks: Arc<Vec<Vec<RecommendationRow>>>,
}

impl RuleRecommendations {
    /// Iterates over the recommendations.
    pub fn iter(&self) -> impl Iterator<Item = RuleRecommendation<'_>> {
        self.chunks.iter().flatten().map(|row| RuleRecommendation {
            basket: self.ids.as_ref().map(|(ids, _)| &ids[row.basket_index as usize]),
            rank: row.rank,
            item: self.rules.items.name(row.item),
            antecedent: self.rules.sides[0][row.rule_index as usize]
                .iter()
                .map(|&item| self.rules.items.name(item))
                .collect(),
        })
    }
}

impl TabularResult for RuleRecommendations {
    fn row_count(&self) -> usize {
        self.chunks.iter().map(Vec::len).sum()
    }

    fn title(&self) -> &'static str {
        "recommendations"
    }

    fn to_table(&self) -> Table {
        let Self { rules, ids, chunks } = self.clone();
        let max_lhs_length = chunks
            .iter()
            .flatten()
            .map(|row| rules.sides[0][row.rule_index as usize].len())
            .max()
            .unwrap_or(1);
        let item_type = DataType::from_items(&rules.items, std::iter::empty());
        let mut fields = Vec::from_iter(ids.iter().map(|(ids, has_integer_ids)| {
            Field::new("basket", DataType::from_names(Names::clone(ids), *has_integer_ids))
        }));
        fields.extend([
            Field::new("rank", DataType::Number(MeasureKind::Integer)),
            Field::new("item", item_type.clone()),
        ]);
        fields.extend(RANKING_MEASURES.map(build_measure_field));
        fields.extend(build_item_fields("lhs", "lhs", max_lhs_length, &item_type));
        let chunk_row_counts = chunks.iter().map(Vec::len).collect();
        let build_chunk = move |chunk_index: usize| {
            let iter_rows = || chunks[chunk_index].iter();
            let mut columns = Vec::from_iter(
                ids.iter().map(|_| ColumnChunk::Codes(iter_rows().map(|row| row.basket_index).collect())),
            );
            columns.push(ColumnChunk::Numbers(iter_rows().map(|row| f64::from(row.rank)).collect()));
            columns.push(ColumnChunk::Codes(iter_rows().map(|row| row.item).collect()));
            let measure_columns =
                RANKING_MEASURES.into_iter().filter_map(|measure| rules.get_measure_values(measure));
            columns.extend(measure_columns.map(|values| {
                ColumnChunk::Numbers(iter_rows().map(|row| values[row.rule_index as usize]).collect())
            }));
            let mut lhs_columns = ItemColumns::new(max_lhs_length, iter_rows().len());
            iter_rows()
                .for_each(|row| lhs_columns.push(rules.sides[0][row.rule_index as usize].iter().copied()));
            columns.extend(lhs_columns.into_column_chunks());
            columns
        };
        Table { fields, chunk_row_counts, compute_chunk: Box::new(build_chunk) }
    }
}

struct GroupAssignments<'a> {
    basket_groups: &'a Labels,
    rule_groups: Vec<Option<u32>>,
}

impl SavedRules {
    fn get_ranking_measures(&self) -> Result<[&[f64]; 2]> {
        self.check_has_rules("recommend")?;
        let get_values = |measure| {
            let missing_column_error = || {
                Error::data(format!(
                    "recommend requires the rules' {measure}, but they were saved without that column"
                ))
            };
            self.stored_rules.get_measure_values(measure).ok_or_else(|| {
                self.stored_rules.path.as_ref().map_or_else(missing_column_error, |path| {
                    missing_column_error().with_context(path.display())
                })
            })
        };
        Ok([get_values(Measure::Confidence)?, get_values(Measure::Lift)?])
    }

    /// Builds the recommender. With `groups`, each rule's group is appended to its antecedent as a
    /// pseudo-item, whose id follows the real item ids.
    fn build_recommender(&self, groups: Option<&GroupAssignments>) -> Result<Recommender> {
        let ([confidence, lift], [lhs, rhs]) = (self.get_ranking_measures()?, &*self.stored_rules.sides);
        let (item_count, group_count) = (
            self.stored_rules.items.len() as Item,
            groups.map_or(0, |groups| groups.basket_groups.names.len() as Item),
        );
        let build_antecedent = |rule_index: usize| {
            [
                &lhs[rule_index],
                groups
                    .map(|groups| item_count + groups.rule_groups[rule_index].unwrap_or(group_count))
                    .as_slice(),
            ]
            .concat()
        };
        let antecedents: CsrArray = (0..lhs.len()).map(build_antecedent).collect();
        let build_advice = |rule_index: usize| Advice {
            lhs: &antecedents[rule_index],
            rhs: &rhs[rule_index],
            confidence: confidence[rule_index],
            lift: lift[rule_index],
        };
        Ok(Recommender::new(
            (item_count + group_count + 1) as usize,
            &Vec::from_iter((0..lhs.len()).map(build_advice)),
        ))
    }

    /// Maps each name to an item of the rules by exact match, then by normalized name unless `is_exact`.
    fn map_item_names(&self, names: &Names, is_exact: bool) -> Vec<Option<Item>> {
        let exact_matches: HashMap<&str, Item> = self.stored_rules.items.names().iter().zip(0..).collect();
        names
            .iter()
            .map(|name| {
                exact_matches
                    .get(name)
                    .copied()
                    .or_else(|| self.stored_rules.items.get(name).filter(|_| !is_exact))
            })
            .collect()
    }

    /// `item_map` maps each item code in `baskets` to an item of the rules.
    fn compute_recommendations(
        &self,
        baskets: &CsrArray,
        item_map: &[Option<Item>],
        groups: Option<GroupAssignments>,
        options: &RecommendOptions,
        findings: &mut Vec<Diagnostic>,
    ) -> Result<RuleRecommendations> {
        let (items, top) = (&self.stored_rules.items, options.top);
        basketry::internal::validate_top(top)?;
        let recommender = match (&groups, self.recommender.get()) {
            (Some(groups), _) => &self.build_recommender(Some(groups))?,
            (None, Some(ungrouped_recommender)) => ungrouped_recommender,
            (None, None) => {
                let ungrouped_recommender = self.build_recommender(None)?;
                self.recommender.get_or_init(|| ungrouped_recommender)
            }
        };
        let excluded_items =
            self.resolve_items(&options.exclude, findings).into_iter().flatten().collect::<Vec<_>>();
        job::begin_phase("recommending", baskets.len());
        let recommend_chunk = |start: usize| {
            let (mut scratch, mut basket_items, mut rows) =
                (recommender.shopper().with_excluded_items(&excluded_items), Vec::new(), Vec::new());
            for basket_index in start..baskets.len().min(start + BASKETS_PER_CHUNK) {
                basket_items.clear();
                basket_items.extend(baskets[basket_index].iter().filter_map(|&code| item_map[code as usize]));
                basket_items.extend(
                    groups
                        .iter()
                        .map(|groups| items.len() as Item + groups.basket_groups.codes[basket_index]),
                );
                rows.try_reserve(top.min(items.len()))?;
                let ranked_items = scratch.recommend(&basket_items, top).zip(1..);
                rows.extend(ranked_items.map(|(recommendation, rank)| RecommendationRow {
                    basket_index: basket_index as u32,
                    rank,
                    item: recommendation.item,
                    rule_index: recommendation.rule_index,
                }));
            }
            job::advance_progress(BASKETS_PER_CHUNK).map(|()| rows)
        };
        let chunks: Vec<_> = (0..baskets.len())
            .into_par_iter()
            .step_by(BASKETS_PER_CHUNK)
            .map(recommend_chunk)
            .collect::<Result<_>>()?;
        let recommendations =
            RuleRecommendations { rules: self.stored_rules.clone(), ids: None, chunks: chunks.into() };
        findings.push(diagnostic!("recommendations_made", "Made {row_count:recommendation} for {served_count} of {basket_count:basket}, from {rule_count:rule}", row_count = recommendations.row_count(), served_count = recommendations.chunks.iter().flatten().filter(|row| row.rank == 1).count(), basket_count = baskets.len(), rule_count = self.stored_rules.len()));
        Ok(recommendations)
    }

    /// Maps user-supplied `names` to items of the rules, adding to `notes` for each name that is in no rule.
    fn resolve_items(&self, names: &[impl AsRef<str>], notes: &mut Vec<Diagnostic>) -> Vec<Option<Item>> {
        if names.is_empty() {
            return Vec::new();
        }
        let items = self.map_item_names(&names.iter().collect(), false);
        for name in names.iter().zip(&items).filter(|(_, item)| item.is_none()).map(|(name, _)| name.as_ref())
        {
            notes.push(diagnostic!(
                "item_not_found",
                "The item '{item}' is in no rule{hint}",
                item = name,
                hint = format_name_hint(name, self.stored_rules.items.names().iter())
            ));
        }
        items
    }

    /// Recommends the top items that are not already in `basket`.
    pub fn recommend(
        &self,
        basket: &[impl AsRef<str>],
        options: &RecommendOptions,
    ) -> Result<Outcome<RuleRecommendations>> {
        let mut findings = Vec::new();
        basket.iter().try_for_each(|name| self.stored_rules.items.check_unambiguous(name.as_ref()))?;
        let item_map = self.resolve_items(basket, &mut findings);
        self.map_rule_groups(None, &mut findings)?;
        let recommendations = self.compute_recommendations(
            &CsrArray::from_iter([Vec::from_iter(0..basket.len() as u32)]),
            &item_map,
            None,
            options,
            &mut findings,
        )?;
        let load_report =
            LoadReport { paths: Vec::from_iter(self.stored_rules.path.clone()), ..LoadReport::default() };
        Ok(Outcome {
            metadata: ResultMetadata { load_report, findings, ..ResultMetadata::default() },
            result: recommendations,
        })
    }
}

impl View {
    /// Recommends the top items to add to each basket. Items in the read option `exclude` are never
    /// recommended.
    pub fn recommend(
        &self,
        saved_rules: &SavedRules,
        options: &RecommendOptions,
    ) -> Result<Outcome<RuleRecommendations>> {
        let (baskets, items, load_report) =
            (self.baskets(), self.baskets().items(), &self.dataset.load_report);
        let mut findings = Vec::from_iter(saved_rules.check_missing_items(items)?);
        let rule_groups = saved_rules.map_rule_groups(self.dataset.groups.as_ref(), &mut findings)?;
        let groups = self
            .dataset
            .groups
            .as_ref()
            .zip(rule_groups)
            .map(|(basket_groups, rule_groups)| GroupAssignments { basket_groups, rule_groups });
        let options = RecommendOptions {
            exclude: [&options.exclude[..], &load_report.options.exclude].concat(),
            ..options.clone()
        };
        let mut recommendations = saved_rules.compute_recommendations(
            baskets.rows(),
            &saved_rules.map_item_names(items.names(), items.has_exact_names),
            groups,
            &options,
            &mut findings,
        )?;
        recommendations.rules = recommendations.rules.with_labels(&items.build_label_map());
        recommendations.ids = Some((
            Arc::new((0..baskets.rows().len()).map(|row| baskets.id(row)).collect()),
            load_report.has_integer_ids,
        ));
        let mut outcome = self.build_outcome(Vec::new(), findings, recommendations);
        outcome.metadata.load_report.paths.extend(saved_rules.stored_rules.path.clone());
        Ok(outcome)
    }
}
