//! A periodic box, as the points in it and their images just beyond its faces.

use spanwood_core::{ArrayAccess, Error, Points, Result, check_count, reserve, stop};

/// The most images for each row, on average. A row near the faces of c columns has 2^c - 1, so this
/// allows any table of up to 6 columns.
const IMAGES_A_ROW: usize = 63;
/// The images that a table may have however few its rows.
const FEW_IMAGES: usize = 1 << 16;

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
        // The shifts that take a value near one face to just beyond the other.
        let shifts = |value: f64, length: f64| {
            // A rounded distance may be within the radius when the true one is not.
            let reach = radius * (1.0 + 1e-9) + length * f64::EPSILON;
            let has_images = radius > 0.0 && value.is_finite();
            [(value <= reach, length), (value >= length - reach, -length)]
                .into_iter()
                .filter_map(move |(is_near, shift)| (has_images && is_near).then_some(shift))
        };
        let copies = |values: &[f64]| {
            let choices =
                lengths().map(|(column, &length)| 1 + shifts(values[column], length).count());
            choices.fold(1, usize::saturating_mul)
        };
        let count = values.chunks(columns).map(copies).fold(0, usize::saturating_add);
        if count - rows > rows.saturating_mul(IMAGES_A_ROW).max(FEW_IMAGES) {
            return Err(Error::shape(format!(
                "with this boxsize the rows are within eps of so many faces that they have over \
                 {IMAGES_A_ROW} periodic images each; lower eps, or give a length of 0 to the \
                 columns that do not wrap"
            )));
        }
        check_count("rows and periodic images", count)?;
        reserve(count * (8 * columns + 4), format_args!("{count} rows and periodic images"))?;
        values.reserve_exact((count - rows) * columns);
        origins.reserve_exact(count - rows);
        for (column, &length) in lengths() {
            for row in 0..origins.len() {
                stop::check_at(row);
                for shift in shifts(values[row * columns + column], length) {
                    values.extend_from_within(row * columns..(row + 1) * columns);
                    values[origins.len() * columns + column] += shift;
                    origins.push(origins[row]);
                }
            }
        }
        Ok(Self { values, columns, origins })
    }

    pub fn points(&self) -> Result<Points<'_>> {
        Points::new(&self.values, self.columns)
    }
}
