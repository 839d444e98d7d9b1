//! The limits on the work of a search that has no minimum support.

/// Past a limit, a search takes a cheaper route. Tests lower the limits to reach each route with little data.
#[derive(Clone, Copy, Debug)]
pub(super) struct Budget {
    /// The number of itemsets that are stored, and of the nodes of a search by value.
    pub max_itemsets: usize,
    /// The number of itemsets whose rules' statistics or values are computed from the baskets.
    pub max_evaluated_itemsets: usize,
    /// The number of a wide table's highest-excess pairs that are ranked even below a raised minimum count.
    pub max_infrequent_pairs: usize,
    /// The number of consequents that are searched separately, each of which scans every basket.
    pub max_consequents: usize,
    /// The item counts above which a table is wide: it has too many pairs to store, or, in a search for triples, to
    /// recount at each support.
    pub wide_item_counts: [usize; 2],
    /// The number of rows of the smallest sample from which the minimum count is estimated.
    pub min_sample_rows: usize,
}

impl Budget {
    pub const DEFAULT: Self = Self {
        max_itemsets: 4_000_000,
        max_evaluated_itemsets: 300_000,
        max_infrequent_pairs: 100_000,
        max_consequents: 32,
        wide_item_counts: [1 << 10, 1 << 12],
        min_sample_rows: 1 << 13,
    };
}
