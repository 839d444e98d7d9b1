//! The factor by which a confounder, such as the week or the store, scales a rule's expected count.
//!
//! Strata of size × week × store would be too thin, so each confounder has its own multiplicative model. A cell
//! is one of its values. Items that are independent within a cell co-occur there in proportion to its pairs of lines
//! and to each item's share of its lines. The factor is the sum of that over cells, divided by what a test within
//! the strata would expect of such items, so nothing is adjusted for twice. It needs only counts of single items,
//! which are additive over partitions of the baskets.

use std::ops::Deref;

use fearless_simd::{Level, dispatch};

use crate::{Confounder, CsrArray, job};

/// Consecutive values are pooled until a cell has this many baskets.
const MIN_CELL_BASKETS: f64 = 20.;
/// Longer histories have cells of several weeks.
const MAX_TIME_CELLS: f64 = 256.;
/// An item is uniform over the cells if its χ² is within this many standard deviations of the null mean.
const MAX_UNIFORM_Z: f64 = 2.;

/// With more cells than this, the strata are taken as unrelated to the cells, which can only overstate a factor.
const MAX_MIXED_CELLS: usize = 1024;
const LANES: usize = 8;

type Chunk = [f32; LANES];

#[inline(always)]
fn load_chunk(values: &[f32], chunk_index: usize) -> Chunk {
    values.as_chunks().0[chunk_index]
}

#[inline(always)]
fn multiply_chunks(a: Chunk, b: Chunk) -> Chunk {
    std::array::from_fn(|lane| a[lane] * b[lane])
}

/// The number of baskets that have one value of the confounder, one stratum and one size.
#[derive(Clone, Copy, Debug)]
pub struct CellCount {
    pub code: u32,
    /// Their stratum without the antecedent, and with it.
    pub strata: [u32; 2],
    /// `None` if the test ignores size. Rates are then per basket, so that they include the cell's typical size.
    pub size: Option<u32>,
    pub count: u32,
}

/// The cells of one confounder. Each vector of `f32` has one element per cell, padded with zeros to `LANES`.
pub struct CellModel {
    simd_level: Level,
    cell_by_code: Vec<u32>,
    cell_count: usize,
    basket_count: f64,
    line_counts: Vec<f32>,
    /// The number of ordered pairs of lines within baskets.
    pair_counts: Vec<f32>,
    /// `pair_counts`, divided by the number of pairs across baskets.
    self_pair_rates: Vec<f32>,
    ones: Vec<f32>,
    /// Column `t` divides the pairs of cell `t` among the cells that share their strata. Empty if there are too many.
    mixing_matrix: Vec<f32>,
}

/// The distribution of an item over the cells.
#[derive(Clone)]
pub struct Profile {
    /// Its share of each cell's lines, relative to its overall share.
    rates: Vec<f32>,
    /// Each cell's pairs, times the rate that the item has in their strata.
    mixed_rates: Vec<f32>,
    /// χ² above its null mean per basket of the item, or 0 if the item is uniform.
    dispersion: f64,
}

/// The effect of one confounder on an expected count.
#[derive(Clone, Copy, Debug)]
pub struct CellFactor {
    factor: f64,
    /// How much each basket that has both sides adds to the scaled expected count.
    self_pair_rate: f64,
}

impl CellFactor {
    /// Scales `expected_count`. The baskets by which `count` exceeds it make the sides' rates rise together,
    /// which is not confounding, so their contribution is removed.
    pub fn apply(self, count: f64, expected_count: f64) -> f64 {
        let scaled_count = expected_count * self.factor;
        let self_pair_count = (count - scaled_count).max(0.) * self.self_pair_rate;
        (scaled_count - self_pair_count).max(scaled_count.min(expected_count))
    }
}

/// Returns the cell of each code and the number of cells. `code_counts` has the baskets of each code.
fn pool_codes(code_counts: &[f64], is_time: bool) -> (Vec<u32>, usize) {
    let mut remaining_count: f64 = code_counts.iter().sum();
    let min_count = MIN_CELL_BASKETS.max(if is_time { remaining_count / MAX_TIME_CELLS } else { 0. });
    let (mut cell, mut pooled_count) = (0, 0.);
    let assign_cell = |&count: &f64| {
        if pooled_count >= min_count && remaining_count >= min_count {
            (cell, pooled_count) = (cell + 1, 0.);
        }
        (pooled_count, remaining_count) = (pooled_count + count, remaining_count - count);
        cell
    };
    (code_counts.iter().map(assign_cell).collect(), cell as usize + 1)
}

impl Confounder {
    /// Whether enough baskets have different values for there to be anything to adjust for.
    pub fn has_several_cells(&self, weights: Option<&[u32]>) -> bool {
        let mut code_counts = vec![0.; self.codes.iter().max().map_or(0, |&code| code as usize + 1)];
        for (row, &code) in self.codes.iter().enumerate() {
            code_counts[code as usize] += weights.map_or(1., |weights| weights[row].into());
        }
        pool_codes(&code_counts, self.is_time).1 > 1
    }
}

impl CellCount {
    fn count_lines(&self) -> f64 {
        f64::from(self.count) * self.size.map_or(1., f64::from)
    }

    fn count_pairs(&self) -> f64 {
        self.count_lines() * self.size.map_or(1., |size| f64::from(size) - 1.)
    }
}

/// Builds the mixing matrix with rows of `row_len`, for the cell that `cell_by_code` gives each of `counts`.
fn build_mixing_matrix(
    counts: &[CellCount],
    stratum_count: usize,
    cell_by_code: &[u32],
    row_len: usize,
) -> Vec<f32> {
    let (mut matrix, mut sums) = (vec![0.; row_len * row_len], vec![0.; row_len]);
    let mut sum_by_cell = |entry_indices: &[u32], get_weight: fn(&CellCount) -> f64| {
        let entries = entry_indices.iter().map(|&index| &counts[index as usize]);
        let get_cell = |entry: &CellCount| cell_by_code[entry.code as usize] as usize;
        entries.clone().for_each(|entry| sums[get_cell(entry)] += get_weight(entry));
        let take_sum = |cell: usize| (cell, std::mem::take(&mut sums[cell]));
        Vec::from_iter(entries.map(get_cell).map(take_sum).filter(|entry| entry.1 > 0.))
    };
    let [other_entries, lhs_entries] = [0, 1].map(|lhs_item_count| {
        CsrArray::from_pairs(stratum_count, counts.iter().map(|entry| entry.strata[lhs_item_count]).zip(0..))
    });
    for (other_entries, lhs_entries) in other_entries.iter().zip(lhs_entries.iter()) {
        let pair_counts = sum_by_cell(lhs_entries, CellCount::count_pairs);
        let basket_counts = sum_by_cell(other_entries, |entry| entry.count.into());
        // With no other baskets in their stratum, the antecedent's are compared with themselves.
        let basket_counts = if basket_counts.is_empty() { &pair_counts } else { &basket_counts };
        let total_count: f64 = basket_counts.iter().map(|entry| entry.1).sum();
        for &(cell, count) in basket_counts {
            let (row, fraction) = (&mut matrix[cell * row_len..], count / total_count);
            pair_counts.iter().for_each(|&(pair_cell, pair_count)| row[pair_cell] += fraction * pair_count);
        }
    }
    matrix.into_iter().map(|count: f64| count as f32).collect()
}

impl CellModel {
    /// Returns `None` if there are too few baskets for two cells.
    pub fn new(counts: &[CellCount], stratum_count: usize, is_time: bool) -> Option<Self> {
        let mut code_counts = vec![0.; counts.iter().map(|entry| entry.code as usize + 1).max()?];
        counts.iter().for_each(|entry| code_counts[entry.code as usize] += f64::from(entry.count));
        let (cell_by_code, cell_count) =
            Some(pool_codes(&code_counts, is_time)).filter(|pooling| pooling.1 > 1)?;
        let mut totals = vec![[0.; 2]; cell_count.next_multiple_of(LANES)];
        for entry in counts {
            let [line_count, pair_count] = &mut totals[cell_by_code[entry.code as usize] as usize];
            *line_count += entry.count_lines();
            *pair_count += entry.count_pairs();
        }
        let map_totals = |compute: fn(f64, f64) -> f64| {
            Vec::from_iter(totals.iter().map(|&[lines, pairs]| compute(lines, pairs) as f32))
        };
        Some(Self {
            simd_level: job::simd_level(),
            mixing_matrix: match cell_count {
                ..=MAX_MIXED_CELLS => build_mixing_matrix(counts, stratum_count, &cell_by_code, totals.len()),
                _ => Vec::new(),
            },
            line_counts: map_totals(|lines, _| lines),
            pair_counts: map_totals(|_, pairs| pairs),
            self_pair_rates: map_totals(|lines, pairs| {
                pairs / (lines * (lines - 1.) - pairs).max(pairs).max(1.)
            }),
            ones: map_totals(|_, _| 1.),
            basket_count: code_counts.iter().sum(),
            cell_by_code,
            cell_count,
        })
    }

    pub fn cell_count(&self) -> usize {
        self.cell_count
    }

    fn mix_rates(&self, rates: &[f32]) -> Vec<f32> {
        if self.mixing_matrix.is_empty() {
            let weighted_sum: f32 =
                rates.iter().zip(&self.pair_counts).map(|(rate, count)| rate * count).sum();
            let mean_rate = weighted_sum / self.pair_counts.iter().sum::<f32>();
            return self.pair_counts.iter().map(|count| count * mean_rate).collect();
        }
        let mut mixed_rates = vec![0.; rates.len()];
        let rows = self.mixing_matrix.chunks(rates.len()).zip(rates).filter(|entry| *entry.1 > 0.);
        dispatch!(self.simd_level, _ => for (row, &rate) in rows {
            mixed_rates.iter_mut().zip(row).for_each(|(sum, count)| *sum += rate * count);
        });
        mixed_rates
    }

    /// Builds the profile of the baskets that have `code_counts`.
    pub fn build_profile(&self, code_counts: impl Iterator<Item = (u32, u32)>) -> Profile {
        let mut counts = vec![0.; self.ones.len()];
        for (code, count) in code_counts.filter(|entry| entry.1 > 0) {
            counts[self.cell_by_code[code as usize] as usize] += f64::from(count);
        }
        let total_count: f64 = counts.iter().sum();
        let share = total_count / self.line_counts.iter().copied().map(f64::from).sum::<f64>();
        let (mut chi_squared, mut null_mean, mut null_variance) = (0., -1., 0f64);
        let compute_rate = |(&count, &line_count): (&f64, &f32)| match share * f64::from(line_count) {
            0. => 0.,
            expected => {
                chi_squared += (count - expected).powi(2) / expected;
                (null_mean, null_variance) = (null_mean + 1., null_variance + 2. + 1. / expected);
                (count / expected) as f32
            }
        };
        let rates = Vec::from_iter(counts.iter().zip(&self.line_counts).map(compute_rate));
        let excess = chi_squared / (1. - total_count / self.basket_count) - null_mean;
        let is_uniform = total_count == 0. || excess <= MAX_UNIFORM_Z * null_variance.sqrt();
        Profile {
            mixed_rates: self.mix_rates(&rates),
            rates,
            dispersion: if is_uniform { 0. } else { excess / total_count },
        }
    }

    /// Returns a function from a chunk index to the product of the rates of `profiles` in that chunk.
    fn bind_rates<'a>(&'a self, profiles: [Option<&'a Profile>; 2]) -> impl Fn(usize) -> Chunk {
        let [first, second] =
            profiles.map(|profile| profile.map_or(&self.ones[..], |profile| &profile.rates));
        move |chunk_index| multiply_chunks(load_chunk(first, chunk_index), load_chunk(second, chunk_index))
    }

    /// Sums the terms of a factor over the cells. The lanes are explicit, so that every instruction set gives equal sums.
    fn sum_terms(
        &self,
        rhs: &Profile,
        load_given: impl Fn(usize) -> Chunk,
        load_lhs: impl Fn(usize) -> Chunk,
    ) -> [f64; 5] {
        let mut sums = [[0f32; LANES]; 5];
        dispatch!(self.simd_level, _ => for chunk_index in 0..self.ones.len() / LANES {
            let (given, lhs) = (load_given(chunk_index), load_lhs(chunk_index));
            let (pair_counts, rhs_rates) =
                (load_chunk(&self.pair_counts, chunk_index), load_chunk(&rhs.rates, chunk_index));
            let given_counts = multiply_chunks(given, multiply_chunks(pair_counts, rhs_rates));
            let given_expected = multiply_chunks(given, load_chunk(&rhs.mixed_rates, chunk_index));
            let joint_counts = multiply_chunks(lhs, given_counts);
            let terms = [
                given_counts,
                given_expected,
                joint_counts,
                multiply_chunks(lhs, given_expected),
                multiply_chunks(joint_counts, load_chunk(&self.self_pair_rates, chunk_index)),
            ];
            for (sum, term) in sums.iter_mut().zip(terms) {
                *sum = std::array::from_fn(|lane| sum[lane] + term[lane]);
            }
        });
        sums.map(|lanes| f64::from(lanes.iter().sum::<f32>()))
    }

    /// Computes the factor for the second and third of `itemsets`, among the baskets that have the first.
    /// Returns `None` if both of those are uniform.
    pub fn compute_factor(&self, itemsets: [&[impl Deref<Target = Profile>]; 3]) -> Option<CellFactor> {
        itemsets[1].iter().chain(itemsets[2]).find(|profile| profile.dispersion > 0.)?;
        // A product of rates assumes independent items, and would overstate how concentrated a long itemset is.
        let [given, lhs, [rhs, _]] = itemsets.map(select_most_dispersed);
        let [given_count, given_expected, joint_count, joint_expected, self_pairs] = match (given, lhs) {
            // Catalogue-wide commands screen millions of pairs, which need no products of rates.
            ([None, _], [Some(lhs), None]) => {
                self.sum_terms(rhs?, |_| [1.; LANES], |chunk_index| load_chunk(&lhs.rates, chunk_index))
            }
            _ => self.sum_terms(rhs?, self.bind_rates(given), self.bind_rates(lhs)),
        };
        let factor =
            joint_count / joint_expected / if given[0].is_some() { given_count / given_expected } else { 1. };
        factor.is_finite().then(|| CellFactor { factor, self_pair_rate: (self_pairs / joint_count).max(0.) })
    }
}

/// Returns the two of `profiles` with the highest dispersion.
fn select_most_dispersed(profiles: &[impl Deref<Target = Profile>]) -> [Option<&Profile>; 2] {
    profiles.iter().fold([None; 2], |[first, second], profile| {
        let profile = &**profile;
        let exceeds =
            |other: Option<&Profile>| other.is_none_or(|other| profile.dispersion > other.dispersion);
        match () {
            () if exceeds(first) => [Some(profile), first],
            () if exceeds(second) => [first, Some(profile)],
            () => [first, second],
        }
    })
}
