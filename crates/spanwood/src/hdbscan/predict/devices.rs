//! Choosing a device for each search of a prediction.

use std::sync::{Mutex, MutexGuard, PoisonError};

use spanwood_core::{Backend, Lazy, Result, Span};

use crate::device::Seconds;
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
    /// Runs a search by what `make` makes on a device. The CPU's time is for one row.
    pub fn search<I: ?Sized, V>(
        self,
        seconds: Seconds,
        kept: &IndexCache<I>,
        make: impl Fn(&(dyn Backend + 'static)) -> Result<Box<I>>,
        search: impl Fn(&I) -> Result<V>,
    ) -> Result<V> {
        let asked = lock(&self.devices.0).asked;
        let seconds = Seconds { cpu: seconds.cpu * self.rows as f64, ..seconds };
        let ran = asked.run_on(false, &[], seconds, |device, backend, _| {
            search(kept.get(device, &|| make(backend))?)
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

/// An index for each device that has needed one, as a list that only grows.
pub struct IndexCache<I: ?Sized>(Lazy<(Device, Box<I>, Self)>);

impl<I: ?Sized> Default for IndexCache<I> {
    fn default() -> Self {
        Self(Lazy::new())
    }
}

impl<I: ?Sized> IndexCache<I> {
    fn get(&self, device: Device, make: &dyn Fn() -> Result<Box<I>>) -> Result<&I> {
        let (own, index, rest) =
            self.0.get_or_try_init(|| make().map(|index| (device, index, Self::default())))?;
        if *own == device { Ok(index) } else { rest.get(device, make) }
    }
}

fn lock<V>(value: &Mutex<V>) -> MutexGuard<'_, V> {
    value.lock().unwrap_or_else(PoisonError::into_inner)
}
