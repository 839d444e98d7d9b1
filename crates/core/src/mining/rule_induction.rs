//! Rule induction: enumerates the antecedent/consequent partitions of itemsets that the caller supplies.

use foldhash::HashSet;
use rayon::prelude::*;

use crate::itemsets::CountedItemsets;
use crate::rules::{ItemsetIndex, partitions};
use crate::{CsrArray, DEFAULT_MAX_RESULTS, Error, Item, Result, check_limit, format_thousands, job};

/// A single longer itemset would have more than `DEFAULT_MAX_RESULTS` partitions.
const MAX_ITEMSET_LENGTH: usize = 26;

/// An itemset and its two parts, as indices into the list of itemsets.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Partition {
    /// Index of the whole itemset.
    pub itemset: u32,
    /// Index of the antecedent.
    pub lhs: u32,
    /// Index of the consequent.
    pub rhs: u32,
}

/// Appends to `sets` every non-empty subset that is not already present.
pub fn add_missing_subsets(mut sets: CsrArray) -> Result<CsrArray> {
    let mut known_sets: HashSet<Vec<Item>> = sets.iter().map(<[Item]>::to_vec).collect();
    let max_length = sets.iter().map(<[Item]>::len).max().unwrap_or(0);
    check_limit("items in one itemset for rule generation", max_length, MAX_ITEMSET_LENGTH)?;
    let mut set_index = 0;
    while set_index < sets.len() {
        let set = sets[set_index].to_vec();
        for subset in (0..set.len())
            .filter(|_| set.len() > 1)
            .map(|position| [&set[..position], &set[position + 1..]].concat())
        {
            if !known_sets.contains(&subset) {
                sets.push(&subset);
                known_sets.try_reserve(1)?;
                known_sets.insert(subset);
            }
        }
        set_index += 1;
        job::advance_progress(0)?;
    }
    Ok(sets)
}

/// Returns the partitions of `sets` that satisfy `predicate`, ordered by set and then by descending
/// antecedent length. Each set must be sorted. Among duplicate sets, the last is used. The inner `Err` is a
/// subset that is missing from `sets`.
pub fn enumerate_partitions(
    sets: &CsrArray,
    predicate: impl Fn(Partition) -> bool + Sync,
) -> Result<Result<Vec<Partition>, Vec<Item>>> {
    if !sets.iter().all(|set| set.is_sorted_by(|a, b| a < b)) {
        return Err(Error::usage("the item ids of each itemset must be strictly ascending"));
    }
    let item_count = sets.values().iter().max().map_or(0, |&item| item as usize + 1);
    let index = ItemsetIndex::from_itemsets(
        item_count,
        &CountedItemsets { counts: vec![0; sets.len()], sets: sets.clone() },
    )?;

    // If every set's immediate subsets are present, so are all its subsets, and a hash alone identifies each.
    let missing_subset = (0..sets.len())
        .into_par_iter()
        .filter(|&set_index| sets[set_index].len() > 1)
        .find_map_first(|set_index| {
            sets[set_index].iter().find_map(|omitted_item| {
                let subset = sets[set_index].iter().filter(|&item| item != omitted_item);
                let subset_index = index.find_set_index(index.compute_key(subset.clone()));
                subset_index
                    .is_none_or(|subset_index| !subset.clone().eq(&sets[subset_index]))
                    .then(|| subset.copied().collect())
            })
        });
    if let Some(missing_subset) = missing_subset {
        return Ok(Err(missing_subset));
    }

    job::begin_phase("generating rules", sets.len());
    let partition_itemset = |mut partitions: Vec<Partition>, set_index: usize| {
        let (set, start) = (&sets[set_index], partitions.len());
        check_limit("items in one itemset for rule generation", set.len(), MAX_ITEMSET_LENGTH)?;
        if index.find_set_index(index.compute_key(set)) == Some(set_index) {
            partitions.try_reserve(1 << set.len())?;
            partitions::visit_partitions(&index, set, usize::MAX, &mut |_, lhs, rhs| {
                let partition = Partition {
                    itemset: set_index as u32,
                    lhs: index.get(lhs).set_index,
                    rhs: index.get(rhs).set_index,
                };
                partitions.extend(predicate(partition).then_some(partition));
                Ok(true)
            })?;
        }
        let get_consequent = |partition: &Partition| &sets[partition.rhs as usize];
        partitions[start..].sort_unstable_by(|a, b| {
            let (a, b) = (get_consequent(a), get_consequent(b));
            a.len().cmp(&b.len()).then_with(|| b.iter().rev().cmp(a.iter().rev()))
        });
        job::advance_progress(1).map(|()| partitions)
    };
    let mut partitions = Vec::new();
    for start in (0..sets.len()).step_by(1 << 14) {
        let batch = (start..sets.len().min(start + (1 << 14))).into_par_iter();
        for batch_partitions in
            batch.try_fold(Default::default, partition_itemset).collect::<Result<Vec<_>>>()?
        {
            partitions.try_reserve(batch_partitions.len())?;
            partitions.extend(batch_partitions);
        }
        if partitions.len() as u64 > DEFAULT_MAX_RESULTS {
            let limit = format_thousands(DEFAULT_MAX_RESULTS.into());
            return Err(Error::limit(format!(
                "the result has more than {limit} rules: raise the threshold, or pass fewer itemsets"
            )));
        }
    }
    Ok(Ok(partitions))
}
