//! Statistics of single products: their baskets and customers, and what their buyers switch to.

pub mod item_statistics;
pub mod switching;
