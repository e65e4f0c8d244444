//! A square matrix of distances, checked.

use spanwood_core::parallel::*;
use spanwood_core::{Array, ArrayAccess, Error, Points, Result, Span};

/// The side of the squares in which the matrix is compared with its transpose.
const BLOCK: usize = 64;
/// By how much of the larger the two distances of a pair may differ.
const TOLERANCE: f64 = 1e-5;

/// Distances on the host that are symmetric but for rounding. Of a pair's two, the lesser counts,
/// and the diagonal counts as zero. NaN or infinity there marks a row that holds such a value, whose
/// other distances are not looked at.
#[derive(Clone, Copy)]
pub struct Matrix<'a> {
    rows: Array<'a>,
    /// The transpose, if it differs at all.
    columns: Option<Array<'a>>,
}

impl<'a> Matrix<'a> {
    pub fn new(points: Points<'a>, span: Span) -> Result<Self> {
        let (rows, count) = (points.array(), points.rows());
        if points.columns() != count {
            return Err(Error::shape(format!(
                "precomputed distances must be a square, symmetric matrix, but there are {count} \
                 rows and {} columns",
                points.columns()
            )));
        }
        let columns = Array { strides: [rows.strides[1], rows.strides[0]], ..rows };
        let usable: Vec<bool> =
            (0..count as u32).map(|row| entry(rows, row, row).is_finite()).collect();
        let counter = span.counter(count.div_ceil(BLOCK));
        let bands: Vec<Result<bool>> = ((0..count).into_par_iter().step_by(BLOCK))
            .map(|first| counter.advance(1).and_then(|()| compare(rows, columns, &usable, first)))
            .collect();
        let exact = bands.into_iter().try_fold(true, |all, band| band.map(|exact| all && exact))?;
        Ok(Self { rows, columns: (!exact).then_some(columns) })
    }

    /// Fills `out` with a row's distances to every row.
    pub fn read(&self, row: usize, out: &mut Vec<f64>) {
        let count = self.rows.rows();
        out.resize(count * (1 + usize::from(self.columns.is_some())), 0.0);
        let (own, mirrored) = out.split_at_mut(count);
        self.rows.read_row(row, own);
        if let Some(columns) = self.columns {
            columns.read_row(row, mirrored);
            own.iter_mut().zip(mirrored).for_each(|(own, mirrored)| *own = own.min(*mirrored));
        }
        // Adding zero turns a negative zero positive.
        own.iter_mut().for_each(|distance| *distance += 0.0);
        own[row] = 0.0;
        out.truncate(count);
    }

    /// The distance between two rows.
    pub fn get(&self, row: u32, other: u32) -> f64 {
        let own = entry(self.rows, row, other);
        let least = self.columns.map_or(own, |columns| own.min(entry(columns, row, other)));
        if row == other { 0.0 } else { least + 0.0 }
    }

    /// A row's value on the diagonal, as given.
    pub fn diagonal(&self, row: u32) -> f64 {
        entry(self.rows, row, row)
    }

    /// Refuses what cannot be a distance.
    pub fn check(distance: f64, row: usize, column: usize) -> Result<()> {
        match distance >= 0.0 {
            true => Ok(()),
            false => Err(Error::shape(format!(
                "the precomputed distance in row {row} and column {column} (counting from 0) is \
                 {distance}, but it must be at least 0, or infinity if it is not known"
            ))),
        }
    }
}

fn entry(array: Array, row: u32, column: u32) -> f64 {
    let mut value = [0.0];
    from_column(array, column as usize).read_row(row as usize, &mut value);
    value[0]
}

fn from_column(array: Array, column: usize) -> Array {
    Array { origin: array.origin.wrapping_add_signed(column as isize * array.strides[1]), ..array }
}

/// Checks a band of rows, from the diagonal on, and returns whether it equals its mirror image.
fn compare(rows: Array, columns: Array, usable: &[bool], first: usize) -> Result<bool> {
    let (count, mut exact) = (rows.rows(), true);
    for start in (first..count).step_by(BLOCK) {
        for row in first..count.min(first + BLOCK) {
            let [own, mirrored] = [rows, columns].map(|array| {
                let mut values = [0.0; BLOCK];
                from_column(array, start).read_row(row, &mut values[..BLOCK.min(count - start)]);
                values
            });
            for (column, (a, b)) in (start..).zip(own.into_iter().zip(mirrored)) {
                if a == b && a >= 0.0 || column == row || !(usable[row] && usable[column]) {
                    continue;
                }
                Matrix::check(a, row, column).and_then(|()| Matrix::check(b, column, row))?;
                exact = false;
                // Distances from dot products, in data of about unit size, lose this much near 0.
                if a.max(b) * (1.0 - TOLERANCE) > a.min(b) + 1e-7 {
                    return Err(Error::shape(format!(
                        "precomputed distances must be symmetric, but row {row} (counting from 0) \
                         is {a} from row {column}, which is {b} from it"
                    )));
                }
            }
        }
    }
    Ok(exact)
}
