//! Naming devices, and choosing one.

mod choice;
#[cfg_attr(not(feature = "gpu"), path = "no_gpu.rs")]
mod gpu;
mod host;
mod points_buf;
mod run;
mod stored;

use std::fmt;
use std::str::FromStr;

pub(crate) use choice::Seconds;
pub(crate) use host::{OnHost, check_sparse};
pub use points_buf::PointsBuf;
pub(crate) use run::Ran;
use spanwood_core::{Error, Result, serde_as_text};
use spanwood_cpu::InstructionSet;
pub use stored::Stored;

/// The environment variable that replaces [`Device::Auto`].
const VARIABLE: &str = "SPANWOOD_DEVICE";

/// Where a job runs. It is written `auto`, `cpu`, `gpu`, `cuda[:N]` or `wgpu[:N]`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Device {
    /// A real GPU if the job, or a run of jobs, is large enough to gain, otherwise the CPU. If the
    /// GPU fails, the CPU takes over with a warning. The environment variable `SPANWOOD_DEVICE`
    /// replaces this choice.
    #[default]
    Auto,
    /// The processor's threads and SIMD.
    Cpu,
    /// The first real GPU, through CUDA if possible.
    Gpu,
    /// An NVIDIA GPU, by number.
    Cuda(usize),
    /// An adapter of wgpu, by number. Software adapters come last, and only this choice takes them.
    Wgpu(usize),
}

/// Whether a device can run.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct DeviceStatus {
    /// The device.
    pub device: Device,
    /// Whether jobs can run on it.
    pub usable: bool,
    /// The hardware's name, or why it cannot be used.
    pub description: String,
}

/// Lists the CPU and every GPU, and for a kind of GPU that cannot be used, the reason.
///
/// ```
/// let cpu = &spanwood::devices()[0];
/// assert!(cpu.device == spanwood::Device::Cpu && cpu.usable);
/// ```
pub fn devices() -> Vec<DeviceStatus> {
    let threads = crate::threads::default_count();
    let plural = if threads == 1 { "" } else { "s" };
    let cpu = DeviceStatus {
        device: Device::Cpu,
        usable: true,
        description: format!("{threads} thread{plural}, {}", InstructionSet::widest().name()),
    };
    [cpu].into_iter().chain(gpu::statuses()).collect()
}

impl Device {
    /// Checks that a job could start here, so that a slip is found before its input is loaded.
    ///
    /// # Errors
    /// If the device is absent or cannot be opened, or `SPANWOOD_DEVICE` names none.
    pub fn check(self) -> Result<()> {
        crate::threads::run(Some(1), || self.run(&[], 0.0, |_, _| Ok(())).map(drop))
    }

    /// This device, or the one that the environment puts in the place of [`Self::Auto`].
    pub(crate) fn or_environment(self) -> Result<Self> {
        match std::env::var_os(VARIABLE) {
            Some(name) if self == Self::Auto && !name.is_empty() => {
                Self::parse(VARIABLE, &name.to_string_lossy())
            }
            _ => Ok(self),
        }
    }

    fn parse(parameter: &'static str, name: &str) -> Result<Self> {
        let lower = name.trim().to_ascii_lowercase();
        let device = match lower.split_once(':') {
            Some(("cuda", number)) => number.parse().ok().map(Self::Cuda),
            Some(("wgpu", number)) => number.parse().ok().map(Self::Wgpu),
            Some(_) => None,
            None => match lower.as_str() {
                "auto" => Some(Self::Auto),
                "cpu" => Some(Self::Cpu),
                "gpu" => Some(Self::Gpu),
                "cuda" => Some(Self::Cuda(0)),
                "wgpu" => Some(Self::Wgpu(0)),
                _ => None,
            },
        };
        let names = "auto, cpu, gpu, cuda, cuda:N, wgpu or wgpu:N";
        device.ok_or_else(|| Error::parameter(parameter, format!("{name:?}"), names))
    }
}

impl FromStr for Device {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        Self::parse("device", name)
    }
}

serde_as_text!(Device);

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Auto => f.pad("auto"),
            Self::Cpu => f.pad("cpu"),
            Self::Gpu => f.pad("gpu"),
            Self::Cuda(number) => f.pad(&format!("cuda:{number}")),
            Self::Wgpu(number) => f.pad(&format!("wgpu:{number}")),
        }
    }
}
