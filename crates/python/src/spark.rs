//! Bindings of [`basketry::cluster`] for the Spark driver and executors, with itemsets serialized as bytes.

use std::sync::Arc;

use basketry::cluster::{self, ConfounderCounts, CountedItemsets, SizeStatistics};
use basketry::{
    Advice, CsrArray, Item, Items, Itemsets, Measure, MeasureKind, Recommender, Result, RuleOptions, Rules,
};
use basketry_io::{AdjustmentSpec, ReadOptions};
use pyo3::prelude::*;
use pyo3::types::{PyByteArray, PyBytes};

use crate::frames::{copy_array, to_bytearray};
use crate::options::Keywords;
use crate::results::Outcome;
use crate::run::{run_job, to_exception};

/// Lists in Arrow's layout: an offsets array and a flat array of items.
type ListArrays<'py> = (Bound<'py, PyAny>, Bound<'py, PyAny>);
/// Itemsets as lists, and the support count of each.
type CountedArrays<'py> = (ListArrays<'py>, Bound<'py, PyAny>);
/// A confounder's column, whether it is the time, flattened `[size, code, count]` triples, and each item's flattened
/// `[code, count]` pairs.
type ConfounderArrays<'py> = (String, bool, Bound<'py, PyAny>, ListArrays<'py>);
type Bytes<'py> = Bound<'py, PyByteArray>;

/// Spark allocates one core per task.
const TASK_THREAD_COUNT: Option<usize> = Some(1);

fn to_csr_array((offsets, items): &ListArrays) -> PyResult<CsrArray> {
    Ok(CsrArray::from_parts(
        copy_array(items)?,
        copy_array::<i64>(offsets)?.into_iter().map(|offset| offset as usize).collect(),
    ))
}

fn to_counted_sets((itemsets, counts): &CountedArrays) -> PyResult<CountedItemsets> {
    Ok(CountedItemsets { sets: to_csr_array(itemsets)?, counts: copy_array(counts)? })
}

fn to_confounder_counts(
    (column, is_time, size_counts, item_counts): &ConfounderArrays,
) -> PyResult<ConfounderCounts> {
    Ok(ConfounderCounts {
        title: basketry_io::internal::format_confounder_title(column, *is_time),
        is_time: *is_time,
        size_counts: copy_array(size_counts)?.as_chunks().0.to_vec(),
        item_counts: to_csr_array(item_counts)?,
    })
}

fn to_list_buffers(py: Python<'_>, rows: CsrArray) -> PyResult<(Bytes<'_>, Bytes<'_>)> {
    let (items, offsets) = rows.into_parts();
    Ok((
        to_bytearray(py, &Vec::from_iter(offsets.into_iter().map(|offset| offset as i64)))?,
        to_bytearray(py, &items)?,
    ))
}

fn unpack_blocks(blocks: &[Bound<PyBytes>]) -> PyResult<CountedItemsets> {
    CountedItemsets::from_bytes(blocks.iter().map(|block| block.as_bytes())).map_err(to_exception)
}

fn pack_blocks(py: Python<'_>, blocks: Vec<CountedItemsets>) -> Vec<Bound<'_, PyBytes>> {
    blocks.iter().map(|block| PyBytes::new(py, &block.to_bytes())).collect()
}

/// Returns the sorted item names, and the item id of each of `raw_names` (`u32::MAX` if it has none).
#[pyfunction]
pub fn normalize_item_names(
    py: Python<'_>,
    raw_names: Vec<String>,
    occurrence_counts: Vec<usize>,
    exact_names: bool,
) -> PyResult<(Vec<String>, Bytes<'_>)> {
    let (items, item_by_code) = run_job(py, None, move || {
        Ok(basketry_io::internal::build_items(&raw_names.iter().collect(), &occurrence_counts, exact_names))
    })?;
    Ok((items.names().iter().map(str::to_owned).collect(), to_bytearray(py, &item_by_code)?))
}

fn build_items(names: &[String], exact_names: bool) -> Items {
    let mut items = Items::from_sorted_names(names.iter().collect());
    items.has_exact_names = exact_names;
    items
}

/// The ids of the items in the `lhs` and `rhs` options.
#[pyfunction]
pub fn find_items(names: Vec<String>, exact_names: bool, keywords: Keywords) -> PyResult<Vec<Item>> {
    let items = build_items(&names, exact_names);
    let RuleOptions { lhs, rhs, .. } = keywords.to_options()?;
    lhs.iter().chain(&rhs).map(|name| items.find(name).map_err(to_exception)).collect()
}

/// Returns the effective sort key, and the name and Spark type of each measure column.
#[pyfunction]
pub fn get_rule_schema(
    keywords: Keywords,
    max_lhs_length: usize,
) -> PyResult<(String, Vec<(String, &'static str)>)> {
    let options: RuleOptions = keywords.to_options()?;
    let describe_column = |measure: Measure| {
        let spark_type = match measure.kind() {
            MeasureKind::Integer => "long",
            MeasureKind::Boolean => "boolean",
            _ => "double",
        };
        (measure.to_string(), spark_type)
    };
    Ok((
        options.sort().to_string(),
        options
            .measures(max_lhs_length, basketry::DatasetFeatures::default())
            .into_iter()
            .map(describe_column)
            .collect(),
    ))
}

#[pyfunction]
pub fn is_return(quantity: &str) -> Option<bool> {
    basketry_io::internal::is_return(quantity)
}

#[pyfunction]
pub fn clean_ids(ids: Vec<String>) -> Vec<String> {
    basketry_io::internal::normalize_ids(ids.iter().map(String::as_str))
}

#[pyfunction]
pub fn is_quantity_column(column: &str) -> bool {
    basketry_io::internal::is_quantity(column)
}

#[pyfunction]
pub fn is_customer_column(column: &str) -> bool {
    basketry_io::internal::is_customer(column)
}

/// Returns the time and the store column among `columns`, each given with whether it has a date type.
#[pyfunction]
pub fn find_confounder_columns(columns: Vec<(String, bool)>) -> (Option<String>, Option<String>) {
    use basketry_io::internal::{is_date, is_other_date, is_store};
    let dates = columns.iter().filter(|(name, is_typed)| is_date(name) || *is_typed && !is_other_date(name));
    let time = dates.min_by_key(|(name, is_typed)| (!is_date(name), !is_typed));
    (
        time.map(|column| column.0.clone()),
        columns.into_iter().map(|column| column.0).find(|name| is_store(name)),
    )
}

/// Returns the code of each of the distinct `cells` of the time or store `column`.
#[pyfunction]
pub fn rank_confounder_values(
    column: &str,
    cells: Vec<String>,
    is_time: bool,
    keywords: Keywords,
) -> PyResult<Vec<u32>> {
    let ReadOptions { date_order, time, .. } = keywords.to_options()?;
    basketry_io::internal::rank_confounder_values(column, &cells, is_time, date_order, time.is_some())
        .map_err(to_exception)
}

#[pyfunction]
pub fn needs_subsets(keywords: Keywords) -> PyResult<(bool, bool)> {
    Ok(cluster::needs_subsets(&keywords.to_options()?))
}

/// Validates `keywords`. Given `basket_count`, returns the minimum support count.
#[pyfunction]
pub fn check_cluster_options(basket_count: Option<usize>, keywords: Keywords) -> PyResult<Option<u32>> {
    keywords.check_cluster_options()?;
    let min_support =
        cluster::validate_options(&keywords.to_options::<RuleOptions>()?).map_err(to_exception)?;
    let compute_min_count = |basket_count| {
        basketry::internal::check_limit("baskets", basket_count, basketry::MAX_BASKETS)?;
        if basket_count == 0 { Ok(1) } else { min_support.to_min_count(basket_count as u32) }
    };
    basket_count.map(compute_min_count).transpose().map_err(to_exception)
}

#[pyclass(frozen)]
pub struct ClusterPlan(Arc<cluster::Plan>);

/// The frequent itemsets of one group.
#[pyclass(frozen)]
pub struct MinedItemsets(Itemsets);

#[pymethods]
impl MinedItemsets {
    fn chunk_count(&self) -> usize {
        self.0.chunk_count()
    }

    /// Returns the itemsets of chunk `chunk_index` as lists, and their support counts.
    fn get_chunk<'py>(
        &self,
        py: Python<'py>,
        chunk_index: usize,
    ) -> PyResult<((Bytes<'py>, Bytes<'py>), Bytes<'py>)> {
        let mut itemsets = CountedItemsets::default();
        self.0.visit_chunk(chunk_index, |itemset, count| itemsets.push(itemset, count));
        Ok((to_list_buffers(py, itemsets.sets)?, to_bytearray(py, &itemsets.counts)?))
    }
}

/// A chunk of rules: antecedents, consequents, measures in column-major order, per-item lifts, and any test
/// statistics.
type RuleColumns<'py> = ((Bytes<'py>, Bytes<'py>), Bytes<'py>, Bytes<'py>, Bytes<'py>, Bytes<'py>);

fn build_rule_chunk(
    rules: &Rules,
    measures: &[Measure],
    include_item_lifts: bool,
) -> (CsrArray, Vec<Item>, [Vec<f64>; 3]) {
    let lifts = rules.iter().filter(|_| include_item_lifts).flat_map(|rule| {
        (0..rule.lhs().len()).map(move |item_index| rule.get(Measure::ItemLift(item_index)))
    });
    let (lhs, rhs) = (rules.iter().map(|rule| rule.lhs()), rules.iter().map(|rule| rule.rhs()[0]));
    (
        lhs.collect(),
        rhs.collect(),
        [
            rules.compute_columns(0..rules.len(), measures).measures.concat(),
            lifts.collect(),
            rules.flatten_statistics(),
        ],
    )
}

#[pymethods]
impl ClusterPlan {
    #[new]
    fn new(
        names: Vec<String>,
        item_counts: Vec<u64>,
        basket_count: u32,
        min_count: u32,
        group_count: usize,
        exact_names: bool,
        size_statistics: Option<(Vec<u32>, Vec<u32>, Vec<ConfounderArrays>)>,
    ) -> PyResult<Self> {
        let mut plan = cluster::Plan::new(
            build_items(&names, exact_names),
            &item_counts,
            basket_count,
            min_count,
            group_count,
        );
        if let Some((item_counts, size_histogram, confounders)) = size_statistics {
            let confounders = confounders.iter().map(to_confounder_counts).collect::<PyResult<_>>()?;
            plan.size_statistics = Some(SizeStatistics { item_counts, size_histogram, confounders });
        }
        Ok(Self(plan.into()))
    }

    /// Returns the distinct item ids of each basket.
    fn deduplicate_baskets<'py>(
        &self,
        py: Python<'py>,
        baskets: ListArrays,
    ) -> PyResult<(Bytes<'py>, Bytes<'py>)> {
        to_list_buffers(py, self.0.deduplicate_baskets(&to_csr_array(&baskets)?))
    }

    fn build_subset_requests<'py>(
        &self,
        group: usize,
        itemsets: Vec<Bound<PyBytes>>,
        short_itemsets: CountedArrays<'py>,
        keywords: Keywords,
        mining_plan: &Self,
    ) -> PyResult<Vec<Bound<'py, PyBytes>>> {
        let (py, plan, mining_plan) = (short_itemsets.1.py(), self.0.clone(), mining_plan.0.clone());
        let (itemsets, short_itemsets, options) = (
            unpack_blocks(&itemsets)?,
            to_counted_sets(&short_itemsets)?,
            keywords.to_options::<RuleOptions>()?,
        );
        Ok(pack_blocks(
            py,
            run_job(py, TASK_THREAD_COUNT, move || {
                plan.build_subset_requests(group, &itemsets, &short_itemsets, &options, &mining_plan)
            })?,
        ))
    }

    fn count_requested_subsets<'py>(
        &self,
        py: Python<'py>,
        baskets: Vec<Bound<PyBytes>>,
        requests: Vec<Bound<PyBytes>>,
        requester_count: usize,
    ) -> PyResult<Vec<Bound<'py, PyBytes>>> {
        let (plan, baskets, requests) = (self.0.clone(), unpack_blocks(&baskets)?, unpack_blocks(&requests)?);
        Ok(pack_blocks(
            py,
            run_job(py, TASK_THREAD_COUNT, move || {
                plan.count_requested_subsets(baskets, &requests, requester_count)
            })?,
        ))
    }

    fn route_baskets<'py>(&self, py: Python<'py>, baskets: ListArrays) -> PyResult<Vec<Bound<'py, PyBytes>>> {
        Ok(pack_blocks(py, self.0.route_baskets(&to_csr_array(&baskets)?)))
    }

    fn route_itemsets<'py>(
        &self,
        py: Python<'py>,
        itemsets: ListArrays<'py>,
        counts: Bound<'py, PyAny>,
    ) -> PyResult<Vec<Bound<'py, PyBytes>>> {
        Ok(pack_blocks(py, self.0.route_itemsets(&to_counted_sets(&(itemsets, counts))?)))
    }

    /// Counts the frequent itemsets of `group`. Fails with the result-limit error above `max_results`.
    fn count_itemsets(
        &self,
        py: Python,
        group: usize,
        baskets: Vec<Bound<PyBytes>>,
        keywords: Keywords,
    ) -> PyResult<u128> {
        let (plan, baskets, options) =
            (self.0.clone(), unpack_blocks(&baskets)?, keywords.to_options::<RuleOptions>()?);
        run_job(py, TASK_THREAD_COUNT, move || {
            plan.count_itemsets(group, baskets, options.max_length, options.max_results)
        })
    }

    fn mine_itemsets(
        &self,
        py: Python,
        group: usize,
        baskets: Vec<Bound<PyBytes>>,
        max_length: Option<usize>,
    ) -> PyResult<MinedItemsets> {
        let (plan, baskets) = (self.0.clone(), unpack_blocks(&baskets)?);
        run_job(py, TASK_THREAD_COUNT, move || plan.mine_itemsets(group, baskets, max_length))
            .map(MinedItemsets)
    }

    /// Generates the rules whose antecedents belong to `group`. `blocks` has its itemsets and any subset
    /// responses, and `short_itemsets` has the counts of single items and pairs.
    fn generate_rules<'py>(
        &self,
        group: usize,
        blocks: (Vec<Bound<PyBytes>>, Vec<Bound<PyBytes>>),
        short_itemsets: CountedArrays<'py>,
        keywords: Keywords,
        measures: Vec<String>,
        include_item_lifts: bool,
    ) -> PyResult<Vec<RuleColumns<'py>>> {
        let (py, plan, itemsets, options) = (
            short_itemsets.1.py(),
            self.0.clone(),
            unpack_blocks(&blocks.0)?,
            keywords.to_options::<RuleOptions>()?,
        );
        let (short_itemsets, responses) = (to_counted_sets(&short_itemsets)?, unpack_blocks(&blocks.1)?);
        let chunks = run_job(py, TASK_THREAD_COUNT, move || {
            let (measures, mut chunks) =
                (measures.iter().map(|name| name.parse()).collect::<Result<Vec<_>>>()?, Vec::new());
            plan.generate_rules(group, &itemsets, &short_itemsets, &responses, &options, |rules| {
                chunks.extend(
                    (!rules.is_empty()).then(|| build_rule_chunk(rules, &measures, include_item_lifts)),
                )
            })?;
            Ok(chunks)
        })?;
        let export_chunk = |(lhs, rhs, [values, lifts, statistics]): (CsrArray, Vec<_>, [Vec<_>; 3])| {
            Ok((
                to_list_buffers(py, lhs)?,
                to_bytearray(py, &rhs)?,
                to_bytearray(py, &values)?,
                to_bytearray(py, &lifts)?,
                to_bytearray(py, &statistics)?,
            ))
        };
        chunks.into_iter().map(export_chunk).collect()
    }

    /// The text form of the confounders that have anything to adjust for.
    fn format_adjustment(&self, columns: Vec<String>) -> String {
        let mut adjustment = AdjustmentSpec::default();
        for statistics in self.0.size_statistics.iter() {
            for index in statistics.list_effective_confounders() {
                let is_time = statistics.confounders[index].is_time;
                *if is_time { &mut adjustment.time } else { &mut adjustment.store } =
                    columns.get(index).cloned();
            }
        }
        adjustment.to_string()
    }

    /// Builds a regular result from rules collected on the driver. `itemsets` has the counts of their
    /// itemsets, and of single items and pairs.
    fn build_outcome(
        &self,
        rule_sides: Vec<[Vec<Item>; 2]>,
        itemsets: CountedArrays,
        statistics: Bound<PyAny>,
        has_integer_items: bool,
        adjustment: String,
        keywords: Keywords,
    ) -> PyResult<Outcome> {
        let (plan, options) = (self.0.clone(), keywords.to_options::<RuleOptions>()?);
        let py = statistics.py();
        let (counted_sets, statistics) = (to_counted_sets(&itemsets)?, copy_array(&statistics)?);
        let outcome = run_job(py, None, move || {
            let rules = plan.assemble_rules(&rule_sides, &counted_sets, &statistics, has_integer_items)?;
            Ok(basketry_analysis::Outcome::from_rules(
                rules,
                "a Spark frame",
                &options,
                AdjustmentSpec::from_text(&adjustment),
            )
            .into())
        });
        Ok(Outcome { outcome: Arc::new(outcome?), thread_count: None })
    }
}

/// Applies rules to baskets.
#[pyclass(frozen)]
pub struct Predictor(Recommender);

#[pymethods]
impl Predictor {
    #[new]
    fn new(
        item_count: usize,
        lhs: ListArrays,
        rhs: Bound<PyAny>,
        confidence: Bound<PyAny>,
        lift: Bound<PyAny>,
    ) -> PyResult<Self> {
        let (lhs, rhs) = (to_csr_array(&lhs)?, copy_array::<Item>(&rhs)?);
        let (confidence, lift) = (copy_array::<f64>(&confidence)?, copy_array::<f64>(&lift)?);
        let build_advice = |rule_index: usize| Advice {
            lhs: &lhs[rule_index],
            rhs: &rhs[rule_index..=rule_index],
            confidence: confidence[rule_index],
            lift: lift[rule_index],
        };
        Ok(Self(Recommender::new(item_count, &Vec::from_iter((0..lhs.len()).map(build_advice)))))
    }

    /// For each basket, the ranked consequents of the matching rules, excluding items that it already
    /// contains.
    fn predict<'py>(&self, py: Python<'py>, baskets: ListArrays) -> PyResult<(Bytes<'py>, Bytes<'py>)> {
        let (baskets, mut scratch) = (to_csr_array(&baskets)?, self.0.shopper());
        let recommend_items = |basket: &[Item]| {
            let basket_items = Vec::from_iter(basket.iter().copied().filter(|&item| item != Item::MAX));
            Vec::from_iter(
                scratch.recommend(&basket_items, usize::MAX).map(|recommendation| recommendation.item),
            )
        };
        to_list_buffers(py, baskets.iter().map(recommend_items).collect())
    }
}
