//! The GPUs of a build without the `gpu` feature: none.

use spanwood_core::{Backend, CudaMemory, CudaSpan, Error, Result, Runs};

use super::{Device, DeviceStatus};

const REASON: &str = "Spanwood was built without its gpu feature";

pub(super) fn statuses() -> Vec<DeviceStatus> {
    vec![DeviceStatus { device: Device::Gpu, usable: false, description: REASON.to_owned() }]
}

pub(super) fn first_real() -> Result<Device> {
    Err(Error::unavailable(Device::Gpu, REASON))
}

pub(super) fn first_cuda() -> Option<Device> {
    None
}

pub(super) fn open_cuda(number: usize) -> Result<Box<dyn Backend>> {
    Err(Error::unavailable(Device::Cuda(number), REASON))
}

pub(super) fn open_wgpu(number: usize) -> Result<Box<dyn Backend>> {
    Err(Error::unavailable(Device::Wgpu(number), REASON))
}

/// Copies a GPU's memory to the host.
pub fn download(span: CudaSpan) -> Result<Vec<u8>> {
    Err(Error::unavailable(Device::Cuda(span.gpu()), REASON))
}

/// Copies bytes to new memory on a GPU.
pub fn place(_: &[u8], gpu: usize) -> Result<CudaMemory> {
    Err(Error::unavailable(Device::Cuda(gpu), REASON))
}

/// Copies runs of a GPU's memory to new memory there.
pub fn duplicate(span: CudaSpan, _: Runs) -> Result<Option<CudaMemory>> {
    Err(Error::unavailable(Device::Cuda(span.gpu()), REASON))
}
