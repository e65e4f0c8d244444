//! Records in JSON, one on each line: the objects of JSON Lines, or arrays of strings, into which
//! rows that are not text are put.

use std::collections::BTreeMap;
use std::io::Cursor;
use std::ops::Range;

use hashbrown::{HashMap, HashSet};
use serde_json::value::RawValue;
use spanwood_core::Growth;

use super::foreign;
use super::stream::Text;
use crate::error::{Place, Result};
use crate::table::numeric::check_size;

/// Objects are split into columns down to this depth.
const DEPTH: usize = 4;

/// The columns of such records.
#[derive(Default)]
pub struct Json {
    /// Absent if the rows may start with a title and a header, as those of a sheet do.
    pub names: Option<Vec<String>>,
    pub width: usize,
    /// The column of each key, if the records are objects.
    pub keys: HashMap<String, usize>,
}

impl Json {
    /// The keys in the head, if that is JSON Lines. A key of an inner object is `outer.inner`.
    pub fn of_objects(head: &[u8], file: &Place) -> Result<Option<Self>> {
        // Below a remark it is still JSON Lines, and must not be split at its commas.
        let mut lines = head.split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii);
        let first =
            lines.find(|line| !matches!(line, [] | [b'#' | b'/' | b'`', ..])).unwrap_or_default();
        let has_key =
            first.strip_prefix(b"{").is_some_and(|rest| rest.trim_ascii().starts_with(b"\""));
        if !has_key || first.contains(&b'\t') && !first.ends_with(b"}") {
            return Ok(None);
        }
        file.reserve(8 * head.len(), "its first lines")?;
        let (mut names, mut has_value) = (Vec::new(), HashMap::<String, bool>::new());
        for (number, line) in (1..)
            .zip(head.split(|&byte| byte == b'\n'))
            .filter(|(_, line)| !line.trim_ascii().is_empty())
        {
            for (key, range) in
                entries(&mut line.to_vec()).map_err(|cause| file.line(number).error(cause))?
            {
                names.extend(Some(key.clone()).filter(|key| !has_value.contains_key(key)));
                *has_value.entry(key).or_default() |= line[range] != *b"null";
            }
        }
        // pandas, unless told otherwise, writes one object that holds an object for each column.
        if !head.trim_ascii().contains(&b'\n') && names.iter().all(|name| name.contains('.')) {
            return foreign::refuse(foreign::JSON, file);
        }
        check_size([0, names.len()], file)?;
        // Where an inner object is null, its own key is no column.
        let outer: HashSet<String> =
            names.iter().filter_map(|name| Some(name.rsplit_once('.')?.0.to_owned())).collect();
        names.retain(|name| has_value[name] || !outer.contains(name));
        let keys = names.iter().cloned().zip(0..).collect();
        Ok(Some(Self { width: names.len(), names: Some(names), keys }))
    }

    /// Where each column's value lies in a line, and any key that is no column.
    pub fn split(&self, line: &mut [u8]) -> Result<(Vec<Range<usize>>, Option<String>), String> {
        let (mut values, mut stray) = (vec![0..0; self.width], None);
        if self.keys.is_empty() {
            let all: Vec<&RawValue> =
                serde_json::from_slice(line).map_err(|cause| cause.to_string())?;
            values.iter_mut().zip(all).for_each(|(range, value)| *range = place(line, value));
            return Ok((values, None));
        }
        for (key, range) in entries(line)? {
            match self.keys.get(&key) {
                _ if line[range.clone()] == *b"null" => {}
                Some(&at) => values[at] = range,
                None => stray = stray.or(Some(key)),
            }
        }
        Ok((values, stray))
    }
}

/// The keys of a line's object in order, and where each value lies.
fn entries(line: &mut [u8]) -> Result<Vec<(String, Range<usize>)>, String> {
    fn add(
        line: &[u8],
        object: &[u8],
        prefix: &str,
        depth: usize,
        all: &mut Vec<(String, Range<usize>)>,
    ) -> serde_json::Result<()> {
        for (key, value) in serde_json::from_slice::<BTreeMap<String, &RawValue>>(object)? {
            let key = if prefix.is_empty() { key } else { format!("{prefix}.{key}") };
            match value.get().starts_with('{') && depth < DEPTH {
                true => add(line, value.get().as_bytes(), &key, depth + 1, all)?,
                false => all.push((key, place(line, value))),
            }
        }
        Ok(())
    }
    let mut all = Vec::new();
    if add(line, line, "", 0, &mut all).is_err() {
        respell_non_finite(line);
        add(line, line, "", 0, &mut all).map_err(|cause| {
            let cause = cause.to_string().replace("line 1 column", "character");
            format!("this line is not a JSON object: {cause}")
        })?;
    }
    all.sort_unstable_by_key(|(_, range)| range.start);
    Ok(all)
}

fn place(line: &[u8], value: &RawValue) -> Range<usize> {
    let start = value.get().as_ptr().addr() - line.as_ptr().addr();
    start..start + value.get().len()
}

/// Python writes `NaN` and `Infinity`, which JSON lacks. They become an empty string and a number
/// too large for a float.
fn respell_non_finite(line: &mut [u8]) {
    let (mut at, mut in_string) = (0, false);
    while at < line.len() {
        for (word, json) in [("NaN", "\"\" "), ("Infinity", "1e999   ")] {
            if !in_string && line[at..].starts_with(word.as_bytes()) {
                line[at..][..word.len()].copy_from_slice(json.as_bytes());
            }
        }
        in_string ^= line[at] == b'"';
        at += 1 + usize::from(line[at] == b'\\');
    }
}

/// Rows on their way to being read as text, each on the line that has its number.
#[derive(Default)]
pub struct Rows {
    text: Vec<u8>,
    pub count: usize,
    width: usize,
    growth: Growth,
}

impl Rows {
    pub fn push(&mut self, cells: &[impl AsRef<str>], file: &Place) -> Result<()> {
        let cells: Vec<&str> = cells.iter().map(AsRef::as_ref).collect();
        let held = self.text.len() + cells.iter().map(|cell| cell.len() + 3).sum::<usize>();
        file.check_growth(&mut self.growth, held)?;
        (self.count, self.width) = (self.count + 1, self.width.max(cells.len()));
        // Empty rows above the first cell are blank lines, and not rows of missing values.
        if self.width > 0 {
            serde_json::to_writer(&mut self.text, &cells).map_err(|cause| file.error(cause))?;
        }
        self.text.push(b'\n');
        Ok(())
    }

    pub fn into_text(self, names: Option<Vec<String>>, file: &Place) -> Result<Text> {
        let mut text = Text::open(Box::new(Cursor::new(self.text)), file, |_| false)?;
        file.reserve(128 * self.count.min(1000) * self.width, "its first rows")?;
        text.syntax.json = Some(Json { names, width: self.width, ..Json::default() });
        Ok(text)
    }
}
