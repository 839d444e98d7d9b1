//! Interest measures, the direction in which they are ranked, and exact thresholds on them.

pub mod direction;
mod measure;
pub mod threshold;

pub use self::measure::*;
