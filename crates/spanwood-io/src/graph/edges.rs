//! Gathering the edges of any format.

use super::ids::Ids;
use super::weights::Scale;
use super::{EdgeList, GraphFormat};
use crate::error::{Place, Result};
use crate::table::text::record::Record;

/// The edges so far.
#[derive(Default)]
pub struct Edges {
    pub ids: Ids,
    /// Absent if the edges have no weights.
    pub scale: Option<Scale>,
}

impl Edges {
    pub fn len(&self) -> usize {
        self.ids.edges()
    }

    /// The memory that they take.
    #[inline]
    pub fn bytes(&self) -> usize {
        self.ids.bytes() + self.scale.as_ref().map_or(0, |_| 8 * self.len())
    }

    /// Completes the edge whose ids were just pushed.
    #[inline]
    pub fn weigh(&mut self, record: Record, line: u64, file: &Place) -> Result<()> {
        if self.ids.is_full() {
            return Err(file.line(line).error("there are too many nodes: the limit is about 2³¹"));
        }
        self.scale.as_mut().map_or(Ok(()), |scale| scale.push(record, line, file))
    }

    pub fn finish(self, format: GraphFormat, file: &Place) -> Result<EdgeList> {
        file.reserve(self.ids.bytes(), "numbering the nodes")?;
        let mut warnings = Vec::new();
        let weights = self.scale.map(|scale| scale.finish(&mut warnings, file)).transpose()?;
        let ([source, target], names) = self.ids.number();
        Ok(EdgeList { source, target, weights, isolated: 0, format, warnings, names })
    }
}
