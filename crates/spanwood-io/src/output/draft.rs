//! The new content of a file, which has no name until it is whole.
//!
//! So however the process ends, the system deletes it, and no signal needs a handler.

use std::fs::File;
use std::io::{self, ErrorKind, Read, Seek, SeekFrom};
use std::path::Path;

use tempfile::{Builder, TempPath};

/// An empty draft, on the disk that `path` is on if its folder can be written.
pub fn open(path: &Path) -> io::Result<File> {
    tempfile::tempfile_in(folder(path)).or_else(|cause| match is_irreplaceable(path, &cause) {
        true => tempfile::tempfile(),
        false => Err(cause),
    })
}

/// Gives `path` the draft's content. Any file that is there keeps its owner and permissions.
pub fn keep(draft: &File, path: &Path) -> io::Result<()> {
    let replace = || {
        inherit(draft, path)?;
        Ok(linked(draft, path).or_else(|_| copied(draft, path))?.persist(path)?)
    };
    replace().or_else(|cause| match is_irreplaceable(path, &cause) {
        true => overwrite(draft, path),
        false => Err(cause),
    })
}

/// Whether an error says that no other file can take this one's place: it is a mount point, as a
/// file bound into a container is, or its folder is closed to us, or we cannot give it its owner.
fn is_irreplaceable(path: &Path, cause: &io::Error) -> bool {
    use ErrorKind::{InvalidInput, PermissionDenied, ReadOnlyFilesystem, ResourceBusy};
    matches!(cause.kind(), ResourceBusy | PermissionDenied | ReadOnlyFilesystem | InvalidInput)
        && path.is_file()
}

/// Gives a new file the owner, the permissions and the access lists of any that is at `path`.
fn inherit(new: &File, path: &Path) -> io::Result<()> {
    let Ok(old) = path.metadata() else { return Ok(()) };
    #[cfg(unix)]
    {
        use std::os::unix::fs::{MetadataExt, fchown};
        // Not every file system has extended attributes, and some only the system may set.
        for name in xattr::list(path).into_iter().flatten() {
            if let Ok(Some(value)) = xattr::get(path, &name) {
                let _ = xattr::FileExt::set_xattr(new, &name, &value);
            }
        }
        let own = new.metadata()?;
        if (own.uid(), own.gid()) != (old.uid(), old.gid()) {
            fchown(new, Some(old.uid()), Some(old.gid()))?;
        }
    }
    new.set_permissions(old.permissions())
}

/// Copies the draft into the file itself. What lies past the old end goes first, so that a full
/// disk is met while the old content is still whole.
fn overwrite(mut draft: &File, path: &Path) -> io::Result<()> {
    let mut file = File::options().write(true).open(path)?;
    let (old, new) = (file.seek(SeekFrom::End(0))?, draft.metadata()?.len());
    draft.seek(SeekFrom::Start(old))?;
    if let Err(cause) = io::copy(&mut draft, &mut file).and_then(|_| file.sync_data()) {
        return file.set_len(old).and(Err(cause));
    }
    draft.rewind()?;
    file.rewind()?;
    io::copy(&mut draft.take(old), &mut file)?;
    file.set_len(new)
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
    inherit(copy.as_file(), path)?;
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
    use std::fs;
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
        // Windows may list a deleted file until it is closed.
        drop(draft);
        assert_eq!(fs::read(path).unwrap(), b"new");
        assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
    }

    #[test]
    fn a_file_that_is_overwritten_holds_just_the_draft() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("out");
        for new in ["", "abc", "abcde", "abcdefgh"] {
            fs::write(&path, "12345").unwrap();
            let mut draft = open(&path).unwrap();
            draft.write_all(new.as_bytes()).unwrap();
            overwrite(&draft, &path).unwrap();
            assert_eq!(fs::read_to_string(&path).unwrap(), new);
        }
    }
}
