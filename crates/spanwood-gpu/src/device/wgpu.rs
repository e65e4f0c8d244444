//! The adapters that wgpu can open.

use std::sync::OnceLock;

use cubecl::wgpu::{AutoGraphicsApi, GraphicsApi, WgpuDevice};
use wgpu::{DeviceType, Instance, InstanceDescriptor};

use super::Card;

type Adapter = (Card, WgpuDevice);

/// The adapters, of which there is at least one, the likely fastest first.
pub fn adapters() -> Result<&'static [Adapter], String> {
    static FOUND: OnceLock<Vec<Adapter>> = OnceLock::new();
    match FOUND.get_or_init(probe).as_slice() {
        [] => Err(format!("no {:?} driver offers an adapter", AutoGraphicsApi::backend())),
        adapters => Ok(adapters),
    }
}

/// False if the system has no device file for a GPU. Asking Vulkan instead takes time, and without
/// a desktop Mesa's drivers complain on standard error.
pub fn hardware_is_possible() -> bool {
    let has = |folder: &str, prefixes: &[&str]| {
        let mut names = std::fs::read_dir(folder).into_iter().flatten().flatten();
        names.any(|file| prefixes.iter().any(|p| file.file_name().to_string_lossy().starts_with(p)))
    };
    !cfg!(target_os = "linux")
        || has("/dev/dri", &["render"])
        || has("/dev", &["nvidia", "dxg", "mali"])
}

fn probe() -> Vec<Adapter> {
    let backends = AutoGraphicsApi::backend().into();
    let instance = Instance::new(InstanceDescriptor {
        backends,
        ..InstanceDescriptor::new_without_display_handle()
    });
    let found = cubecl::future::block_on(instance.enumerate_adapters(backends));
    let of_kind = |kind: DeviceType, device: fn(usize) -> WgpuDevice| {
        let infos = found.iter().map(wgpu::Adapter::get_info);
        let infos = infos.filter(move |info| info.device_type == kind);
        infos.enumerate().map(move |(number, info)| {
            let card = Card { name: info.name, software: kind == DeviceType::Cpu };
            (card, device(number))
        })
    };
    of_kind(DeviceType::DiscreteGpu, WgpuDevice::DiscreteGpu)
        .chain(of_kind(DeviceType::IntegratedGpu, WgpuDevice::IntegratedGpu))
        .chain(of_kind(DeviceType::VirtualGpu, WgpuDevice::VirtualGpu))
        .chain(of_kind(DeviceType::Cpu, |_| WgpuDevice::Cpu).take(1))
        .collect()
}
