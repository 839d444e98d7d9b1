//! Rule generation from a frame of itemsets, which the user may have filtered or constructed.

use std::sync::Arc;

use basketry::internal::{Partition, add_missing_subsets, enumerate_partitions};
use basketry::{CsrArray, Item, Result};
use foldhash::HashMap;
use pyo3::exceptions::{PyKeyError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyByteArray, PyDict, PyFrozenSet, PyList};
use rayon::prelude::*;

use super::itemsets::OneHotData;
use super::metrics::{Metric, MetricInputs, find_metric, meets_threshold};
use super::{OneHotMatrix, to_frozensets};
use crate::frames::{copy_array, to_bytearray};
use crate::run::run_job;

/// Encodes `itemsets` as sorted rows of item ids. `codes` maps items to ids, and new items are added to it.
fn encode_itemsets(itemsets: &Bound<PyList>, codes: &Bound<PyDict>) -> PyResult<CsrArray> {
    let (mut rows, mut row) = (CsrArray::default(), Vec::new());
    // Itemsets share item objects, so a cache by address avoids nearly all dict lookups.
    let mut codes_by_address = HashMap::<usize, (Item, Bound<PyAny>)>::default();
    for itemset in itemsets {
        row.clear();
        for item in itemset.try_iter()? {
            let item = item?;
            row.push(match codes_by_address.get(&item.as_ptr().addr()) {
                Some(entry) => entry.0,
                None => {
                    let code = codes.call_method1("setdefault", (&item, codes.len()))?.extract()?;
                    codes_by_address.insert(item.as_ptr().addr(), (code, item));
                    code
                }
            });
        }
        row.sort_unstable();
        row.dedup();
        rows.push(&row);
    }
    Ok(rows)
}

struct RuleScorer {
    itemsets: CsrArray,
    supports: Vec<f64>,
    /// The original frame and its row count, if `null_values` is set.
    null_data: Option<(Arc<OneHotData>, f64)>,
}

impl RuleScorer {
    #[inline]
    fn compute_metric_inputs(&self, partition: Partition) -> MetricInputs {
        let indices = [partition.itemset, partition.lhs, partition.rhs].map(|index| index as usize);
        let [support, lhs_support, rhs_support] =
            indices.map(|index| self.supports.get(index).copied().unwrap_or(f64::NAN));
        let Some((data, row_count)) = &self.null_data else {
            return MetricInputs {
                support,
                lhs_support,
                rhs_support,
                confidence: support / lhs_support,
                converse_confidence: support / rhs_support,
                representativity: 1.,
            };
        };
        let [rule_items, lhs_items, rhs_items] = indices.map(|index| &self.itemsets[index]);
        let count_non_null_rows = |itemset| row_count - data.count_null_rows(itemset);
        let compute_confidence = |antecedent_support: f64, antecedent, consequent| {
            support * count_non_null_rows(rule_items)
                / (antecedent_support * count_non_null_rows(antecedent)
                    - data.count_rows_with_null(antecedent, consequent))
        };
        MetricInputs {
            support,
            lhs_support,
            rhs_support,
            confidence: compute_confidence(lhs_support, lhs_items, rhs_items),
            converse_confidence: compute_confidence(rhs_support, rhs_items, lhs_items),
            representativity: count_non_null_rows(rule_items) / row_count,
        }
    }

    /// Returns the rules that meet `threshold` with their metric `columns`, or a required itemset that is
    /// missing.
    fn generate_rules(
        &self,
        threshold: (Metric, f64),
        columns: &[Metric],
    ) -> Result<Result<ScoredRules, Vec<Item>>> {
        let partitions = match enumerate_partitions(&self.itemsets, |partition| {
            meets_threshold(threshold.0, self.compute_metric_inputs(partition), threshold.1)
        })? {
            Ok(partitions) => partitions,
            Err(missing_itemset) => return Ok(Err(missing_itemset)),
        };
        let mut metric_inputs = Vec::new();
        metric_inputs.try_reserve_exact(partitions.len())?;
        partitions
            .par_iter()
            .map(|&partition| self.compute_metric_inputs(partition))
            .collect_into_vec(&mut metric_inputs);
        let mut values = Vec::new();
        values.try_reserve_exact(partitions.len() * columns.len())?;
        columns
            .iter()
            .for_each(|metric| values.par_extend(metric_inputs.par_iter().map(|&rule| metric(rule))));
        Ok(Ok((partitions.iter().flat_map(|partition| [partition.lhs, partition.rhs]).collect(), values)))
    }
}

/// The antecedent and consequent of each rule as indices into `itemsets`, and the concatenated metric
/// columns.
type ScoredRules = (Vec<u32>, Vec<f64>);

/// With `support_only`, a rule's sides need not be in `itemsets`: missing subsets are appended to that list.
#[pyfunction]
pub fn generate_association_rules<'py>(
    itemsets: Bound<'py, PyList>,
    supports: Bound<'py, PyAny>,
    codes: Bound<'py, PyDict>,
    threshold: (String, f64),
    columns: Vec<String>,
    support_only: bool,
    null_data: Option<(Bound<'py, OneHotMatrix>, f64)>,
) -> PyResult<(Bound<'py, PyByteArray>, Bound<'py, PyByteArray>)> {
    let py = itemsets.py();
    let create_metric_error =
        || PyValueError::new_err(format!("Metric must be 'confidence' or 'lift', got '{}'", threshold.0));
    let threshold = (find_metric(&threshold.0).ok_or_else(create_metric_error)?, threshold.1);
    let find_column_metric =
        |name: &String| find_metric(name).ok_or_else(|| PyKeyError::new_err(name.clone()));
    let columns = columns.iter().map(find_column_metric).collect::<PyResult<Vec<_>>>()?;
    let mut rows = encode_itemsets(&itemsets, &codes)?;
    let labels = Vec::from_iter(codes.keys());
    if support_only {
        rows = run_job(py, None, || add_missing_subsets(rows))?;
        itemsets.call_method1("extend", (to_frozensets(py, rows.iter().skip(itemsets.len()), &labels)?,))?;
    }
    let null_data = null_data.map(|(matrix, row_count)| (matrix.get().0.clone(), row_count));
    let scorer = RuleScorer { itemsets: rows, supports: copy_array(&supports)?, null_data };
    match run_job(py, None, move || scorer.generate_rules(threshold, &columns))? {
        Ok((side_indices, values)) => Ok((to_bytearray(py, &side_indices)?, to_bytearray(py, &values)?)),
        Err(missing_itemset) => Err(PyKeyError::new_err(format!(
            "{} is not among the itemsets, but a rule needs its support. Pass all the frequent itemsets, or support_only=True",
            PyFrozenSet::new(py, missing_itemset.iter().map(|&item| &labels[item as usize]))?
        ))),
    }
}
