//! Looking many keys up in one map.

use std::{
    collections::{BTreeMap, btree_map::Range},
    iter::Peekable,
};

/// A key that follows the last one in the map costs no search, so a group of 1,000 nodes takes ten times what 100 do.
pub(crate) struct Cursor<'a, K, V> {
    map: &'a BTreeMap<K, V>,
    rest: Peekable<Range<'a, K, V>>,
}

impl<'a, K: Ord, V> Cursor<'a, K, V> {
    pub fn new(map: &'a BTreeMap<K, V>) -> Self {
        Self { map, rest: map.range::<K, _>(..).peekable() }
    }

    pub fn get(&mut self, key: &K) -> Option<&'a V> {
        self.take(key).or_else(|| {
            self.rest = self.map.range(key..).peekable();
            self.take(key)
        })
    }

    fn take(&mut self, key: &K) -> Option<&'a V> {
        self.rest.next_if(|(next, _)| *next == key).map(|(_, value)| value)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_answers_as_the_map_does_in_any_order() {
        let map = BTreeMap::from([(1, 'a'), (2, 'b'), (4, 'd')]);
        let mut cursor = Cursor::new(&map);
        for key in [1, 2, 3, 4, 5, 4, 4, 1, 0, 2] {
            assert_eq!(cursor.get(&key), map.get(&key));
        }
    }
}
