//! Running a job on the device that was asked for, or on the CPU if `auto`'s GPU fails.

use spanwood_core::{Array, Backend, Error, Memory, Points, Result};
use spanwood_cpu::Cpu;

use super::{Device, Seconds, choice, gpu};
use crate::Warning;

/// A job's result, the device that found it, and what to tell the user.
pub struct Ran<T> {
    pub result: T,
    pub device: Device,
    pub warnings: Vec<Warning>,
}

type Job<'a> = &'a mut dyn FnMut(Device, &(dyn Backend + 'static), &[Array]) -> Result<()>;

impl Device {
    /// Runs a job that would take about that long. It is given the arrays in memory that its backend
    /// can read.
    pub(crate) fn run<T>(
        self,
        arrays: &[Array],
        seconds: impl Into<Seconds>,
        job: impl Fn(&(dyn Backend + 'static), &[Array]) -> Result<T>,
    ) -> Result<Ran<T>> {
        self.run_on(arrays, seconds, |_, backend, arrays| job(backend, arrays))
    }

    /// [`Self::run_on`], for a job on tables of points. If one is sparse it runs on the CPU, with a
    /// warning if a GPU was asked for by name.
    pub(crate) fn run_on_points<T>(
        self,
        tables: &[Points],
        seconds: impl Into<Seconds>,
        job: impl Fn(Self, &(dyn Backend + 'static), &[Points]) -> Result<T>,
    ) -> Result<Ran<T>> {
        let (device, refusal) = match tables.iter().any(Points::is_sparse) {
            true => (Self::Cpu, self.or_environment()?.cpu_for(format_args!("sparse rows")).err()),
            false => (self, None),
        };
        let arrays = Vec::from_iter(tables.iter().map(Points::array));
        let mut ran = device.run_on(&arrays, seconds, |device, backend, arrays| {
            let moved = tables.iter().zip(arrays).map(|(&table, &array)| match table.is_sparse() {
                true => Ok(table),
                false => Points::from_array(array),
            });
            job(device, backend, &moved.collect::<Result<Vec<_>>>()?)
        })?;
        ran.warnings.extend(refusal.map(Warning::FellBackToCpu));
        Ok(ran)
    }

    /// Runs one of a job's many steps on host data, such as that of one cluster. The CPU takes it
    /// if it is brief, or if the GPU cannot.
    pub(crate) fn run_if_large<T>(
        self,
        seconds: f64,
        step: impl Fn(&(dyn Backend + 'static)) -> Result<T>,
    ) -> Result<T> {
        let is_large = seconds >= choice::LEAST_SECONDS;
        match is_large.then(|| self.run(&[], seconds, |backend, _| step(backend))) {
            None | Some(Err(Error::DeviceUnavailable { .. })) => step(&Cpu::default()),
            Some(ran) => Ok(ran?.result),
        }
    }

    /// The CPU, for work that no GPU can do. Fails if a GPU was asked for by name.
    pub(crate) fn cpu_for(self, work: std::fmt::Arguments) -> Result<Self> {
        match self.or_environment()? {
            Self::Auto | Self::Cpu => Ok(Self::Cpu),
            gpu => {
                Err(Error::unavailable(gpu, format!("only the CPU has {work}; use auto or cpu")))
            }
        }
    }

    /// [`Self::run`], for a job that is told its device.
    pub(crate) fn run_on<T>(
        self,
        arrays: &[Array],
        seconds: impl Into<Seconds>,
        job: impl Fn(Self, &(dyn Backend + 'static), &[Array]) -> Result<T>,
    ) -> Result<Ran<T>> {
        let mut result = None;
        let Ran { device, warnings, .. } =
            self.attempt(arrays, seconds.into(), &mut |device, backend, arrays| {
                job(device, backend, arrays).map(|found| result = Some(found))
            })?;
        Ok(Ran { result: result.expect("the job has run"), device, warnings })
    }

    /// The part of [`Self::run_on`] that is compiled once for all jobs.
    fn attempt(self, arrays: &[Array], seconds: Seconds, job: Job) -> Result<Ran<()>> {
        let asked = self.or_environment()?;
        let first = match (asked, arrays.iter().find_map(Array::gpu)) {
            (Self::Auto | Self::Gpu, Some(gpu)) => Self::Cuda(gpu),
            (Self::Auto, None) => choice::device_for(seconds),
            (Self::Gpu, None) => gpu::first_real()?,
            (named, _) => named,
        };
        let mut on = |device: Self, warnings| {
            let backend = match device {
                Self::Cuda(number) => gpu::open_cuda(number).inspect(|_| choice::started())?,
                Self::Wgpu(number) => gpu::open_wgpu(number)?,
                _ => Box::new(Cpu::default()),
            };
            let copy = |array: &Array| match array.memory {
                Memory::Cuda(span) if device != Self::Cuda(span.gpu()) => {
                    gpu::download(span).map(Some)
                }
                _ => Ok(None),
            };
            let copies = arrays.iter().map(copy).collect::<Result<Vec<_>>>()?;
            let arrays: Vec<Array> = (arrays.iter().zip(&copies))
                .map(|(array, copy)| copy.as_ref().map_or(*array, |bytes| array.over(bytes)))
                .collect();
            Ok(Ran { result: job(device, &*backend, &arrays)?, device, warnings })
        };
        match on(first, Vec::new()) {
            Err(error @ (Error::DeviceUnavailable { .. } | Error::DeviceFailed { .. }))
                if asked == Self::Auto && first != Self::Cpu =>
            {
                on(Self::Cpu, vec![Warning::FellBackToCpu(error)])
            }
            result => result,
        }
    }
}
