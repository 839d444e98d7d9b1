//! Converts the columns of a read plan to baskets: selects rows, groups them, and normalizes item names.

mod accounts;
mod assemble;
mod assembler;
mod attributes;
mod basket_attributes;
mod categories;
mod conditions;
mod confounders;
mod dependencies;
mod grouping;
mod items;
mod non_products;
mod products;
mod rows;

pub use self::accounts::add_customers;
pub use self::assemble::{AssembledBaskets, is_return};
pub use self::assembler::Assembler;
pub use self::basket_attributes::{BasketAttributes, BasketTimes};
pub use self::confounders::{format_confounder_title, rank_confounder_values};
pub use self::items::{RawBaskets, build_baskets, build_items};
pub use self::rows::normalize_ids;
