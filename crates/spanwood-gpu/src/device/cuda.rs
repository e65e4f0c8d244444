//! What CUDA needs, checked before CubeCL touches it and panics.

use std::sync::{LazyLock, OnceLock};

use cubecl::cuda::install::cuda_path;
use cudarc::driver::{self, CudaContext, DriverError};
use cudarc::nvrtc;

use super::{Card, FORKED};

pub struct Installation {
    pub cards: Vec<Card>,
    /// What compiled kernels depend on, or `None` if the cards differ in it.
    pub target: Option<String>,
}

/// The installation, which has at least one card, or what it lacks.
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
        _ => format!("the NVIDIA driver reports {code:?}"),
    };
    let count = CudaContext::device_count().map_err(described)?;
    if count == 0 {
        return Err("the NVIDIA driver finds no card".to_owned());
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
    if (major, minor) > supported {
        return Err(format!(
            "NVRTC is version {major}.{minor}, but the driver only runs CUDA {}.{}; update the driver",
            supported.0, supported.1
        ));
    }

    let describe = |number| {
        use driver::sys::CUdevice_attribute::*;
        let card = driver::result::device::get(number)?;
        // SAFETY: the driver has just given out this card's handle.
        let attribute = |name| unsafe { driver::result::device::get_attribute(card, name) };
        let architecture = 10 * attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?
            + attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?;
        let name = driver::result::device::get_name(card)?;
        Ok((Card { name, software: false }, architecture))
    };
    let (cards, architectures): (Vec<Card>, Vec<i32>) =
        (0..count).map(describe).collect::<Result<_, _>>().map_err(described)?;
    let alike = architectures.iter().all(|&other| other == architectures[0]);
    Ok(Installation {
        cards,
        target: alike.then(|| format!("sm{}-nvrtc{major}.{minor}", architectures[0])),
    })
}
