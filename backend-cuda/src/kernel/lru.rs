//! A map that evicts its least recently used entries.

use std::hash::Hash;

use rustc_hash::FxHashMap;

pub struct LruMap<K, V> {
    /// Each value comes with the time of its last use.
    entries: FxHashMap<K, (V, u64)>,
    capacity: usize,
    clock: u64,
}

impl<K: Clone + Eq + Hash, V: Clone + Default> LruMap<K, V> {
    pub fn new(capacity: usize) -> Self {
        Self { entries: FxHashMap::default(), capacity, clock: 0 }
    }

    /// The value for `key`, which starts as the default, and the values evicted to make room for it. A quarter go at
    /// once, since dropping any number of kernels waits for the device only once.
    pub fn get(&mut self, key: &K) -> (V, Vec<V>) {
        self.clock += 1;
        if let Some((value, used)) = self.entries.get_mut(key) {
            *used = self.clock;
            return (value.clone(), Vec::new());
        }
        let mut evicted = Vec::new();
        if self.entries.len() >= self.capacity {
            let mut times: Vec<_> = self.entries.values().map(|&(_, used)| used).collect();
            let oldest_kept = *times.select_nth_unstable(self.capacity / 4).1;
            evicted.extend(self.entries.extract_if(|_, (_, used)| *used < oldest_kept).map(|(_, (value, _))| value));
        }
        (self.entries.entry(key.clone()).or_insert((V::default(), self.clock)).0.clone(), evicted)
    }
}

#[cfg(test)]
mod tests {
    use std::rc::Rc;

    use super::*;

    #[test]
    fn entries_in_use_outlast_any_number_of_others() {
        let mut map = LruMap::<u32, Rc<()>>::new(8);
        let (busy, idle) = (map.get(&0).0, map.get(&1).0);
        for key in 2..100 {
            map.get(&key);
            assert!(Rc::ptr_eq(&map.get(&0).0, &busy) && map.entries.len() <= 8);
        }
        assert_eq!(Rc::strong_count(&idle), 1);
    }
}
