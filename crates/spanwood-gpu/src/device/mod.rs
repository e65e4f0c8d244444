//! Finding GPUs, opening them, and moving data.
//!
//! CubeCL's version is pinned, and these of its traits shape the code:
//!
//! | Trait | Answer |
//! |---|---|
//! | Work sent from another thread is skipped if it fails to compile or allocate | Jobs run on the device's own thread, where that is an error. So a GPU runs one job at a time. |
//! | On wgpu a failed launch is skipped even there, and reading a buffer does not report it | Every read flushes first, which does. |
//! | The SPIR-V optimiser fails on compare-and-swap and on some loops | Vulkan gets WGSL, as Metal does. |
//! | Uploads are copied twice on the host | CUDA copies directly, through page-locked lanes on several threads; wgpu goes in 4 MiB pieces. |
//! | The cache key omits a kernel's body and the GPU | The cache folder is named by a hash of the sources, the architecture and NVRTC's version. |
//! | The cache is run unchecked, and a failed write to it panics | It is sealed with a checksum, and tried for room first. |
//! | A launch cannot be dropped, and CUDA's wait for it blocks | A long wait has a thread of its own, so a cancelled job can leave it. |
//! | CUDA panics without a driver or NVRTC | Both are probed first. |
//! | An atomic load on CUDA is an atomic add | Shared bounds are read sparingly, or through a second, plain binding of the buffer. |
//! | A constant buffer's loads are put off until they are needed | One that must be fetched ahead is declared mutable. |
//! | A kernel's registers cannot be capped | Code that only some launches need is chosen at compile time. |
//! | A `let` without `mut` may only rename a mutable variable | Such a value is computed afresh, and not saved for later. |
//! | On CUDA a literal's bits cannot be reinterpreted | It goes through an operation first. |
//! | A buffer cannot wrap another library's memory | Input on a GPU is copied within it, and read as 32-bit words whatever its type. Results are lent from the pool. |

mod alarm;
mod buffer;
mod cache;
pub mod context;
mod cuda;
mod lanes;
mod transfer;
mod wait;
mod wgpu;

use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, OnceLock};

pub use alarm::check_loops;
pub use buffer::{Buffer, CUBE, UNITS, cubes, spread};
pub use context::{download, duplicate, place};
use cubecl::config::memory::PersistentMemory;
use cubecl::config::{CubeClRuntimeConfig, RuntimeConfig};
use cubecl::cuda::CudaRuntime;
use cubecl::features::{MmaConfig, TypeUsage};
use cubecl::prelude::*;
use cubecl::stream_id::StreamId;
use cubecl::wgpu::WgpuRuntime;
pub use lanes::copy;
use spanwood_core::{Error, Result, stop};

const FORKED: &str =
    "this process was forked after its parent looked for GPUs; start it with spawn instead";

/// A way to reach GPUs.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Api {
    /// NVIDIA's own.
    Cuda,
    /// Vulkan, or Metal on macOS.
    Wgpu,
}

/// A GPU that this process was given.
#[derive(Debug, Clone)]
pub struct GpuInfo {
    /// Its maker's name for it.
    pub name: String,
    /// Whether it is only a program on the CPU.
    pub software: bool,
    /// Why it cannot be opened, if it cannot.
    pub obstacle: Option<String>,
}

impl Api {
    /// The GPUs, real ones first, or why there are none.
    pub fn gpus(self) -> Result<Vec<GpuInfo>, String> {
        // Neither the drivers nor CubeCL's threads survive a fork.
        static PROCESS: OnceLock<u32> = OnceLock::new();
        if *PROCESS.get_or_init(std::process::id) != std::process::id() {
            return Err(FORKED.to_owned());
        }
        Ok(match self {
            Self::Cuda => cuda::installation()?.gpus.clone(),
            Self::Wgpu => wgpu::adapters()?.iter().map(|adapter| adapter.gpu.clone()).collect(),
        })
    }

    /// The number of the first GPU that is real hardware and can be opened, or why there is none.
    pub fn find_hardware(self) -> Result<usize, String> {
        let is_possible = self == Self::Cuda || wgpu::hardware_is_possible();
        let gpus = if is_possible { self.gpus()? } else { Vec::new() };
        let usable = gpus.iter().position(|gpu| !gpu.software && gpu.obstacle.is_none());
        usable.ok_or_else(|| {
            let obstacle = gpus.into_iter().find_map(|gpu| gpu.obstacle);
            obstacle.unwrap_or_else(|| "there is no hardware adapter".to_owned())
        })
    }
}

impl fmt::Display for Api {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Cuda => "cuda",
            Self::Wgpu => "wgpu",
        })
    }
}

impl fmt::Display for GpuInfo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let note = if self.software { ", in software: slow, and for tests" } else { "" };
        write!(f, "{}{note}", self.name)?;
        self.obstacle.iter().try_for_each(|obstacle| write!(f, ": {obstacle}"))
    }
}

/// An open GPU, on either runtime.
#[derive(Clone)]
pub enum Client {
    Cuda(Device<CudaRuntime>),
    Wgpu(Device<WgpuRuntime>),
}

impl Client {
    pub fn open(api: Api, number: usize) -> Result<Self> {
        let name = format!("{api}:{number}");
        let unavailable = |reason: String| Error::unavailable(&name, reason);
        let gpus = api.gpus().map_err(unavailable)?;
        let beyond = || Some(format!("the last one is {api}:{}", gpus.len() - 1));
        if let Some(reason) = gpus.get(number).map_or_else(beyond, |gpu| gpu.obstacle.clone()) {
            return Err(unavailable(reason));
        }
        configure();
        guard(&name, || {
            Ok(match api {
                Api::Cuda => {
                    let gpu = context::Context::new(number)?;
                    Self::Cuda(Device::new(
                        &name,
                        &cubecl::cuda::CudaDevice::new(number),
                        Some(gpu),
                    ))
                }
                Api::Wgpu => {
                    let adapter = &wgpu::adapters().map_err(unavailable)?[number];
                    let device = Device::new(&name, &adapter.device, None);
                    Self::Wgpu(Device { has_planes: adapter.has_planes, ..device })
                }
            })
        })
    }
}

/// Sets CubeCL up, unless the program has done so itself.
fn configure() {
    CubeClRuntimeConfig::storage().lock().get_or_insert_with(|| {
        let mut config = CubeClRuntimeConfig::default().override_from_env();
        config.compilation.cache = cache::open();
        // Each buffer is then an allocation of its own, so a sanitizer knows where it ends.
        if std::env::var_os("SPANWOOD_TEST_UNPOOLED").is_some() {
            config.memory.persistent_memory = PersistentMemory::Enforced;
        }
        Arc::new(config)
    });
}

/// A GPU on one runtime.
#[derive(Clone)]
pub struct Device<R: Runtime> {
    pub client: ComputeClient<R>,
    /// For [`check_loops`].
    pub alarm: Buffer<u32>,
    /// Whether the units of a plane can vote.
    pub has_planes: bool,
    name: String,
    cuda: Option<context::Context>,
    /// How many of the host's threads it may use: as many as the job that opened it has.
    pub threads: usize,
}

impl<R: Runtime> Device<R> {
    fn new(name: &str, device: &R::Device, cuda: Option<context::Context>) -> Self {
        let mut client = R::client(device);
        // SAFETY: all jobs use this one stream, so no buffer is shared between streams. Left to
        // itself CubeCL gives each thread a stream, and each stream a memory pool of its own.
        unsafe { client.set_stream(StreamId { value: 0 }) };
        let (alarm, threads) =
            (Buffer::small(&client, &alarm::QUIET), rayon::current_num_threads());
        Self { alarm, client, has_planes: cuda.is_some(), name: name.to_owned(), cuda, threads }
    }

    /// Runs a job on the device's own thread, one job at a time.
    ///
    /// When work is sent from another thread, CubeCL only logs a kernel that fails to compile or an
    /// allocation that fails, and goes on without it. On its own thread they panic, and the job fails.
    pub fn run<T: Send + 'static>(&self, job: impl FnOnce() -> Result<T> + Send) -> Result<T> {
        let checked = || match job() {
            // Reading the alarm would wait for the launches that it left.
            Err(Error::Cancelled) => Err(Error::Cancelled),
            result if self.read(&self.alarm)? == alarm::QUIET => result,
            _ => Err(self.failed(alarm::REASON)),
        };
        let flag = stop::flag();
        let result = self.client.exclusive(|| guard(&self.name, || stop::following(flag, checked)));
        cache::seal();
        result.map_err(|e| self.failed(e))?
    }

    /// Runs work that launches nothing on this thread, where it can overlap a job.
    pub fn run_here<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        guard(&self.name, work)
    }

    /// Fails unless kernels can compute in `E`.
    pub fn require<E: CubeElement>(&self) -> Result<()> {
        let usage = self.client.properties().type_usage(E::cube_type());
        // Every CUDA GPU has f64, though CubeCL does not list it.
        if self.cuda.is_some() || usage.contains(TypeUsage::Arithmetic) {
            return Ok(());
        }
        let reason = format!("it has no {}; convert the points to f32", E::type_name());
        Err(self.unavailable(reason))
    }

    pub fn is_cuda(&self) -> bool {
        self.cuda.is_some()
    }

    /// Whether it has NVIDIA's tensor cores, and they can take this product.
    pub fn multiplies(&self, product: &MmaConfig) -> bool {
        self.is_cuda() && self.client.properties().features.matmul.mma.contains(product)
    }

    /// Whether kernels can add to 64-bit integers atomically.
    pub fn has_wide_atomics(&self) -> bool {
        self.cuda.is_some()
    }

    /// Fails if the GPU is known to have too little memory free for buffers of that many bytes.
    pub fn reserve(&self, bytes: u64) -> Result<()> {
        self.fits("the job", bytes, self.room(bytes / 2)?)
    }

    /// The bytes that buffers can have beside the working space, if none is larger than `largest`.
    /// Only CUDA tells.
    pub fn room(&self, largest: u64) -> Result<u64> {
        let Some(cuda) = &self.cuda else { return Ok(u64::MAX) };
        let pool = self.client.memory_usage().map_err(|e| self.failed(e))?;
        let spare = pool.bytes_reserved.saturating_sub(pool.bytes_in_use);
        // CubeCL cuts buffers from pages. Each size of page is a quarter of the last, and serves
        // buffers up to an eighth as large. One page of each size in use may be nearly empty.
        let scratch = self.scratch_bytes() as u64;
        let mut page = self.largest_buffer() as u64;
        let mut served = page;
        while largest.max(scratch) <= served / 8 {
            (page, served) = (page / 4, served / 8);
        }
        Ok((spare + cuda.free_bytes()?).saturating_sub(2 * scratch + page + page / 3))
    }

    /// The most bytes in one buffer.
    pub fn largest_buffer(&self) -> usize {
        self.client.properties().memory.max_page_size as usize
    }

    /// How large a buffer that is only a working space may be.
    pub fn scratch_bytes(&self) -> usize {
        (self.largest_buffer() / 16).min(1 << 28)
    }

    /// Waits for every launch so far, and reports any that failed.
    pub fn finish(&self) -> Result<()> {
        cubecl::future::block_on(self.client.sync()).map_err(|e| self.failed(e))
    }

    pub fn failed(&self, reason: impl ToString) -> Error {
        Error::failed(&self.name, reason)
    }

    pub fn unavailable(&self, reason: impl ToString) -> Error {
        Error::unavailable(&self.name, reason)
    }

    /// Fails if more bytes are needed than are available.
    pub fn fits(&self, what: &str, needed: u64, available: u64) -> Result<()> {
        if needed <= available {
            return Ok(());
        }
        let (needed, available) = (needed.div_ceil(1 << 20), available >> 20);
        let reason = format!("{what} needs {needed} MiB, and it can give {available} MiB");
        Err(self.unavailable(reason))
    }
}

fn guard<T>(name: &str, job: impl FnOnce() -> Result<T>) -> Result<T> {
    // Nothing that the job was changing outlives it.
    catch_unwind(AssertUnwindSafe(job)).unwrap_or_else(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str);
        let text = text.or(panic.downcast_ref::<&str>().copied());
        // This says only that an earlier panic, whose message is printed, ended a call.
        let text = text.filter(|text| !text.contains("CallError"));
        Err(Error::failed(name, text.unwrap_or("a kernel or an allocation failed")))
    })
}
