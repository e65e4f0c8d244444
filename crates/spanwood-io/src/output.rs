//! Places to write to: checked before the work starts, and replaced whole or not at all.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, BufWriter, ErrorKind, Write};
use std::path::{self, Path, PathBuf};

use crate::error::{Error, Place, Result};
use crate::{STANDARD_STREAM, draft};

/// The files of one run, no two of which may be the same.
pub struct Outputs {
    inputs: HashSet<PathBuf>,
    claimed: Vec<Target>,
}

impl Outputs {
    /// Starts with the input, so that it is never written over.
    pub fn beside(input: &Path) -> Self {
        Self::among([input.to_owned()])
    }

    /// Starts with several inputs.
    pub fn among(inputs: impl IntoIterator<Item = PathBuf>) -> Self {
        let named = |input: PathBuf| {
            if input == Path::new(STANDARD_STREAM) { "/dev/stdin".into() } else { input }
        };
        let inputs =
            inputs.into_iter().filter_map(|input| named(input).canonicalize().ok()).collect();
        Self { inputs, claimed: Vec::new() }
    }

    /// Checks that `path` is free and can be written, and leaves it as it is.
    /// `-` is standard output.
    pub fn claim(&mut self, path: &Path) -> Result<Output> {
        // Where that device leads to a file, replacing it would undo the shell's `>>`.
        let is_stdout = path == STANDARD_STREAM || path == "/dev/stdout";
        let output = if is_stdout { Output::stdout() } else { Output::at(path)? };
        let Output { target, file } = &output;
        if matches!(target, Target::File(path) if self.inputs.contains(path)) {
            return Err(file.error("this is the input; write to another file"));
        }
        if self.claimed.contains(target) && !matches!(target, Target::Stream(_)) {
            return Err(file.error("two outputs would go here; give each its own file"));
        }
        self.claimed.push(target.clone());
        Ok(output)
    }

    /// Claims a path, if one was given.
    pub fn claim_any(&mut self, path: Option<&Path>) -> Result<Option<Output>> {
        path.map(|path| self.claim(path)).transpose()
    }
}

/// A place that was writable when it was claimed.
pub struct Output {
    target: Target,
    file: Place,
}

impl Output {
    /// Standard output.
    pub fn stdout() -> Self {
        Self { target: Target::Stdout, file: Place::file("standard output") }
    }

    fn at(path: &Path) -> Result<Self> {
        let file = Place::file(path.display());
        let target = Target::check(path).map_err(|cause| unwritable(&file, cause))?;
        Ok(Self { target, file })
    }

    /// The file, as messages name it.
    pub fn place(&self) -> &Place {
        &self.file
    }

    /// The file's name in lower case, whose ending chooses a format.
    pub(crate) fn name(&self) -> String {
        self.file.to_string().to_lowercase()
    }

    /// Writes what `fill` gives. If that fails, a file keeps its old content.
    ///
    /// It is no failure if the reader of a pipe has had enough, so that costs no other output.
    pub fn write(&self, fill: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
        let fill = |sink: &mut dyn Write| {
            let mut sink = BufWriter::with_capacity(1 << 16, sink);
            fill(&mut sink)?;
            sink.flush()
        };
        let written = match &self.target {
            Target::Stdout => fill(&mut io::stdout().lock()),
            Target::Stream(path) => File::create(path).and_then(|mut stream| fill(&mut stream)),
            Target::File(_) => return self.draft(|file| fill(file))?.keep(),
        };
        written.or_else(|cause| match cause.kind() {
            ErrorKind::BrokenPipe => Ok(()),
            _ => Err(unwritable(&self.file, cause)),
        })
    }

    /// Fills a file that can be sought in, and that replaces this one only once it is kept.
    pub fn draft(&self, fill: impl FnOnce(&mut File) -> io::Result<()>) -> Result<Draft<'_>> {
        let Target::File(path) = &self.target else {
            return Err(self.file.error("this output must go to a regular file"));
        };
        let filled = draft::open(path).and_then(|mut draft| {
            fill(&mut draft).map(|()| Draft { draft, path, file: &self.file })
        });
        filled.map_err(|cause| unwritable(&self.file, cause))
    }
}

/// The whole new content of an output. It is deleted unless it is kept.
pub struct Draft<'a> {
    draft: File,
    path: &'a Path,
    file: &'a Place,
}

impl Draft<'_> {
    /// Puts it in the output's place.
    pub fn keep(self) -> Result<()> {
        draft::keep(&self.draft, self.path).map_err(|cause| unwritable(self.file, cause))
    }
}

#[derive(Clone, PartialEq)]
enum Target {
    Stdout,
    /// A device or a named pipe, which must be written to and not replaced.
    Stream(PathBuf),
    /// A regular file, with links resolved.
    File(PathBuf),
}

impl Target {
    fn check(path: &Path) -> io::Result<Self> {
        let resolved = match fs::metadata(path) {
            Ok(found) if found.is_dir() => return Err(ErrorKind::IsADirectory.into()),
            Ok(found) if !found.is_file() => return Ok(Self::Stream(path.to_owned())),
            Ok(_) => {
                // Renaming would replace even a read-only file.
                File::options().append(true).open(path)?;
                path.canonicalize()?
            }
            Err(cause) => {
                let is_folder = path.to_string_lossy().ends_with(path::is_separator);
                let path = path::absolute(path)?;
                match (path.parent(), path.file_name()) {
                    (Some(folder), Some(name))
                        if cause.kind() == ErrorKind::NotFound && !is_folder =>
                    {
                        folder.canonicalize()?.join(name)
                    }
                    _ => return Err(cause),
                }
            }
        };
        draft::open(&resolved)?;
        Ok(Self::File(resolved))
    }
}

fn unwritable(file: &Place, cause: io::Error) -> Error {
    match cause.downcast() {
        Ok(error) => Error::Job(error),
        Err(cause) => file.error(format!("cannot write: {cause}")),
    }
}
