//! Name normalization: merges names that differ only in case, whitespace or Unicode form.

use std::hash::BuildHasher;

use basketry::internal::to_normalized_key;
use basketry::{Items, Names};
use foldhash::HashMap;
use foldhash::fast::FixedState;
use rayon::prelude::*;

use crate::columns::Column;
use crate::values::names::normalize_name;
use crate::{Diagnostic, diagnostic, message};

/// Hashes the case-folded letters and digits of `name`, so that all its variants have the same fingerprint.
fn compute_fingerprint(name: &str) -> u64 {
    let folded = (!name.is_ascii()).then(|| normalize_name(&to_normalized_key(name)));
    let significant_bytes = folded
        .as_deref()
        .unwrap_or(name)
        .bytes()
        .filter(|byte| byte.is_ascii_alphanumeric() || !byte.is_ascii());
    FixedState::default().hash_one(
        significant_bytes
            .fold(0, |hash: u64, byte| (hash ^ u64::from(byte | 0x20)).wrapping_mul(0x100_0000_01B3)),
    )
}

/// Returns the sorted indices of the `names` that share a fingerprint. Only these need a normalized key.
pub fn find_duplicate_candidates(names: &Names) -> Vec<usize> {
    let fingerprints: Vec<u64> =
        (0..names.len()).into_par_iter().map(|index| compute_fingerprint(&names[index])).collect();
    // A bitset prefilter rejects most unique fingerprints; the remaining ones are counted exactly.
    let locate_bit = |fingerprint: u64| {
        (
            (fingerprint >> 6) as usize & (fingerprints.len().next_power_of_two() - 1),
            1u64 << (fingerprint % 64),
        )
    };
    let mut bitsets = vec![[0u64; 2]; fingerprints.len().next_power_of_two()];
    for (word_index, mask) in fingerprints.iter().copied().map(locate_bit) {
        let [first_hits, repeat_hits] = &mut bitsets[word_index];
        (*first_hits, *repeat_hits) = (*first_hits | mask, *repeat_hits | *first_hits & mask);
    }
    let mut candidates = Vec::from_iter((0..fingerprints.len()).filter(|&index| {
        let (word_index, mask) = locate_bit(fingerprints[index]);
        bitsets[word_index][1] & mask != 0
    }));
    let mut counts = HashMap::<u64, usize>::default();
    candidates.iter().for_each(|&index| *counts.entry(fingerprints[index]).or_default() += 1);
    candidates.retain(|&index| counts[&fingerprints[index]] > 1);
    candidates
}

/// Trims each raw name, and replaces each of `candidates` with the most frequent name that has the same
/// normalized key.
pub fn canonicalize_names<'a>(
    raw_names: &'a Names,
    frequencies: &[usize],
    candidates: &[usize],
) -> Vec<&'a str> {
    let mut names = Vec::from_iter(raw_names.iter().map(str::trim));
    let mut total_frequencies = HashMap::<&str, usize>::default();
    candidates
        .iter()
        .for_each(|&index| *total_frequencies.entry(names[index]).or_default() += frequencies[index]);
    let keys = Vec::from_iter(candidates.iter().map(|&index| to_normalized_key(names[index])));
    let mut canonical_by_key = HashMap::<&str, &str>::default();
    for (&index, key) in candidates.iter().zip(&keys) {
        let canonical = canonical_by_key.entry(key).or_insert(names[index]);
        if (total_frequencies[names[index]], *canonical) > (total_frequencies[*canonical], names[index]) {
            *canonical = names[index];
        }
    }
    candidates.iter().zip(&keys).for_each(|(&index, key)| names[index] = canonical_by_key[key.as_str()]);
    names
}

/// Trims each value of `column`, and replaces it with its most frequent variant.
pub fn canonicalize_column(column: Column) -> Column {
    let column = column.trim_values();
    let candidates = if column.values.as_scalars().is_some() {
        Vec::new()
    } else {
        find_duplicate_candidates(&column.values)
    };
    if candidates.is_empty() {
        return column;
    }
    let values = column.values.clone();
    let canonical_names = canonicalize_names(&values, &column.count_values(), &candidates);
    column.map_values(|code, _| canonical_names[code])
}

/// Returns a note on the merged variants, if any. `names` has the canonical form of each raw name.
pub fn describe_merges(
    raw_names: &Names,
    names: &[Option<&str>],
    candidates: &[usize],
) -> Option<Diagnostic> {
    let name_pairs = || candidates.iter().filter_map(|&index| Some((raw_names[index].trim(), names[index]?)));
    let merged_count =
        name_pairs().count() - foldhash::HashSet::from_iter(name_pairs().map(|(_, name)| name)).len();
    let example = name_pairs().find(|(raw_name, name)| raw_name != name);
    let example =
        example.map(|(variant, name)| message!(", such as {variant:?} into {name:?}", variant, name));
    (merged_count > 0).then(|| diagnostic!("names_merged", "Merged {merged_count:spelling} differing only in case, spacing or Unicode form{example} (⟦exact_names⟧ keeps them apart)", merged_count, example))
}

/// Returns a note on the `candidates` whose names differ only in punctuation, if any.
pub fn describe_near_duplicates(items: &Items, mut candidates: Vec<u32>) -> Option<Diagnostic> {
    candidates.sort_unstable();
    candidates.dedup();
    let names =
        candidates.iter().filter(|&&item| (item as usize) < items.len()).map(|&item| items.name(item));
    let mut names_by_key = HashMap::<String, &str>::default();
    let alphabetic_names = names.filter(|name| name.chars().any(char::is_alphabetic));
    let near_duplicates = Vec::from_iter(alphabetic_names.filter_map(|name| {
        names_by_key.insert(normalize_name(name), name).map(|previous_name| (previous_name, name))
    }));
    near_duplicates.first().map(|&(first_name, second_name)| diagnostic!("similar_names", "Kept apart {name_count:name} differing from another only in punctuation, such as {first_name:?} and {second_name:?}", name_count = near_duplicates.len(), first_name, second_name))
}
