//! The hypergeometric distribution of the joint count in a 2×2 table with fixed margins.

use std::f64::consts::TAU;
use std::sync::LazyLock;

// Unlike the platform's math library, `libm` is bit-identical on every processor.
use libm::{lgamma, log, log1p};

/// Below this total count, sums of log factorials are accurate to ten digits.
const LN_FACTORIAL_TABLE_SIZE: u32 = 1 << 14;

/// The marginal basket counts of one stratum.
#[derive(Clone, Copy, Debug)]
pub struct Margins {
    pub total_count: u32,
    pub lhs_count: u32,
    pub rhs_count: u32,
}

impl Margins {
    /// The minimum and maximum feasible joint count.
    #[inline]
    pub fn count_range(self) -> (u32, u32) {
        (
            (self.lhs_count + self.rhs_count).saturating_sub(self.total_count),
            self.lhs_count.min(self.rhs_count),
        )
    }

    /// P(`k` + 1) / P(`k`) for the joint count, with total `n` and margins `a` and `b`.
    pub fn compute_pmf_ratio(self, k: u32) -> f64 {
        let ([n, a, b], k) =
            ([self.total_count, self.lhs_count, self.rhs_count].map(f64::from), f64::from(k));
        (a - k) * (b - k) / ((k + 1.) * (n - a - b + k + 1.))
    }

    /// The margins of the table with rows `[a, b]` (antecedent present) and `[c, d]` (antecedent absent).
    pub fn from_cells([a, b, c, d]: [f64; 4]) -> Self {
        Self { total_count: (a + b + c + d) as u32, lhs_count: (a + b) as u32, rhs_count: (a + c) as u32 }
    }

    /// The log probability that the joint count equals `joint_count`.
    #[inline]
    pub fn ln_pmf(self, joint_count: u32) -> f64 {
        static LN_FACTORIALS: LazyLock<Vec<f64>> =
            LazyLock::new(|| (1..=LN_FACTORIAL_TABLE_SIZE).map(|k| lgamma(k.into())).collect());
        let Self { total_count, lhs_count, rhs_count } = self;
        let (row_sums, column_sums) =
            ([lhs_count, total_count - lhs_count], [rhs_count, total_count - rhs_count]);
        let cells = [
            joint_count,
            lhs_count - joint_count,
            rhs_count - joint_count,
            total_count + joint_count - lhs_count - rhs_count,
        ];
        if total_count >= LN_FACTORIAL_TABLE_SIZE {
            return ln_pmf_large(total_count, row_sums, column_sums, cells);
        }
        let ln_factorials = &LN_FACTORIALS[..LN_FACTORIAL_TABLE_SIZE as usize];
        let ln_factorial = |k: u32| ln_factorials[(k % LN_FACTORIAL_TABLE_SIZE) as usize];
        let sum_ln_factorials = |[a, b, c, d]: [u32; 4]| {
            (ln_factorial(a) + ln_factorial(b)) + (ln_factorial(c) + ln_factorial(d))
        };
        sum_ln_factorials([row_sums[0], row_sums[1], column_sums[0], column_sums[1]])
            - ln_factorial(total_count)
            - sum_ln_factorials(cells)
    }
}

/// Computes `ln_pmf` from each cell's deviance from its mean, which avoids cancellation between large terms.
fn ln_pmf_large(total_count: u32, row_sums: [u32; 2], column_sums: [u32; 2], cells: [u32; 4]) -> f64 {
    let mut log_probability =
        row_sums.into_iter().chain(column_sums).map(get_stirling_remainder).sum::<f64>()
            - get_stirling_remainder(total_count);
    for (cell_index, cell) in cells.into_iter().enumerate() {
        let (observed, mean) = (
            f64::from(cell),
            f64::from(row_sums[cell_index / 2]) * f64::from(column_sums[cell_index % 2])
                / f64::from(total_count),
        );
        let deviance =
            if cell == 0 { mean } else { observed * log1p((observed - mean) / mean) + (mean - observed) };
        log_probability -= deviance + get_stirling_remainder(cell);
    }
    log_probability
}

/// The remainder of Stirling's approximation for `k`: ln k! − (k ln k − k).
fn get_stirling_remainder(k: u32) -> f64 {
    fn compute_remainder(k: f64) -> f64 {
        match k {
            0. => 0.,
            ..32. => lgamma(k + 1.) - k * log(k) + k,
            _ => 0.5 * log(TAU * k) + (1. / 12. - (1. / 360. - 1. / (1260. * k * k)) / (k * k)) / k,
        }
    }
    static REMAINDER_TABLE: LazyLock<Vec<f64>> =
        LazyLock::new(|| (0..2048).map(|k| compute_remainder(k.into())).collect());
    REMAINDER_TABLE.get(k as usize).copied().unwrap_or_else(|| compute_remainder(k.into()))
}
