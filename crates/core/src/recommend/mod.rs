//! Item recommendation for a basket, from association rules or from a fitted item-item model, and for a
//! customer's next visit.

pub mod ease;
mod logistic;
pub mod next_basket;
mod purchase_features;
pub mod rule_based;
