//! Parallel iterators that compile quickly. Import this in place of `rayon::prelude`.
//!
//! rayon compiles its scheduler anew for every loop, and again for each precision and width of that
//! loop. Those copies would be half of all the functions in the CPU's backend. The iterators here are
//! rayon's own, and split their work by the same rule, but they all share one copy of `join`.

use std::cmp::Ordering;

use rayon::iter::plumbing::{
    Consumer, Folder, Producer, ProducerCallback, Reducer, UnindexedConsumer,
};
use rayon::iter::{self, IntoParallelIterator};
pub use rayon::iter::{IndexedParallelIterator, ParallelBridge, ParallelExtend, ParallelIterator};
use rayon::slice::{self, ParallelSlice, ParallelSliceMut};

/// One of rayon's iterators, which is run through the shared `join`.
#[derive(Clone)]
#[must_use]
pub struct ParIter<I>(I);

/// rayon's method of this name, for ranges and lists.
#[expect(missing_docs, reason = "the method is rayon's")]
pub trait IntoParIter: IntoParallelIterator<Iter: IndexedParallelIterator> + Sized {
    fn into_par_iter(self) -> ParIter<Self::Iter> {
        ParIter(IntoParallelIterator::into_par_iter(self))
    }
}

impl<T: IntoParallelIterator<Iter: IndexedParallelIterator>> IntoParIter for T {}

/// rayon's methods of these names, for slices.
#[expect(missing_docs, reason = "the methods are rayon's")]
pub trait ParSlice<T: Sync>: ParallelSlice<T> {
    fn par_iter(&self) -> ParIter<slice::Iter<'_, T>> {
        IntoParIter::into_par_iter(self.as_parallel_slice())
    }
    fn par_chunks(&self, size: usize) -> ParIter<slice::Chunks<'_, T>> {
        ParIter(ParallelSlice::par_chunks(self, size))
    }
    fn par_windows(&self, size: usize) -> ParIter<slice::Windows<'_, T>> {
        ParIter(ParallelSlice::par_windows(self, size))
    }
}

impl<T: Sync> ParSlice<T> for [T] {}

/// rayon's methods of these names, for mutable slices.
#[expect(missing_docs, reason = "the methods are rayon's")]
pub trait ParSliceMut<T: Send>: ParallelSliceMut<T> {
    fn par_iter_mut(&mut self) -> ParIter<slice::IterMut<'_, T>> {
        IntoParIter::into_par_iter(self.as_parallel_slice_mut())
    }
    fn par_chunks_mut(&mut self, size: usize) -> ParIter<slice::ChunksMut<'_, T>> {
        ParIter(ParallelSliceMut::par_chunks_mut(self, size))
    }
    fn par_sort_by(&mut self, compare: impl Fn(&T, &T) -> Ordering + Sync) {
        ParallelSliceMut::par_sort_by(self, compare);
    }
    fn par_sort_by_key<K: Ord>(&mut self, key: impl Fn(&T) -> K + Sync) {
        ParallelSliceMut::par_sort_by_key(self, key);
    }
    fn par_sort_unstable(&mut self)
    where
        T: Ord,
    {
        ParallelSliceMut::par_sort_unstable(self);
    }
    fn par_sort_unstable_by(&mut self, compare: impl Fn(&T, &T) -> Ordering + Sync) {
        ParallelSliceMut::par_sort_unstable_by(self, compare);
    }
    fn par_sort_unstable_by_key<K: Ord>(&mut self, key: impl Fn(&T) -> K + Sync) {
        ParallelSliceMut::par_sort_unstable_by_key(self, key);
    }
}

impl<T: Send> ParSliceMut<T> for [T] {}

/// These adaptors would split the work themselves, so their results are wrapped again. Any other
/// leaves that to the iterator before it.
#[expect(missing_docs, reason = "the methods are rayon's")]
impl<I: IndexedParallelIterator> ParIter<I> {
    pub fn enumerate(self) -> ParIter<iter::Enumerate<I>> {
        ParIter(self.0.enumerate())
    }
    pub fn zip<J: IntoParIter>(self, other: J) -> ParIter<iter::Zip<I, J::Iter>> {
        ParIter(self.0.zip(other))
    }
    pub fn step_by(self, step: usize) -> ParIter<iter::StepBy<I>> {
        ParIter(self.0.step_by(step))
    }
    pub fn with_min_len(self, least: usize) -> ParIter<iter::MinLen<I>> {
        ParIter(self.0.with_min_len(least))
    }
    pub fn with_max_len(self, most: usize) -> ParIter<iter::MaxLen<I>> {
        ParIter(self.0.with_max_len(most))
    }
}

impl<I: IndexedParallelIterator> ParallelIterator for ParIter<I> {
    type Item = I::Item;

    fn drive_unindexed<C: UnindexedConsumer<I::Item>>(self, consumer: C) -> C::Result {
        self.drive(consumer)
    }

    fn opt_len(&self) -> Option<usize> {
        Some(self.0.len())
    }
}

impl<I: IndexedParallelIterator> IndexedParallelIterator for ParIter<I> {
    fn len(&self) -> usize {
        self.0.len()
    }

    fn drive<C: Consumer<I::Item>>(self, consumer: C) -> C::Result {
        let len = self.0.len();
        self.0.with_producer(Drive { len, consumer })
    }

    fn with_producer<Callback: ProducerCallback<I::Item>>(self, to: Callback) -> Callback::Output {
        self.0.with_producer(to)
    }
}

struct Drive<C> {
    len: usize,
    consumer: C,
}

impl<T, C: Consumer<T>> ProducerCallback<T> for Drive<C> {
    type Output = C::Result;

    fn callback<P: Producer<Item = T>>(self, producer: P) -> C::Result {
        let tasks = rayon::current_num_threads().max(self.len / producer.max_len().max(1));
        fold(self.len, tasks, producer, self.consumer)
    }
}

/// Halves the items until there are more than `tasks` parts. A part that an idle thread steals is
/// split again for all the threads.
fn fold<P: Producer, C: Consumer<P::Item>>(
    len: usize,
    tasks: usize,
    producer: P,
    consumer: C,
) -> C::Result {
    let middle = len / 2;
    if consumer.full() {
        return consumer.into_folder().complete();
    }
    if tasks == 0 || middle < producer.min_len().max(1) {
        return producer.fold_with(consumer.into_folder()).complete();
    }
    let half = |len, producer, consumer| {
        move |is_stolen| {
            let least = if is_stolen { 2 * rayon::current_num_threads() } else { 0 };
            fold(len, least.max(tasks / 2), producer, consumer)
        }
    };
    let (items, (left, right, reducer)) = (producer.split_at(middle), consumer.split_at(middle));
    let (left, right) =
        join_context(half(middle, items.0, left), half(len - middle, items.1, right));
    reducer.reduce(left, right)
}

/// Runs two closures, on two threads if one is idle, as [`rayon::join`] does.
pub fn join<A: Send, B: Send>(
    a: impl FnOnce() -> A + Send,
    b: impl FnOnce() -> B + Send,
) -> (A, B) {
    join_context(|_| a(), |_| b())
}

/// [`join`], where each closure is told whether another thread stole it.
fn join_context<A: Send, B: Send>(
    a: impl FnOnce(bool) -> A + Send,
    b: impl FnOnce(bool) -> B + Send,
) -> (A, B) {
    fn once<R: Send>(
        work: impl FnOnce(bool) -> R + Send,
        result: &mut Option<R>,
    ) -> impl FnMut(bool) + Send {
        let mut work = Some(work);
        move |is_stolen| *result = work.take().map(|work| work(is_stolen))
    }
    let (mut of_a, mut of_b) = (None, None);
    shared_join(&mut once(a, &mut of_a), &mut once(b, &mut of_b));
    of_a.zip(of_b).expect("both have run")
}

#[inline(never)]
fn shared_join(a: &mut (dyn FnMut(bool) + Send), b: &mut (dyn FnMut(bool) + Send)) {
    rayon::join_context(|context| a(context.migrated()), |context| b(context.migrated()));
}

#[cfg(test)]
mod tests {
    use super::{IndexedParallelIterator, IntoParIter, ParSlice, ParallelIterator};
    use crate::threads;

    #[test]
    fn results_keep_their_order_on_any_number_of_threads() {
        for (threads, count) in [(1, 9), (2, 0), (3, 1), (5, 1000), (8, 100_003)] {
            let values = Vec::from_iter((0..count).map(|at| at * at));
            let items = values.par_iter().zip(0..count).step_by(3).enumerate();
            let kept = items.filter(|(at, _)| at % 2 == 0).map(|(_, (value, at))| value + at);
            let found: Vec<usize> = threads::run(Some(threads), || Ok(kept.collect())).unwrap();
            assert_eq!(found, Vec::from_iter((0..count).step_by(6).map(|at| at * at + at)));
        }
    }

    #[test]
    fn tasks_are_within_their_least_and_greatest_lengths() {
        let items = IntoParIter::into_par_iter(0..10_000).with_min_len(10).with_max_len(40);
        assert_eq!(items.len(), 10_000);
        let lengths: Vec<usize> = items.fold(|| 0, |length, _| length + 1).collect();
        assert!(lengths.iter().all(|length| (10..=40).contains(length)), "{lengths:?}");
    }
}
