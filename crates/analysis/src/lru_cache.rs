//! A small cache that evicts its least recently used entry.

use std::sync::{Mutex, PoisonError};

use serde::{Deserialize, Serialize};

/// At most `CAPACITY` entries, of which the most recently used is last. It can be shared between threads.
#[derive(Serialize, Deserialize)]
pub struct LruCache<K, V, const CAPACITY: usize>(Mutex<Vec<(K, V)>>);

impl<K, V, const CAPACITY: usize> Default for LruCache<K, V, CAPACITY> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: PartialEq + Clone, V: Clone, const CAPACITY: usize> LruCache<K, V, CAPACITY> {
    fn touch_entry(&self, key: &K, new_value: Option<V>) -> Option<V> {
        let mut entries = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let cached_entry =
            entries.iter().position(|entry| entry.0 == *key).map(|index| entries.remove(index));
        let (key, value) = cached_entry.or_else(|| Some((key.clone(), new_value?)))?;
        entries.push((key, value.clone()));
        let excess_count = entries.len().saturating_sub(CAPACITY);
        entries.drain(..excess_count);
        Some(value)
    }

    /// Returns the value for `key`, after inserting `value` if there is none.
    pub fn get_or_insert(&self, key: &K, value: V) -> V {
        self.touch_entry(key, Some(value.clone())).unwrap_or(value)
    }

    /// Returns the value for `key`, or builds and inserts it. That runs outside the lock, so it delays no other caller.
    pub fn get_or_build<E>(&self, key: &K, build_value: impl FnOnce() -> Result<V, E>) -> Result<V, E> {
        self.touch_entry(key, None).map_or_else(|| Ok(self.get_or_insert(key, build_value()?)), Ok)
    }
}
