//! The implementation of each command, one per module.

pub mod bundles;
pub mod companions;
pub mod compare;
mod inspect;
pub mod items;
pub mod itemsets;
pub mod measure;
mod next;
pub mod next_basket;
mod pairs;
pub mod recommend;
pub mod recommend_model;
mod rules;
pub mod switching;
