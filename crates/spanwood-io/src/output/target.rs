//! What an output's path stands for: a file to replace, or something to write to as it is.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{self, Path, PathBuf};

use super::draft;

/// As many as Linux follows.
const MOST_LINKS: usize = 40;

/// Where a path leads, once every link is followed.
#[derive(PartialEq)]
pub enum Location {
    /// A file descriptor of this process, as `/dev/stderr` and `/dev/fd/3` are.
    Descriptor(i32),
    /// A name, at which there may be nothing yet.
    Path(PathBuf),
}

impl Location {
    pub const STDOUT: Self = Self::Descriptor(1);
    pub const STDERR: Self = Self::Descriptor(2);

    /// Unlike [`Path::canonicalize`], this follows a link to a file that does not exist, and stops
    /// at a descriptor: replacing the file behind that would undo the shell's `>>`.
    pub fn of(path: &Path) -> io::Result<Self> {
        let descriptors = ["/dev/fd", "/proc/self/fd"].map(|folder| fs::canonicalize(folder).ok());
        let mut path = path::absolute(path)?;
        for _ in 0..MOST_LINKS {
            let is_folder = path.is_dir() || path.to_string_lossy().ends_with(path::is_separator);
            let (Some(folder), Some(name), false) = (path.parent(), path.file_name(), is_folder)
            else {
                return Err(ErrorKind::IsADirectory.into());
            };
            let folder = folder.canonicalize()?;
            if descriptors.iter().flatten().any(|descriptors| *descriptors == folder)
                && let Ok(number) = name.to_string_lossy().parse()
            {
                return Ok(Self::Descriptor(number));
            }
            // The link to another process's pipe holds no path, but it can be opened.
            let is_stream = fs::metadata(&path).is_ok_and(|found| !found.is_file());
            match fs::read_link(&path) {
                Ok(next) if !is_stream || next.is_absolute() => path = folder.join(next),
                _ => return Ok(Self::Path(folder.join(name))),
            }
        }
        Err(io::Error::other("its symbolic links form a loop"))
    }

    fn path(&self) -> PathBuf {
        match self {
            Self::Descriptor(number) => format!("/dev/fd/{number}").into(),
            Self::Path(path) => path.clone(),
        }
    }

    /// The regular file that is here, or that would be made here.
    pub fn file_id(&self) -> Option<FileId> {
        match self {
            Self::Path(path) if !path.exists() => Some(FileId::Path(path.clone())),
            _ => FileId::of(&self.path()),
        }
    }
}

/// What all the names of one regular file have in common.
#[derive(PartialEq, Eq, Hash)]
pub enum FileId {
    /// The device and the inode.
    #[cfg(unix)]
    Inode(u64, u64),
    Path(PathBuf),
}

impl FileId {
    /// `None` unless there is a regular file there.
    pub fn of(path: &Path) -> Option<Self> {
        let found = fs::metadata(path).ok().filter(fs::Metadata::is_file)?;
        #[cfg(unix)]
        {
            use std::os::unix::fs::MetadataExt;
            Some(Self::Inode(found.dev(), found.ino()))
        }
        #[cfg(not(unix))]
        found.is_file().then(|| path.canonicalize().ok().map(Self::Path))?
    }
}

/// How an output is written.
pub enum Target {
    Stdout,
    /// A copy of another descriptor, which shares its position in the file.
    Descriptor(File),
    /// A device or a named pipe, which must be written to and not replaced.
    Stream(PathBuf),
    /// A regular file.
    File(PathBuf),
}

impl Target {
    /// Fails unless the location can be written, and leaves it as it is.
    pub fn open(location: &Location) -> io::Result<Self> {
        let path = match location {
            &Location::STDOUT => return Ok(Self::Stdout),
            &Location::Descriptor(number) => return duplicate(number).map(Self::Descriptor),
            Location::Path(path) => path,
        };
        match fs::metadata(path) {
            Ok(found) if !found.is_file() => return Ok(Self::Stream(path.clone())),
            Ok(_) => {
                // Replacing the file that a standard stream is writing would lose all of that.
                let mut streams = [Location::STDOUT, Location::STDERR].into_iter();
                if let Some(stream) = streams.find(|stream| stream.file_id() == FileId::of(path)) {
                    return Self::open(&stream);
                }
                // Renaming would replace even a read-only file.
                File::options().append(true).open(path)?;
            }
            Err(cause) if cause.kind() == ErrorKind::NotFound => {}
            Err(cause) => return Err(cause),
        }
        draft::open(path).map(|_| Self::File(path.clone()))
    }
}

#[cfg(unix)]
fn duplicate(descriptor: i32) -> io::Result<File> {
    fs::symlink_metadata(Location::Descriptor(descriptor).path())?;
    // SAFETY: the descriptor has just been seen to be open, and is borrowed only to be duplicated.
    let open = unsafe { std::os::fd::BorrowedFd::borrow_raw(descriptor) };
    let mut copy = File::from(open.try_clone_to_owned()?);
    // Writing nothing fails if it is open only for reading.
    io::Write::write(&mut copy, &[]).map(|_| copy)
}

#[cfg(not(unix))]
fn duplicate(_: i32) -> io::Result<File> {
    Err(ErrorKind::Unsupported.into())
}
