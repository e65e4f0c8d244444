//! Large copies between the host and a CUDA GPU.
//!
//! A GPU reads and writes only page-locked memory by itself. The driver moves all else through
//! such memory on one thread, at a fraction of the bus's speed. Here several threads do, each with
//! a lane of its own. They also share the cost of touching a destination's fresh pages.

use std::sync::Mutex;

use rayon::{ThreadPool, ThreadPoolBuilder};
use spanwood_core::parallel::*;
use spanwood_core::threads::lock;
use spanwood_core::{Error, Result};

use super::context::{Context, Locked};

/// Enough to fill the bus.
const LANES: usize = 8;
/// The fewest bytes that are worth a thread's time, and the most that a lane holds.
const LEAST: usize = 1 << 19;
const MOST: usize = 1 << 21;

/// Locking memory takes far longer than filling it, so it is kept. The threads are not a job's,
/// because the device's thread belongs to no pool.
static KEPT: Mutex<Option<(ThreadPool, Locked)>> = Mutex::new(None);

/// How one copy is shared out.
#[derive(Clone, Copy)]
pub struct Lanes {
    context: Context,
    count: usize,
    piece: usize,
}

impl Lanes {
    /// `None` if the driver would copy so many bytes as quickly.
    pub fn new(context: Context, bytes: usize, threads: usize) -> Option<Self> {
        let count = (bytes / LEAST).min(threads).min(LANES);
        (count > 1).then(|| Self { context, count, piece: bytes.div_ceil(count).min(MOST) })
    }

    /// Copies bytes to the GPU.
    ///
    /// # Safety
    /// As [`Context::write`].
    pub unsafe fn write(self, address: u64, bytes: &[u8]) -> Result<()> {
        self.share(address, bytes.chunks(self.piece), |address, piece, lane| {
            let lane = &mut lane[..piece.len()];
            lane.copy_from_slice(piece);
            // SAFETY: the caller vouches for the destination, and the pieces do not overlap.
            unsafe { self.context.send(address, lane) }
        })
    }

    /// Fills bytes from the GPU.
    ///
    /// # Safety
    /// `address` must start that many bytes of the GPU's memory.
    pub unsafe fn read(self, address: u64, bytes: &mut [u8]) -> Result<()> {
        self.share(address, bytes.chunks_mut(self.piece), |address, piece, lane| {
            let lane = &mut lane[..piece.len()];
            // SAFETY: the caller vouches for the source.
            unsafe { self.context.receive(address, lane)? };
            piece.copy_from_slice(lane);
            Ok(())
        })
    }

    /// Gives `copy` each piece, with its address on the GPU and a lane that is free.
    fn share<P>(
        self,
        address: u64,
        pieces: impl Iterator<Item = P> + Send,
        copy: impl Fn(u64, P, &mut [u8]) -> Result<()> + Sync,
    ) -> Result<()> {
        let mut kept = lock(&KEPT);
        let (pool, memory) = match &mut *kept {
            Some(kept) => kept,
            none => {
                let pool = ThreadPoolBuilder::new().num_threads(LANES).build();
                let pool = pool.map_err(|error| Error::unavailable("cpu", error))?;
                none.insert((pool, self.context.lock(LANES * MOST)?))
            }
        };
        let pieces = Mutex::new((address..).step_by(self.piece).zip(pieces));
        let next = || lock(&pieces).next();
        let lanes = memory.par_chunks_mut(MOST).take(self.count).with_max_len(1);
        pool.install(|| {
            lanes.try_for_each(|lane| {
                std::iter::from_fn(next).try_for_each(|(address, piece)| copy(address, piece, lane))
            })
        })
    }
}

/// Copies as many bytes as both have, on the threads of a job. It is not for the device's thread.
pub fn copy(from: &[u8], to: &mut [u8]) {
    let bytes = from.len().min(to.len());
    let pieces = to[..bytes].par_chunks_mut(LEAST).zip(from[..bytes].par_chunks(LEAST));
    pieces.for_each(|(to, from)| to.copy_from_slice(from));
}
