//! The in-memory data set: baskets, their items, and the sampling design.

pub mod baskets;
pub mod csr_array;
pub mod design;
mod encoding;
pub mod items;
pub mod labels;
pub mod name_matching;
pub mod names;
pub mod tid_lists;
pub mod variants;
pub mod visits;
