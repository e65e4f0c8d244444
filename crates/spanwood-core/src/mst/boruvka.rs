//! Borůvka's algorithm, which is behind every spanning tree.
//!
//! In each round every component picks its cheapest outgoing edge, the graph of picks is labelled, and
//! each of its parts is contracted to one component. Picks that tie can form a cycle of any length.
//!
//! Among points, each point remembers its best known edge out of its component, and a floor on the key
//! of any such edge that it has not listed. Only points whose floor is below their component's best
//! edge search again, and never those of the largest component. A k-d tree then skips nodes that one
//! component owns, or whose least core distance is too high. Brute force skips what its first pass
//! showed to be too far.
//!
//! In a list of edges, an edge's rank is its weight's key, a 64-bit integer in the weight's order, and
//! then its position. No two ranks tie, so the forest is unique. Its weight is a fixed-point sum over
//! every exponent, so the order of the terms does not matter.

use crate::{Result, Span};

/// The steps of a round, on buffers that the backend owns.
pub trait Rounds {
    /// The number of components.
    fn components(&self) -> usize;

    /// Has components pick their cheapest outgoing edge. Any one of them may abstain.
    fn pick(&mut self, span: Span) -> Result<()>;

    /// Labels the graph of picks, keeps its edges but for one on each cycle, and makes each of
    /// its parts one component. Returns whether anything merged.
    ///
    /// A cycle's edges all have the same key, so the tree is minimal whichever is dropped.
    fn contract(&mut self) -> Result<bool>;
}

/// Runs rounds until nothing more can merge. Each about halves the components, or better.
pub fn boruvka(rounds: &mut impl Rounds, span: Span) -> Result<()> {
    let halvings = (rounds.components() as f32).log2();
    let done = |components: usize| 1.0 - (components as f32).log2() / halvings;
    while rounds.components() > 1 {
        let components = rounds.components();
        let round = span.part(done(components), done(components.div_ceil(2)));
        round.report(0.0)?;
        rounds.pick(round)?;
        if !rounds.contract()? {
            break;
        }
    }
    Ok(())
}

/// An edge's place in the order of a list's edges: its weight's key, then its position.
pub type Rank = (u64, u32);

/// Rounds over a list of edges, which takes part a band at a time.
pub trait EdgeRounds: Rounds {
    /// The ranks of the edges at these positions.
    fn ranks(&self, positions: &[u32]) -> Result<Vec<Rank>>;

    /// Replaces the working edges by all that join two components and rank no later than `last`.
    fn admit(&mut self, last: Rank) -> Result<()>;
}

/// Finds the spanning forest of a list of edges.
///
/// In a dense graph the light edges join nearly everything, and then one look rules out most of
/// the others. So the edges are admitted in bands, the first of about two for each node. A sample
/// sets the bands, and it changes only the time: any prefix of the order gives part of the forest.
pub fn forest(rounds: &mut impl EdgeRounds, edges: usize, span: Span) -> Result<()> {
    const SAMPLE: usize = 1024;
    let first = 2 * rounds.components().max(1);
    let sizes = std::iter::successors(Some(first), |size| size.checked_mul(8));
    let sizes: Vec<usize> = sizes.take_while(|&size| size < edges / 2).collect();
    let mut limits = Vec::new();
    if !sizes.is_empty() {
        // Multiples of the golden ratio fall in step with no pattern in the list.
        let share = |draw: u32| u64::from(draw.wrapping_mul(0x9e37_79b9));
        let positions = (0..SAMPLE as u32).map(|draw| ((share(draw) * edges as u64) >> 32) as u32);
        let mut sample = rounds.ranks(&positions.collect::<Vec<_>>())?;
        sample.sort_unstable();
        limits.extend(sizes.iter().map(|&size| sample[size * SAMPLE / edges]));
        limits.dedup();
    }
    limits.push((u64::MAX, u32::MAX));
    for (band, &last) in limits.iter().enumerate() {
        if rounds.components() > 1 {
            rounds.admit(last)?;
            boruvka(rounds, span.share(band..band + 1, limits.len()))?;
        }
    }
    Ok(())
}

/// Finds the nodes that lie on cycles of a directed 1-out graph, in logarithmically many rounds.
///
/// The survivors of round `r` are the nodes that end a walk of `2^(r + 1) - 1` steps. They lead
/// only to each other, so only they need take part in the next round, and few do unless there are
/// long paths. Once a round drops none, its steps permute them, and they are the nodes on cycles.
///
/// `round(r)` has each survivor of the last round jump twice as far as it did then, and makes
/// those landed on the survivors. It returns whether the last round dropped any node.
pub fn pointer_jumping(
    nodes: usize,
    span: Span,
    mut round: impl FnMut(u8) -> Result<bool>,
) -> Result<u8> {
    let most = nodes.max(1).ilog2() as usize + 3;
    for number in 0..u8::MAX {
        span.report(f32::from(number) / most as f32)?;
        if !round(number)? && number > 0 {
            return Ok(number);
        }
    }
    unreachable!("no path is 2^255 steps long")
}
