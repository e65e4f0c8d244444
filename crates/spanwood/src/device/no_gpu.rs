//! The GPUs of a build without the `gpu` feature: none.

use spanwood_core::{Backend, Error, Observer, Problem, ReachabilityTree, Real, Result};

use super::{Device, DeviceStatus};

const REASON: &str = "Spanwood was built without its gpu feature";

pub(crate) enum Gpu {}

impl<T: Real> Backend<T> for Gpu {
    fn reachability_tree(&self, _: &Problem<T>, _: Observer) -> Result<ReachabilityTree<T>> {
        match *self {}
    }
}

pub(super) fn statuses() -> Vec<DeviceStatus> {
    vec![DeviceStatus { device: Device::Gpu, usable: false, description: REASON.to_owned() }]
}

pub(super) fn first_real() -> Result<Device> {
    Err(Error::unavailable(Device::Gpu, REASON))
}

pub(super) fn open(device: Device) -> Result<Gpu> {
    Err(Error::unavailable(device, REASON))
}
