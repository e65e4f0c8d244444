//! When `auto` leaves the CPU.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::{Device, gpu};

/// What a GPU takes to start.
const START_UP_SECONDS: f64 = 0.5;
/// What a GPU that has started takes for the launches and waits of any job.
pub(super) const LEAST_SECONDS: f64 = 0.003;

/// The time that a started GPU would have saved on the jobs so far.
static FORGONE_MICROSECONDS: AtomicU64 = AtomicU64::new(0);

/// About how long a job takes.
#[derive(Clone, Copy)]
pub(crate) struct Seconds {
    /// On one thread of the CPU.
    pub cpu: f64,
    /// On a GPU that has started, in copies and waits that the CPU has no need of.
    pub overhead: f64,
}

impl From<f64> for Seconds {
    fn from(cpu: f64) -> Self {
        Self { cpu, overhead: 0.0 }
    }
}

impl Seconds {
    /// What a started GPU would save. A job of milliseconds keeps few threads busy.
    fn gain(self, threads: f64) -> f64 {
        let brief = (self.cpu / threads.sqrt()).min(2.0 * LEAST_SECONDS);
        (self.cpu / threads).max(brief) - LEAST_SECONDS - self.overhead
    }
}

/// The device for a job on this pool of threads.
pub(super) fn device_for(seconds: Seconds) -> Device {
    let gain = seconds.gain(rayon::current_num_threads() as f64);
    choose(gain, &FORGONE_MICROSECONDS, gpu::first_cuda, || gpu::first_real().ok())
}

/// Notes that a CUDA GPU has started.
pub(super) fn started() {
    forgo(START_UP_SECONDS, &FORGONE_MICROSECONDS);
}

/// One small job does not repay starting a GPU, but a run of them does, so the GPU starts once
/// they have cost as much. That is only for CUDA, whose results are the CPU's: no result may
/// depend on the jobs before it.
fn choose(
    gain: f64,
    forgone: &AtomicU64,
    cuda: impl Fn() -> Option<Device>,
    any: impl Fn() -> Option<Device>,
) -> Device {
    let gpu = match gain {
        START_UP_SECONDS.. => any(),
        0.0.. if forgo(gain, forgone) >= START_UP_SECONDS => cuda(),
        _ => None,
    };
    gpu.unwrap_or(Device::Cpu)
}

/// Adds to the time forgone, and returns it in seconds.
fn forgo(seconds: f64, forgone: &AtomicU64) -> f64 {
    forgone.fetch_add((1e6 * seconds) as u64, Relaxed) as f64 / 1e6 + seconds
}

#[cfg(test)]
mod tests {
    use super::*;

    fn devices(jobs: &[f64], cuda: Option<Device>) -> Vec<Device> {
        let (forgone, any) = (AtomicU64::new(0), cuda.or(Some(Device::Wgpu(0))));
        let gains = jobs.iter().map(|&cpu| Seconds::from(cpu).gain(1.0));
        gains.map(|gain| choose(gain, &forgone, || cuda, || any)).collect()
    }

    #[test]
    fn a_run_of_small_jobs_moves_to_cuda_and_tiny_ones_stay() {
        let (cpu, cuda) = (Device::Cpu, Device::Cuda(0));
        let jobs = [0.2, 0.2, 0.2, 0.001, 0.01];
        assert_eq!(devices(&jobs, Some(cuda)), [cpu, cpu, cuda, cpu, cuda]);
        let after_many = [vec![0.001; 1000], vec![0.2]].concat();
        assert_eq!(devices(&after_many, Some(cuda)), [cpu; 1001]);
    }

    #[test]
    fn another_gpu_takes_only_a_job_that_repays_it_alone() {
        let (cpu, wgpu) = (Device::Cpu, Device::Wgpu(0));
        assert_eq!(devices(&[0.3, 0.3, 0.6, 0.3], None), [cpu, cpu, wgpu, cpu]);
    }
}
