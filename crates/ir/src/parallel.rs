//! The one parallel map, for work on each of a module's functions.
//!
//! Each thread takes the next item, and works on it in buffers that it keeps. Items that are a
//! large share of the whole start first, by size, so that none finishes last. Results come back in the
//! order of the items, so nothing that follows depends on the threads.

use std::convert::Infallible;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, PoisonError};

/// An item is large if it is more than one part in so many of a thread's work.
const LARGE_SHARE: usize = 16;

/// One set of buffers for each thread of the current pool. With only one, items go in order.
pub fn buffers<B: Default>() -> Vec<B> {
    std::iter::repeat_with(B::default)
        .take(rayon::current_num_threads())
        .collect()
}

pub fn map<T: Sync, B: Send, R: Send>(
    buffers: &mut [B],
    items: &[T],
    size: impl Fn(&T) -> usize,
    work: impl Fn(&mut B, &T) -> R + Sync,
) -> Vec<R> {
    let Ok(results) = try_map(buffers, items, size, |buffers, item| {
        Ok::<R, Infallible>(work(buffers, item))
    });
    results
}

/// Like [`map`]. Of several errors, that of the first item wins.
pub fn try_map<T: Sync, B: Send, R: Send, E: Send>(
    buffers: &mut [B],
    items: &[T],
    size: impl Fn(&T) -> usize,
    work: impl Fn(&mut B, &T) -> Result<R, E> + Sync,
) -> Result<Vec<R>, E> {
    let threads = buffers.len().min(items.len());
    let (own, others) = buffers.split_first_mut().expect("there is a thread");
    if threads < 2 {
        let mut results = Vec::with_capacity(items.len());
        for item in items {
            results.push(work(own, item)?);
        }
        return Ok(results);
    }
    let large = items.iter().map(&size).sum::<usize>() / (LARGE_SHARE * threads);
    let mut order: Vec<usize> = (0..items.len()).collect();
    order.sort_by_key(|&index| std::cmp::Reverse(size(&items[index]).max(large)));
    let results: Vec<Mutex<Option<Result<R, E>>>> =
        items.iter().map(|_| Mutex::new(None)).collect();
    let next = AtomicUsize::new(0);
    let first_error = AtomicUsize::new(usize::MAX);
    let take_turns = |buffers: &mut B| {
        while let Some(&index) = order.get(next.fetch_add(1, Ordering::Relaxed)) {
            if index > first_error.load(Ordering::Relaxed) {
                continue;
            }
            let result = work(buffers, &items[index]);
            if result.is_err() {
                first_error.fetch_min(index, Ordering::Relaxed);
            }
            *results[index]
                .lock()
                .unwrap_or_else(PoisonError::into_inner) = Some(result);
        }
    };
    rayon::in_place_scope(|scope| {
        for buffers in &mut others[..threads - 1] {
            scope.spawn(|_| take_turns(buffers));
        }
        take_turns(own);
    });
    results
        .into_iter()
        .map_while(|result| result.into_inner().unwrap_or_else(PoisonError::into_inner))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn results_and_errors_keep_the_order_of_the_items() {
        let items: Vec<usize> = (0..500).collect();
        for threads in [1, 4] {
            let mut buffers = vec![(); threads];
            assert_eq!(
                map(&mut buffers, &items, |&item| item * item, |(), &item| item),
                items
            );
            let check =
                |_: &mut (), &item: &usize| if item % 100 == 99 { Err(item) } else { Ok(()) };
            assert_eq!(
                try_map(&mut buffers, &items, |&item| 1 << (item / 25), check),
                Err(99)
            );
        }
    }
}
