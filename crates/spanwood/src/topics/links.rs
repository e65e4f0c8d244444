//! Weighted links, and their sums by the node that they lead to.

use bytemuck::Zeroable;

/// The weight of the link to a point's nearest neighbour. Weights are integers, so sums are exact
/// in any order.
const NEAREST_WEIGHT: f64 = 256.0;
/// Two quotients in f32, each rounded three times, are in their true order if they are more than
/// this many steps apart.
const ROUNDING: u64 = 8;

/// The weight of the link to the neighbour at this rank, from 0: in proportion to 1 / √(rank + 1).
pub fn rank_weight(rank: usize) -> u32 {
    (NEAREST_WEIGHT / ((rank + 1) as f64).sqrt()).ceil() as u32
}

/// One end of a link.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Zeroable)]
pub struct Link {
    pub node: u32,
    /// A sum saturates, which takes all the links of millions of points.
    pub weight: u32,
}

/// Room to add up links, in a hash table that is small enough to stay in the cache.
#[derive(Default)]
pub struct LinkSums {
    links: Vec<Link>,
    /// For each slot, the place of a sum among the links, or more than any place.
    slots: Vec<u32>,
}

impl LinkSums {
    /// One link for each node that the links from `gather` lead to, in the order of their first
    /// links. There are at most that many such `nodes`.
    #[inline]
    pub fn of(&mut self, nodes: usize, gather: impl FnOnce(&mut Vec<Link>)) -> &[Link] {
        self.links.clear();
        gather(&mut self.links);
        let size = (4 * self.links.len().min(nodes)).next_power_of_two().max(2);
        self.slots.clear();
        self.slots.resize(size, u32::MAX);
        let (links, slots) = (&mut self.links[..], &mut self.slots[..]);
        let (shift, mut sums) = (64 - size.ilog2(), 0);
        for at in 0..links.len() {
            let Link { node, weight } = links[at];
            // An empty slot leads to this new sum, so the only branch is on a collision.
            links[sums] = Link { node, weight: 0 };
            let mut slot = (u64::from(node).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> shift) as usize;
            let mut place = sums.min(slots[slot] as usize);
            while links[place].node != node {
                slot = (slot + 1) & (size - 1);
                place = sums.min(slots[slot] as usize);
            }
            slots[slot] = place as u32;
            links[place].weight = links[place].weight.saturating_add(weight);
            sums += usize::from(place == sums);
        }
        &links[..sums]
    }
}

/// The link with the most weight for its other end's volume, and on ties that to the lowest node.
/// One to `own` is passed over.
#[inline]
pub fn closest(links: &[Link], own: u32, volume: impl Fn(u32) -> u64) -> Option<Link> {
    // Quotients in f32 are far quicker, and nearly always decide. They order as their bits do.
    let (mut best, mut second) = (0, 0);
    for (at, link) in links.iter().enumerate() {
        let weight = if link.node == own { 0 } else { link.weight };
        let quotient = weight as f32 / volume(link.node) as i64 as f32;
        let key = u64::from(quotient.to_bits()) << 32 | at as u64;
        (best, second) = (key.max(best), key.min(best).max(second));
    }
    if best >> 32 > (second >> 32) + ROUNDING {
        return Some(links[best as u32 as usize]);
    }
    let cross = |a: Link, b: Link| u128::from(a.weight) * u128::from(volume(b.node));
    let others = links.iter().copied().filter(|link| link.node != own);
    others.min_by(|&a, &b| cross(b, a).cmp(&cross(a, b)).then(a.node.cmp(&b.node)))
}
