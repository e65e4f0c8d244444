//! A Parquet or Arrow IPC file, or a folder of them, as one sequence of record batches.

use std::cell::OnceCell;
use std::fmt::Display;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{ArrayRef, RecordBatchIterator, RecordBatchReader, StringArray};
use arrow_cast::cast;
use arrow_schema::{DataType, Field, Schema};
use bytes::Bytes;
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReader,
};
use parquet::arrow::{ProjectionMask, parquet_to_arrow_field_levels};
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::reader::ChunkReader;
use percent_encoding::percent_decode_str;
use spanwood_core::Growth;
use walkdir::{DirEntry, WalkDir};

use super::bounds::{self, CODEC, Checked};
use super::pages::CheckedFile;
use super::{ipc, leaf};
use crate::contained::contained;
use crate::error::{Error, Place, Result};
use crate::input::Input;
use crate::table::numeric::check_size;

/// The first bytes of Parquet, of an Arrow file (Feather) and of an Arrow stream.
const MAGIC: [&[u8]; 3] = [b"PAR1", ipc::MAGIC, ipc::CONTINUATION];

const EXTENSIONS: [&str; 6] = ["parquet", "parq", "pq", "arrow", "feather", "ipc"];

const HIVE_NULL: &str = "__HIVE_DEFAULT_PARTITION__";

/// The bytes of a batch: few enough to stay in cache until they are copied.
const BATCH: usize = 1 << 20;

pub struct Dataset {
    /// The columns of the parts, and then any that their folders are named for.
    pub schema: Schema,
    pub file: Place,
    parts: Vec<Part>,
}

struct Part {
    path: PathBuf,
    file: Place,
    /// The content, if it came through a pipe or was compressed.
    bytes: Option<Bytes>,
    start: Vec<u8>,
    /// Its value in each column that a folder is named for.
    partition: Vec<Option<String>>,
    /// Known from Parquet's footer, or once it has been read through.
    rows: OnceCell<usize>,
}

pub fn recognises(input: &Input) -> bool {
    MAGIC.iter().any(|magic| input.start.starts_with(magic))
}

/// The parts in a folder and below it, in natural order: `part.2` comes before `part.10`.
pub fn parts(folder: &Path) -> Result<Vec<PathBuf>> {
    let natural = |entry: &DirEntry| {
        let name = entry.file_name().as_encoded_bytes();
        Vec::from_iter(name.chunk_by(|a, b| a.is_ascii_digit() && b.is_ascii_digit()).map(|run| {
            (if run[0].is_ascii_digit() { b'0' } else { run[0] }, run.len(), run.to_vec())
        }))
    };
    // Hugging Face keeps changed copies of the rows beside them.
    let is_shown = |path: &Path| {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        path == folder || !name.starts_with(['.', '_']) && !name.starts_with("cache-")
    };
    let (file, mut found) = (Place::file(folder.display()), Vec::new());
    let walk = WalkDir::new(folder).follow_links(true).sort_by_key(natural).into_iter();
    for entry in walk.filter_entry(|entry| is_shown(entry.path())) {
        // A broken link matters only if it is named as a part.
        let broken = |e: walkdir::Error| e.path().filter(|p| !p.exists()).map(Into::into).ok_or(e);
        let path = entry.map(DirEntry::into_path).or_else(broken).map_err(|e| file.error(e))?;
        let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
        if path.join("_delta_log").exists() {
            return Err(
                file.error("a Delta table keeps its deleted rows too; export it as Parquet")
            );
        } else if EXTENSIONS.iter().any(|e| extension == *e) && is_shown(&path) && !path.is_dir() {
            found.push(path);
        }
    }
    Ok(found)
}

/// The memory that arrays take.
pub fn bytes(arrays: &[ArrayRef]) -> usize {
    arrays.iter().filter_map(|array| array.to_data().get_slice_memory_size().ok()).sum()
}

/// Runs a library's decoder, which may panic on a damaged file.
pub fn guarded<T>(file: &Place, decode: impl FnOnce() -> Result<T>) -> Result<T> {
    contained(decode).unwrap_or_else(|| Err(file.error("it is damaged")))
}

pub fn damaged(place: &Place, cause: impl Display) -> Error {
    match cause.to_string().trim_start_matches("External error: ") {
        cause if let Some(at) = cause.find("out of memory: ") => place.error(&cause[at..]),
        cause if cause.contains("memory") || cause.contains("Memory") => {
            place.error(format!("out of memory ({cause})"))
        }
        cause => place.error(format!("it is cut short, damaged or not supported ({cause})")),
    }
}

impl Dataset {
    pub fn of_file(mut input: Input, path: &Path) -> Result<Self> {
        let bytes = input.size.is_none().then(|| input.bytes()).transpose()?;
        let Input { file, start, .. } = input;
        let part = Part {
            path: path.to_owned(),
            file: file.clone(),
            bytes,
            start,
            partition: Vec::new(),
            rows: OnceCell::new(),
        };
        let schema = guarded(&file, || part.open(None))?.schema();
        Ok(Self { schema: (*schema).clone(), file, parts: vec![part] })
    }

    /// A subfolder that is named `key=value`, as Hive and Spark name it, adds a column of text.
    pub fn of_folder(folder: &Path) -> Result<Self> {
        let (file, mut parts) = (Place::file(folder.display()), Vec::<Part>::new());
        let (mut fields, mut metadata) = (Vec::<Field>::new(), None);
        for path in self::parts(folder)? {
            let Self { schema, parts: mut one, file } = Self::of_file(Input::open(&path)?, &path)?;
            let mut own: Vec<Field> = schema.fields.iter().map(|field| (**field).clone()).collect();
            let folders =
                path.strip_prefix(folder).ok().and_then(Path::parent).into_iter().flatten();
            for (key, value) in folders.filter_map(|name| name.to_str()?.split_once('=')) {
                let [key, value] = [key, value].map(|t| percent_decode_str(t).decode_utf8_lossy());
                if schema.column_with_name(&key).is_none() {
                    own.push(Field::new(key, DataType::Utf8, true));
                    one[0].partition.push((value != HIVE_NULL).then(|| value.into()));
                }
            }
            match parts.first() {
                None => (fields, metadata) = (own, Some(schema.metadata)),
                Some(first) if !own.iter().map(Field::name).eq(fields.iter().map(Field::name)) => {
                    return Err(file.error(format!("its columns are not those of {}", first.file)));
                }
                Some(first) => {
                    let cause = |e| format!("its types are not those of {} ({e})", first.file);
                    for (field, own) in fields.iter_mut().zip(&own) {
                        field.try_merge(own).map_err(|e| file.error(cause(e)))?;
                    }
                }
            }
            parts.append(&mut one);
        }
        let metadata =
            metadata.ok_or_else(|| file.error("this folder holds no .parquet or .arrow files"))?;
        Ok(Self { schema: Schema::new_with_metadata(fields, metadata), file, parts })
    }

    /// Visits the columns at `paths`, a batch at a time, with the number of its first row. The
    /// visitor returns the bytes that it holds, or nothing to stop. Returns the number of rows.
    pub fn scan(
        &self,
        paths: &[&[usize]],
        mut visit: impl FnMut(usize, Vec<ArrayRef>) -> Result<Option<usize>>,
    ) -> Result<usize> {
        let (mut rows, mut growth) = (0, Growth::default());
        for part in &self.parts {
            if let Some(known) = part.rows.get().filter(|_| paths.is_empty()) {
                rows += known;
                continue;
            }
            let (first, stored) = (rows, self.schema.fields.len() - part.partition.len());
            let mut roots: Vec<usize> =
                paths.iter().map(|path| path[0]).filter(|&at| at < stored).collect();
            roots.sort_unstable();
            roots.dedup();
            for batch in part.open(Some(&roots))? {
                let batch = batch.map_err(|cause| damaged(&part.file, cause))?;
                check_size([rows + batch.num_rows(), 0], &self.file)?;
                let views = batch.columns().iter().filter_map(|array| array.as_string_view_opt());
                let strings = views.map(|views| views.total_buffer_bytes_used()).sum();
                self.file.reserve(strings, "its next rows")?;
                let column = |path: &&[usize]| {
                    let root = match roots.binary_search(&path[0]) {
                        Ok(at) => cast(batch.column(at), self.schema.field(path[0]).data_type())
                            .map_err(|cause| damaged(&part.file, cause))?,
                        Err(_) => {
                            let value = part.partition[path[0] - stored].as_deref();
                            Arc::new(StringArray::from(vec![value; batch.num_rows()]))
                        }
                    };
                    Ok(path[1..].iter().fold(root, |array, &at| leaf::child(&array, at)))
                };
                let arrays = paths.iter().map(column).collect::<Result<Vec<_>>>()?;
                // Nulls may take no bytes until they are converted.
                let needed = 2 * bytes(&arrays) + 16 * batch.num_rows();
                self.file.reserve(needed, "its next rows")?;
                let Some(held) = visit(rows, arrays)? else { return Ok(rows) };
                self.file.check_growth(&mut growth, held)?;
                rows += batch.num_rows();
            }
            if *part.rows.get_or_init(|| rows - first) != rows - first {
                return Err(damaged(&part.file, "the footer counts other rows than there are"));
            }
        }
        Ok(rows)
    }
}

impl Part {
    /// The batches of some columns, or of all.
    fn open(&self, columns: Option<&[usize]>) -> Result<Box<dyn RecordBatchReader>> {
        self.file.reserve(CODEC, "decoding it")?;
        let file = || File::open(&self.path).map_err(|cause| self.file.error(cause));
        let has_footer = self.start.starts_with(ipc::MAGIC);
        let reader = match (self.bytes.clone(), self.start.starts_with(MAGIC[0])) {
            (Some(bytes), true) => self.parquet(bytes, columns),
            (None, true) => self.parquet(file()?, columns),
            (Some(bytes), false) => ipc::open(bytes, has_footer, columns),
            (None, false) => ipc::open(file()?, has_footer, columns),
        };
        reader.map_err(|cause| match cause.downcast() {
            Ok(error) => *error,
            Err(cause) => damaged(&self.file, cause),
        })
    }

    fn parquet(
        &self,
        content: impl ChunkReader + 'static,
        columns: Option<&[usize]>,
    ) -> Checked<Box<dyn RecordBatchReader>> {
        bounds::footer(&content, MAGIC[0])?;
        // The Arrow schema that R's nanoparquet stores is not valid. Parquet's own is enough.
        let without_arrow = ArrowReaderOptions::new().with_skip_arrow_metadata(true);
        let footer = ArrowReaderMetadata::load(&content, Default::default())
            .or_else(|_| ArrowReaderMetadata::load(&content, without_arrow))?;
        let (groups, leaves) = (footer.metadata().row_groups(), footer.parquet_schema());
        let mask = columns
            .map_or_else(ProjectionMask::all, |at| ProjectionMask::roots(leaves, at.to_vec()));
        let promised = groups.iter().map(|group| group.num_rows() as usize);
        let promised = *self.rows.get_or_init(|| promised.fold(0, usize::saturating_add));
        check_size([promised, 0], &self.file)?;
        let (mut row_bytes, mut page_bytes) = (128, 0);
        for group in groups.iter().filter(|_| columns.is_some()) {
            let chunks =
                group.columns().iter().enumerate().filter(|&(at, _)| mask.leaf_included(at));
            let sizes = chunks.clone().map(|(_, chunk)| chunk.uncompressed_size() as usize);
            // A page of each column is held. One may be as large as its whole chunk.
            let pages: usize = sizes.clone().map(|size| size.min(2 * BATCH)).sum();
            page_bytes = page_bytes.max(pages.saturating_add(sizes.max().unwrap_or(0)));
            let decoded = chunks.map(|(_, chunk)| decoded_size(chunk));
            let decoded = decoded.fold(0, usize::saturating_add);
            row_bytes = row_bytes.max(decoded / group.num_rows().max(1) as usize);
        }
        let rows = (BATCH / row_bytes).max(256).min(promised.max(1));
        let needed = page_bytes.saturating_add(row_bytes.saturating_mul(2 * rows));
        self.file.reserve(needed, "its pages, unless its footer is damaged,")?;
        // As views, the strings of a dictionary are not repeated until there is known to be room.
        let fields =
            footer.schema().fields.iter().map(|field| match field.data_type().is_string() {
                true => (**field).clone().with_data_type(DataType::Utf8View),
                false => (**field).clone(),
            });
        let levels = parquet_to_arrow_field_levels(leaves, mask, Some(&fields.collect()))?;
        let file = CheckedFile(Arc::new(content), footer.metadata().clone());
        let batches =
            ParquetRecordBatchReader::try_new_with_row_groups(&levels, &file, rows, None)?;
        // Only the footer's schema has the file's metadata.
        Ok(Box::new(RecordBatchIterator::new(batches, footer.schema().clone())))
    }
}

/// About the memory that a column chunk takes as an array.
fn decoded_size(chunk: &ColumnChunkMetaData) -> usize {
    let values =
        chunk.num_values().saturating_mul(chunk.column_descr().type_length().max(8).into());
    let strings = chunk.unencoded_byte_array_data_bytes().unwrap_or(0);
    chunk.uncompressed_size().max(values).max(strings) as usize
}
