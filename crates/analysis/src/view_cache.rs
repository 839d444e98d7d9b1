//! A loaded table, and the most recently used views of it.

use std::sync::Arc;

use basketry::Result;
use basketry_io::{LoadedTable, LookupKey, ViewSpec};
use serde::{Deserialize, Serialize};

use crate::lru_cache::LruCache;
use crate::view::View;

/// A view takes 4 to 16 bytes for each line, so only this many are kept.
const MAX_CACHED_VIEWS: usize = 8;

type ViewKey = (ViewSpec, Vec<LookupKey>);

#[derive(Serialize, Deserialize)]
pub struct ViewCache {
    pub table: LoadedTable,
    views: LruCache<ViewKey, Arc<View>, MAX_CACHED_VIEWS>,
}

impl ViewCache {
    pub fn new(table: LoadedTable) -> Self {
        Self { table, views: LruCache::default() }
    }

    /// Makes `view`, which has no requirements, the most recently used entry.
    pub fn insert(&self, view: Arc<View>) {
        let spec = ViewSpec { options: view.options.clone(), ..ViewSpec::default() };
        self.views.get_or_insert(&(spec, self.table.list_lookup_keys(&view.options)), view);
    }

    pub fn get_or_build(&self, spec: ViewSpec) -> Result<Arc<View>> {
        let lookup_keys = self.table.list_lookup_keys(&spec.options);
        let key = (spec, lookup_keys);
        self.views
            .get_or_build(&key, || Ok(Arc::new(View::new(self.table.build_view(&key.0)?, &key.0.options))))
    }
}
