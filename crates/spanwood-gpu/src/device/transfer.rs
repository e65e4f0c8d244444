//! Moving arrays to a device, and from it.

use std::any::Any;
use std::ops::Range;

use bytemuck::Pod;
use cubecl::bytes::Bytes;
use cubecl::cuda::CudaRuntime;
use cubecl::prelude::*;
use spanwood_core::{Memory, Result, Runs, Stored, zeroed_table};

use super::context::Context;
use super::lanes::Lanes;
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
        Ok(self.upload_words(bytemuck::cast_slice(values))?.cast(values.len()))
    }

    /// Bytes, padded to whole words.
    pub fn upload_words(&self, bytes: &[u8]) -> Result<Buffer<u32>> {
        self.import(Memory::Host(bytes), whole(bytes.len()))
    }

    /// Runs of memory on the host or on this GPU, laid end to end and padded to whole words.
    pub fn import(&self, memory: Memory, runs: Runs) -> Result<Buffer<u32>> {
        let buffer = self.empty((runs.count * runs.bytes).div_ceil(4))?;
        let gpu = self.on_gpu(&buffer)?;
        let packed: Vec<u8>;
        let (memory, runs) = match memory {
            Memory::Host(bytes) if runs.count > 1 && (gpu.is_none() || runs.bytes < LONG_RUN) => {
                packed = Vec::from_iter(each_run(bytes, runs)).concat();
                (Memory::Host(&packed), whole(packed.len()))
            }
            _ => (memory, runs),
        };
        match (gpu, memory) {
            (Some((context, address)), Memory::Host(bytes)) => {
                for (number, run) in each_run(bytes, runs).enumerate() {
                    let address = address + (number * runs.bytes) as u64;
                    match self.lanes(run.len()) {
                        // SAFETY: the buffer has room for the runs, and is ours alone.
                        Some(lanes) => unsafe { lanes.write(address, run)? },
                        // SAFETY: as above.
                        None => unsafe { context.write(address, run)? },
                    }
                }
            }
            // SAFETY: as above.
            (Some((context, address)), Memory::Cuda(span)) => unsafe {
                context.pack(address, span, runs)?
            },
            (None, Memory::Host(bytes)) => {
                for (number, bytes) in bytes.chunks(PIECE_BYTES).enumerate() {
                    let words: Vec<u32> = bytemuck::pod_collect_to_vec(bytes);
                    let piece = Buffer::small(&self.client, &words);
                    self.copy(&piece, &buffer, number * PIECE_BYTES / 4);
                }
            }
            (None, Memory::Cuda(_)) => return Err(self.unavailable("it cannot read CUDA's memory")),
        }
        Ok(buffer)
    }

    /// Waits for every launch so far, and copies a buffer to the host.
    pub fn read<E: Pod>(&self, buffer: &Buffer<E>) -> Result<Vec<E>> {
        self.send_for(buffer, Vec::new())?()
    }

    /// Begins a [`Self::read`], and returns what ends it. Launches in between do not hold it up, and
    /// must leave the buffer as it is. It reuses `values` if they are as many.
    pub fn send_for<E: Pod>(
        &self,
        buffer: &Buffer<E>,
        mut values: Vec<E>,
    ) -> Result<impl FnOnce() -> Result<Vec<E>> + use<'_, R, E>> {
        let (buffer, bytes) = (buffer.clone(), buffer.len() * size_of::<E>());
        let direct = match self.lanes(bytes) {
            Some(lanes) => self.on_gpu(&buffer)?.map(|(_, address)| (lanes, address)),
            None => None,
        };
        let staged = direct.is_none().then(|| self.coming(&buffer)).transpose()?;
        Ok(move || {
            if values.len() != buffer.len() {
                values = zeroed_table(buffer.len());
            }
            let target: &mut [u8] = bytemuck::cast_slice_mut(&mut values);
            if let Some(staged) = staged {
                target.copy_from_slice(&staged()?[..bytes]);
            } else if let Some((lanes, address)) = direct {
                // SAFETY: the buffer is of the target's size, and this holds it.
                unsafe { lanes.read(address, target)? };
            }
            Ok(values)
        })
    }

    /// As [`Self::read`], but left in the runtime's own memory. Padding may follow the values.
    pub fn fetch<E>(&self, buffer: &Buffer<E>) -> Result<Bytes> {
        self.coming(buffer)?()
    }

    fn coming<E>(
        &self,
        buffer: &Buffer<E>,
    ) -> Result<impl FnOnce() -> Result<Bytes> + use<'_, R, E>> {
        if self.cuda.is_none() {
            // wgpu skips a launch that fails, and a read alone would not say so.
            self.client.flush().map_err(|e| self.failed(e))?;
        }
        let coming = self.client.read_async(vec![buffer.handle.clone()]);
        Ok(|| Ok(cubecl::future::block_on(coming).map_err(|e| self.failed(e))?.remove(0)))
    }

    /// As [`Self::read`], for some of the words.
    pub fn read_part(&self, buffer: &Buffer<u32>, words: Range<usize>) -> Result<Vec<u32>> {
        let part = self.empty(words.len())?;
        take::launch(
            &self.client,
            spread(words.len()),
            CUBE,
            buffer.arg(),
            words.start,
            part.arg(),
        );
        self.read(&part)
    }

    /// A buffer as a job's result: on the host, unless the GPU is to keep it.
    pub fn export<E: Pod>(&self, buffer: &Buffer<E>, keep: bool) -> Result<Stored<E>> {
        let Some((context, address)) = self.on_gpu(buffer)?.filter(|_| keep) else {
            return self.read(buffer).map(Stored::Host);
        };
        let bytes = buffer.len() * size_of::<E>();
        // SAFETY: the buffer is of this size, and its handle keeps it from the pool.
        Ok(Stored::Cuda(unsafe { context.lend(address, bytes, buffer.handle.clone()) }))
    }

    fn lanes(&self, bytes: usize) -> Option<Lanes> {
        Lanes::new(self.cuda?, bytes, self.threads)
    }

    /// On CUDA, where a buffer is, once every launch so far has finished.
    fn on_gpu<E>(&self, buffer: &Buffer<E>) -> Result<Option<(Context, u64)>> {
        let client = (&self.client as &dyn Any).downcast_ref::<ComputeClient<CudaRuntime>>();
        let Some((client, context)) = client.zip(self.cuda) else { return Ok(None) };
        let memory = client.get_resource(buffer.handle.clone()).map_err(|e| self.failed(e))?;
        self.finish()?;
        Ok(Some((context, memory.resource().ptr)))
    }
}

#[cube(launch)]
fn take(array: &Array<u32>, start: usize, part: &mut Array<u32>) {
    if ABSOLUTE_POS < part.len() {
        part[ABSOLUTE_POS] = array[start + ABSOLUTE_POS];
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::device::{Api, Client};

    /// Its name is reserved in WGSL.
    #[cube(launch)]
    fn smooth(array: &mut Array<u32>) {
        array[0] = 1;
    }

    #[test]
    fn a_kernel_that_does_not_compile_fails_its_own_job() {
        let Ok(Client::Wgpu(device)) = Client::open(Api::Wgpu, 0) else { panic!("no adapter") };
        let broken = device.run(|| {
            smooth::launch(&device.client, spread(1), CUBE, device.empty::<u32>(1)?.arg());
            Ok(())
        });
        assert!(broken.unwrap_err().to_string().contains("reserved"));
        assert_eq!(device.run(|| device.read(&device.ascending(2)?)), Ok(vec![0, 1]));
    }
}
