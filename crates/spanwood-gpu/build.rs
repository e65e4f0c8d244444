//! Fingerprints the kernels, because CubeCL's cache key leaves out a kernel's body.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;
use std::{fs, io};

fn hash_sources(folder: &Path, hasher: &mut DefaultHasher) -> io::Result<()> {
    let paths = fs::read_dir(folder)?.map(|entry| Ok(entry?.path()));
    let mut paths = paths.collect::<io::Result<Vec<_>>>()?;
    paths.sort();
    for path in paths {
        if path.is_dir() {
            hash_sources(&path, hasher)?;
        } else {
            fs::read(&path)?.hash(hasher);
        }
    }
    Ok(())
}

fn main() -> io::Result<()> {
    let mut hasher = DefaultHasher::new();
    hash_sources(Path::new("src"), &mut hasher)?;
    println!("cargo::rustc-env=KERNEL_HASH={:016x}", hasher.finish());
    println!("cargo::rerun-if-changed=src");
    Ok(())
}
