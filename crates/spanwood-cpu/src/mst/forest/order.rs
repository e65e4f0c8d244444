//! The order of a list's edges, packed so that one 64-bit word nearly always decides it.

use spanwood_core::parallel::*;
use spanwood_core::{Array, ArrayAccess, Bits, EdgeList, Rank, pieces};

/// Packs each edge's rank in a u64: the leading 32 bits in which keys differ, above its position.
pub struct Order<'a> {
    weights: Option<Array<'a>>,
    /// What reverses the keys, for a maximum forest.
    flip: u64,
    least: u64,
    shift: u32,
    /// Whether the packed ranks leave out nothing in which keys differ.
    whole: bool,
}

impl<'a> Order<'a> {
    pub fn new(graph: &EdgeList<'a>) -> Self {
        let flip = if graph.maximum { u64::MAX } else { 0 };
        let mut order = Self { weights: graph.weights, flip, least: 0, shift: 32, whole: true };
        if graph.weights.is_some_and(|weights| weights.kind.bytes() > 4 && weights.rows() > 0) {
            let first = order.rank(0).0;
            let join = |a: [u64; 3], b: [u64; 3]| [a[0].min(b[0]), a[1].max(b[1]), a[2] | b[2]];
            let survey = pieces(graph.edges()).map(|piece| {
                let mut keys = vec![0; piece.len()];
                order.keys(piece.start, &mut keys);
                keys.into_iter().fold([first, first, 0], |s, key| join(s, [key, key, key ^ first]))
            });
            let [least, most, differing] = survey.reduce(|| [first, first, 0], join);
            (order.least, order.shift) = (least, 32 - (most - least).leading_zeros().min(32));
            order.whole = differing.trailing_zeros() >= order.shift;
        }
        order
    }

    /// Fills `keys` with those of the edges from `first` on.
    #[inline]
    pub fn keys(&self, first: usize, keys: &mut [u64]) {
        match &self.weights {
            Some(weights) => {
                weights.read_list(first, keys, |kind, bits| kind.key(bits) ^ self.flip)
            }
            None => keys.fill(0),
        }
    }

    pub fn rank(&self, position: u32) -> Rank {
        let mut key = [0];
        self.keys(position as usize, &mut key);
        (key[0], position)
    }

    #[inline]
    pub fn pack(&self, (key, position): Rank) -> u64 {
        (key - self.least) >> self.shift << 32 | u64::from(position)
    }

    /// Whether one packed rank comes before another's. `u64::MAX` is after them all.
    #[inline]
    pub fn before(&self, a: u64, b: u64) -> bool {
        if self.whole || a >> 32 != b >> 32 || b == u64::MAX {
            return a < b;
        }
        self.rank(a as u32) < self.rank(b as u32)
    }
}
