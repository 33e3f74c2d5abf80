//! Lists of items by a dense key, in two flat arrays. A counting sort fills them in linear time.

use crate::refill;

#[derive(Clone)]
pub struct Groups<T> {
    /// Where the items of each key start, and then where the last ones end.
    starts: Vec<u32>,
    items: Vec<T>,
}

impl<T> Default for Groups<T> {
    fn default() -> Self {
        Groups {
            starts: Vec::new(),
            items: Vec::new(),
        }
    }
}

impl<T: Copy> Groups<T> {
    /// Replaces the contents by pairs of a key below `keys` and an item. The items of each key keep
    /// their order.
    #[inline]
    pub fn fill(&mut self, keys: usize, pairs: impl Iterator<Item = (u32, T)> + Clone) {
        refill(&mut self.starts, keys + 2, 0);
        for (key, _) in pairs.clone() {
            self.starts[key as usize + 2] += 1;
        }
        self.starts.iter_mut().fold(0, |sum, start| {
            *start += sum;
            *start
        });
        // Any item will do to make room, since all are written below.
        if let Some((_, any)) = pairs.clone().next() {
            self.items.resize(self.starts[keys + 1] as usize, any);
        }
        for (key, item) in pairs {
            let next = &mut self.starts[key as usize + 1];
            self.items[*next as usize] = item;
            *next += 1;
        }
        self.starts.pop();
    }

    /// Empty for a key that is out of range.
    #[inline]
    pub fn of(&self, key: usize) -> &[T] {
        match self.starts.get(key..key + 2) {
            Some(&[start, end]) => &self.items[start as usize..end as usize],
            _ => &[],
        }
    }
}
