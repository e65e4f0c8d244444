//! Direct use of a CUDA card's memory, which CubeCL copies slowly and cannot share.

use cudarc::driver::result::{self as driver, DriverError};
use cudarc::driver::sys;
use spanwood_core::{CardMemory, CardSpan, Error, Memory, Result};

use super::cuda::find_driver;

/// A card's primary context, which is also that of CubeCL, PyTorch, CuPy and JAX.
#[derive(Clone, Copy)]
pub struct Context {
    card: usize,
    /// The driver's handle. It is never released, so it is always valid.
    handle: usize,
}

impl Context {
    pub fn new(card: usize) -> Result<Self> {
        let unavailable = |reason: String| Error::unavailable(format!("cuda:{card}"), reason);
        find_driver().map_err(unavailable)?;
        let retained = driver::init().and_then(|()| driver::device::get(card as i32)).and_then(
            // SAFETY: the driver has just given out this card's handle.
            |device| unsafe { driver::primary_ctx::retain(device) },
        );
        Ok(Self { card, handle: retained.map_err(|e| unavailable(e.to_string()))? as usize })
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
        result.map_err(|error| Error::failed(format!("cuda:{}", self.card), error))
    }

    /// Makes a copy after everything that any library has queued on the card, and waits for it.
    fn copy(self, copy: impl FnOnce() -> Result<(), DriverError>) -> Result<()> {
        self.call(|| {
            driver::ctx::synchronize().and_then(|()| copy()).and(driver::ctx::synchronize())
        })
    }

    pub fn free_bytes(self) -> Result<u64> {
        self.call(|| Ok(driver::mem_get_info()?.0 as u64))
    }

    /// A stretch of this card's memory.
    ///
    /// # Safety
    /// As [`CardSpan::new`].
    pub unsafe fn span(self, address: u64, bytes: usize) -> CardSpan {
        // SAFETY: the caller vouches for it.
        unsafe { CardSpan::new(self.card, address, bytes) }
    }

    /// Copies memory to the card.
    ///
    /// # Safety
    /// `address` must start that many bytes of the card's memory, which are the caller's to change.
    pub unsafe fn write(self, address: u64, from: Memory) -> Result<()> {
        self.copy(|| match from {
            _ if from.bytes() == 0 => Ok(()),
            // SAFETY: the caller vouches for the destination.
            Memory::Host(bytes) => unsafe { driver::memcpy_htod_sync(address, bytes) },
            // SAFETY: as above, and a span is allocated while it is in use.
            Memory::Card(span) => unsafe {
                driver::memcpy_dtod_sync(address, span.address(), span.bytes())
            },
        })
    }

    /// A copy in an allocation of its own. The driver waits for every stream before it frees one,
    /// so another library may hold it.
    pub fn keep(self, from: Memory) -> Result<CardMemory> {
        // SAFETY: the memory is not read before it is written.
        let address = self.call(|| unsafe { driver::malloc_sync(from.bytes().max(1)) })?;
        let owner = Box::new(Allocation { context: self, address });
        // SAFETY: the allocation is of this size, and lasts as long as its owner.
        unsafe {
            self.write(address, from)?;
            Ok(CardMemory { span: self.span(address, from.bytes()), owner })
        }
    }
}

struct Allocation {
    context: Context,
    address: u64,
}

impl Drop for Allocation {
    fn drop(&mut self) {
        // SAFETY: this is the only owner. An error means that the driver has shut down.
        let _ = self.context.copy(|| unsafe { driver::free_sync(self.address) });
    }
}

/// Copies a card's memory to the host. It needs only the driver.
pub fn download(span: CardSpan) -> Result<Vec<u8>> {
    let (context, mut bytes) = (Context::new(span.card())?, vec![0; span.bytes()]);
    if !bytes.is_empty() {
        // SAFETY: a span is allocated while it is in use, and the destination is of its size.
        context.copy(|| unsafe { driver::memcpy_dtoh_sync(&mut bytes, span.address()) })?;
    }
    Ok(bytes)
}

/// Copies bytes to new memory on a card. It needs only the driver.
pub fn place(bytes: &[u8], card: usize) -> Result<CardMemory> {
    Context::new(card)?.keep(Memory::Host(bytes))
}
