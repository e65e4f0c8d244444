//! The adapters that wgpu can open.

use std::sync::OnceLock;

use cubecl::wgpu::{AutoGraphicsApi, GraphicsApi, WgpuDevice};
use wgpu::{AdapterInfo, DeviceType, Features, Instance, InstanceDescriptor};

use super::{GpuInfo, cuda};

/// NVIDIA's PCI vendor number.
const NVIDIA: u32 = 0x10de;

pub struct Adapter {
    pub gpu: GpuInfo,
    pub device: WgpuDevice,
    /// CubeCL denies this of a software driver, which the tests need.
    pub has_planes: bool,
}

/// The adapters, of which there is at least one, the likely fastest first and those that are
/// hidden last.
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
    let infos: Vec<AdapterInfo> = found.iter().map(wgpu::Adapter::get_info).collect();
    let nvidia = infos.iter().filter(|info| info.vendor == NVIDIA).count();
    let is_limited = nvidia > 0 && std::env::var_os(cuda::VISIBLE).is_some();
    let visible = is_limited.then(cuda::visible_addresses);
    let is_hidden = |info: &AdapterInfo| {
        let address = &info.device_pci_bus_id;
        info.vendor == NVIDIA && visible.as_ref().is_some_and(|v| !is_visible(address, v, nvidia))
    };
    let of_kind = |kind: DeviceType, device: fn(usize) -> WgpuDevice| {
        let infos = infos.iter().zip(&found).filter(move |(info, _)| info.device_type == kind);
        infos.enumerate().map(move |(number, (info, adapter))| {
            let obstacle = is_hidden(info).then(|| cuda::HIDDEN.to_owned());
            let gpu =
                GpuInfo { name: info.name.clone(), software: kind == DeviceType::Cpu, obstacle };
            let has_planes = adapter.features().contains(Features::SUBGROUP);
            Adapter { gpu, device: device(number), has_planes }
        })
    };
    let mut adapters: Vec<Adapter> = of_kind(DeviceType::DiscreteGpu, WgpuDevice::DiscreteGpu)
        .chain(of_kind(DeviceType::IntegratedGpu, WgpuDevice::IntegratedGpu))
        .chain(of_kind(DeviceType::VirtualGpu, WgpuDevice::VirtualGpu))
        .chain(of_kind(DeviceType::Cpu, |_| WgpuDevice::Cpu).take(1))
        .collect();
    adapters.sort_by_key(|adapter| adapter.gpu.obstacle.is_some());
    adapters
}

/// Whether the NVIDIA adapter at a PCI address, one of `count`, is among the GPUs that CUDA shows.
/// Vulkan itself pays no heed to `CUDA_VISIBLE_DEVICES`, and may not know the address.
fn is_visible(address: &str, visible: &[String], count: usize) -> bool {
    match address.split_once('.') {
        Some((gpu, _function)) => visible.iter().any(|other| other == gpu),
        None => visible.len() >= count,
    }
}

#[cfg(test)]
mod tests {
    use super::is_visible;

    #[test]
    fn only_the_gpus_that_cuda_shows_are_visible() {
        let second = ["0000:5e:00".to_owned()];
        assert!(is_visible("0000:5e:00.0", &second, 2));
        assert!(!is_visible("0000:3b:00.0", &second, 2));
        assert!(!is_visible("0000:3b:00.0", &[], 1));
        // With no address, it is safe only if all are.
        assert!(is_visible("", &second, 1) && !is_visible("", &second, 2));
    }
}
