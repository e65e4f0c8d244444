//! The caller's rows, and their preparation for search: the metric's embedding, the precision, the
//! scale, and the collapse of identical rows into unique points.

pub mod metric;
#[cfg(feature = "ndarray")]
mod ndarray;
pub mod prepared;
pub mod reader;
pub mod real;
pub mod source;
pub mod survey;
pub mod unique;
pub mod unit;

use crate::{Array, ArrayAccess, Element, Error, Kind, Result};

/// Row numbers are 32 bits wide, and labels are signed.
const MAX_ROWS: usize = i32::MAX as usize;
/// The filters' error bounds are stated for rows up to this long.
pub const MAX_COLUMNS: usize = 1 << 16;

/// A type that coordinates can have: `f32` or `f64`. Distances are computed in that precision.
pub trait Coordinate: Element {}
impl Coordinate for f32 {}
impl Coordinate for f64 {}

/// A table with one row for each point, borrowed from the caller and never changed.
#[derive(Clone, Copy)]
pub struct Points<'a>(Array<'a>);

impl<'a> Points<'a> {
    /// Points stored one after another, `columns` values each.
    ///
    /// # Errors
    /// [`Error::Shape`] if there are no values or they do not fill whole rows.
    pub fn new<T: Coordinate>(values: &'a [T], columns: usize) -> Result<Self> {
        if columns > 0 && !values.len().is_multiple_of(columns) {
            return Err(Error::shape(format!(
                "{} values do not fill whole rows of {columns} columns",
                values.len()
            )));
        }
        Self::strided(values, [values.len() / columns.max(1), columns], [columns, 1])
    }

    /// Points in any layout: `shape` is `[rows, columns]`, and the value in row `r` and column `c`
    /// is `values[r * strides[0] + c * strides[1]]`.
    ///
    /// # Errors
    /// [`Error::Shape`] if the table is empty, reaches past the values, or has more than
    /// 2³¹ − 1 rows or 65,536 columns.
    pub fn strided<T: Coordinate>(
        values: &'a [T],
        shape: [usize; 2],
        strides: [usize; 2],
    ) -> Result<Self> {
        check_shape(shape)?;
        let reach = |axis: usize| (shape[axis] - 1) as u128 * strides[axis] as u128;
        let needed = reach(0) + reach(1) + 1;
        if needed > values.len() as u128 {
            return Err(Error::shape(format!(
                "shape {shape:?} with strides {strides:?} needs {needed} values, but there are {}",
                values.len()
            )));
        }
        let strides = strides.map(|stride| stride as isize);
        Self::from_array(Array { shape, strides, ..Array::list(values) })
    }

    /// Points of any type of number and in any layout, on the host or on a CUDA GPU. `f32` is
    /// measured as `f32`, and any other type as `f64`.
    ///
    /// # Errors
    /// As [`strided`](Self::strided).
    pub fn from_array(array: Array<'a>) -> Result<Self> {
        check_shape(array.shape)?;
        array.checked().map(Self)
    }

    /// The type and the layout of the values, and where they are.
    pub fn array(&self) -> Array<'a> {
        self.0
    }

    /// The number of points.
    pub fn rows(&self) -> usize {
        self.0.shape[0]
    }

    /// The number of coordinates that each point has.
    pub fn columns(&self) -> usize {
        self.0.shape[1]
    }

    /// Whether the values are `f32`, and so are measured in that precision.
    pub fn is_single_precision(&self) -> bool {
        self.0.kind == Kind::F32
    }

    /// Copies a row of points on the host into `out`, which has one place for each column.
    #[inline]
    pub(crate) fn read(&self, row: usize, out: &mut [f64]) {
        self.0.read_row(row, out);
    }
}

fn check_shape(shape: [usize; 2]) -> Result<()> {
    let [rows, columns] = shape;
    if !(1..=MAX_ROWS).contains(&rows) || !(1..=MAX_COLUMNS).contains(&columns) {
        return Err(Error::shape(format!(
            "the points have {rows} rows and {columns} columns, \
                 but there must be 1 to {MAX_ROWS} rows and 1 to {MAX_COLUMNS} columns"
        )));
    }
    Ok(())
}

impl std::fmt::Debug for Points<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        (f.debug_struct("Points").field("shape", &self.0.shape)).finish_non_exhaustive()
    }
}
