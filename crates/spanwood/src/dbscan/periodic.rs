//! A periodic box, as the points in it and their images just beyond its faces.

use spanwood_core::{ArrayAccess, Error, Points, Result, check_count, reserve, stop};

/// Points that are wrapped into a box, and then every image of one that is within a radius of it.
///
/// They are in f64, in which f32 coordinates move by the box's length with next to no rounding.
pub struct Images {
    values: Vec<f64>,
    columns: usize,
    /// The row that each is, or is an image of.
    pub origins: Vec<u32>,
}

impl Images {
    /// The points are on the host. With a `radius` of 0 they are only wrapped.
    pub fn new(points: Points, boxsize: &[f64], radius: f64) -> Result<Self> {
        let (rows, columns) = (points.rows(), points.columns());
        if points.is_sparse() {
            return Err(Error::shape(
                "a boxsize needs dense points, but these are sparse".to_owned(),
            ));
        }
        if ![1, columns].contains(&boxsize.len()) {
            let lengths = boxsize.len();
            return Err(Error::shape(format!(
                "boxsize has {lengths} lengths, but there are {columns} columns"
            )));
        }
        let lengths = || {
            boxsize.iter().cycle().take(columns).enumerate().filter(|&(_, &length)| length > 0.0)
        };
        reserve(rows * (8 * columns + 4), format_args!("a copy of {rows} rows"))?;
        let (mut values, mut origins) = (vec![0.0; rows * columns], Vec::from_iter(0..rows as u32));
        for (row, values) in values.chunks_mut(columns).enumerate() {
            stop::check_at(row);
            points.array().read_row(row, values);
            for (column, &length) in lengths() {
                // The remainder of a tiny negative value rounds up to the length.
                let wrapped = values[column].rem_euclid(length) % length;
                values[column] = if values[column].is_finite() { wrapped } else { values[column] };
            }
        }
        // A rounded distance may be within the radius when the true one is not.
        let reach = radius * (1.0 + 1e-9);
        for (column, &length) in lengths().filter(|_| radius > 0.0) {
            let reach = reach + length * f64::EPSILON;
            let shifts = values.chunks(columns).enumerate().flat_map(|(row, values)| {
                let (up, down) = (values[column] <= reach, values[column] >= length - reach);
                [up.then_some((row, length)), down.then_some((row, -length))]
            });
            let shifts = Vec::from_iter(shifts.flatten());
            let count = origins.len() + shifts.len();
            check_count("rows and periodic images", count)?;
            reserve(count * (8 * columns + 4), format_args!("{count} rows and periodic images"))?;
            values.reserve_exact(shifts.len() * columns);
            for (row, shift) in shifts {
                values.extend_from_within(row * columns..(row + 1) * columns);
                values[origins.len() * columns + column] += shift;
                origins.push(origins[row]);
            }
        }
        Ok(Self { values, columns, origins })
    }

    pub fn points(&self) -> Result<Points<'_>> {
        Points::new(&self.values, self.columns)
    }
}
