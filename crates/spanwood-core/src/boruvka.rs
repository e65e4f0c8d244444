//! The loop behind every spanning tree.

use crate::{Result, Span};

/// No point, and no component.
pub const NONE: u32 = u32::MAX;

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
