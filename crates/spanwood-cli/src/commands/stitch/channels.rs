//! The channels of the tiles: in files of their own, in the planes of one file, or both.

use spanwood_io::{Metadata, TileFiles};

use crate::{Result, terminal};

pub struct Channel {
    /// What the metadata calls it, or else the file's name. It may be empty.
    pub name: String,
    /// What `{channel}` stands for in the files' names.
    label: String,
    file: usize,
    plane: usize,
}

impl Channel {
    /// This channel, among the files of a well.
    pub fn tiles(&self, files: &[TileFiles]) -> TileFiles {
        files[self.file].plane(self.plane)
    }
}

pub struct Channels {
    pub all: Vec<Channel>,
    /// In micrometres.
    pub pixel_size: Option<[f64; 2]>,
}

impl Channels {
    /// Reads the metadata of a file with each label.
    pub fn find(labels: &[String], wells: &[&Vec<TileFiles>]) -> Result<Self> {
        let (mut all, mut pixel_size) = (Vec::new(), None);
        for (file, label) in labels.iter().enumerate() {
            // A damaged file fails only its own well, later on.
            let firsts = wells.iter().filter_map(|well| well[file].paths().flatten().next());
            let mut reads =
                firsts.map(|path| Metadata::read(&path).map(|metadata| (path, metadata)));
            let first = reads.next().ok_or("none of the tiles of the layout is there")?;
            let (path, metadata) =
                first.or_else(|error| reads.find_map(|read| read.ok()).ok_or(error))?;
            let (planes, used) = (metadata.planes, metadata.channels.len());
            if planes > used {
                terminal::warn(&[format!(
                    "{} holds {planes} planes, of which only the first {} stitched; project a \
                     stack first to use all of it",
                    path.display(),
                    if used == 1 { "is" } else { "of each channel is" }
                )]);
            }
            pixel_size = pixel_size.or(metadata.pixel_size);
            for (plane, name) in metadata.channels {
                let name = name.unwrap_or_default();
                all.push(Channel { name, label: label.clone(), file, plane });
            }
        }
        let names: Vec<String> = all.iter().map(|channel| channel.name.clone()).collect();
        let has_planes = all.len() > labels.len();
        for channel in &mut all {
            if channel.name.is_empty()
                || names.iter().filter(|name| **name == channel.name).count() > 1
            {
                let number =
                    if has_planes { (channel.plane + 1).to_string() } else { String::new() };
                channel.name = format!("{} {number}", channel.label).trim().to_owned();
            }
        }
        Ok(Self { all, pixel_size })
    }

    /// The channel of that name, label or number, or the first.
    pub fn choose(&self, wanted: Option<&str>) -> Result<&Channel> {
        let Some(wanted) = wanted else { return Ok(&self.all[0]) };
        let is_named = |channel: &&Channel| {
            [&channel.name, &channel.label].iter().any(|name| name.eq_ignore_ascii_case(wanted))
        };
        let numbered = || self.all.get(wanted.parse::<usize>().ok()?.checked_sub(1)?);
        Ok(self.all.iter().find(is_named).or_else(numbered).ok_or_else(|| match self.list() {
            list if list.is_empty() => {
                format!("there is no channel {wanted:?}: the tiles have one, with no name")
            }
            list => format!("there is no channel {wanted:?}, only {list}"),
        })?)
    }

    pub fn list(&self) -> String {
        self.all.iter().map(|channel| channel.name.as_str()).collect::<Vec<_>>().join(", ")
    }
}
