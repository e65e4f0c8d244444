//! Places to write to: checked before the work starts, and replaced whole or not at all.

mod draft;
mod target;

use std::collections::HashSet;
use std::fs::File;
use std::io::{self, BufWriter, ErrorKind, Write};
use std::path::{Path, PathBuf};

use self::target::{FileId, Location, Target};
use crate::STANDARD_STREAM;
use crate::error::{Error, Place, Result};

/// The files of one run, no two of which may be the same.
pub struct Outputs {
    inputs: HashSet<FileId>,
    claimed: Vec<(Location, Option<FileId>)>,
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
        let inputs = inputs.into_iter().filter_map(|input| FileId::of(&named(input))).collect();
        Self { inputs, claimed: Vec::new() }
    }

    /// Checks that `path` is free and can be written, and leaves it as it is.
    /// `-` is standard output.
    pub fn claim(&mut self, path: &Path) -> Result<Output> {
        let (file, location) = match path == STANDARD_STREAM {
            true => (Output::stdout().file, Ok(Location::STDOUT)),
            false => (Place::file(path.display()), Location::of(path)),
        };
        let location = location.map_err(|cause| unwritable(&file, cause))?;
        let id = location.file_id();
        if id.as_ref().is_some_and(|id| self.inputs.contains(id)) {
            return Err(file.error("this is the input; write to another file"));
        }
        let collides = |(other, other_id): &(Location, Option<FileId>)| match [other, &location] {
            [&Location::STDOUT, &Location::STDOUT] => true,
            // A batch job's two streams often share a log, and take turns in it.
            [&Location::STDOUT, &Location::STDERR] | [&Location::STDERR, &Location::STDOUT] => {
                false
            }
            _ => id.is_some() && id == *other_id,
        };
        if self.claimed.iter().any(collides) {
            return Err(file.error("two outputs would go here; give each its own file"));
        }
        let target = Target::open(&location).map_err(|cause| unwritable(&file, cause))?;
        self.claimed.push((location, id));
        Ok(Output { target, file })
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
            Target::Descriptor(open) => fill(&mut &*open),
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

fn unwritable(file: &Place, cause: io::Error) -> Error {
    match cause.downcast() {
        Ok(error) => Error::Job(error),
        Err(cause) => file.error(format!("cannot write: {cause}")),
    }
}
