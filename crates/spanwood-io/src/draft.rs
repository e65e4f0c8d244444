//! The new content of a file, which has no name until it is whole.
//!
//! So however the process ends, the system deletes it, and no signal needs a handler.

use std::fs::{self, File};
use std::io::{self, Seek};
use std::path::Path;

use tempfile::{Builder, TempPath};

/// An empty draft, on the disk that `path` is on.
pub fn open(path: &Path) -> io::Result<File> {
    tempfile::tempfile_in(folder(path))
}

/// Puts a draft in the place of `path`, with the permissions of any file that is there.
pub fn keep(draft: &File, path: &Path) -> io::Result<()> {
    let named = linked(draft, path).or_else(|_| copied(draft, path))?;
    if let Ok(old) = fs::metadata(path) {
        fs::set_permissions(&named, old.permissions())?;
    }
    Ok(named.persist(path)?)
}

/// The draft itself under a hidden name, which only Linux's local file systems can give it.
#[cfg(target_os = "linux")]
fn linked(draft: &File, path: &Path) -> io::Result<TempPath> {
    use rustix::fs::{AtFlags, CWD, linkat};
    let open = format!("/proc/self/fd/{}", std::os::fd::AsRawFd::as_raw_fd(draft));
    let link = |name: &Path| Ok(linkat(CWD, &open, CWD, name, AtFlags::SYMLINK_FOLLOW)?);
    Ok(hidden().make_in(folder(path), link)?.into_temp_path())
}

#[cfg(not(target_os = "linux"))]
fn linked(_: &File, _: &Path) -> io::Result<TempPath> {
    Err(io::ErrorKind::Unsupported.into())
}

fn copied(mut draft: &File, path: &Path) -> io::Result<TempPath> {
    let mut copy = hidden().make_in(folder(path), |name| File::create_new(name))?;
    draft.rewind()?;
    io::copy(&mut draft, copy.as_file_mut())?;
    // A network's disk may say only now that it is full.
    copy.as_file().sync_data()?;
    Ok(copy.into_temp_path())
}

fn hidden() -> Builder<'static, 'static> {
    let mut builder = Builder::new();
    builder.prefix(".spanwood-");
    builder
}

fn folder(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    #[test]
    fn a_draft_that_cannot_be_linked_is_copied() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("out");
        // A file that has lost its name cannot have one again.
        let mut draft = tempfile::NamedTempFile::new_in(&folder).unwrap().into_file();
        draft.write_all(b"new").unwrap();
        assert!(linked(&draft, &path).is_err());
        keep(&draft, &path).unwrap();
        assert_eq!(fs::read(path).unwrap(), b"new");
        assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
    }
}
