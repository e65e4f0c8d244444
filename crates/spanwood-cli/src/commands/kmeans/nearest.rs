//! Each row's nearest centre. k-means takes only finite rows, and the others keep their place.

use spanwood::{Error, INFINITE, MISSING, Partition, Points};
use spanwood_io::{Cells, Sheet};

use crate::Result;
use crate::table::Data;
use crate::terminal::Bar;

pub struct Nearest {
    pub labels: Vec<i32>,
    pub distances: Vec<f64>,
    /// The finite rows.
    pub used: Vec<usize>,
}

impl Nearest {
    /// As yet with labels only for the rows that are left out.
    pub fn among(data: &Data) -> Self {
        let flaw = |value: f64| match value {
            _ if value.is_nan() => MISSING,
            _ if value.is_infinite() => INFINITE,
            _ => 0,
        };
        let array = data.array();
        let label = |row| array.row(row).map(flaw).min().unwrap_or(0);
        let labels: Vec<i32> = (0..array.rows).map(label).collect();
        let used = (0..array.rows).filter(|&row| labels[row] == 0).collect();
        Self { distances: vec![f64::NAN; array.rows], labels, used }
    }

    /// Runs a fit or a prediction on the finite rows, and labels them.
    pub fn find(
        &mut self,
        data: &Data,
        job: impl FnOnce(Points, &Bar) -> Result<Partition, Error>,
    ) -> Result<Partition> {
        let rows = &self.used;
        let found =
            data.with_rows(rows, |points| Bar::during("starting", |bar| job(points, bar)))?;
        for ((&row, &label), &distance) in rows.iter().zip(found.labels()).zip(found.distances()) {
            (self.labels[row], self.distances[row]) = (label, distance);
        }
        Ok(found)
    }

    pub fn sheet(self) -> Sheet {
        let mut sheet = Sheet::default();
        sheet.push("label", Cells::Whole(self.labels.into_iter().map(Into::into).collect()));
        sheet.push("distance", Cells::Real(self.distances));
        sheet
    }
}
