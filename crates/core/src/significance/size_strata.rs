//! Stratification by basket size.

pub const ADJUSTMENT_NAME: &str = "basket size";
/// Each size up to this value has a separate band. Larger sizes are banded logarithmically.
const MAX_EXACT_SIZE: usize = 16;
const BANDS_PER_DOUBLING: f64 = 8.;

/// Maps each size below `size_limit` to its band. All sizes map to band 0 unless `is_size_stratified`.
pub fn compute_bands(size_limit: usize, is_size_stratified: bool) -> Vec<u32> {
    let compute_band = |size: usize| match size {
        _ if !is_size_stratified => 0,
        ..=MAX_EXACT_SIZE => size as u32,
        _ => {
            MAX_EXACT_SIZE as u32
                + (BANDS_PER_DOUBLING * libm::log2(size as f64 / MAX_EXACT_SIZE as f64)).ceil() as u32
        }
    };
    (0..size_limit).map(compute_band).collect()
}

/// Whether the variance of basket size is significantly above that of independent items. `item_counts` and
/// `size_counts` are the numbers of baskets per item and per size.
pub fn is_overdispersed(item_counts: &[u32], size_counts: &[u32]) -> bool {
    let basket_count = f64::from(size_counts.iter().sum::<u32>());
    let iter_supports = || item_counts.iter().map(|&count| f64::from(count) / basket_count);
    let (mean, null_variance) =
        (iter_supports().sum::<f64>(), iter_supports().map(|support| support * (1. - support)).sum::<f64>());
    let squared_deviations = size_counts
        .iter()
        .zip(0..)
        .map(|(&size_count, size)| f64::from(size_count) * (f64::from(size) - mean).powi(2));
    // Three standard errors of the sample variance, for counts no more skewed than a Poisson distribution.
    squared_deviations.sum::<f64>() / basket_count
        > null_variance + 3. * ((2. * null_variance * null_variance + null_variance) / basket_count).sqrt()
}
