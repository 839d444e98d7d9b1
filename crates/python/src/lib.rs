//! The native extension module. `python/basketry` adds keyword arguments, type annotations and documentation.

mod analysis;
mod frames;
mod mlxtend;
mod options;
mod pickle;
mod results;
mod run;
mod spark;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[pyo3::pymodule]
mod _native {
    #[pymodule_export]
    use super::analysis::{Dataset, RunningApp, execute_command};
    #[pymodule_export]
    use super::options::option_table_json;
    #[pymodule_export]
    use super::results::{LoadedRules, Outcome};

    #[pymodule_export]
    use super::mlxtend::{OneHotMatrix, generate_association_rules};
    #[pymodule_export]
    use super::spark::{
        ClusterPlan, MinedItemsets, Predictor, check_cluster_options, clean_ids, find_confounder_columns,
        find_items, get_rule_schema, is_customer_column, is_quantity_column, is_return, needs_subsets,
        normalize_item_names, rank_confounder_values,
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    #[pymodule_export]
    const DEFAULT_MAX_RESULTS: u64 = basketry::DEFAULT_MAX_RESULTS;
}
