//! Tests whether one antecedent item's odds ratio differs by the other: the product term of a logistic
//! regression of the consequent on both items, with an intercept for each stratum.

use std::array::from_fn;
use std::f64::consts::SQRT_2;

use libm::{erfc, exp, log1p};

use super::confounders::AdjustExpectedCount;
use crate::{Item, Rule};

/// The weights of the baskets with and without the consequent, for each group: neither antecedent item, the
/// first, the second, and both.
pub type InteractionTable = [[f64; 2]; 4];
type Vector = [f64; 3];

/// The terms of each group: the first item, the second item, and their product.
const TERMS: [Vector; 4] = [[0., 0., 0.], [1., 0., 0.], [0., 1., 0.], [1., 1., 1.]];
const MAX_ITERATIONS: usize = 40;
/// Keeps the information matrix invertible while a coefficient diverges.
const RIDGE: f64 = 1e-11;
/// A product term with a larger variance has diverged, or is collinear with the other terms.
const MAX_VARIANCE: f64 = 1e4;

fn dot(a: Vector, b: Vector) -> f64 {
    a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
}

fn invert_symmetric(rows: [Vector; 3]) -> [Vector; 3] {
    let cross =
        |a: Vector, b: Vector| from_fn(|i| a[(i + 1) % 3] * b[(i + 2) % 3] - a[(i + 2) % 3] * b[(i + 1) % 3]);
    let cofactors: [Vector; 3] = from_fn(|i| cross(rows[(i + 1) % 3], rows[(i + 2) % 3]));
    cofactors.map(|row| row.map(|cofactor| cofactor / dot(rows[0], cofactors[0])))
}

#[derive(Clone, Default)]
struct StratumFit {
    intercept: f64,
    probabilities: [f64; 4],
    /// The variance-weighted mean of the terms. Centring on it eliminates the intercept.
    mean_terms: Vector,
}

/// A maximum likelihood fit. A stratum whose outcome is constant has no information, and no fit.
struct LogisticFit {
    coefficients: Vector,
    covariance: [Vector; 3],
    log_likelihood: f64,
    strata: Vec<Option<StratumFit>>,
}

impl LogisticFit {
    /// Fits the first `term_count` terms by at most `max_iterations` damped Newton steps.
    fn new(tables: &[InteractionTable], term_count: usize, max_iterations: usize) -> Self {
        let start_stratum = |table: &InteractionTable| {
            let [events, non_events] =
                from_fn(|outcome| table.iter().map(|group| group[outcome]).sum::<f64>());
            (events > 0. && non_events > 0.)
                .then(|| StratumFit { intercept: libm::log(events / non_events), ..Default::default() })
        };
        let strata = tables.iter().map(start_stratum).collect();
        let mut fit = Self { coefficients: [0.; 3], covariance: [[0.; 3]; 3], log_likelihood: 0., strata };
        for _ in 0..max_iterations {
            if fit.take_step(tables, term_count) < 1e-9 {
                break;
            }
        }
        fit
    }

    /// Evaluates the current parameters, then updates them. Returns the largest change.
    fn take_step(&mut self, tables: &[InteractionTable], term_count: usize) -> f64 {
        let mut information: [Vector; 3] = from_fn(|i| {
            from_fn(|j| {
                if i != j {
                    0.
                } else if i < term_count {
                    RIDGE
                } else {
                    1.
                }
            })
        });
        let (mut score, mut intercept_steps) = ([0.; 3], Vec::new());
        self.log_likelihood = 0.;
        for (stratum, table) in
            self.strata.iter_mut().zip(tables).filter_map(|(fit, table)| Some((fit.as_mut()?, table)))
        {
            let logits = TERMS.map(|terms| stratum.intercept + dot(terms, self.coefficients));
            stratum.probabilities = logits.map(|logit| 1. / (1. + exp(-logit)));
            let variances: [f64; 4] = from_fn(|group| {
                (table[group][0] + table[group][1]) * stratum.probabilities[group] / (1. + exp(logits[group]))
            });
            let total_variance = variances.iter().sum::<f64>() + RIDGE;
            stratum.mean_terms = from_fn(|i| {
                (0..4).map(|group| variances[group] * TERMS[group][i]).sum::<f64>() / total_variance
            });
            let mut total_residual = 0.;
            for (group, &[events, non_events]) in table.iter().enumerate() {
                let terms: Vector =
                    from_fn(|i| if i < term_count { TERMS[group][i] - stratum.mean_terms[i] } else { 0. });
                let residual = events - (events + non_events) * stratum.probabilities[group];
                total_residual += residual;
                score = from_fn(|i| score[i] + residual * terms[i]);
                information =
                    from_fn(|i| from_fn(|j| information[i][j] + variances[group] * terms[i] * terms[j]));
                self.log_likelihood -=
                    events * log1p(exp(-logits[group])) + non_events * log1p(exp(logits[group]));
            }
            intercept_steps.push(total_residual / total_variance);
        }
        self.covariance = invert_symmetric(information);
        let step = self.covariance.map(|row| dot(row, score));
        intercept_steps
            .iter_mut()
            .zip(self.strata.iter().flatten())
            .for_each(|(intercept_step, stratum)| *intercept_step -= dot(stratum.mean_terms, step));
        let max_change = step.iter().chain(&intercept_steps).fold(0., |max, change| change.abs().max(max));
        let damping = (1.5 / max_change).min(1.);
        self.coefficients = from_fn(|i| self.coefficients[i] + damping * step[i]);
        self.strata
            .iter_mut()
            .flatten()
            .zip(intercept_steps)
            .for_each(|(stratum, step)| stratum.intercept += damping * step);
        max_change
    }

    fn has_product_estimate(&self) -> bool {
        (0.0..MAX_VARIANCE).contains(&self.covariance[2][2])
    }

    /// The derivative of the product term with respect to the weight of each cell of each stratum.
    fn compute_influences(&self) -> Vec<InteractionTable> {
        let compute_table = |stratum: &StratumFit| {
            from_fn(|group| {
                let leverage = dot(self.covariance[2], from_fn(|i| TERMS[group][i] - stratum.mean_terms[i]));
                [1., 0.].map(|outcome| leverage * (outcome - stratum.probabilities[group]))
            })
        };
        self.strata.iter().map(|stratum| stratum.as_ref().map(compute_table).unwrap_or_default()).collect()
    }
}

/// The test statistic of a product term.
pub struct InteractionTest {
    fit: LogisticFit,
    /// The product term that the confounders induce: items that share a season predict the consequent less
    /// together than their separate factors imply.
    null_estimate: f64,
    /// The deviance that the product term explains, if its estimate is infinite because of an empty cell.
    deviance: Option<f64>,
}

impl InteractionTest {
    /// Returns `None` if the data cannot separate the product term from the others.
    pub fn new(
        tables: &[InteractionTable],
        rule: Rule,
        adjust_expected_count: impl AdjustExpectedCount,
    ) -> Option<Self> {
        let compute_log_factor =
            |lhs: &[Item]| libm::log(adjust_expected_count([&[], lhs, rule.rhs()], 0., 1.).max(1e-3));
        let null_estimate =
            compute_log_factor(rule.lhs()) - rule.lhs().chunks(1).map(compute_log_factor).sum::<f64>();
        LogisticFit::new(tables, 3, 1).has_product_estimate().then(|| {
            let fit = LogisticFit::new(tables, 3, MAX_ITERATIONS);
            let compute_deviance = || {
                2. * (fit.log_likelihood - LogisticFit::new(tables, 2, MAX_ITERATIONS).log_likelihood).max(0.)
            };
            Self { deviance: (!fit.has_product_estimate()).then(compute_deviance), null_estimate, fit }
        })
    }

    /// The variance of a finite estimate for independent baskets, and the influences of the cells on it.
    pub fn compute_variance_terms(&self) -> Option<(f64, Vec<InteractionTable>)> {
        self.deviance.is_none().then(|| (self.fit.covariance[2][2], self.fit.compute_influences()))
    }

    /// Returns Wald's statistic against the nearest value from 0 to `null_estimate`, or the root of the deviance
    /// if the estimate is infinite. `variance_ratio` is the design effect.
    pub fn compute_z_score(&self, variance_ratio: f64) -> f64 {
        let estimate = self.fit.coefficients[2];
        let distance = estimate - estimate.clamp(self.null_estimate.min(0.), self.null_estimate.max(0.));
        (self.deviance.unwrap_or(distance * distance / self.fit.covariance[2][2]) / variance_ratio).sqrt()
    }
}

/// The two-sided normal tail probability.
pub fn compute_two_sided_p_value(z_score: f64) -> f64 {
    erfc(z_score / SQRT_2)
}
