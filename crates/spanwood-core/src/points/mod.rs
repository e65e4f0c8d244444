//! The caller's rows, and their preparation for search: the metric's embedding, the precision, the
//! scale, and the collapse of identical rows into unique points.

pub mod metric;
#[cfg(feature = "ndarray")]
mod ndarray;
pub mod prepared;
pub mod reader;
pub mod real;
pub mod source;
pub mod sparse;
pub mod survey;
pub mod unique;
pub mod unit;

use self::sparse::Csr;
use crate::{Array, ArrayAccess, Bits, Element, Error, Kind, Result};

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
pub struct Points<'a> {
    array: Array<'a>,
    sparse: Option<Csr<'a>>,
}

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
        check_shape(shape, MAX_COLUMNS)?;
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
        check_shape(array.shape, MAX_COLUMNS)?;
        array.checked().map(|array| Self { array, sparse: None })
    }

    /// Points in compressed sparse row form, with up to 2³¹ − 1 `columns`. Row `r` has the `values`
    /// from `starts[r]` to `starts[r + 1]`, in the columns that `indices` has there.
    ///
    /// They are searched on the CPU, by Euclidean or cosine distance, in memory that is linear in
    /// the values. Under cosine a row of zeros is no error: it is in no cluster, and at distance 1
    /// from any row that has a direction.
    ///
    /// # Errors
    /// [`Error::Shape`] if there is no row or column, the starts do not rise from 0 to the number
    /// of values, or a row's indices are out of range or do not strictly ascend.
    pub fn sparse<T: Coordinate>(
        starts: &'a [usize],
        indices: &'a [u32],
        values: &'a [T],
        columns: usize,
    ) -> Result<Self> {
        check_shape([starts.len().saturating_sub(1), columns], MAX_ROWS)?;
        let entries = Csr { starts, columns: indices, values: bytemuck::cast_slice(values) };
        entries.check(values.len(), columns).map(|()| entries.points(T::KIND, columns))
    }

    /// The type and the layout of the values, and where they are. For [sparse](Self::sparse)
    /// points it has only their type and shape, and no memory.
    pub fn array(&self) -> Array<'a> {
        self.array
    }

    /// Whether the points are [sparse](Self::sparse).
    pub fn is_sparse(&self) -> bool {
        self.sparse.is_some()
    }

    /// The starts, the indices and the list of values of [sparse](Self::sparse) points.
    pub fn sparse_parts(&self) -> Option<(&'a [usize], &'a [u32], Array<'a>)> {
        self.sparse.map(|entries| (entries.starts, entries.columns, entries.list(self.array.kind)))
    }

    /// The number of points.
    pub fn rows(&self) -> usize {
        self.array.shape[0]
    }

    /// The number of coordinates that each point has.
    pub fn columns(&self) -> usize {
        self.array.shape[1]
    }

    /// Whether the values are `f32`, and so are measured in that precision.
    pub fn is_single_precision(&self) -> bool {
        self.array.kind == Kind::F32
    }

    /// Copies a row of points on the host into `out`, which has one place for each column.
    #[inline]
    pub(crate) fn read(&self, row: usize, out: &mut [f64]) {
        let Some(entries) = self.sparse else { return self.array.read_row(row, out) };
        out.fill(0.0);
        let values = entries.list(self.array.kind);
        for at in entries.starts[row]..entries.starts[row + 1] {
            out[entries.columns[at] as usize] = values.kind.real(values.bits(at));
        }
    }

    /// The number of values that a row stores.
    fn stored(&self, row: usize) -> usize {
        self.sparse.map_or(self.columns(), |entries| entries.starts[row + 1] - entries.starts[row])
    }
}

fn check_shape(shape: [usize; 2], most_columns: usize) -> Result<()> {
    let [rows, columns] = shape;
    if !(1..=MAX_ROWS).contains(&rows) || !(1..=most_columns).contains(&columns) {
        return Err(Error::shape(format!(
            "the points have {rows} rows and {columns} columns, \
                 but there must be 1 to {MAX_ROWS} rows and 1 to {most_columns} columns"
        )));
    }
    Ok(())
}

impl std::fmt::Debug for Points<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        (f.debug_struct("Points").field("shape", &self.array.shape)).finish_non_exhaustive()
    }
}
