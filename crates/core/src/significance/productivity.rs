//! Webb's productivity test: a rule's p-value is the maximum over its antecedent items, each tested
//! conditional on the others.

use statrs::function::gamma::{gamma_lr, gamma_ur};

use super::confounders::AdjustExpectedCount;
use super::exponential_tilting::TiltedDistribution;
use super::hypergeometric_sum::HypergeometricSum;
use super::tables::{ContingencyTables, LEAVE_ONE_OUT};
use super::{MAX_LOWER_TAIL_FACTOR, MAX_SCREENING_ALPHA, SCREENING_Z};
use crate::{Direction, Item, Rule};

/// If confounders multiply the deviance by more than the reciprocal of this, the exact tail cannot be rescaled.
const MIN_DEVIANCE_RATIO: f64 = 0.5;

/// The model of a confounder is approximate, and enough baskets would make any error significant. So a null mean
/// allows for an error of this fraction of its adjustment.
const MODEL_ERROR_MARGIN: f64 = 0.15;

/// Per-thread scratch space, with one sum per antecedent item.
#[derive(Default)]
pub struct ProductivityTest {
    sums: Vec<HypergeometricSum>,
    /// The mean of each loaded sum after adjusting for confounders: for the upper tail, and for the lower.
    null_means: Vec<[f64; 2]>,
    /// The index and the design effect of each sum whose exact tail is needed.
    pending_sums: Vec<(usize, f64)>,
    given_items: Vec<Item>,
    distribution: TiltedDistribution,
}

/// Half the Poisson deviance of `count` from `mean`.
fn compute_deviance(count: f64, mean: f64) -> f64 {
    mean - count + if count > 0. { count * libm::log(count / mean) } else { 0. }
}

/// The tail on `side` of a Poisson count. It is heavier than that of a hypergeometric sum with the same `mean`.
fn compute_poisson_tail(side: Direction, count: f64, mean: f64) -> f64 {
    match side {
        Direction::Up if count > 0. => gamma_lr(count, mean),
        Direction::Up => 1.,
        _ => gamma_ur(count + 1., mean),
    }
}

impl ProductivityTest {
    pub fn load_tables(&mut self, tables: &ContingencyTables, lhs_length: usize) {
        self.sums.resize_with(self.sums.len().max(lhs_length), HypergeometricSum::default);
        self.null_means.clear();
        for (sum, subpopulation) in self.sums[..lhs_length].iter_mut().zip(LEAVE_ONE_OUT..) {
            sum.load_tables(tables.get_columns(subpopulation));
            self.null_means.push([sum.mean; 2]);
        }
    }

    pub fn load_sums(&mut self, sums: impl Iterator<Item = HypergeometricSum>) {
        self.sums = sums.collect();
        self.null_means = self.sums.iter().map(|sum| [sum.mean; 2]).collect();
    }

    /// Adjusts the null mean of each item of `rule` for the confounders. They only raise that of an upper tail,
    /// since a rare item's estimated factor can be 0 by chance.
    pub fn adjust_null_means(&mut self, rule: Rule, adjust_expected_count: impl AdjustExpectedCount) {
        for ((sum, null_means), &item) in self.sums.iter().zip(&mut self.null_means).zip(rule.lhs()) {
            self.given_items.clear();
            self.given_items.extend(rule.lhs().iter().filter(|&&other_item| other_item != item));
            let mean =
                adjust_expected_count([&self.given_items, &[item], rule.rhs()], sum.observed, sum.mean);
            // A given item may determine the others' rates in every cell alike, so the unadjusted mean is also a
            // possible null.
            let max_factor = if self.given_items.is_empty() { MAX_LOWER_TAIL_FACTOR } else { 1. };
            let margin = MODEL_ERROR_MARGIN * (mean - sum.mean).abs();
            *null_means = [
                (mean + margin).max(sum.mean),
                (mean - margin).clamp(1e-6 * sum.mean, max_factor * sum.mean),
            ];
        }
    }

    /// Whether some item has no stratum in which it can be tested.
    pub fn is_degenerate(&self) -> bool {
        self.sums[..self.null_means.len()].iter().any(HypergeometricSum::is_degenerate)
    }

    /// Whether some item's count is too close to its mean to be significant at `corrected_alpha`.
    pub fn is_trivially_insignificant(&self, direction: Direction, corrected_alpha: f64) -> bool {
        corrected_alpha <= MAX_SCREENING_ALPHA
            && self.sums.iter().zip(&self.null_means).any(|(sum, &[upper_mean, lower_mean])| {
                let compute_min_residual =
                    |mean: f64| SCREENING_Z * (sum.variance * (mean / sum.mean).min(1.)).sqrt();
                !direction.is_satisfied_by(
                    || sum.observed - upper_mean > compute_min_residual(upper_mean),
                    || lower_mean - sum.observed > compute_min_residual(lower_mean),
                )
            })
    }

    /// The maximum tail on `side` over items, or 1 if a lower bound exceeds `p_threshold`.
    ///
    /// The exponent of a tail is the deviance over the design effect. So a moved null mean is equivalent to the
    /// exact distribution with a design effect that is scaled by the ratio of the two deviances.
    pub fn compute_tail(&mut self, side: Direction, design_effect: f64, p_threshold: f64) -> f64 {
        let (is_upper, mut max_p_value) = (side == Direction::Up, 0f64);
        self.pending_sums.clear();
        for (index, (sum, null_means)) in self.sums.iter().zip(&self.null_means).enumerate() {
            let (count, null_mean) = (sum.observed, null_means[usize::from(!is_upper)]);
            let is_beyond = |mean: f64| if is_upper { count > mean + 0.5 } else { count < mean - 0.5 };
            if null_mean == sum.mean || sum.is_degenerate() {
                self.pending_sums.push((index, design_effect));
            } else if is_beyond(null_mean)
                && is_beyond(sum.mean)
                && let ratio @ MIN_DEVIANCE_RATIO.. =
                    compute_deviance(count, sum.mean) / compute_deviance(count, null_mean)
            {
                self.pending_sums.push((index, design_effect * ratio));
            } else {
                max_p_value = max_p_value.max(compute_poisson_tail(
                    side,
                    count / design_effect,
                    null_mean / design_effect,
                ));
            }
        }
        let complement_sums = |test: &mut Self| {
            test.pending_sums
                .iter()
                .filter(|_| !is_upper)
                .for_each(|entry| test.sums[entry.0].complement_rhs())
        };
        complement_sums(self);
        let tail = self.compute_pending_tails(max_p_value, p_threshold);
        complement_sums(self);
        tail
    }

    /// The item with the smallest z-score is computed first, so that bounds usually eliminate the others.
    fn compute_pending_tails(&mut self, min_p_value: f64, p_threshold: f64) -> f64 {
        let Self { sums, pending_sums, distribution, .. } = self;
        let exceeds_threshold = |&(index, design_effect): &(usize, f64)| {
            sums[index].compute_p_lower_bound(design_effect) > p_threshold
        };
        if p_threshold < 1. && (min_p_value > p_threshold || pending_sums.iter().any(exceeds_threshold)) {
            return 1.;
        }
        let compute_z_score = |&(index, design_effect): &(usize, f64)| {
            sums[index].residual() / (sums[index].variance * design_effect).sqrt()
        };
        let positions = 0..pending_sums.len();
        if let Some(position) = positions
            .min_by(|&a, &b| compute_z_score(&pending_sums[a]).total_cmp(&compute_z_score(&pending_sums[b])))
        {
            pending_sums.swap(0, position);
        }
        pending_sums.iter().fold(min_p_value, |max_p_value, &(index, design_effect)| {
            sums[index].compute_upper_tail(design_effect, max_p_value, distribution)
        })
    }
}

/// The one-sided p-value for `direction`, or twice the smaller tail for `Direction::Both`.
pub fn combine_tails(direction: Direction, mut compute_tail: impl FnMut(Direction) -> f64) -> f64 {
    match direction {
        Direction::Both => (2. * compute_tail(Direction::Up).min(compute_tail(Direction::Down))).min(1.),
        side => compute_tail(side),
    }
}
