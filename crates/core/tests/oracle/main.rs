//! Compares the library's results with exact brute-force computations on seeded random baskets.

mod cluster;
mod naive;
mod recommend;
mod rules;
mod significance;
mod thresholds;
