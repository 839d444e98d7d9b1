//! The implementation of `basketry.mlxtend`, which uses frozensets for itemsets and floats for metrics.

mod itemsets;
mod metrics;
mod rules;

use basketry::Item;
use pyo3::prelude::*;
use pyo3::types::{PyFrozenSet, PyList};

pub use self::itemsets::OneHotMatrix;
pub use self::rules::generate_association_rules;

fn to_frozensets<'a, 'py>(
    py: Python<'py>,
    itemsets: impl Iterator<Item = &'a [Item]>,
    labels: &[Bound<'py, PyAny>],
) -> PyResult<Bound<'py, PyList>> {
    let list = PyList::empty(py);
    for itemset in itemsets {
        py.check_signals()?;
        list.append(PyFrozenSet::new(py, itemset.iter().map(|&item| &labels[item as usize]))?)?;
    }
    Ok(list)
}
