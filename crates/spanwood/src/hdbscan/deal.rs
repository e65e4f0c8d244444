//! A stable counting sort on all the threads.

use rayon::prelude::*;
use spanwood_core::stop;
use spanwood_cpu::table;

use super::spanning_tree::GRAIN;

/// Items in piles, one pile after another.
pub(super) struct Piles<T> {
    pub items: Vec<T>,
    sizes: Vec<usize>,
}

impl<T: Copy + Send + Sync> Piles<T> {
    /// Deals out what `cards` gives for each number below `count`, which is an item, its pile, and
    /// perhaps a second pile. Every pile keeps that order. `blank` is any item.
    pub fn deal(
        count: usize,
        piles: usize,
        blank: T,
        cards: impl Fn(usize) -> (T, usize, Option<usize>) + Sync,
    ) -> Self {
        let length = count.div_ceil(2 * rayon::current_num_threads()).max(GRAIN);
        let hand = |hand: usize| hand * length..count.min((hand + 1) * length);
        let tally = |at: usize| {
            let mut sizes = vec![0; piles];
            for number in hand(at) {
                let (_, pile, second) = cards(number);
                sizes[pile] += 1;
                second.into_iter().for_each(|pile| sizes[pile] += 1);
            }
            sizes
        };
        let hands: Vec<Vec<usize>> =
            (0..count.div_ceil(length)).into_par_iter().map(tally).collect();
        let sizes: Vec<usize> =
            (0..piles).map(|pile| hands.iter().map(|sizes| sizes[pile]).sum()).collect();

        let mut items = table(sizes.iter().sum(), |_| blank);
        let mut places: Vec<_> = hands.iter().map(|_| Vec::with_capacity(piles)).collect();
        let mut rest = &mut items[..];
        for pile in 0..piles {
            for (places, sizes) in places.iter_mut().zip(&hands) {
                places.push(take(&mut rest, sizes[pile]).iter_mut());
            }
        }
        places.into_par_iter().enumerate().for_each(|(at, mut places)| {
            for number in hand(at) {
                let (item, pile, second) = cards(number);
                stop::check_at(number);
                let mut put = |pile: usize| *places[pile].next().expect("it was counted") = item;
                put(pile);
                second.into_iter().for_each(put);
            }
        });
        Self { items, sizes }
    }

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
