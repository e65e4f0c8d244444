//! Direct use of a CUDA GPU's memory, which CubeCL copies slowly and cannot share.

use std::any::Any;
use std::ops::{Deref, DerefMut};

use cudarc::driver::result::{self as driver, DriverError};
use cudarc::driver::sys;
use spanwood_core::{CudaMemory, CudaSpan, Error, Result, Runs};

use super::cuda::find_driver;

/// A GPU's primary context, which is also that of CubeCL, PyTorch, CuPy and JAX.
#[derive(Clone, Copy)]
pub struct Context {
    gpu: usize,
    /// The driver's handle. It is never released, so it is always valid.
    handle: usize,
}

impl Context {
    pub fn new(gpu: usize) -> Result<Self> {
        let unavailable = |reason: String| Error::unavailable(format!("cuda:{gpu}"), reason);
        find_driver().map_err(unavailable)?;
        let retained = driver::init().and_then(|()| driver::device::get(gpu as i32)).and_then(
            // SAFETY: the driver has just given out this GPU's handle.
            |device| unsafe { driver::primary_ctx::retain(device) },
        );
        Ok(Self { gpu, handle: retained.map_err(|e| unavailable(e.to_string()))? as usize })
    }

    /// Calls the driver in this context, and leaves the thread in the one that it was in.
    fn call<T>(self, call: impl FnOnce() -> Result<T, DriverError>) -> Result<T> {
        // SAFETY: the handle is valid.
        let result =
            unsafe { sys::cuCtxPushCurrent_v2(self.handle as _) }.result().and_then(|()| {
                let result = call();
                // SAFETY: this pops the context that was pushed, into a live pointer.
                unsafe { sys::cuCtxPopCurrent_v2(&mut std::ptr::null_mut()) }.result().and(result)
            });
        result.map_err(|error| Error::failed(format!("cuda:{}", self.gpu), error))
    }

    /// Makes a copy after everything that any library has queued on the GPU, and waits for it.
    fn copy(self, bytes: usize, copy: impl FnOnce() -> Result<(), DriverError>) -> Result<()> {
        if bytes == 0 {
            return Ok(());
        }
        self.call(|| {
            driver::ctx::synchronize().and_then(|()| copy()).and(driver::ctx::synchronize())
        })
    }

    pub fn free_bytes(self) -> Result<u64> {
        self.call(|| Ok(driver::mem_get_info()?.0 as u64))
    }

    /// Zeros in the host's memory, which any GPU can read by itself.
    pub fn lock(self, bytes: usize) -> Result<Locked> {
        // SAFETY: the allocation is of this size, and is written before anything reads it.
        unsafe {
            let start = self.call(|| driver::malloc_host(bytes, sys::CU_MEMHOSTALLOC_PORTABLE))?;
            start.cast::<u8>().write_bytes(0, bytes);
            Ok(Locked(self, std::slice::from_raw_parts_mut(start.cast(), bytes)))
        }
    }

    /// Copies bytes to the GPU.
    ///
    /// # Safety
    /// `address` must start that many bytes of the GPU's memory, which are the caller's to change.
    pub unsafe fn write(self, address: u64, bytes: &[u8]) -> Result<()> {
        // SAFETY: the caller vouches for the destination.
        self.copy(bytes.len(), || unsafe { driver::memcpy_htod_sync(address, bytes) })
    }

    /// As [`Self::write`], from page-locked memory, and without waiting for other work.
    ///
    /// # Safety
    /// As [`Self::write`].
    pub unsafe fn send(self, address: u64, bytes: &[u8]) -> Result<()> {
        // SAFETY: the caller vouches for the destination.
        self.on_own_stream(|stream| unsafe { driver::memcpy_htod_async(address, bytes, stream) })
    }

    /// Fills bytes from the GPU, without waiting for other work.
    ///
    /// # Safety
    /// `address` must start that many bytes of the GPU's memory.
    pub unsafe fn receive(self, address: u64, bytes: &mut [u8]) -> Result<()> {
        // SAFETY: the caller vouches for the source.
        self.on_own_stream(|stream| unsafe { driver::memcpy_dtoh_async(bytes, address, stream) })
    }

    /// Queues a copy on this thread's own stream, and waits for it. On one stream, the copies of
    /// several threads would leave the bus idle between them.
    fn on_own_stream(
        self,
        copy: impl FnOnce(sys::CUstream) -> Result<(), DriverError>,
    ) -> Result<()> {
        // The driver's `CU_STREAM_PER_THREAD`.
        let stream = std::ptr::without_provenance_mut(2);
        // SAFETY: that handle is valid in every context.
        self.call(|| copy(stream).and_then(|()| unsafe { driver::stream::synchronize(stream) }))
    }

    /// Lays runs of the GPU's memory end to end.
    ///
    /// # Safety
    /// As [`Self::write`], for the bytes of all the runs.
    pub unsafe fn pack(self, address: u64, from: CudaSpan, runs: Runs) -> Result<()> {
        assert_eq!((runs.count - 1) * runs.pitch + runs.bytes, from.bytes());
        let on_gpu = sys::CUmemorytype::CU_MEMORYTYPE_DEVICE;
        let rectangle = sys::CUDA_MEMCPY2D {
            srcXInBytes: 0,
            srcY: 0,
            srcMemoryType: on_gpu,
            srcHost: std::ptr::null(),
            srcDevice: from.address(),
            srcArray: std::ptr::null_mut(),
            srcPitch: runs.pitch,
            dstXInBytes: 0,
            dstY: 0,
            dstMemoryType: on_gpu,
            dstHost: std::ptr::null_mut(),
            dstDevice: address,
            dstArray: std::ptr::null_mut(),
            dstPitch: runs.bytes,
            WidthInBytes: runs.bytes,
            Height: runs.count,
        };
        // SAFETY: the caller vouches for the destination, the runs are within the span, and a span
        // is allocated while it is in use.
        self.copy(runs.bytes, || unsafe {
            match runs.count {
                1 => driver::memcpy_dtod_sync(address, from.address(), runs.bytes),
                _ => sys::cuMemcpy2DUnaligned_v2(&rectangle).result(),
            }
        })
    }

    /// Memory for another library to hold. `owner` is dropped once that has let go of it, and
    /// whatever it has queued on the GPU has finished.
    ///
    /// # Safety
    /// `owner` must keep that many bytes from `address` allocated on this GPU.
    pub unsafe fn lend(
        self,
        address: u64,
        bytes: usize,
        owner: impl Any + Send + Sync,
    ) -> CudaMemory {
        // SAFETY: the caller vouches for it.
        let span = unsafe { CudaSpan::new(self.gpu, address, bytes) };
        // A tuple's fields are dropped in order.
        CudaMemory { span, owner: Box::new((Wait(self), owner)) }
    }
}

struct Wait(Context);

impl Drop for Wait {
    fn drop(&mut self) {
        // An error means that the driver has shut down.
        let _ = self.0.call(driver::ctx::synchronize);
    }
}

/// Page-locked memory on the host. The slice is never lent for longer than this lives.
pub struct Locked(Context, &'static mut [u8]);

impl Deref for Locked {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        self.1
    }
}

impl DerefMut for Locked {
    fn deref_mut(&mut self) -> &mut [u8] {
        self.1
    }
}

impl Drop for Locked {
    fn drop(&mut self) {
        let start = std::mem::take(&mut self.1).as_mut_ptr();
        // SAFETY: this is the only owner. An error means that the driver has shut down.
        let _ = self.0.call(|| unsafe { driver::free_host(start.cast()) });
    }
}

struct Allocation(Context, u64);

impl Drop for Allocation {
    fn drop(&mut self) {
        // SAFETY: this is the only owner. An error means that the driver has shut down.
        let _ = self.0.call(|| unsafe { driver::free_sync(self.1) });
    }
}

/// Copies a GPU's memory to the host. It needs only the driver.
pub fn download(span: CudaSpan) -> Result<Vec<u8>> {
    spanwood_core::reserve(span.bytes(), format_args!("a copy of the GPU's array"))?;
    let (context, mut bytes) = (Context::new(span.gpu())?, vec![0; span.bytes()]);
    // SAFETY: a span is allocated while it is in use, and the destination is of its size.
    let copy = || unsafe { driver::memcpy_dtoh_sync(&mut bytes, span.address()) };
    context.copy(span.bytes(), copy).map(|()| bytes)
}

/// Copies bytes to new memory on a GPU. It needs only the driver.
pub fn place(bytes: &[u8], gpu: usize) -> Result<CudaMemory> {
    let context = Context::new(gpu)?;
    // SAFETY: the allocation is of this size, is written before it is read, and is its own owner.
    unsafe {
        let address = context.call(|| driver::malloc_sync(bytes.len().max(1)))?;
        let memory = context.lend(address, bytes.len(), Allocation(context, address));
        context.write(address, bytes).map(|()| memory)
    }
}

/// Lays runs of a GPU's memory end to end in new memory there, unless it has no room for them.
/// It needs only the driver.
pub fn duplicate(span: CudaSpan, runs: Runs) -> Result<Option<CudaMemory>> {
    let (context, bytes) = (Context::new(span.gpu())?, runs.count * runs.bytes);
    // SAFETY: the allocation is of this size, is written before it is read, and is its own owner.
    unsafe {
        let address = context.call(|| match driver::malloc_sync(bytes.max(1)) {
            Err(DriverError(sys::CUresult::CUDA_ERROR_OUT_OF_MEMORY)) => Ok(None),
            allocated => allocated.map(Some),
        })?;
        let Some(address) = address else { return Ok(None) };
        let memory = context.lend(address, bytes, Allocation(context, address));
        context.pack(address, span, runs).map(|()| Some(memory))
    }
}
