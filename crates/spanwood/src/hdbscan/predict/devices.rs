//! Choosing a device for each search of a prediction.

use std::sync::Mutex;

use spanwood_core::threads::lock;
use spanwood_core::{Backend, Result, Span};

use crate::device::Seconds;
use crate::neighbours::cache::IndexCache;
use crate::{Device, Warning};

/// The device that was asked for, and what has come of that.
pub struct DeviceSelector(Mutex<DeviceLog>);

#[derive(Clone)]
pub struct DeviceLog {
    asked: Device,
    /// That of the last search.
    pub device: Device,
    pub warnings: Vec<Warning>,
}

impl DeviceSelector {
    pub fn new(asked: Device) -> Self {
        Self(Mutex::new(DeviceLog { asked, device: Device::Cpu, warnings: Vec::new() }))
    }

    pub fn log(&self) -> DeviceLog {
        lock(&self.0).clone()
    }
}

/// One step of a prediction.
#[derive(Clone, Copy)]
pub struct SearchContext<'a> {
    pub devices: &'a DeviceSelector,
    pub span: Span<'a>,
    /// The rows of the whole step, which may be searched from in batches.
    pub rows: usize,
}

impl SearchContext<'_> {
    /// Runs a search on the index that `build` gives on a device. The CPU's time is for one row.
    pub fn search<I, V>(
        self,
        seconds: Seconds,
        cache: &IndexCache<I>,
        build: impl Fn(&(dyn Backend + 'static)) -> Result<I>,
        search: impl Fn(&I) -> Result<V>,
    ) -> Result<V> {
        let asked = lock(&self.devices.0).asked;
        let seconds = Seconds { cpu: seconds.cpu * self.rows as f64, ..seconds };
        let ran = asked.run_on(&[], seconds, |device, backend, _| {
            search(cache.get(device, &|| build(backend))?)
        })?;
        let mut log = lock(&self.devices.0);
        if !ran.warnings.is_empty() {
            // A GPU that has failed would fail again for every batch.
            log.asked = Device::Cpu;
        }
        log.device = ran.device;
        log.warnings.extend(ran.warnings);
        Ok(ran.result)
    }
}
