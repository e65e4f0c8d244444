//! A safetensors file: named texts and named arrays, closed by a checksum.
//!
//! It is written with `serde_json`, since the `safetensors` crate needs the whole file in memory.

pub mod points;
pub mod tensor;

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt::Display;
use std::io::{self, ErrorKind, Read, Write};
use std::str::FromStr;

use serde_json::{Map, Value, json};
use spanwood_core::{Element, Growth, stop};

use self::tensor::Tensor;

const FORMAT: &str = "spanwood";
/// The latest version of the format.
const VERSION: u64 = 5;
const TEXTS: &str = "__metadata__";
/// The last array, which holds the CRC-32 of every byte before it.
const CHECKSUM: &str = "checksum";
/// The limit that safetensors sets.
const LONGEST_HEADER: u64 = 100_000_000;
/// The bytes that are read or written at a time.
const PIECE: usize = 1 << 20;

/// The entries of a file. Reading one takes it out.
#[derive(Default)]
pub(crate) struct Archive<'a> {
    texts: BTreeMap<String, String>,
    tensors: BTreeMap<String, Tensor<'a>>,
}

/// The error for a file that says it is a model, and is not a whole one.
pub(crate) fn damaged(reason: impl Display) -> io::Error {
    io::Error::new(ErrorKind::InvalidData, format!("the model is damaged: {reason}"))
}

/// The error for a text that is no value of its entry.
pub(crate) fn unreadable(name: &str, text: &str) -> io::Error {
    let start: String = text.chars().take(40).collect();
    damaged(format!("its {name} cannot be {start:?}"))
}

/// Refuses a file unless something `holds`.
pub(crate) fn require(holds: bool, otherwise: &str) -> io::Result<()> {
    if holds { Ok(()) } else { Err(damaged(otherwise)) }
}

impl<'a> Archive<'a> {
    pub fn put_text(&mut self, name: &str, value: impl ToString) {
        self.texts.insert(name.to_owned(), value.to_string());
    }

    pub fn put(&mut self, name: &str, tensor: Tensor<'a>) {
        self.tensors.insert(name.to_owned(), tensor);
    }

    pub fn put_list<E: Element>(&mut self, name: &str, values: impl Into<Cow<'a, [E]>>) {
        self.put(name, Tensor::list(values.into()));
    }

    pub fn optional_text<V: FromStr>(&mut self, name: &str) -> io::Result<Option<V>> {
        let parse = |text: String| text.parse().map_err(|_| unreadable(name, &text));
        self.texts.remove(name).map(parse).transpose()
    }

    pub fn text<V: FromStr>(&mut self, name: &str) -> io::Result<V> {
        self.optional_text(name)?.ok_or_else(|| damaged(format!("it has no {name}")))
    }

    pub fn optional(&mut self, name: &str) -> Option<Tensor<'a>> {
        self.tensors.remove(name)
    }

    /// An array's values, if it is there.
    pub fn optional_list<E: Element>(&mut self, name: &str) -> io::Result<Option<Vec<E>>> {
        let wrong = || damaged(format!("its {name} must be a list of {:?}", E::KIND));
        self.optional(name).map(|tensor| tensor.to_list().ok_or_else(wrong)).transpose()
    }

    pub fn list<E: Element>(&mut self, name: &str) -> io::Result<Vec<E>> {
        self.optional_list(name)?.ok_or_else(|| damaged(format!("it has no {name}")))
    }

    /// Refuses an array that nothing has read, since the model would not be whole without it.
    pub fn finish(self) -> io::Result<()> {
        let unknown = |name| Err(damaged(format!("it has an unknown array, {name:?}")));
        self.tensors.into_keys().next().map_or(Ok(()), unknown)
    }

    /// Writes a file that says it needs this version of the format.
    pub fn write(mut self, version: u64, out: &mut dyn Write) -> io::Result<()> {
        self.put_text("format", FORMAT);
        self.put_text("version", version);
        // The widest first, so that each is aligned for a reader that maps the file.
        let mut tensors: Vec<_> = self.tensors.iter().collect();
        tensors.sort_by_key(|(_, tensor)| std::cmp::Reverse(tensor.kind.bytes()));
        let (mut header, mut start) = (Map::from_iter([(TEXTS.into(), json!(self.texts))]), 0);
        let entries = tensors.iter().map(|(name, tensor)| (name.as_str(), *tensor));
        for (name, tensor) in entries.chain([(CHECKSUM, &Tensor::list(vec![0_u32].into()))]) {
            header.insert(name.into(), tensor.entry(&mut start));
        }
        let mut header = Value::Object(header).to_string().into_bytes();
        header.resize(header.len().next_multiple_of(8), b' ');
        if header.len() as u64 > LONGEST_HEADER {
            return Err(io::Error::other("its names and parameters take over 100 MB"));
        }

        let mut sum = crc32fast::Hasher::new();
        let mut emit = |bytes: &[u8]| {
            bytes.chunks(PIECE).try_for_each(|piece| {
                stop::check();
                sum.update(piece);
                out.write_all(piece)
            })
        };
        emit(&(header.len() as u64).to_le_bytes())?;
        emit(&header)?;
        tensors.iter().try_for_each(|(_, tensor)| tensor.emit(&mut emit))?;
        out.write_all(&sum.finalize().to_le_bytes())
    }

    pub fn read(input: &mut dyn Read) -> io::Result<Self> {
        // Memory grows as the bytes arrive, so nothing is allocated on the header's word.
        let mut next = |count: u64| {
            let mut bytes = Vec::new();
            let (mut input, mut growth) = (Read::take(&mut *input, count), Growth::default());
            while input.by_ref().take(PIECE as u64).read_to_end(&mut bytes)? == PIECE {
                stop::check();
                growth.check(bytes.len()).map_err(io::Error::other)?;
            }
            Ok(bytes)
        };
        let foreign = || io::Error::new(ErrorKind::InvalidData, "this is not a Spanwood model");
        let start = next(8)?;
        let length = start[..].try_into().map(u64::from_le_bytes).map_err(|_| foreign())?;
        let header = next(if length > LONGEST_HEADER { 0 } else { length })?;
        if !header.starts_with(b"{") {
            return Err(foreign());
        }
        require(header.len() as u64 == length, "it is cut short")?;
        let mut entries: Map<String, Value> =
            serde_json::from_slice(&header).map_err(|_| damaged("its header is not JSON"))?;
        let texts = entries.remove(TEXTS).and_then(|texts| serde_json::from_value(texts).ok());
        let mut archive = Self { texts: texts.unwrap_or_default(), ..Self::default() };
        let mut entries: Vec<_> = entries.into_iter().collect();
        entries.sort_by_key(|(_, entry)| offsets(entry));
        let has = |name: &str| entries.iter().any(|(other, _)| other == name);
        let says_so = archive.texts.get("format").is_some_and(|format| format == FORMAT);
        if (says_so || has(CHECKSUM) && (has("labels") || has("coordinates")))
            && is_rearranged(&entries)
        {
            let reason = "another tool has rewritten this model, so its checksum cannot be checked; \
                          use the file that Spanwood saved";
            return Err(io::Error::new(ErrorKind::InvalidData, reason));
        }
        if !says_so {
            return Err(foreign());
        }
        let version = archive.text::<std::num::NonZeroU64>("version")?.get();
        if version > VERSION {
            let reason = format!(
                "the model has version {version} of the format, but this release reads up to \
                 {VERSION}; upgrade Spanwood"
            );
            return Err(io::Error::new(ErrorKind::InvalidData, reason));
        }

        let (mut sum, mut at, mut is_intact) = (crc32fast::Hasher::new(), 0, false);
        sum.update(&start);
        sum.update(&header);
        for (name, entry) in entries {
            let tensor = Tensor::read(&entry, &mut at, &mut next)?;
            is_intact = name == CHECKSUM && tensor.to_list() == Some(vec![sum.clone().finalize()]);
            tensor.emit(&mut |bytes| {
                sum.update(bytes);
                Ok(())
            })?;
            archive.tensors.insert(name, tensor);
        }
        archive.tensors.remove(CHECKSUM);
        require(is_intact, "its checksum does not match")?;
        require(next(1)?.is_empty(), "there are bytes after its end").map(|()| archive)
    }
}

/// Where an array's bytes start and end.
fn offsets(entry: &Value) -> [Option<u64>; 2] {
    [0, 1].map(|end| entry["data_offsets"][end].as_u64())
}

/// Whether the arrays, in the order of their bytes, lie end to end and yet do not finish with the
/// checksum. The safetensors package sorts them in its own way, and no damage does that.
fn is_rearranged(entries: &[(String, Value)]) -> bool {
    let abut = entries.array_windows().all(|[(_, a), (_, b)]| offsets(a)[1] == offsets(b)[0]);
    match entries.iter().position(|(name, _)| name == CHECKSUM) {
        Some(at) => abut && at + 1 < entries.len(),
        // It may be only the name that is damaged.
        None => abut && entries.last().is_some_and(|(_, last)| last["shape"] != json!([1])),
    }
}
