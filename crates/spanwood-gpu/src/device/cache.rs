//! Keeping compiled CUDA kernels between processes. Vulkan and Metal drivers keep their own.
//!
//! CubeCL appends them to one file, panics if it cannot, and runs whatever it reads there. So a seal
//! beside the file holds a length and the checksum of that many bytes, and a file that breaks its
//! seal is emptied. What lies past the seal was just written by another process.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use cubecl::config::cache::CacheConfig;

use super::cuda;

/// Where CubeCL's files are within its folder.
const FILES: &str = "cuda/0.10.0/ptx";
const KERNELS: &str = "chunk0.cbor";
const INDEX: &str = "toc.json.log";
const INDEX_LOCK: &str = "toc.json.log.lock";
const SEAL: &str = "seal";

/// The bytes that the disk must have free for new kernels.
const ROOM: usize = 8 << 20;

static CACHE: OnceLock<Cache> = OnceLock::new();

/// Where CubeCL is to keep kernels, if that can be used.
pub fn open() -> Option<CacheConfig> {
    let folder = folder()?;
    let cache = Cache::open(&folder).ok()?;
    CACHE.get_or_init(|| cache);
    Some(CacheConfig::File(folder))
}

/// Seals any kernels that a job has added.
pub fn seal() {
    // If that fails, the old seal still holds.
    let _ = CACHE.get().map(Cache::seal);
}

/// The folder, named by all that CubeCL leaves out of its cache key.
fn folder() -> Option<PathBuf> {
    let target = cuda::installation().ok()?.target.as_deref()?;
    let name = format!("{}-{}-{target}", env!("CARGO_PKG_VERSION"), env!("KERNEL_HASH"));
    Some(dirs::cache_dir()?.join("spanwood").join(name))
}

struct Cache {
    files: PathBuf,
    /// The length of the kernels' file when it was last sealed here.
    sealed: AtomicU64,
}

impl Cache {
    /// Fails unless CubeCL can write there. Files are emptied and not deleted, since other
    /// processes may be using them.
    fn open(folder: &Path) -> io::Result<Self> {
        let cache = Self { files: folder.join(FILES), sealed: AtomicU64::new(0) };
        fs::create_dir_all(&cache.files)?;
        tempfile::tempfile_in(&cache.files)?.write_all(&vec![0; ROOM])?;
        // The index only names the one file. A lock that a killed process left would be waited for.
        File::create(cache.files.join(INDEX))?;
        let _ = fs::remove_file(cache.files.join(INDEX_LOCK));
        File::options().append(true).create(true).open(cache.files.join(KERNELS))?;
        cache.renew().map(|()| cache)
    }

    fn seal(&self) -> io::Result<()> {
        match fs::metadata(self.files.join(KERNELS))?.len() == self.sealed.load(Relaxed) {
            true => Ok(()),
            false => self.renew(),
        }
    }

    /// Seals all the kernels if the old seal holds, and otherwise drops them.
    fn renew(&self) -> io::Result<()> {
        // In this order, the seal is never ahead of the kernels.
        let old = fs::read_to_string(self.files.join(SEAL)).unwrap_or_default();
        let mut kernels = fs::read(self.files.join(KERNELS))?;
        let covered = old.split_once(' ').and_then(|(count, _)| kernels.get(..count.parse().ok()?));
        if covered.is_none_or(|covered| seal_of(covered) != old) {
            File::create(self.files.join(KERNELS))?;
            kernels.clear();
        }
        let new = seal_of(&kernels);
        if new != old {
            let mut draft = tempfile::NamedTempFile::new_in(&self.files)?;
            draft.write_all(new.as_bytes())?;
            draft.persist(self.files.join(SEAL))?;
        }
        self.sealed.store(kernels.len() as u64, Relaxed);
        Ok(())
    }
}

fn seal_of(kernels: &[u8]) -> String {
    format!("{} {:08x}", kernels.len(), crc32fast::hash(kernels))
}

#[cfg(test)]
mod tests {
    use cubecl_common::cache::CacheOption;
    use cubecl_common::compilation_cache::CompilationCache;

    use super::*;

    /// Whether a new process finds its kernel. If not, it compiles and keeps it.
    fn finds_its_kernel(folder: &Path) -> bool {
        let cache = Cache::open(folder).unwrap();
        // As CubeCL's CUDA runtime opens it.
        let options = CacheOption::default().name("cuda").root(folder);
        let mut kernels = CompilationCache::<u32, String>::new("ptx", options);
        let found = kernels.get(&7).inspect(|code| assert_eq!(*code, "add.f32")).is_some();
        kernels.insert(7, "add.f32".to_owned()).unwrap();
        cache.seal().unwrap();
        found
    }

    #[test]
    fn any_damage_costs_at_most_one_compilation() {
        let folder = tempfile::tempdir().unwrap();
        let (folder, files) = (folder.path(), folder.path().join(FILES));
        assert!(!finds_its_kernel(folder));
        let names = fs::read_dir(&files).unwrap().map(|file| file.unwrap().file_name());
        let mut names: Vec<_> = names.collect();
        names.sort();
        assert_eq!(names, [KERNELS, SEAL, INDEX]);
        let damages: [fn(&mut Vec<u8>); 3] =
            [|bytes| *bytes.last_mut().unwrap() ^= 1, |bytes| bytes.truncate(3), Vec::clear];
        for (name, damage) in [KERNELS, SEAL].into_iter().flat_map(|n| damages.map(|d| (n, d))) {
            let mut bytes = fs::read(files.join(name)).unwrap();
            damage(&mut bytes);
            fs::write(files.join(name), bytes).unwrap();
            assert!(!finds_its_kernel(folder));
            assert!(finds_its_kernel(folder));
        }
        fs::write(files.join(INDEX), "{\"key\":7,\"value\":\"absent\"}\n").unwrap();
        fs::write(files.join(INDEX_LOCK), "").unwrap();
        assert!(finds_its_kernel(folder) && !files.join(INDEX_LOCK).exists());
    }

    #[test]
    fn a_cache_that_cannot_be_written_is_not_used() {
        for name in [KERNELS, INDEX, SEAL] {
            let folder = tempfile::tempdir().unwrap();
            fs::create_dir_all(folder.path().join(FILES).join(name)).unwrap();
            assert!(Cache::open(folder.path()).is_err());
        }
    }
}
