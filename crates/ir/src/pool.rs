//! Variable-length lists that share one array, and side columns that cost nothing while empty.

use std::marker::PhantomData;
use std::num::NonZeroU32;

/// A list in one body: index the body with it. The handle stays the same as the list grows or
/// shrinks.
///
/// A list belongs to one instruction, so copy an instruction with [`crate::Body::duplicate`].
pub struct List<T>(NonZeroU32, PhantomData<T>);

impl<T> Clone for List<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for List<T> {}

impl<T> PartialEq for List<T> {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0
    }
}

impl<T> Eq for List<T> {}

impl<T> std::hash::Hash for List<T> {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        self.0.hash(state);
    }
}

impl<T> std::fmt::Debug for List<T> {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "List({})", self.0)
    }
}

#[derive(Clone, Copy, PartialEq)]
struct Span {
    start: u32,
    len: u32,
    /// The room from the start on, and that before it.
    capacity: u32,
    lead: u32,
}

#[derive(Clone, PartialEq)]
pub struct Pool<T> {
    spans: Vec<Span>,
    items: Vec<T>,
}

impl<T> Pool<T> {
    pub const fn new() -> Self {
        Self {
            spans: Vec::new(),
            items: Vec::new(),
        }
    }

    /// Whether it has no list, not even an empty one.
    pub fn is_empty(&self) -> bool {
        self.spans.is_empty()
    }
}

impl<T> Default for Pool<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T: Copy> Pool<T> {
    pub fn clear(&mut self) {
        self.spans.clear();
        self.items.clear();
    }

    pub fn copy_from(&mut self, other: &Self) {
        self.spans.clone_from(&other.spans);
        self.items.clone_from(&other.items);
    }

    pub fn reserve_for(&mut self, other: &Self, share: impl Fn(usize) -> usize) {
        self.spans.reserve(share(other.spans.len()));
        self.items.reserve(share(other.items.len()));
    }

    #[inline]
    fn close(&mut self, start: usize) -> List<T> {
        let len = (self.items.len() - start) as u32;
        self.spans.push(Span {
            start: start as u32,
            len,
            capacity: len,
            lead: 0,
        });
        List(
            NonZeroU32::MIN.saturating_add(self.spans.len() as u32 - 1),
            PhantomData,
        )
    }

    #[inline]
    pub fn add(&mut self, items: &[T]) -> List<T> {
        let start = self.items.len();
        match *items {
            [only] => self.items.push(only),
            _ => self.items.extend_from_slice(items),
        }
        self.close(start)
    }

    #[inline]
    pub fn add_mapped(&mut self, items: &[T], mut map: impl FnMut(T) -> T) -> List<T> {
        let start = self.items.len();
        self.items.extend(items.iter().map(|&item| map(item)));
        self.close(start)
    }

    pub fn duplicate(&mut self, list: List<T>) -> List<T> {
        let start = self.items.len();
        self.items.extend_from_within(self.range(list));
        self.close(start)
    }

    #[inline]
    fn range(&self, list: List<T>) -> std::ops::Range<usize> {
        let span = self.spans[list.0.get() as usize - 1];
        span.start as usize..span.start as usize + span.len as usize
    }

    #[inline]
    pub fn get(&self, list: List<T>) -> &[T] {
        &self.items[self.range(list)]
    }

    #[inline]
    pub fn get_mut(&mut self, list: List<T>) -> &mut [T] {
        let range = self.range(list);
        &mut self.items[range]
    }

    /// A full list moves to the end with twice the room.
    pub fn push(&mut self, list: List<T>, item: T) {
        let range = self.range(list);
        let span = &mut self.spans[list.0.get() as usize - 1];
        if span.len == span.capacity {
            (span.start, span.capacity) = (self.items.len() as u32, (span.len * 2).max(2));
            span.lead = 0;
            self.items.extend_from_within(range);
            self.items
                .resize((span.start + span.capacity) as usize, item);
        }
        self.items[(span.start + span.len) as usize] = item;
        span.len += 1;
    }

    /// A list with no room before it moves to the end, with room for as much again on each side.
    fn push_front(&mut self, list: List<T>, item: T) {
        let range = self.range(list);
        let span = &mut self.spans[list.0.get() as usize - 1];
        if span.lead == 0 {
            (span.lead, span.capacity) = (span.len.max(1), 2 * span.len);
            span.start = self.items.len() as u32 + span.lead;
            self.items.resize(span.start as usize, item);
            self.items.extend_from_within(range);
            self.items
                .resize((span.start + span.capacity) as usize, item);
        }
        span.start -= 1;
        span.lead -= 1;
        span.len += 1;
        span.capacity += 1;
        self.items[span.start as usize] = item;
    }

    /// One of two lists, with the items of both. Only those of the shorter are copied, so joining
    /// many lists is cheap in any order.
    pub fn join(&mut self, first: List<T>, second: List<T>) -> List<T> {
        if self.range(first).len() >= self.range(second).len() {
            for index in self.range(second) {
                self.push(first, self.items[index]);
            }
            first
        } else {
            for index in self.range(first).rev() {
                self.push_front(second, self.items[index]);
            }
            second
        }
    }

    pub fn retain(&mut self, list: List<T>, mut keep: impl FnMut(&T) -> bool) {
        let items = self.get_mut(list);
        let mut kept = 0;
        for index in 0..items.len() {
            if keep(&items[index]) {
                items[kept] = items[index];
                kept += 1;
            }
        }
        self.spans[list.0.get() as usize - 1].len = kept as u32;
    }

    /// Every item of every list, and some that no list has any more.
    pub fn all(&self) -> &[T] {
        &self.items
    }

    pub fn all_mut(&mut self) -> &mut [T] {
        &mut self.items
    }
}

/// An optional `T` for each index, hardly longer than the last one that was set.
#[derive(Clone, PartialEq)]
pub(crate) struct Column<T>(Vec<Option<T>>);

impl<T> Column<T> {
    pub const fn new() -> Self {
        Self(Vec::new())
    }
}

impl<T> Default for Column<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T: Copy> Column<T> {
    pub fn clear(&mut self) {
        self.0.clear();
    }

    pub fn copy_from(&mut self, other: &Self) {
        self.0.clone_from(&other.0);
    }

    /// Makes room for so many indices, if the other column is in use.
    pub fn reserve_like(&mut self, other: &Self, len: usize) {
        if !other.is_empty() {
            self.0
                .reserve(((len | 31) + 1).saturating_sub(self.0.len()));
        }
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    #[inline]
    pub fn get(&self, index: usize) -> Option<T> {
        *self.0.get(index)?
    }

    #[inline]
    pub fn set(&mut self, index: usize, value: Option<T>) {
        if index >= self.0.len() {
            if value.is_none() {
                return;
            }
            self.0.resize((index | 31) + 1, None);
        }
        self.0[index] = value;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn joining_lists_in_any_order_takes_linear_room() {
        const COUNT: usize = 3000;
        // Each gives the place of the next pair to join, among so many.
        let orders: [fn(usize) -> usize; 4] = [
            |_| 0,
            |pairs| pairs - 1,
            |pairs| pairs / 2,
            |pairs| pairs * 2654435761 / 7 % pairs,
        ];
        for order in orders {
            let mut pool = Pool::new();
            let mut lists: Vec<_> = (0..COUNT).map(|item| pool.add(&[item])).collect();
            while lists.len() > 1 {
                let at = order(lists.len() - 1);
                let second = lists.remove(at + 1);
                lists[at] = pool.join(lists[at], second);
            }
            assert_eq!(pool.get(lists[0]), Vec::from_iter(0..COUNT));
            assert!(pool.all().len() < 40 * COUNT, "{}", pool.all().len());
        }
    }
}
