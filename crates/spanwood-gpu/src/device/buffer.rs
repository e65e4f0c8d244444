//! Typed arrays on a device, and the shape of a launch over one.

use std::any::Any;
use std::marker::PhantomData;

use cubecl::cuda::CudaRuntime;
use cubecl::prelude::*;
use cubecl::server::Handle;
use spanwood_core::Result;

use super::Device;

/// The cube of a kernel that has one unit for each item.
pub const CUBE: CubeDim = CubeDim::new_1d(128);

/// CubeCL copies an upload twice on the host, which is quick only while it fits in cache.
const PIECE_BYTES: usize = 4 << 20;

/// Enough of [`CUBE`] for that many items, within the 65,535 cubes that an axis may have.
pub fn spread(items: usize) -> CubeCount {
    let cubes = items.div_ceil(CUBE.x as usize).max(1) as u32;
    let rows = cubes.div_ceil(65_535);
    CubeCount::Static(cubes.div_ceil(rows), rows, 1)
}

#[derive(Clone)]
pub struct Buffer<E> {
    handle: Handle,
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

    /// The buffer as an argument of a kernel that takes an array of `E`.
    pub fn arg<R: Runtime>(&self) -> ArrayArg<R> {
        // SAFETY: the handle was allocated for `len` elements of this type.
        unsafe { ArrayArg::from_raw_parts(self.handle.clone(), self.len) }
    }
}

impl<R: Runtime> Device<R> {
    /// A buffer whose contents are arbitrary.
    pub fn empty<E>(&self, len: usize) -> Result<Buffer<E>> {
        // Kernels index with 32 bits.
        let addressable = u64::from(u32::MAX) * size_of::<E>() as u64;
        let largest = addressable.min(self.client.properties().memory.max_page_size);
        let bytes = len.max(1) * size_of::<E>();
        self.fits("one buffer", bytes as u64, largest)?;
        Ok(Buffer { handle: self.client.empty(bytes), len, element: PhantomData })
    }

    pub fn filled<E: Numeric + CubeElement>(&self, len: usize, value: E) -> Result<Buffer<E>> {
        let buffer = self.empty(len)?;
        fill::launch::<E, R>(&self.client, spread(len), CUBE, buffer.arg(), value);
        Ok(buffer)
    }

    /// The numbers from 0.
    pub fn ascending(&self, len: usize) -> Result<Buffer<u32>> {
        let buffer = self.empty(len)?;
        count_up::launch(&self.client, spread(len), CUBE, buffer.arg());
        Ok(buffer)
    }

    pub fn upload<E: Numeric + CubeElement>(&self, values: &[E]) -> Result<Buffer<E>> {
        let buffer = self.empty(values.len())?;
        let client = (&self.client as &dyn Any).downcast_ref::<ComputeClient<CudaRuntime>>();
        if let Some((client, context)) = client.zip(self.cuda.as_ref()) {
            let memory = client.get_resource(buffer.handle.clone()).map_err(|e| self.failed(e))?;
            self.finish()?;
            // SAFETY: the buffer is of this size and ours alone, and whichever kernels used its
            // memory before have finished.
            let written = unsafe { context.write(memory.resource().ptr, E::as_bytes(values)) };
            return written.map(|()| buffer).map_err(|e| self.failed(e));
        }
        let step = PIECE_BYTES / size_of::<E>();
        for (start, values) in (0..).step_by(step).zip(values.chunks(step)) {
            let piece = Buffer::small(&self.client, values);
            place::launch::<E, R>(
                &self.client,
                spread(piece.len),
                CUBE,
                piece.arg(),
                buffer.arg(),
                start,
            );
        }
        Ok(buffer)
    }

    /// Waits for every launch so far, and copies a buffer to the host.
    pub fn read<E: CubeElement>(&self, buffer: &Buffer<E>) -> Result<Vec<E>> {
        let bytes = self.client.read_one(buffer.handle.clone()).map_err(|e| self.failed(e))?;
        Ok(bytemuck::pod_collect_to_vec(&bytes[..buffer.len * size_of::<E>()]))
    }
}

#[cube(launch)]
fn fill<E: Numeric + CubeElement>(array: &mut Array<E>, value: E) {
    if ABSOLUTE_POS < array.len() {
        array[ABSOLUTE_POS] = value;
    }
}

#[cube(launch)]
fn count_up(array: &mut Array<u32>) {
    if ABSOLUTE_POS < array.len() {
        array[ABSOLUTE_POS] = ABSOLUTE_POS as u32;
    }
}

#[cube(launch)]
fn place<E: Numeric>(piece: &Array<E>, array: &mut Array<E>, start: usize) {
    if ABSOLUTE_POS < piece.len() {
        array[start + ABSOLUTE_POS] = piece[ABSOLUTE_POS];
    }
}
