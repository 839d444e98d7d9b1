//! Domain-independent utilities: seeded random numbers and packed sort keys.

pub mod random;
pub mod select;
pub mod sort_key;
