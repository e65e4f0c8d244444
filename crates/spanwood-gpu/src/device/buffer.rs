//! Typed arrays on a device, and the shape of a launch over one.

use std::marker::PhantomData;

use cubecl::prelude::*;
use cubecl::server::Handle;
use spanwood_core::Result;

use super::Device;

/// The units of the cube that most kernels have.
pub const UNITS: usize = 128;
pub const CUBE: CubeDim = CubeDim::new_1d(UNITS as u32);

/// At least that many cubes, within the 65,535 that an axis may have.
pub fn cubes(count: usize) -> CubeCount {
    let count = count.max(1) as u32;
    let rows = count.div_ceil(65_535);
    CubeCount::Static(count.div_ceil(rows), rows, 1)
}

/// Enough of [`CUBE`] to have a unit for each item.
pub fn spread(items: usize) -> CubeCount {
    cubes(items.div_ceil(UNITS))
}

#[derive(Clone)]
pub struct Buffer<E> {
    pub(super) handle: Handle,
    len: usize,
    element: PhantomData<E>,
}

impl<E> Buffer<E> {
    /// A copy of a few values. [`Device::upload`] is much faster for many.
    pub fn small<R: Runtime>(client: &ComputeClient<R>, values: &[E]) -> Self
    where
        E: CubeElement,
    {
        Self {
            handle: client.create_from_slice(E::as_bytes(values)),
            len: values.len(),
            element: PhantomData,
        }
    }

    pub fn len(&self) -> usize {
        self.len
    }

    /// The same memory, as that many values of another type.
    pub fn cast<T>(self, len: usize) -> Buffer<T> {
        assert!(len * size_of::<T>() <= self.len * size_of::<E>());
        Buffer { handle: self.handle, len, element: PhantomData }
    }

    /// The buffer as an argument of a kernel that takes an array of `E`.
    pub fn arg<R: Runtime>(&self) -> ArrayArg<R> {
        // SAFETY: the handle was allocated for `len` elements of this type.
        unsafe { ArrayArg::from_raw_parts(self.handle.clone(), self.len) }
    }
}

impl<R: Runtime> Device<R> {
    /// The most values in one buffer, which kernels index with 32 bits.
    pub fn most_values<E>(&self) -> usize {
        (self.largest_buffer() / size_of::<E>()).min(u32::MAX as usize)
    }

    /// A buffer whose contents are arbitrary.
    pub fn empty<E>(&self, len: usize) -> Result<Buffer<E>> {
        let bytes = (len * size_of::<E>()).max(8);
        self.fits("one buffer", bytes as u64, (self.most_values::<E>() * size_of::<E>()) as u64)?;
        Ok(Buffer { handle: self.client.empty(bytes), len, element: PhantomData })
    }

    pub fn filled<E: Numeric + CubeElement>(&self, len: usize, value: E) -> Result<Buffer<E>> {
        let buffer = self.empty(len)?;
        self.fill(&buffer, value);
        Ok(buffer)
    }

    /// Buffers of zeros, from one allocation and one launch.
    pub fn zeros<const N: usize>(&self, lens: [usize; N]) -> Result<[Buffer<u32>; N]> {
        let alignment = self.client.properties().memory.alignment as usize / 4;
        let padded = |len: usize| len.max(1).next_multiple_of(alignment);
        let (whole, mut end) = (self.filled(lens.map(padded).iter().sum(), 0u32)?, 0);
        Ok(lens.map(|len| {
            let handle = whole.handle.clone().offset_start(4 * end as u64);
            end += padded(len);
            let handle = handle.offset_end(4 * (whole.len - end) as u64);
            Buffer { handle, len, element: PhantomData }
        }))
    }

    pub fn fill<E: Numeric + CubeElement>(&self, buffer: &Buffer<E>, value: E) {
        fill::launch::<E, R>(&self.client, spread(buffer.len), CUBE, buffer.arg(), value);
    }

    /// Copies a buffer into another, from that place on.
    pub fn copy<E: Numeric + CubeElement>(&self, from: &Buffer<E>, to: &Buffer<E>, start: usize) {
        place::launch::<E, R>(&self.client, spread(from.len), CUBE, from.arg(), to.arg(), start);
    }

    /// One buffer, zeros up to that place, and then another.
    pub fn splice<E: Numeric + CubeElement>(
        &self,
        first: &Buffer<E>,
        place: usize,
        second: &Buffer<E>,
    ) -> Result<Buffer<E>> {
        let both = self.filled(place + second.len, E::from_int(0))?;
        self.copy(first, &both, 0);
        self.copy(second, &both, place);
        Ok(both)
    }

    /// The numbers from 0.
    pub fn ascending(&self, len: usize) -> Result<Buffer<u32>> {
        let buffer = self.empty(len)?;
        count_up::launch(&self.client, spread(len), CUBE, buffer.arg());
        Ok(buffer)
    }

    /// For each number below `bound` that is among these distinct values, its position there.
    pub fn inverse(&self, values: &Buffer<u32>, bound: usize) -> Result<Buffer<u32>> {
        let positions = self.empty(bound)?;
        invert::launch(&self.client, spread(values.len), CUBE, values.arg(), positions.arg());
        Ok(positions)
    }

    /// The rows at some positions of a table that has `width` values in each.
    pub fn gather<E: Numeric + CubeElement>(
        &self,
        table: &Buffer<E>,
        positions: &Buffer<u32>,
        width: usize,
    ) -> Result<Buffer<E>> {
        let rows = self.empty(positions.len * width)?;
        let (table, positions) = (table.arg(), positions.arg());
        gather::launch::<E, R>(
            &self.client,
            spread(rows.len),
            CUBE,
            table,
            positions,
            width,
            rows.arg(),
        );
        Ok(rows)
    }
}

#[cube(launch)]
fn fill<E: Numeric + CubeElement>(array: &mut Array<E>, value: E) {
    if ABSOLUTE_POS < array.len() {
        array[ABSOLUTE_POS] = value;
    }
}

#[cube(launch)]
fn place<E: Numeric>(piece: &Array<E>, array: &mut Array<E>, start: usize) {
    if ABSOLUTE_POS < piece.len() {
        array[start + ABSOLUTE_POS] = piece[ABSOLUTE_POS];
    }
}

#[cube(launch)]
fn count_up(array: &mut Array<u32>) {
    if ABSOLUTE_POS < array.len() {
        array[ABSOLUTE_POS] = ABSOLUTE_POS as u32;
    }
}

#[cube(launch)]
fn gather<E: Numeric>(table: &Array<E>, positions: &Array<u32>, width: usize, rows: &mut Array<E>) {
    let at = ABSOLUTE_POS;
    if at < rows.len() {
        rows[at] = table[positions[at / width] as usize * width + at % width];
    }
}

#[cube(launch)]
fn invert(values: &Array<u32>, positions: &mut Array<u32>) {
    if ABSOLUTE_POS < values.len() {
        let value = values[ABSOLUTE_POS] as usize;
        positions[value] = ABSOLUTE_POS as u32;
    }
}
