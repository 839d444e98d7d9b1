//! Rule mining: rule generation, top-k search, pairs, companions, bundles, next-visit rules and the evaluation of
//! specified rules.

mod anchored_search;
mod budget;
pub mod bundles;
mod companions;
mod evaluate;
mod filter;
mod miner;
pub mod next_visit;
mod pairs;
mod rule_generation;
pub mod rule_induction;
mod top_k;
mod value;

pub use self::evaluate::NamedRule;
pub(crate) use self::filter::Filter;
pub use self::pairs::Pairs;

pub use self::companions::{Companion, CompanionOptions, Companions};
