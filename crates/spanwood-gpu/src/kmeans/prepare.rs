//! From the caller's points to rows of a table, on a device whose f64 rounds as the host's does.
//! It mirrors [`spanwood_core::ScaledRows`].

use std::ops::Range;

use cubecl::prelude::*;
use spanwood_core::{ArrayAccess, Metric, Result, Task};

use super::table::{Piece, Rows};
use crate::Scalar;
use crate::device::{Buffer, CUBE, Device, check_loops, spread};
use crate::points::embed::{divisors, embedded, has_direction, scaled};
use crate::raw::{Imported, Raw, bits, flaw};

/// Enough units to keep a large GPU busy.
const BUSY: usize = 1 << 20;

/// Some of a task's rows, embedded and padded to `pitch`. `faulty` is lowered to the first that is
/// not finite, unless that is left to [`Ranges::widen`], and to the first with no direction.
pub fn rows<R: Runtime, F: Scalar>(
    device: &Device<R>,
    task: &Task,
    rows: Range<usize>,
    pitch: usize,
    faulty: &Buffer<u32>,
) -> Result<Buffer<F>> {
    let (array, len) = (task.points.array(), rows.len() * pitch);
    let is_table =
        array.kind == F::KIND && (array.shape[1], array.strides) == (pitch, [pitch as isize, 1]);
    if is_table && task.metric == Metric::Euclidean {
        let part = array.part(rows);
        return Ok(device.import(part.memory, part.packed().0)?.cast(len));
    }
    let values = device.empty::<F>(len)?;
    // The caller's memory is copied before it is read, so it comes a little at a time.
    let each = (device.scratch_bytes() / 4 / pitch / array.kind.bytes()).max(1);
    for first in rows.clone().step_by(each) {
        let part = first..rows.end.min(first + each);
        let (count, start) = (part.len() * pitch / 4, (first - rows.start) * pitch / 4);
        let imported = Imported::new(device, &array.part(part))?;
        embed::launch::<F, R>(
            &device.client,
            spread(count),
            CUBE,
            imported.arg(),
            divisors(device, &imported, task.metric)?.arg(),
            array.shape[1],
            pitch / 4,
            first,
            start,
            count,
            values.arg(),
            faulty.arg(),
        );
    }
    Ok(values)
}

#[cube(launch)]
fn embed<F: Float>(
    raw: &Raw,
    divisors: &Array<f64>,
    columns: usize,
    quads: usize,
    first: usize,
    start: usize,
    count: usize,
    values: &mut Array<Vector<F, Const<4>>>,
    faulty: &mut Array<Atomic<u32>>,
) {
    if ABSOLUTE_POS >= count {
        terminate!();
    }
    let row = ABSOLUTE_POS / quads;
    let mut quad = Vector::<F, Const<4>>::empty();
    let directed = has_direction(divisors, row);
    let mut finite = true.runtime();
    #[unroll]
    for lane in 0..4usize {
        let place = ABSOLUTE_POS % quads * 4 + lane;
        let column = min(place, columns - 1);
        finite = finite && flaw(&raw.format, &bits(raw, row, column)) == 0;
        let value = F::cast_from(embedded(raw, divisors, row, column));
        quad[lane] = select(finite && directed && place < columns, value, F::new(0.0));
    }
    values[start + ABSOLUTE_POS] = quad;
    if !finite || !directed {
        faulty[usize::cast_from(finite)].fetch_min((first + row) as u32);
    }
}

pub fn scale<R: Runtime, F: Scalar>(device: &Device<R>, values: &Buffer<F>, factors: &Buffer<f64>) {
    let count = spread(values.len() / 4);
    multiply::launch::<F, R>(&device.client, count, CUBE, values.arg(), factors.arg());
}

#[cube(launch)]
fn multiply<F: Float>(values: &mut Array<Vector<F, Const<4>>>, factors: &Array<f64>) {
    if ABSOLUTE_POS < values.len() {
        let mut quad = values[ABSOLUTE_POS];
        #[unroll]
        for lane in 0..4usize {
            quad[lane] = scaled::<F>(f64::cast_from(quad[lane]), factors);
        }
        values[ABSOLUTE_POS] = quad;
    }
}

/// The exponents of each column's greatest magnitude, and of its least that is not zero.
pub struct Ranges(Buffer<u32>);

/// An exponent is held with this added, so that it is positive; and that of the least, negated.
const BIAS: u32 = 2048;

impl Ranges {
    pub fn new<R: Runtime>(device: &Device<R>, pitch: usize) -> Result<Self> {
        device.filled(2 * pitch, 0).map(Self)
    }

    /// Takes in a piece's finite values, and lowers `faulty` to the first row that has another.
    pub fn widen<R: Runtime, F: Scalar>(
        &self,
        device: &Device<R>,
        piece: &Piece<F>,
        faulty: &Buffer<u32>,
    ) {
        let quads = self.0.len() / 8;
        // A unit then stays in its columns, and visits at least a few rows.
        let units = (piece.values.len() / 64).clamp(1, BUSY).next_multiple_of(quads);
        widen::launch::<F, R>(
            &device.client,
            spread(units),
            CUBE,
            piece.arg(),
            units,
            F::FAR,
            self.0.arg(),
            self.0.arg(),
            faulty.arg(),
            device.alarm.arg(),
        );
    }

    /// The powers of two that have those exponents, the least first. A column of zeros has zeros.
    pub fn read<R: Runtime>(&self, device: &Device<R>) -> Result<Vec<[f64; 2]>> {
        let power = |exponent: i32| 2f64.powi(exponent / 2) * 2f64.powi(exponent - exponent / 2);
        let powers = |&[least, most]: &[u32; 2]| match most {
            0 => [0.0; 2],
            _ => [BIAS as i32 - least as i32, most as i32 - BIAS as i32].map(power),
        };
        Ok(device.read(&self.0)?.as_chunks().0.iter().map(powers).collect())
    }
}

#[cube(launch)]
fn widen<F: Float + CubeElement>(
    rows: &Rows<F>,
    units: usize,
    far: F,
    known: &Array<u32>,
    ranges: &mut Array<Atomic<u32>>,
    faulty: &mut Array<Atomic<u32>>,
    alarm: &mut Array<u32>,
) {
    if ABSOLUTE_POS >= units {
        terminate!();
    }
    let mut least = Vector::<F, Const<4>>::new(F::new(0.0));
    let mut most = Vector::<F, Const<4>>::new(F::new(0.0));
    let mut first = rows.values.len();
    for at in range_stepped(ABSOLUTE_POS, rows.values.len(), units) {
        let quad = rows.values[at];
        #[unroll]
        for lane in 0..4usize {
            let finite = F::abs(quad[lane]) <= far;
            let size = select(finite, F::abs(quad[lane]), F::new(0.0));
            first = select(finite, first, min(first, at));
            let less = least[lane] == F::new(0.0) || (size > F::new(0.0) && size < least[lane]);
            least[lane] = select(less, size, least[lane]);
            most[lane] = max(most[lane], size);
        }
    }
    if first < rows.values.len() {
        faulty[0].fetch_min((rows.first + first / rows.quads) as u32);
    }
    #[unroll]
    for lane in 0..4usize {
        if most[lane] > F::new(0.0) {
            let at = ABSOLUTE_POS % (ranges.len() / 8) * 8 + 2 * lane;
            let low = 2 * BIAS - exponent(f64::cast_from(least[lane]));
            let high = exponent(f64::cast_from(most[lane]));
            // The same words, read plainly. Few units have anything to add.
            if low > known[at] {
                ranges[at].fetch_max(low);
            }
            if high > known[at + 1] {
                ranges[at + 1].fetch_max(high);
            }
        }
    }
    check_loops(alarm);
}

#[cube]
fn exponent(size: f64) -> u32 {
    // This lifts a subnormal number into the normal range.
    let (small, lift) = (size < 1.0, f64::cast_from(1u64.runtime() << 60));
    let field = u32::cast_from(u64::reinterpret(select(small, size * lift, size)) >> 52);
    field + (BIAS - 1023) - 60 * u32::cast_from(small)
}

/// Lowers `row` to the first of a piece that has a value of at least this size.
pub fn locate<R: Runtime, F: Scalar>(
    device: &Device<R>,
    piece: &Piece<F>,
    size: F,
    row: &Buffer<u32>,
) {
    let (count, values) = (spread(piece.values.len()), piece.values.arg());
    let pitch = piece.values.len() / piece.rows.len();
    find_at_least::launch::<F, R>(
        &device.client,
        count,
        CUBE,
        values,
        pitch,
        piece.rows.start,
        size,
        row.arg(),
    );
}

#[cube(launch)]
fn find_at_least<F: Float + CubeElement>(
    values: &Array<F>,
    pitch: usize,
    first: usize,
    size: F,
    row: &mut Array<Atomic<u32>>,
) {
    if ABSOLUTE_POS < values.len() {
        if F::abs(values[ABSOLUTE_POS]) >= size {
            row[0].fetch_min((first + ABSOLUTE_POS / pitch) as u32);
        }
    }
}
