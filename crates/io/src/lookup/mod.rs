//! Side tables that add columns to the input: the tables of `join`, and the product catalog.

mod catalog;
mod join;
mod table;

use std::path::PathBuf;
use std::sync::Arc;

use basketry::Result;

pub use self::catalog::Catalog;
use self::join::Join;
pub use self::table::LookupTable;
use crate::JoinKey;
use crate::inference::{ExternalColumns, Schema};

/// The side tables of a view, before their keys are resolved.
pub struct LookupTables {
    pub joined: Vec<Arc<LookupTable>>,
    pub catalog: Option<Arc<LookupTable>>,
}

impl LookupTables {
    pub fn iter(&self) -> impl Iterator<Item = &LookupTable> {
        self.joined.iter().chain(&self.catalog).map(Arc::as_ref)
    }

    /// Resolves the key of each join against `schema` and the earlier joins, and lists the columns they add.
    pub fn resolve_joins(&self, schema: &Schema, keys: &[JoinKey]) -> Result<(Lookups, ExternalColumns)> {
        let (mut header, mut columns, mut joins) =
            (schema.header.clone(), ExternalColumns::default(), Vec::new());
        for (join_index, table) in self.joined.iter().enumerate() {
            let join = Join::new(table.clone(), &header, keys.get(join_index), self.joined.len() == 1)?;
            for table_index in join.iter_table_indices() {
                let name = join.qualify_name(table_index, &header);
                header.names.push(name.clone());
                columns.joined.push((name, table.columns[table_index].hints));
            }
            columns.join_keys.push(join.left_column);
            joins.push(join);
        }
        for table in self.catalog.iter() {
            // A column of the input or of a join hides the catalog's column of the same name.
            let mask_name = |name: &String| {
                if header.find_columns_by_name(name).is_empty() { name.clone() } else { String::new() }
            };
            columns.catalog.extend(
                table.header.names.iter().map(mask_name).zip(table.columns.iter().map(|column| column.hints)),
            );
        }
        let paths = self.iter().flat_map(|table| table.paths.iter().cloned()).collect();
        Ok((Lookups { joins, catalog: self.catalog.clone().map(Catalog), paths }, columns))
    }
}

/// The side tables of a view.
pub struct Lookups {
    pub joins: Vec<Join>,
    pub catalog: Option<Catalog>,
    /// The files that they were read from.
    pub paths: Vec<PathBuf>,
}
