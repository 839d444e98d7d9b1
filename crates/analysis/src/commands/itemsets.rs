//! The `itemsets` command: frequent itemsets.

use std::io::Write;
use std::sync::Arc;

use basketry::internal::job;
use basketry::{
    Baskets, DatasetFeatures, ItemsetOptions, Itemsets, Measure, Provenance, Result, RuleOptions, Sort,
    Target,
};
use basketry_io::output::{ColumnChunk, Table, fimi};
use basketry_io::{Dataset, Diagnostic, Message, diagnostic, message};
use basketry_report::{Group, ReportContent, ResultKind};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::columns::{
    ItemColumns, build_grouped_table, build_item_fields, build_measure_field, build_shared_dictionary,
};
use crate::groups::Grouped;
use crate::summary::{describe_lengths, describe_min_support, describe_result_count};
use crate::tabular::fimi_unsupported_error;
use crate::view::View;
use crate::{Outcome, TabularResult};

/// The sorted frequent itemsets of each group.
#[derive(Clone, Serialize, Deserialize)]
pub struct ItemsetTable(Arc<Grouped<Itemsets>>, Arc<Vec<WeightedSupports>>);

/// One group's survey-weighted supports, by chunk. Empty for unweighted data.
type WeightedSupports = Vec<Vec<f64>>;

fn compute_weighted_supports(baskets: &Baskets, itemsets: &Itemsets) -> Result<WeightedSupports> {
    if !baskets.features().is_weighted {
        return Ok(Vec::new());
    }
    let total_weight = baskets.compute_weighted_count(&[]);
    let compute_chunk_supports = |chunk_index| {
        let mut supports = Vec::new();
        itemsets.visit_chunk(chunk_index, |itemset, _| {
            supports.push(baskets.compute_weighted_count(itemset) / total_weight)
        });
        job::advance_progress(0).map(|()| supports)
    };
    (0..itemsets.chunk_count()).into_par_iter().map(compute_chunk_supports).collect()
}

impl View {
    /// Mines the frequent itemsets of each group.
    pub fn itemsets(&self, options: &ItemsetOptions) -> Result<Outcome<ItemsetTable>> {
        let shared_options =
            RuleOptions { max_results: options.max_results, ..RuleOptions::new(options.min_support) };
        if self.dataset.groups.is_some() && options.top.is_none() && options.sort != Sort::None {
            // Check `max_results` with an unsorted pass first: its results are compact and are dropped after
            // each group.
            let unsorted_options = ItemsetOptions { sort: Sort::None, ..options.clone() };
            self.mine_groups(
                &shared_options,
                |baskets, _| Ok(baskets.itemsets(&unsorted_options)?.len()),
                |&result_count| result_count,
            )?;
        }
        let mine_group = |baskets: &Baskets, _: &RuleOptions| {
            let itemsets = baskets.itemsets(options)?;
            compute_weighted_supports(baskets, &itemsets).map(|supports| (itemsets, supports))
        };
        let (itemsets, supports) =
            self.mine_groups(&shared_options, mine_group, |result| result.0.len())?.unzip();
        let (settings, findings) = build_summary(&self.dataset, options, &itemsets);
        Ok(self.build_outcome(settings, findings, ItemsetTable(Arc::new(itemsets), Arc::new(supports))))
    }

    /// Counts the itemsets of all groups.
    pub fn count_itemsets(&self, options: &ItemsetOptions) -> Result<u128> {
        self.mine_groups(
            &RuleOptions::new(options.min_support),
            |baskets, _| baskets.count_itemsets(options),
            |_| 0,
        )?
        .checked_sum()
    }
}

impl ItemsetTable {
    /// Iterates over the item names and support count of each itemset in all groups.
    pub fn iter(&self) -> impl Iterator<Item = (Vec<&str>, u32)> {
        self.0.results().flat_map(Itemsets::iter)
    }

    /// Each group's label and itemsets. Ungrouped data has one entry with an empty label.
    pub fn groups(&self) -> Vec<(&str, &Itemsets)> {
        self.0.to_labelled_results()
    }
}

impl TabularResult for ItemsetTable {
    fn row_count(&self) -> usize {
        self.0.sum_counts(Itemsets::len)
    }

    fn title(&self) -> &'static str {
        "itemsets"
    }

    fn to_table(&self) -> Table {
        let groups = &self.0;
        let (item_type, codes_by_group) =
            build_shared_dictionary(&groups.items, groups.results().map(Itemsets::items));
        let max_length = groups.results().map(Itemsets::max_length).max().unwrap_or(0);
        let fields = build_item_fields("item", "items", max_length, &item_type)
            .chain(Itemsets::MEASURES.map(build_measure_field));
        let chunks = Vec::from_iter(groups.results().enumerate().flat_map(|(group_index, itemsets)| {
            (0..itemsets.chunk_count()).map(move |chunk_index| (group_index, chunk_index))
        }));
        let chunk_sizes = chunks.iter().map(|&(group_index, chunk_index)| {
            (group_index, groups.entries[group_index].result.chunk_len(chunk_index))
        });
        let (shared_groups, weighted_supports) = (groups.clone(), self.1.clone());
        build_grouped_table(groups, fields.collect(), chunk_sizes.collect(), move |chunk_index| {
            let (group_index, chunk_index) = chunks[chunk_index];
            let itemsets = &shared_groups.entries[group_index].result;
            let (mut columns, mut counts) =
                (ItemColumns::new(max_length, itemsets.chunk_len(chunk_index)), Vec::new());
            itemsets.visit_chunk(chunk_index, |itemset, count| {
                columns.push(itemset.iter().map(|&item| codes_by_group[group_index][item as usize]));
                counts.push(f64::from(count));
            });
            let compute_unweighted_supports =
                || counts.iter().map(|count| count / f64::from(itemsets.basket_count())).collect();
            let supports = weighted_supports[group_index]
                .get(chunk_index)
                .cloned()
                .unwrap_or_else(compute_unweighted_supports);
            columns
                .into_column_chunks()
                .chain([ColumnChunk::Numbers(counts), ColumnChunk::Numbers(supports)])
                .collect()
        })
    }

    fn to_report_content(&self) -> Option<ReportContent<'_>> {
        let groups = self.groups().into_iter().map(|(label, itemsets)| Group {
            label,
            basket_count: Some(itemsets.basket_count()),
            provenance: Provenance { min_count: itemsets.min_count(), ..Provenance::default() },
            items: itemsets.items(),
        });
        Some(ReportContent {
            kind: ResultKind::Itemsets,
            grouped_by: self.0.column_name.as_deref(),
            groups: groups.collect(),
            ranked_by: Measure::Count,
            baskets: None,
            companions: None,
            features: DatasetFeatures {
                is_weighted: !self.1.iter().all(Vec::is_empty),
                ..DatasetFeatures::default()
            },
        })
    }

    fn write_fimi(&self, row_indices: Option<&[usize]>, writer: &mut (dyn Write + Send)) -> Result<()> {
        if self.0.column_name.is_some() {
            return Err(fimi_unsupported_error());
        }
        match row_indices {
            Some(rows) => fimi::write_fimi_table(&self.to_table().select_rows(rows), &self.0.items, writer),
            None => self.0.results().try_for_each(|itemsets| fimi::write_fimi(itemsets, writer)),
        }
    }
}

/// Returns the `(settings, findings)` of the summary.
fn build_summary(
    dataset: &Dataset,
    options: &ItemsetOptions,
    itemsets: &Grouped<Itemsets>,
) -> (Vec<Message>, Vec<Diagnostic>) {
    let support_setting = describe_min_support(options.min_support, itemsets, Itemsets::min_count);
    let top_setting = options.top.map(|top| message!("the top {top}", top));
    let (noun, target_setting) = match options.target {
        Target::All => ("itemset", None),
        Target::Closed => ("closed itemset", Some(message!("only closed itemsets"))),
        Target::Maximal => ("maximal itemset", Some(message!("only maximal itemsets"))),
    };
    let settings = [support_setting]
        .into_iter()
        .chain(target_setting)
        .chain(describe_lengths(options.min_length, options.max_length))
        .chain(top_setting)
        .collect();
    let row_count = itemsets.sum_counts(Itemsets::len);
    let max_item_count = dataset.baskets.item_counts().iter().max().copied().unwrap_or(0);
    let remedy = if options
        .min_support
        .to_min_count(dataset.baskets.total())
        .is_ok_and(|min_count| min_count > max_item_count)
    {
        message!("⟦min_support={min_support}⟧ or less", min_support = max_item_count.to_string())
    } else {
        message!("a lower ⟦min_support⟧, or other lengths")
    };
    let hint = (row_count == 0).then(|| {
        diagnostic!(
            "empty_result",
            "Hint: the commonest item is in {max_count:basket}. Try {remedy}",
            max_count = max_item_count,
            remedy
        )
    });
    (settings, [describe_result_count(itemsets, row_count, noun, None)].into_iter().chain(hint).collect())
}
