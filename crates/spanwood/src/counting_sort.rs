//! A stable counting sort on all the threads.

use spanwood_core::parallel::*;
use spanwood_core::stop;
use spanwood_core::table;

/// The fewest numbers that are worth a thread.
const GRAIN: usize = 8192;

/// Items in buckets, one bucket after another.
pub(crate) struct Buckets<T> {
    pub items: Vec<T>,
    sizes: Vec<usize>,
}

/// Sorts the items that `entry` gives for the numbers below `count`, each with its bucket and perhaps
/// a second one. Every bucket keeps that order. `blank` is any item.
pub(crate) fn counting_sort<T: Copy + Send + Sync>(
    count: usize,
    buckets: usize,
    blank: T,
    entry: impl Fn(usize) -> (T, usize, Option<usize>) + Sync,
) -> Buckets<T> {
    let length = count.div_ceil(2 * rayon::current_num_threads()).max(GRAIN);
    let chunk = |at: usize| at * length..count.min((at + 1) * length);
    let histogram = |at: usize| {
        let mut sizes = vec![0; buckets];
        for number in chunk(at) {
            let (_, bucket, second) = entry(number);
            sizes[bucket] += 1;
            second.into_iter().for_each(|bucket| sizes[bucket] += 1);
        }
        sizes
    };
    let histograms: Vec<Vec<usize>> =
        (0..count.div_ceil(length)).into_par_iter().map(histogram).collect();
    let sizes: Vec<usize> =
        (0..buckets).map(|bucket| histograms.iter().map(|sizes| sizes[bucket]).sum()).collect();

    let mut items = table(sizes.iter().sum(), |_| blank);
    let mut places: Vec<_> = histograms.iter().map(|_| Vec::with_capacity(buckets)).collect();
    let mut rest = &mut items[..];
    for bucket in 0..buckets {
        for (places, sizes) in places.iter_mut().zip(&histograms) {
            places.push(take(&mut rest, sizes[bucket]).iter_mut());
        }
    }
    places.into_par_iter().enumerate().for_each(|(at, mut places)| {
        for number in chunk(at) {
            let (item, bucket, second) = entry(number);
            stop::check_at(number);
            let mut put = |bucket: usize| *places[bucket].next().expect("it was counted") = item;
            put(bucket);
            second.into_iter().for_each(put);
        }
    });
    Buckets { items, sizes }
}

impl<T> Buckets<T> {
    pub fn iter(&self) -> impl Iterator<Item = &[T]> {
        self.sizes.iter().scan(&self.items[..], |rest, &size| rest.split_off(..size))
    }

    pub fn each(&mut self) -> Vec<&mut [T]> {
        let mut rest = &mut self.items[..];
        self.sizes.iter().map(|&size| take(&mut rest, size)).collect()
    }
}

fn take<'a, T>(items: &mut &'a mut [T], count: usize) -> &'a mut [T] {
    items.split_off_mut(..count).expect("the sizes add up to the items")
}
