//! Exponential tilting of a [`HypergeometricSum`]: each stratum's P(k) is multiplied by oddsᵏ and
//! renormalised.
//!
//! The tilted sum is not convolved. Its characteristic function is the product of those of the strata and is
//! negligible far from the origin, so the trapezoidal rule inverts it from sixteen points (Abate and Whitt,
//! "Numerical Inversion of Probability Generating Functions", 1992).

use std::f64::consts::PI;

use fearless_simd::prelude::*;
use fearless_simd::{dispatch, f64x8};
use foldhash::HashMap;
use libm::{cos, log, sin};

use super::hypergeometric_sum::HypergeometricSum;
use super::simd_f64::{ComplexVector, multiply_lanes, sum_lanes};

/// Probabilities below this fraction of a stratum's maximum are truncated.
const MIN_RELATIVE_PROBABILITY: f64 = 1e-10;
/// The inversion aliases counts that are one period apart. A period of this many standard deviations balances
/// aliasing against truncation error, for a relative error of at most a few parts per million.
const STD_DEVS_PER_PERIOD: f64 = 13.;
/// At this period, the sixteen points form the complete quadrature rule.
const MIN_PERIOD: u32 = 32;

/// Sixteen complex numbers, as two vectors.
type QuadraturePoints = [[[f64; 8]; 2]; 2];

#[derive(Default)]
pub struct TiltedDistribution {
    odds: f64,
    /// For each stratum, an integer count near its tilted mean.
    centres: Vec<[f64; 8]>,
    /// For each block of eight strata and each distance from 1: the sum and the difference of the
    /// probabilities at that distance above and below the centre, relative to the probability of the centre.
    relative_probabilities: Vec<[[f64; 8]; 2]>,
    /// For each block, its end index in `relative_probabilities` and the product of its strata's normalising
    /// constants.
    blocks: Vec<(usize, f64)>,
    centre_sum: f64,
    pub mean: f64,
    pub variance: f64,
    /// Quadrature points on the unit circle, cached by period, and their powers from exponent 1.
    points_by_period: HashMap<u32, QuadraturePoints>,
    powers: Vec<QuadraturePoints>,
}

impl TiltedDistribution {
    pub fn apply_tilt(&mut self, strata: &HypergeometricSum, odds: f64) {
        dispatch!(strata.simd_level, simd => self.tabulate_probabilities(simd, strata, odds));
    }

    #[inline(always)]
    fn tabulate_probabilities<S: Simd>(&mut self, simd: S, strata: &HypergeometricSum, odds: f64) {
        self.odds = odds;
        self.centres.clear();
        self.relative_probabilities.clear();
        self.blocks.clear();
        let (zero, one) = (f64x8::splat(simd, 0.), f64x8::splat(simd, 1.));
        let [mut centres, mut shifts, mut variances] = [zero; 3];
        for block_start in strata.block_starts() {
            let [a, b, n] = strata.load_margins(simd, block_start);
            // Solve the quadratic for the count at which a table with margins `a`, `b` and total `n` has odds
            // ratio `odds`.
            let (neither_offset, twice_constant_term) = (n - a - b, a * b * (2. * odds));
            let linear_coefficient = neither_offset + (a + b) * odds;
            let fitted_count = twice_constant_term
                / (linear_coefficient
                    + (linear_coefficient * linear_coefficient - twice_constant_term * (2. * (odds - 1.)))
                        .max(zero)
                        .sqrt());
            let centre = fitted_count.round_ties_even().max((-neither_offset).max(zero)).min(a.min(b));
            let (lhs_only_count, rhs_only_count, neither_count) =
                (a - centre, b - centre, neither_offset + centre);
            let [mut upper_probability, mut lower_probability, mut mass] = [one; 3];
            let (mut first_moment, mut second_moment, mut previous_distance) = (zero, zero, 0.);
            // A step outside a stratum's feasible range multiplies the probability by 0.
            while upper_probability.max(lower_probability).simd_gt(MIN_RELATIVE_PROBABILITY).any_true() {
                let distance = previous_distance + 1.;
                let (upper_denominator, lower_denominator) = (
                    (centre + distance) * (neither_count + distance),
                    (lhs_only_count + distance) * (rhs_only_count + distance) * odds,
                );
                let inverse_denominator = (upper_denominator * lower_denominator).recip();
                upper_probability *= (lhs_only_count - previous_distance)
                    * (rhs_only_count - previous_distance)
                    * odds
                    * lower_denominator
                    * inverse_denominator;
                lower_probability *= (centre - previous_distance)
                    * (neither_count - previous_distance)
                    * upper_denominator
                    * inverse_denominator;
                let (even_part, odd_part) =
                    (upper_probability + lower_probability, upper_probability - lower_probability);
                self.relative_probabilities.push([even_part.to_array(), odd_part.to_array()]);
                (mass, first_moment, second_moment) = (
                    mass + even_part,
                    first_moment + odd_part * distance,
                    second_moment + even_part * (distance * distance),
                );
                previous_distance = distance;
            }
            // The last iteration produced only negligible probabilities.
            self.relative_probabilities.pop();
            let inverse_mass = mass.recip();
            let shift = first_moment * inverse_mass;
            (centres, shifts, variances) =
                (centres + centre, shifts + shift, variances + second_moment * inverse_mass - shift * shift);
            self.centres.push(centre.to_array());
            self.blocks.push((self.relative_probabilities.len(), multiply_lanes(mass)));
        }
        (self.centre_sum, self.variance) = (sum_lanes(centres), sum_lanes(variances));
        self.mean = self.centre_sum + sum_lanes(shifts);
    }

    /// ln E[odds^(sum − `count`)] under the untilted distribution: the factor that inverts the tilt at
    /// `count`.
    pub fn compute_log_scale(&self, strata: &HypergeometricSum, log_odds: f64, count: f64) -> f64 {
        let centres = strata.strata().zip(self.centres.as_flattened());
        let mut log_sum: f64 = centres.map(|(stratum, &centre)| stratum.ln_pmf(centre as u32)).sum();
        for blocks in self.blocks.chunks(6) {
            log_sum += log(blocks.iter().map(|block| block.1).product());
        }
        log_sum + log_odds * (self.centre_sum - count)
    }

    /// An upper bound on [`TiltedDistribution::compute_scaled_tail`] for any count. The probability of any
    /// value of a sum of Bernoulli trials is at most 0.4689 divided by its standard deviation (Baillon,
    /// Cominetti and Vaisman, 2016).
    pub fn tail_upper_bound(&self) -> f64 {
        (0.4689 / self.variance.sqrt() / (1. - self.odds.recip())).min(1.)
    }

    /// The sum over j ≥ 0 of P(`count` + j) / oddsʲ under the tilted distribution.
    pub fn compute_scaled_tail(&mut self, strata: &HypergeometricSum, count: f64) -> f64 {
        if strata.strata().len() > 1 {
            return dispatch!(strata.simd_level, simd => self.invert_characteristic_function(simd, strata.strata().len(), count));
        }
        let get_probability = |offset: i64| match offset.unsigned_abs().checked_sub(1) {
            Some(index) => {
                let [even_part, odd_part] = &self.relative_probabilities[index as usize];
                (even_part[0] + odd_part[0] * offset.signum() as f64) / 2.
            }
            None => 1.,
        };
        let (max_distance, first_offset) =
            (self.relative_probabilities.len() as i64, (count - self.centre_sum) as i64);
        let accumulate_term = |tail_sum: f64, offset: i64| {
            tail_sum / self.odds + if offset < -max_distance { 0. } else { get_probability(offset) }
        };
        (first_offset..=max_distance).rev().fold(0., accumulate_term) / self.blocks[0].1
    }

    /// The product of the transforms of the four strata from `first_lane`, at one half of the points. The real and the
    /// imaginary parts have a loop each, so that the sums fit in AVX2's registers.
    #[inline(always)]
    fn transform_strata<S: Simd>(
        &self,
        simd: S,
        probabilities: &[[[f64; 8]; 2]],
        first_lane: usize,
        half: usize,
    ) -> ComplexVector<S> {
        let (mut re, mut im) = ([f64x8::splat(simd, 1.); 4], [f64x8::splat(simd, 0.); 4]);
        for (part, sums) in [(0, &mut re), (1, &mut im)] {
            for (coefficients, powers) in probabilities.iter().zip(&self.powers) {
                let power = f64x8::from_slice(simd, &powers[half][part]);
                for (sum, &coefficient) in
                    sums.iter_mut().zip(&coefficients[part].as_chunks::<4>().0[first_lane / 4 % 2])
                {
                    *sum += power * coefficient;
                }
            }
        }
        let first_product =
            ComplexVector { re: re[0], im: im[0] }.multiply(ComplexVector { re: re[1], im: im[1] });
        first_product
            .multiply(ComplexVector { re: re[2], im: im[2] }.multiply(ComplexVector { re: re[3], im: im[3] }))
    }

    #[inline(always)]
    fn invert_characteristic_function<S: Simd>(&mut self, simd: S, stratum_count: usize, count: f64) -> f64 {
        let required_period = MIN_PERIOD
            .max((STD_DEVS_PER_PERIOD * self.variance.sqrt() + 2. * (count - self.mean).abs()) as u32);
        // Round up to few distinct periods, so that `points_by_period` stays small.
        let period = required_period.next_multiple_of(1 << (required_period.ilog2() - 4));
        let [low_half, high_half] =
            self.points_by_period.entry(period).or_insert_with(|| compute_quadrature_points(period));
        let points = [ComplexVector::load(simd, low_half), ComplexVector::load(simd, high_half)];
        let max_distance =
            self.blocks.iter().fold((0, 0), |(start, max_len), &(end, _)| (end, max_len.max(end - start))).1;
        self.powers.clear();
        let [mut low_half, mut high_half] = points;
        for _ in 0..max_distance {
            self.powers.push([low_half.to_arrays(), high_half.to_arrays()]);
            [low_half, high_half] = [low_half.multiply(points[0]), high_half.multiply(points[1])];
        }

        let offset = (self.centre_sum - count) as i64;
        let [mut low_half, mut high_half] = [points[0].unit_powi(offset), points[1].unit_powi(offset)];
        let mut start = 0;
        for (block_index, &(end, mass)) in self.blocks.iter().enumerate() {
            [low_half, high_half] = [low_half.scale_by(mass.recip()), high_half.scale_by(mass.recip())];
            let probabilities = &self.relative_probabilities[start..end];
            for first_lane in (0..8.min(stratum_count - 8 * block_index)).step_by(4) {
                low_half = low_half.multiply(self.transform_strata(simd, probabilities, first_lane, 0));
                high_half = high_half.multiply(self.transform_strata(simd, probabilities, first_lane, 1));
            }
            start = end;
        }

        // Sum the geometric weights over half a period in closed form. Each point raised to that power is ±i.
        let decay_ratio = self.odds.recip();
        let final_weight = (0..(period / 2).bit_width()).rev().fold(1., |power: f64, bit| {
            power * power * if (period / 2) >> bit & 1 == 1 { decay_ratio } else { 1. }
        });
        let numerator = ComplexVector {
            re: f64x8::splat(simd, 1.),
            im: f64x8::from_slice(simd, &[1., -1., 1., -1., 1., -1., 1., -1.]) * final_weight,
        };
        let mut terms = f64x8::splat(simd, 0.);
        for (transform, point) in [(low_half, points[0]), (high_half, points[1])] {
            let denominator = ComplexVector { re: point.re * -decay_ratio + 1., im: point.im * -decay_ratio };
            terms += transform.multiply(numerator).multiply(denominator).re
                / (denominator.re * denominator.re + denominator.im * denominator.im);
        }
        sum_lanes(terms) * 2. / f64::from(period)
    }
}

/// The points on the unit circle whose angles are the first sixteen odd multiples of π / `period`.
#[cold]
fn compute_quadrature_points(period: u32) -> QuadraturePoints {
    let compute_angle = |point_index: usize| (2 * point_index + 1) as f64 * PI / f64::from(period);
    [0, 8].map(|first_index| {
        [cos, sin]
            .map(|trig_function| std::array::from_fn(|lane| trig_function(compute_angle(first_index + lane))))
    })
}
