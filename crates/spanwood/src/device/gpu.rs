//! The GPUs of this machine, under their public names.

use spanwood_core::{Backend, Error, Result};
use spanwood_gpu::{Api, Gpu};
pub use spanwood_gpu::{download, duplicate, place};

use super::{Device, DeviceStatus};

const APIS: [Api; 2] = [Api::Cuda, Api::Wgpu];

fn name(api: Api, number: usize) -> Device {
    match api {
        Api::Cuda => Device::Cuda(number),
        Api::Wgpu => Device::Wgpu(number),
    }
}

pub(super) fn statuses() -> Vec<DeviceStatus> {
    let mut statuses = Vec::new();
    for api in APIS {
        let status = |number, usable, description| DeviceStatus {
            device: name(api, number),
            usable,
            description,
        };
        match api.gpus() {
            Ok(gpus) => {
                let gpus = gpus.iter().enumerate();
                statuses.extend(
                    gpus.map(|(number, gpu)| {
                        status(number, gpu.obstacle.is_none(), gpu.to_string())
                    }),
                );
            }
            Err(reason) => statuses.push(status(0, false, reason)),
        }
    }
    statuses
}

pub(super) fn first_real() -> Result<Device> {
    let mut reasons = Vec::new();
    for api in APIS {
        match api.find_hardware() {
            Ok(number) => return Ok(name(api, number)),
            Err(reason) => reasons.push(format!("{api}: {reason}")),
        }
    }
    Err(Error::unavailable(Device::Gpu, reasons.join("; ")))
}

pub(super) fn first_cuda() -> Option<Device> {
    Api::Cuda.find_hardware().ok().map(Device::Cuda)
}

pub(super) fn open_cuda(number: usize) -> Result<Box<dyn Backend>> {
    Ok(Box::new(Gpu::open(Api::Cuda, number)?))
}

pub(super) fn open_wgpu(number: usize) -> Result<Box<dyn Backend>> {
    Ok(Box::new(Gpu::open(Api::Wgpu, number)?))
}
