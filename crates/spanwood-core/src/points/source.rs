//! Rows that are to become unique points.

use crate::{Reader, Real, Result, RowMap, Survey};

/// The caller's rows, and how to prepare them.
#[derive(Clone, Copy)]
pub struct Source<'a> {
    /// The rows and their metric. Those that are not finite are set aside.
    pub reader: Reader<'a>,
    /// Each row's weight, if not 1. They sum to less than 2³¹, and the rows are then on the host.
    pub weights: Option<&'a [u32]>,
    /// The scale leaves room for squared distances to be multiplied by this.
    pub gain: f64,
    /// It also leaves room for queries with values up to this.
    pub largest_query: f64,
    /// Refuses rows that the job cannot use. For an index, it must refuse a table that has no
    /// finite row. The row map has no repeats as yet.
    pub check: &'a (dyn Fn(&RowMap) -> Result<()> + Sync),
}

impl<'a> Source<'a> {
    /// Rows of weight 1, with no room to spare, none of which is refused.
    pub fn new(reader: Reader<'a>) -> Self {
        Self { reader, weights: None, gain: 1.0, largest_query: 0.0, check: &|_| Ok(()) }
    }

    /// The row map, as yet without repeats, given the survey of the rows.
    pub fn row_map<T: Real>(&self, mut survey: Survey) -> Result<RowMap> {
        survey.make_room_for(self.largest_query);
        let mut row_map =
            survey.row_map::<T>(self.reader.width(), self.reader.metric, self.gain)?;
        // An empty row reads as one that holds an infinity.
        row_map.empty = self.reader.empty_rows();
        row_map.infinite.retain(|row| row_map.empty.binary_search(row).is_err());
        (self.check)(&row_map).map(|()| row_map)
    }
}
