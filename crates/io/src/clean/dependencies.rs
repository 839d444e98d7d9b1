//! Finds the pairs of a table's columns of which one determines the other, as a code does its label.

use std::collections::BTreeSet;

use basketry::CsrArray;
use rayon::prelude::*;

use crate::columns::Column;

/// The search is quadratic in the number of columns, so wider tables skip it.
const MAX_COLUMNS: usize = 2000;
const MAX_RESTATED_VALUES: usize = 4;
/// Independent columns would show the dependency with at most this probability.
const MAX_CHANCE_PROBABILITY: f64 = 1e-4;

/// One column of the table, before and after binning.
pub struct ColumnForms {
    pub raw: Column,
    pub binned: Column,
}

/// Whether each value of `source` occurs with only one of `target`, in the rows that have both, and chance does
/// not explain that.
fn determines(source: &Column, target: &Column, [source_blank, target_blank]: [u32; 2]) -> bool {
    // For each source value: its target value and its row count.
    let mut groups = vec![(0, 0); source.values.len()];
    for (&source_code, &target_code) in source.codes.iter().zip(&*target.codes) {
        if source_code != source_blank && target_code != target_blank {
            match &mut groups[source_code as usize] {
                (code, 1..) if *code != target_code => return false,
                group => *group = (target_code, group.1 + 1),
            }
        }
    }
    let mut shares = vec![0.; target.values.len()];
    let row_count: i32 = groups.iter().map(|group| group.1).sum();
    groups.iter().for_each(|&(code, count)| shares[code as usize] += f64::from(count) / f64::from(row_count));
    let mut probability = 1.;
    groups.iter().filter(|group| group.1 > 1).any(|&(_, count)| {
        probability *= shares.iter().map(|share| share.powi(count)).sum::<f64>();
        probability <= MAX_CHANCE_PROBABILITY
    })
}

/// Returns the sorted pairs of dependent `columns`, each with the lower index first. Two columns that both depend on
/// a third with few values, as two flags do on a severity, restate it and so are dependent too.
pub fn find_dependent_columns(columns: &[ColumnForms]) -> Vec<[u32; 2]> {
    if columns.len() > MAX_COLUMNS {
        return Vec::new();
    }
    let blank_codes =
        Vec::from_iter(columns.iter().map(|forms| [forms.raw.blank_code(), forms.binned.blank_code()]));
    let is_determined = |source: usize, target: usize| {
        determines(
            &columns[source].raw,
            &columns[target].binned,
            [blank_codes[source][0], blank_codes[target][1]],
        )
    };
    let list_pairs = |first: usize| {
        let seconds = (first + 1..columns.len())
            .filter(move |&second| is_determined(first, second) || is_determined(second, first));
        seconds.map(move |second| [first as u32, second as u32])
    };
    let mut pairs: Vec<[u32; 2]> =
        (0..columns.len()).into_par_iter().with_min_len(32).flat_map_iter(list_pairs).collect();
    // Each cluster is the columns that are connected through those with few values, and their neighbors.
    let neighbors = CsrArray::from_pairs(
        columns.len(),
        pairs.iter().flat_map(|&[first, second]| [(first, second), (second, first)]),
    );
    let (is_shared, mut is_visited) = (
        |column: u32| columns[column as usize].raw.values.len() <= MAX_RESTATED_VALUES,
        vec![false; columns.len()],
    );
    for start in (0..columns.len() as u32).filter(|&column| is_shared(column)) {
        let (mut cluster, mut pending_columns) = (BTreeSet::new(), vec![start]);
        while let Some(column) = pending_columns.pop() {
            cluster.insert(column);
            if is_shared(column) && !std::mem::replace(&mut is_visited[column as usize], true) {
                pending_columns.extend(&neighbors[column as usize]);
            }
        }
        pairs.extend(
            cluster.iter().flat_map(|&first| cluster.range(first + 1..).map(move |&second| [first, second])),
        );
    }
    pairs.sort_unstable();
    pairs.dedup();
    pairs
}
