//! What CUDA needs, checked before CubeCL touches it and panics.

use std::sync::{LazyLock, OnceLock};

use cubecl::cuda::install::cuda_path;
use cudarc::driver::sys::CUdevice_attribute::{self, *};
use cudarc::driver::{self, CudaContext, DriverError};
use cudarc::nvrtc;

use super::{FORKED, GpuInfo};

/// The variable by which a process is given some of a machine's NVIDIA GPUs.
pub const VISIBLE: &str = "CUDA_VISIBLE_DEVICES";
pub const HIDDEN: &str = "hidden by CUDA_VISIBLE_DEVICES";

/// The first that can list its architectures.
const OLDEST_NVRTC: (i32, i32) = (11, 2);

pub struct Installation {
    pub gpus: Vec<GpuInfo>,
    /// What compiled kernels depend on, or `None` if the GPUs differ in it.
    pub target: Option<String>,
}

/// The installation, which has at least one GPU, or what it lacks.
pub fn installation() -> Result<&'static Installation, String> {
    static FOUND: OnceLock<Result<Installation, String>> = OnceLock::new();
    FOUND.get_or_init(probe).as_ref().map_err(String::clone)
}

pub fn find_driver() -> Result<(), String> {
    // SAFETY: this loads NVIDIA's driver library, whose initialisers ask nothing of the caller.
    static PRESENT: LazyLock<bool> = LazyLock::new(|| unsafe { driver::sys::is_culib_present() });
    PRESENT.then_some(()).ok_or_else(|| "no NVIDIA driver is installed".to_owned())
}

fn probe() -> Result<Installation, String> {
    find_driver()?;
    let described = |DriverError(code)| match code {
        // Starting the driver gives this if a parent had started it, as PyTorch does.
        driver::sys::CUresult::CUDA_ERROR_NOT_INITIALIZED => FORKED.to_owned(),
        driver::sys::CUresult::CUDA_ERROR_NO_DEVICE if std::env::var_os(VISIBLE).is_some() => {
            HIDDEN.to_owned()
        }
        _ => format!("the NVIDIA driver reports {code:?}"),
    };
    let count = CudaContext::device_count().map_err(described)?;
    if count == 0 {
        return Err("the NVIDIA driver finds no GPU".to_owned());
    }
    // SAFETY: this loads NVIDIA's compiler library, whose initialisers ask nothing of the caller.
    if !unsafe { nvrtc::sys::is_culib_present() } {
        return Err("NVRTC is not on the library path; add the CUDA toolkit's, \
                    or install spanwood[cuda] and leave CUDA_PATH unset"
            .to_owned());
    }
    if !cuda_path().is_some_and(|root| root.join("include/cuda_runtime.h").exists()) {
        return Err(
            "the CUDA toolkit's headers were not found; install it, or set CUDA_PATH".to_owned()
        );
    }

    let (mut major, mut minor, mut supported) = (0, 0, 0);
    // SAFETY: both libraries are present, and each pointer is to a live integer.
    unsafe {
        nvrtc::sys::nvrtcVersion(&mut major, &mut minor);
        driver::sys::cuDriverGetVersion(&mut supported);
    }
    let supported = (supported / 1000, supported % 1000 / 10);
    if (major, minor) < OLDEST_NVRTC {
        let (first, second) = OLDEST_NVRTC;
        return Err(format!(
            "NVRTC is version {major}.{minor}, but it must be {first}.{second} or later"
        ));
    }
    if (major, minor) > supported {
        return Err(format!(
            "NVRTC is version {major}.{minor}, but the driver only runs CUDA {}.{}; update the driver",
            supported.0, supported.1
        ));
    }

    let targets = nvrtc_architectures();
    let describe = |number| {
        let architecture = 10 * attribute(number, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?
            + attribute(number, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?;
        let obstacle = (!targets.contains(&architecture)).then(|| {
            let age =
                if targets.iter().all(|&t| t > architecture) { "an older" } else { "a newer" };
            format!(
                "NVRTC {major}.{minor} cannot compile for its architecture, sm_{architecture}; use \
                 {age} NVRTC, or reach it through wgpu"
            )
        });
        let name = driver::result::device::get_name(driver::result::device::get(number)?)?;
        Ok((GpuInfo { name, software: false, obstacle }, architecture))
    };
    let (gpus, architectures): (Vec<GpuInfo>, Vec<i32>) =
        (0..count).map(describe).collect::<Result<_, _>>().map_err(described)?;
    let alike = architectures.iter().all(|&other| other == architectures[0]);
    Ok(Installation {
        gpus,
        target: alike.then(|| format!("sm{}-nvrtc{major}.{minor}", architectures[0])),
    })
}

/// The compute capabilities, times ten, that NVRTC can compile for. It must be present.
fn nvrtc_architectures() -> Vec<i32> {
    let mut count = 0;
    // SAFETY: the library is present, and the list has room for the count that it gave.
    unsafe {
        nvrtc::sys::nvrtcGetNumSupportedArchs(&mut count);
        let mut architectures = vec![0; count as usize];
        nvrtc::sys::nvrtcGetSupportedArchs(architectures.as_mut_ptr());
        architectures
    }
}

fn attribute(number: i32, name: CUdevice_attribute) -> Result<i32, DriverError> {
    let gpu = driver::result::device::get(number)?;
    // SAFETY: the driver has just given out this GPU's handle.
    unsafe { driver::result::device::get_attribute(gpu, name) }
}

/// The PCI addresses, as `0000:3b:00`, of the GPUs that the driver shows this process. It needs no
/// NVRTC.
pub fn visible_addresses() -> Vec<String> {
    let address = |number| {
        let domain = attribute(number, CU_DEVICE_ATTRIBUTE_PCI_DOMAIN_ID).ok()?;
        let bus = attribute(number, CU_DEVICE_ATTRIBUTE_PCI_BUS_ID).ok()?;
        let device = attribute(number, CU_DEVICE_ATTRIBUTE_PCI_DEVICE_ID).ok()?;
        Some(format!("{domain:04x}:{bus:02x}:{device:02x}"))
    };
    let count = find_driver().ok().and_then(|()| CudaContext::device_count().ok());
    (0..count.unwrap_or(0)).filter_map(address).collect()
}
