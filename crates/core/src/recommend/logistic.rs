//! Logistic regression with a Gaussian prior, by Newton's method.

use faer::linalg::solvers::Solve;
use faer::{Col, Mat, Side};
use rayon::prelude::*;

use crate::{Result, job};

/// The precision of the prior on each coefficient. It matters only if there are few examples.
const PRIOR_PRECISION: f64 = 2.;
const MAX_ITERATIONS: usize = 40;
/// The fit ends with a step that is predicted to gain less log likelihood than this.
const TOLERANCE: f64 = 2.;
/// Examples are summed in chunks of this size, in order, so that the result does not depend on the thread count.
const CHUNK_SIZE: usize = 1 << 11;
/// More examples than this are first fitted on every `WARM_START_STEP`-th, which leaves few full iterations.
const MAX_COLD_START_EXAMPLES: usize = 20_000;
const WARM_START_STEP: usize = 7;

#[derive(Clone, Copy)]
pub struct Example<const N: usize> {
    pub features: [f32; N],
    pub is_positive: bool,
    pub weight: f32,
}

#[derive(Clone, Copy)]
pub struct LogisticModel<const N: usize>(pub [f64; N]);

/// The negative log likelihood, its gradient, and the lower triangle of its Hessian.
struct Objective<const N: usize> {
    loss: f64,
    gradient: [f64; N],
    hessian: [[f64; N]; N],
}

pub fn compute_sigmoid(logit: f64) -> f64 {
    1. / (1. + libm::exp(-logit))
}

impl<const N: usize> LogisticModel<N> {
    #[inline]
    pub fn compute_logit(&self, features: &[f32; N]) -> f64 {
        // Independent sums hide the latency of the additions.
        let mut sums = [0.; 4];
        (0..N).for_each(|index| sums[index % 4] += self.0[index] * f64::from(features[index]));
        sums.iter().sum()
    }

    fn sum_chunk(&self, examples: &[Example<N>]) -> Objective<N> {
        let mut sum = Objective { loss: 0., gradient: [0.; N], hessian: [[0.; N]; N] };
        for example in examples {
            let (probability, features) =
                (compute_sigmoid(self.compute_logit(&example.features)), example.features.map(f64::from));
            let (weight, residual) =
                (f64::from(example.weight), probability - f64::from(example.is_positive));
            sum.loss -= weight * libm::log((1. - residual.abs()).max(1e-30));
            for (row, (gradient, hessian_row)) in sum.gradient.iter_mut().zip(&mut sum.hessian).enumerate() {
                *gradient += weight * residual * features[row];
                let scale = weight * probability * (1. - probability) * features[row];
                hessian_row[..=row]
                    .iter_mut()
                    .zip(&features)
                    .for_each(|(cell, feature)| *cell += scale * feature);
            }
        }
        sum
    }

    fn compute_objective(&self, examples: &[Example<N>], prior: &Self) -> Objective<N> {
        let offsets: [f64; N] = std::array::from_fn(|index| self.0[index] - prior.0[index]);
        let mut total = Objective {
            loss: offsets.iter().map(|offset| PRIOR_PRECISION * offset * offset / 2.).sum(),
            gradient: offsets.map(|offset| PRIOR_PRECISION * offset),
            hessian: std::array::from_fn(|row| {
                std::array::from_fn(|column| PRIOR_PRECISION * f64::from(row == column))
            }),
        };
        for sum in examples.par_chunks(CHUNK_SIZE).map(|chunk| self.sum_chunk(chunk)).collect::<Vec<_>>() {
            total.loss += sum.loss;
            let cells = total.gradient.iter_mut().chain(total.hessian.as_flattened_mut());
            cells
                .zip(sum.gradient.iter().chain(sum.hessian.as_flattened()))
                .for_each(|(cell, term)| *cell += term);
        }
        total
    }

    /// Returns the model of maximum posterior density, for a prior that is centred on this one.
    pub fn fit(&self, examples: &[Example<N>]) -> Result<Self> {
        let mut model = match examples.len() > MAX_COLD_START_EXAMPLES {
            true => self.fit(&Vec::from_iter(examples.iter().copied().step_by(WARM_START_STEP)))?,
            false => *self,
        };
        let (mut best_model, mut best_loss) = (model, f64::INFINITY);
        for _ in 0..MAX_ITERATIONS {
            job::advance_progress(0)?;
            let Objective { loss, gradient, hessian } = model.compute_objective(examples, self);
            if loss > best_loss {
                // The last step overshot, so halve it.
                model = Self(std::array::from_fn(|index| model.0[index].midpoint(best_model.0[index])));
                continue;
            }
            (best_model, best_loss) = (model, loss);
            let Ok(factors) = Mat::from_fn(N, N, |row, column| hessian[row][column]).llt(Side::Lower) else {
                break;
            };
            let step = factors.solve(Col::from_fn(N, |index| gradient[index]));
            model = Self(std::array::from_fn(|index| model.0[index] - step[index]));
            if (0..N).map(|index| gradient[index] * step[index] / 2.).sum::<f64>()
                < TOLERANCE.min(1e-3 * loss)
            {
                return Ok(model);
            }
        }
        Ok(best_model)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fit_recovers_the_log_odds_of_two_groups() {
        let build_example = |index: u32| {
            let is_exposed = index.is_multiple_of(2);
            let is_positive = index / 2 % 100 < if is_exposed { 80 } else { 1 };
            Example { features: [1., is_exposed.into()], is_positive, weight: 1. }
        };
        let model = LogisticModel([3., -3.]).fit(&Vec::from_iter((0..400_000).map(build_example))).unwrap();
        let probabilities = [0., 1.].map(|exposure| compute_sigmoid(model.compute_logit(&[1., exposure])));
        assert!(
            (probabilities[0] - 0.01).abs() < 3e-4 && (probabilities[1] - 0.8).abs() < 1e-3,
            "{probabilities:?}"
        );
    }
}
