//! A cache of bounded size, for values that are slow to make.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::Arc;

use ndkeel_core::Result;
use parking_lot::Mutex;

/// Entries live in two generations. When the recent one is full, the older one is dropped, so entries in use stay.
pub struct Memo<K, V> {
    generations: Mutex<Generations<K, V>>,
    /// The total size at which a generation is full.
    limit: usize,
    /// The size of an entry, which has no value if making it failed.
    size: fn(Option<&V>) -> usize,
}

struct Generations<K, V> {
    recent: HashMap<K, MemoSlot<V>>,
    recent_size: usize,
    older: HashMap<K, MemoSlot<V>>,
}

/// Each entry has its own lock, so that threads make different values at once, and the same one only once.
type MemoSlot<V> = Arc<Mutex<Option<V>>>;

impl<K: Clone + Eq + Hash, V: Clone> Memo<K, V> {
    pub fn new(limit: usize, size: fn(Option<&V>) -> usize) -> Self {
        let generations = Generations { recent: HashMap::new(), recent_size: 0, older: HashMap::new() };
        Self { generations: Mutex::new(generations), limit, size }
    }

    pub fn get_or_make(&self, key: &K, make: impl FnOnce() -> Result<V>) -> Result<V> {
        let (slot, has_joined) = self.slot(key);
        let mut held = slot.lock();
        let value = held.clone().map_or_else(|| make().inspect(|value| *held = Some(value.clone())), Ok);
        drop(held);
        if has_joined {
            self.charge((self.size)(value.as_ref().ok()));
        }
        value
    }

    /// The key's slot, and whether it has only now joined the recent generation.
    fn slot(&self, key: &K) -> (MemoSlot<V>, bool) {
        let mut generations = self.generations.lock();
        if let Some(slot) = generations.recent.get(key) {
            return (slot.clone(), false);
        }
        let slot = generations.older.remove(key).unwrap_or_default();
        generations.recent.insert(key.clone(), slot.clone());
        (slot, true)
    }

    fn charge(&self, size: usize) {
        let mut generations = self.generations.lock();
        generations.recent_size += size;
        if generations.recent_size >= self.limit {
            generations.recent_size = 0;
            generations.older = std::mem::take(&mut generations.recent);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stream_of_new_keys_stays_bounded_and_spares_what_is_in_use() -> Result<()> {
        let (memo, held) = (Memo::new(100, |_| 10), Arc::new(()));
        let mut remade = 0;
        for key in 1..1000 {
            memo.get_or_make(&key, || Ok(held.clone()))?;
            memo.get_or_make(&0, || Ok(held.clone()).inspect(|_| remade += 1))?;
            assert!(Arc::strong_count(&held) <= 1 + 20);
        }
        assert_eq!(remade, 1);
        Ok(())
    }
}
