//! Frequent itemsets of a one-hot frame.

use std::sync::Arc;

use basketry::internal::job;
use basketry::{Baskets, CsrArray, Item, Items, ItemsetOptions, MinSupport, Result, Sort};
use pyo3::prelude::*;
use pyo3::types::{PyByteArray, PyList};
use rayon::prelude::*;

use super::to_frozensets;
use crate::frames::{copy_array, to_bytearray};
use crate::options::Keywords;
use crate::run::{run_job, to_exception};

/// The cells of a one-hot frame. An item's id is its column index.
pub struct OneHotData {
    present_cells: Baskets,
    /// The null cells, and the union of the null and present cells.
    null_cells: Option<[Baskets; 2]>,
}

impl OneHotData {
    /// The sorted rows that have a null in any column of `itemset`.
    fn find_null_rows(&self, itemset: &[Item]) -> Vec<u32> {
        let null_rows_by_column = self
            .null_cells
            .iter()
            .flat_map(|[null_cells, _]| itemset.iter().map(|&item| null_cells.rows_containing(&[item])));
        let mut rows = Vec::from_iter(null_rows_by_column).concat();
        rows.sort();
        rows.dedup();
        rows
    }

    pub fn count_null_rows(&self, itemset: &[Item]) -> f64 {
        self.find_null_rows(itemset).len() as f64
    }

    /// Counts the rows that contain all of `present_items` and have a null in any of `null_items`.
    pub fn count_rows_with_null(&self, present_items: &[Item], null_items: &[Item]) -> f64 {
        let (null_rows, matching_rows) =
            (self.find_null_rows(null_items), self.present_cells.rows_containing(present_items));
        matching_rows.iter().filter(|row| null_rows.binary_search(row).is_ok()).count() as f64
    }

    /// Returns the support count of `itemset`, and the number of rows with no null in its columns.
    fn compute_support_ratio(&self, itemset: &[Item]) -> (u32, u32) {
        (
            self.present_cells.count_support(itemset),
            self.present_cells.total() - self.find_null_rows(itemset).len() as u32,
        )
    }

    /// Returns the frequent itemsets, sorted by length and then by column index, and their supports.
    fn mine_frequent_itemsets(&self, options: &ItemsetOptions) -> Result<(CsrArray, Vec<f64>)> {
        let meets_min_support = |(count, non_null_count): (u32, u32)| {
            non_null_count > 0
                && matches!(options.min_support, MinSupport::Fraction(min_support) if min_support.is_met_by(count.into(), non_null_count.into()))
        };
        // As in mlxtend, the search treats a null as present, and supports then exclude rows with nulls.
        let mined_itemsets = match &self.null_cells {
            None => self.present_cells.itemsets(options)?,
            Some([_, present_or_null]) => {
                let map_frequent_item = |item| {
                    if meets_min_support(self.compute_support_ratio(&[item])) { item } else { Item::MAX }
                };
                let item_by_code =
                    Vec::from_iter((0..present_or_null.items().len() as Item).map(map_frequent_item));
                Baskets::from_codes(
                    Items::clone(present_or_null.items()),
                    &item_by_code,
                    present_or_null.rows().clone(),
                    None,
                )?
                .itemsets(options)?
            }
        };
        let (mut itemsets, mut support_ratios) = (CsrArray::default(), Vec::new());
        itemsets.reserve(mined_itemsets.len(), mined_itemsets.len() * mined_itemsets.max_length())?;
        support_ratios.try_reserve_exact(mined_itemsets.len())?;
        for chunk_index in 0..mined_itemsets.chunk_count() {
            mined_itemsets.visit_chunk(chunk_index, |itemset, count| {
                itemsets.push(itemset);
                support_ratios.push((count, mined_itemsets.basket_count()));
            });
        }
        if self.null_cells.is_some() {
            support_ratios = (0..itemsets.len())
                .into_par_iter()
                .map(|index| job::advance_progress(1).map(|()| self.compute_support_ratio(&itemsets[index])))
                .collect::<Result<_>>()?;
        }
        // `itemsets` is sorted by column index, and grouping by length is stable.
        let frequent_indices = (0..itemsets.len()).filter(|&index| meets_min_support(support_ratios[index]));
        let indices_by_length = CsrArray::from_pairs(
            mined_itemsets.max_length() + 1,
            frequent_indices.map(|index| (itemsets[index].len() as u32, index as u32)),
        );
        let iter_sorted_indices = || indices_by_length.values().iter().map(|&index| index as usize);
        let supports = iter_sorted_indices()
            .map(|index| f64::from(support_ratios[index].0) / f64::from(support_ratios[index].1))
            .collect();
        Ok((iter_sorted_indices().map(|index| &itemsets[index]).collect(), supports))
    }
}

#[pyclass(frozen)]
pub struct OneHotMatrix(pub Arc<OneHotData>);

#[pymethods]
impl OneHotMatrix {
    /// `present_indices` and `null_indices` are flat cell indices, in row-major order if `is_row_major` and
    /// otherwise column-major.
    #[new]
    fn new(
        shape: (usize, usize),
        is_row_major: bool,
        present_indices: Bound<PyAny>,
        null_indices: Option<Bound<PyAny>>,
    ) -> PyResult<Self> {
        let ((row_count, column_count), present_indices) = (shape, copy_array::<i64>(&present_indices)?);
        let minor_len = if is_row_major { column_count } else { row_count } as i64;
        let build_baskets = |flat_indices: &[i64]| {
            // The indices are mostly ascending, so reusing `major_index` avoids most divisions.
            let cells = flat_indices.iter().scan(0, move |major_index: &mut i64, &flat_index| {
                if !(0..minor_len).contains(&(flat_index - *major_index * minor_len)) {
                    *major_index = flat_index / minor_len;
                }
                let (major_index, minor_index) =
                    (*major_index as u32, (flat_index - *major_index * minor_len) as u32);
                Some(if is_row_major { (major_index, minor_index) } else { (minor_index, major_index) })
            });
            let items =
                Items::from_sorted_names((0..column_count).map(|column| column.to_string()).collect());
            Baskets::from_codes(
                items,
                &Vec::from_iter(0..column_count as Item),
                CsrArray::from_pairs(row_count, cells),
                None,
            )
            .map_err(to_exception)
        };
        let build_null_cells = |null_indices: Bound<PyAny>| {
            let null_indices = copy_array::<i64>(&null_indices)?;
            Ok::<_, PyErr>([
                build_baskets(&null_indices)?,
                build_baskets(&[&present_indices[..], &null_indices].concat())?,
            ])
        };
        Ok(Self(
            OneHotData {
                present_cells: build_baskets(&present_indices)?,
                null_cells: null_indices.map(build_null_cells).transpose()?,
            }
            .into(),
        ))
    }

    /// Returns the supports, and the itemsets as frozensets of `labels`.
    fn mine_itemsets<'py>(
        &self,
        py: Python<'py>,
        labels: Vec<Bound<'py, PyAny>>,
        keywords: Keywords,
    ) -> PyResult<(Bound<'py, PyByteArray>, Bound<'py, PyList>)> {
        let (data, options) = (self.0.clone(), ItemsetOptions { sort: Sort::Lhs, ..keywords.to_options()? });
        let (itemsets, supports) = run_job(py, None, move || data.mine_frequent_itemsets(&options))?;
        Ok((to_bytearray(py, &supports)?, to_frozensets(py, itemsets.iter(), &labels)?))
    }
}
