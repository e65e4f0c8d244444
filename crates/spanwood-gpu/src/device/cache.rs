//! Keeping compiled CUDA kernels between processes. Vulkan and Metal drivers keep their own.

use std::path::PathBuf;
use std::sync::Arc;

use cubecl::config::cache::CacheConfig;
use cubecl::config::{CubeClRuntimeConfig, RuntimeConfig};

use super::cuda;

/// Turns CubeCL's cache on, unless the program has set CubeCL up itself.
pub fn enable() {
    CubeClRuntimeConfig::storage().lock().get_or_insert_with(|| {
        let mut config = CubeClRuntimeConfig::default().override_from_env();
        config.compilation.cache = folder().map(CacheConfig::File);
        Arc::new(config)
    });
}

/// A folder that can be written, named by all that CubeCL leaves out of its cache key.
fn folder() -> Option<PathBuf> {
    let target = cuda::installation().ok()?.target.as_deref()?;
    let name = format!("{}-{}-{target}", env!("CARGO_PKG_VERSION"), env!("KERNEL_HASH"));
    let folder = dirs::cache_dir()?.join("spanwood").join(name);
    // CubeCL panics if it cannot write.
    std::fs::create_dir_all(&folder).ok()?;
    std::fs::write(folder.join("writable"), []).ok()?;
    Some(folder)
}
