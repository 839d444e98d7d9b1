//! Screens all item pairs of a wide table by excess, using bitmaps and 16 SIMD lanes.
//!
//! With one stratum, excess depends only on four counts, so pairs need not be stored and no minimum support
//! estimated.

use fearless_simd::prelude::*;
use fearless_simd::{dispatch, f32x16, i32x16, u32x16};
use rayon::prelude::*;

use crate::data::tid_lists::iter_set_bits;
use crate::search::simd::{load_u32x16, low_bit_mask};
use crate::search::{Bitmaps, Occurrences};
use crate::significance::StratifiedTest;
use crate::{Direction, Item, Measure, Result, job};

/// Two items, their support count, and their excess as a score for the tested direction.
pub type DensePair = (Item, Item, u32, f64);

/// One row bitmap per item, followed, if the data has missing values, by one per item of the rows where its
/// column is missing.
struct ItemBitmaps {
    items: Vec<Item>,
    bitmaps: Bitmaps,
    /// Number of set bits in each bitmap.
    row_counts: Vec<u32>,
    /// Index of the first missing-value bitmap.
    missing_offset: Option<usize>,
    basket_count: u32,
}

impl ItemBitmaps {
    fn new(test: &StratifiedTest, min_count: u32) -> Self {
        let (baskets, item_counts) = (test.strata.baskets, test.strata.baskets.item_counts());
        let items = Vec::from_iter(
            (0..item_counts.len() as Item).filter(|&item| item_counts[item as usize] >= min_count),
        );
        let padded_item_count = items.len().next_multiple_of(16);
        let cases = test.cases.as_ref().filter(|_| baskets.design().has_missing_values());
        let mut tid_lists = Vec::from_iter(items.iter().map(|&item| baskets.tid_list(item)));
        tid_lists.resize(padded_item_count, &[]);
        if let Some(cases) = cases {
            tid_lists.extend(items.iter().map(|&item| cases.missing_rows(item)));
            tid_lists.resize(2 * padded_item_count, &[]);
        }
        let entries = tid_lists
            .iter()
            .zip(0..)
            .flat_map(|(rows, bitmap_index)| rows.iter().map(move |&row| (row, bitmap_index)));
        let (mut bitmaps, row_count) = (Bitmaps::default(), baskets.rows().len());
        bitmaps.fill_from_occurrences(
            tid_lists.len(),
            Occurrences { entries, is_sorted: false, capacity: 0, row_count, weights: &[] },
            |_, _| {},
        );
        let row_counts = tid_lists.iter().map(|rows| rows.len() as u32).collect();
        Self {
            items,
            bitmaps,
            row_counts,
            missing_offset: cases.map(|_| padded_item_count),
            basket_count: baskets.total(),
        }
    }

    /// Returns the pairs of `item_index` with lower indices that have support `min_count` and whose score may
    /// reach `min_score`.
    #[inline(always)]
    fn screen_preceding_pairs<S: Simd>(
        &self,
        simd: S,
        item_index: usize,
        direction: Direction,
        min_count: u32,
        min_score: f64,
    ) -> Vec<DensePair> {
        let mut pairs = Vec::new();
        // `f32` is only used to exclude pairs, so the cutoff includes a margin for rounding error.
        let score_cutoff = (min_score - 1e-6 * f64::from(self.basket_count)) as f32;
        for block_start in (0..item_index).step_by(16) {
            let joint_counts = self.count_intersections(simd, item_index, block_start);
            let (mut lhs_counts, mut rhs_counts) = (
                u32x16::splat(simd, self.row_counts[item_index]),
                load_u32x16(simd, &self.row_counts, block_start),
            );
            let mut total_counts = u32x16::splat(simd, self.basket_count);
            if let Some(missing_offset) = self.missing_offset {
                lhs_counts -= self.count_intersections(simd, item_index, missing_offset + block_start);
                rhs_counts -= self.count_intersections(simd, missing_offset + item_index, block_start);
                total_counts +=
                    self.count_intersections(simd, missing_offset + item_index, missing_offset + block_start);
                total_counts -= load_u32x16(simd, &self.row_counts, missing_offset + block_start)
                    + self.row_counts[missing_offset + item_index];
            }
            let scaled_excess =
                to_f32(joint_counts) * to_f32(total_counts) - to_f32(lhs_counts) * to_f32(rhs_counts);
            let scaled_score = match direction {
                Direction::Up => scaled_excess,
                Direction::Down => -scaled_excess,
                Direction::Both => scaled_excess.abs(),
            };
            let is_candidate = scaled_score.simd_ge(to_f32(total_counts) * score_cutoff);
            for lane in iter_set_bits(
                (is_candidate & joint_counts.simd_ge(min_count)).to_bitmask()
                    & low_bit_mask(item_index - block_start),
            ) {
                let [count, lhs_count, rhs_count, total_count] =
                    [joint_counts, lhs_counts, rhs_counts, total_counts]
                        .map(|counts| f64::from(counts[lane]));
                pairs.push((
                    self.items[item_index],
                    self.items[block_start + lane],
                    joint_counts[lane],
                    direction.compute_score(Measure::Excess, count - lhs_count * rhs_count / total_count),
                ));
            }
        }
        pairs
    }

    #[inline(always)]
    fn count_intersections<S: Simd>(&self, simd: S, bitmap_index: usize, block_start: usize) -> u32x16<S> {
        self.bitmaps.count_column_block(simd, bitmap_index, block_start, block_start + 16)
    }
}

#[inline(always)]
fn to_f32<S: Simd>(counts: u32x16<S>) -> f32x16<S> {
    // Counts are below 2³¹, and more processors have a single instruction for the signed conversion.
    counts.bitcast::<i32x16<S>>().to_float()
}

impl StratifiedTest<'_> {
    /// Whether the data is unstratified and unweighted, so that [`StratifiedTest::screen_dense_pairs`]
    /// computes the exact excess.
    pub fn has_one_stratum(&self) -> bool {
        let design = self.strata.baskets.design();
        self.strata.is_trivial()
            && self.confounder_models.is_empty()
            && !design.is_survey()
            && design.reference_levels().is_empty()
    }

    /// Passes to `visit_pairs` each unordered pair with support `min_count` whose unadjusted excess scores at
    /// least `get_min_score()`, which may increase during the call. Every row must have weight 1.
    pub fn screen_dense_pairs(
        &self,
        min_count: u32,
        get_min_score: impl Fn() -> f64 + Sync,
        visit_pairs: impl Fn(Vec<DensePair>) + Sync,
    ) -> Result<()> {
        let (item_bitmaps, simd_level) = (ItemBitmaps::new(self, min_count), job::simd_level());
        job::begin_phase("screening pairs", (0..item_bitmaps.items.len()).sum());
        // Process items in order, so that the first items, which have few pairs, raise `min_score` early.
        (0..item_bitmaps.items.len()).par_bridge().try_for_each(|item_index| {
            let min_score = get_min_score();
            if f64::from(item_bitmaps.row_counts[item_index]) >= min_score {
                visit_pairs(dispatch!(simd_level, simd => item_bitmaps.screen_preceding_pairs(simd, item_index, self.direction, min_count, min_score)));
            }
            job::advance_progress(item_index)
        })
    }
}
