//! Moving arrays to a device, and from it.

use std::any::Any;

use bytemuck::Pod;
use cubecl::cuda::CudaRuntime;
use cubecl::prelude::*;
use spanwood_core::{Memory, Result, Runs, Stored};

use super::card::Context;
use super::{Buffer, CUBE, Device, spread};

/// CubeCL copies an upload twice on the host, which is quick only while it fits in cache.
const PIECE_BYTES: usize = 4 << 20;
/// Runs of this many bytes are worth a copy each. Shorter ones are first joined on the host.
const LONG_RUN: usize = 1 << 16;

fn whole(bytes: usize) -> Runs {
    Runs { count: 1, bytes, pitch: bytes }
}

fn each_run(bytes: &[u8], runs: Runs) -> impl Iterator<Item = &[u8]> {
    (0..runs.count).map(move |number| &bytes[number * runs.pitch..][..runs.bytes])
}

impl<R: Runtime> Device<R> {
    pub fn upload<E: Pod>(&self, values: &[E]) -> Result<Buffer<E>> {
        let memory = Memory::Host(bytemuck::cast_slice(values));
        Ok(self.import(memory, whole(memory.bytes()))?.cast(values.len()))
    }

    /// Runs of memory on the host or on this card, laid end to end and padded to whole words.
    pub fn import(&self, memory: Memory, runs: Runs) -> Result<Buffer<u32>> {
        let buffer = self.empty((runs.count * runs.bytes).div_ceil(4))?;
        let card = self.on_card(&buffer)?;
        let packed: Vec<u8>;
        let (memory, runs) = match memory {
            Memory::Host(bytes) if runs.count > 1 && (card.is_none() || runs.bytes < LONG_RUN) => {
                packed = Vec::from_iter(each_run(bytes, runs)).concat();
                (Memory::Host(&packed), whole(packed.len()))
            }
            _ => (memory, runs),
        };
        match (card, memory) {
            (Some((context, address)), Memory::Host(bytes)) => {
                for (number, run) in each_run(bytes, runs).enumerate() {
                    // SAFETY: the buffer has room for the runs, and is ours alone.
                    unsafe { context.write(address + (number * runs.bytes) as u64, run)? };
                }
            }
            // SAFETY: as above.
            (Some((context, address)), Memory::Card(span)) => unsafe {
                context.pack(address, span, runs)?
            },
            (None, Memory::Host(bytes)) => {
                for (number, bytes) in bytes.chunks(PIECE_BYTES).enumerate() {
                    let words: Vec<u32> = bytemuck::pod_collect_to_vec(bytes);
                    let (piece, start) =
                        (Buffer::small(&self.client, &words), number * PIECE_BYTES / 4);
                    place::launch(
                        &self.client,
                        spread(words.len()),
                        CUBE,
                        piece.arg(),
                        buffer.arg(),
                        start,
                    );
                }
            }
            (None, Memory::Card(_)) => return Err(self.unavailable("it cannot read CUDA's memory")),
        }
        Ok(buffer)
    }

    /// Waits for every launch so far, and copies a buffer to the host.
    pub fn read<E: Pod>(&self, buffer: &Buffer<E>) -> Result<Vec<E>> {
        self.read_over(buffer, Vec::new())
    }

    /// As [`Self::read`], but into memory that the caller has ready.
    pub fn read_over<E: Pod>(&self, buffer: &Buffer<E>, mut values: Vec<E>) -> Result<Vec<E>> {
        let bytes = self.client.read_one(buffer.handle.clone()).map_err(|e| self.failed(e))?;
        values.resize(buffer.len(), E::zeroed());
        let target: &mut [u8] = bytemuck::cast_slice_mut(&mut values);
        target.copy_from_slice(&bytes[..target.len()]);
        Ok(values)
    }

    /// A buffer as a job's result: on the host, unless the card is to keep it.
    pub fn export<E: Pod>(&self, buffer: &Buffer<E>, keep: bool) -> Result<Stored<E>> {
        let Some((context, address)) = self.on_card(buffer)?.filter(|_| keep) else {
            return self.read(buffer).map(Stored::Host);
        };
        let bytes = buffer.len() * size_of::<E>();
        // SAFETY: the buffer is of this size, and its handle keeps it from the pool.
        Ok(Stored::Card(unsafe { context.lend(address, bytes, buffer.handle.clone()) }))
    }

    /// On CUDA, where a buffer is, once every launch so far has finished.
    fn on_card<E>(&self, buffer: &Buffer<E>) -> Result<Option<(Context, u64)>> {
        let client = (&self.client as &dyn Any).downcast_ref::<ComputeClient<CudaRuntime>>();
        let Some((client, context)) = client.zip(self.cuda) else { return Ok(None) };
        let memory = client.get_resource(buffer.handle.clone()).map_err(|e| self.failed(e))?;
        self.finish()?;
        Ok(Some((context, memory.resource().ptr)))
    }
}

#[cube(launch)]
fn place(piece: &Array<u32>, array: &mut Array<u32>, start: usize) {
    if ABSOLUTE_POS < piece.len() {
        array[start + ABSOLUTE_POS] = piece[ABSOLUTE_POS];
    }
}
