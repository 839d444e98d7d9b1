//! Order statistics: the best few of a list, and its median.

/// Keeps the `top` highest `(score, item, _)`, in order. Of equal scores, the lower item is first.
pub fn retain_top<K: Ord, T>(candidates: &mut Vec<(f64, K, T)>, top: usize) {
    let compare_scores = |a: &(f64, K, T), b: &(f64, K, T)| b.0.total_cmp(&a.0).then(a.1.cmp(&b.1));
    if candidates.len() > top {
        candidates.select_nth_unstable_by(top, compare_scores);
        candidates.truncate(top);
    }
    candidates.sort_unstable_by(compare_scores);
}

/// Returns the median of `values`, which it reorders, or NaN if there are none.
pub fn compute_median(values: &mut [f64]) -> f64 {
    let len = values.len();
    if len == 0 {
        return f64::NAN;
    }
    let (lower_values, &mut upper_median, _) = values.select_nth_unstable_by(len / 2, f64::total_cmp);
    let lower_median = lower_values.iter().copied().reduce(f64::max).filter(|_| len.is_multiple_of(2));
    lower_median.map_or(upper_median, |lower_median| lower_median.midpoint(upper_median))
}
