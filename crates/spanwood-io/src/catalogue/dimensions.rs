//! The times, channels and depths of a plate. Each may run across files, within them, or both.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use super::natural;
use super::tiles::Tile;
use crate::image::contents::{ChannelInfo, Index, Writer};
use crate::pattern::Field;
use crate::tile_files::{TileFile, TileFiles};

/// For each place of a mosaic, a tile or what to call the hole.
pub type Filled<'a> = Vec<Result<&'a Tile, String>>;

/// One channel of a plate.
#[derive(Clone, Debug, Default)]
pub struct Channel {
    /// What the metadata calls it, or else the files' names. It is empty only if there is no other.
    pub name: String,
    /// What `{channel}` stands for in the files' names.
    pub label: String,
    /// The red, green and blue that it is shown in.
    pub colour: Option<[u8; 3]>,
}

/// The planes that every tile has, and their calibration.
#[derive(Clone, Debug)]
pub struct Dimensions {
    /// The number of time points.
    pub times: usize,
    /// There is at least one.
    pub channels: Vec<Channel>,
    /// The number of depths.
    pub depths: usize,
    /// The width and height of a pixel, in micrometres.
    pub pixel_size: Option<[f64; 2]>,
    /// The micrometres between depths.
    pub depth_step: Option<f64>,
    /// The seconds between time points.
    pub time_step: Option<f64>,
}

/// One plane, of which nothing is known.
impl Default for Dimensions {
    fn default() -> Self {
        let channels = vec![Channel::default()];
        Self { times: 1, channels, depths: 1, pixel_size: None, depth_step: None, time_step: None }
    }
}

impl Dimensions {
    /// The number of planes.
    pub fn planes(&self) -> usize {
        self.times * self.channels.len() * self.depths
    }

    /// The number of the plane at a time, channel and depth. Depths run fastest, and times slowest.
    pub fn plane(&self, [time, channel, depth]: [usize; 3]) -> usize {
        (time * self.channels.len() + channel) * self.depths + depth
    }

    /// The time, channel and depth of every plane, in that order.
    pub fn indices(&self) -> impl Iterator<Item = [usize; 3]> + use<> {
        let (channels, depths) = (self.channels.len(), self.depths);
        (0..self.planes())
            .map(move |at| [at / depths / channels, at / depths % channels, at % depths])
    }

    /// A warning for each channel that has no tile at all at some depth or time of a well.
    pub(super) fn blank_planes<'a>(
        &self,
        wells: impl Iterator<Item = &'a Vec<TileFiles>>,
    ) -> Vec<String> {
        let mut firsts = BTreeMap::new();
        for (index @ [_, channel, _], plane) in wells.flat_map(|planes| self.indices().zip(planes))
        {
            if plane.files.iter().all(Result::is_err) && self.planes() > 1 {
                firsts.entry(channel).or_insert(index);
            }
        }
        let warning = |[time, channel, depth]: Index| {
            let channel = match self.channels[channel].name.as_str() {
                "" => "the scan".to_owned(),
                name => format!("channel {name}"),
            };
            let (depth, time) = (depth + 1, time + 1);
            format!(
                "{channel} lacks some planes, which are left blank; the first is depth {depth} at time {time}"
            )
        };
        firsts.into_values().map(warning).collect()
    }
}

/// Refuses far more places in all the planes than there are tiles to fill them.
pub fn check_density(planes: usize, places: usize, tiles: usize) -> Result<(), String> {
    match planes > 1 && planes.saturating_mul(places) > tiles.saturating_mul(16).max(1 << 16) {
        true => Err(format!(
            "the tiles would be spread over {planes} planes of {places} places, nearly all empty; \
             check what the pattern takes as {{channel}}, {{z}} and {{t}}"
        )),
        false => Ok(()),
    }
}

/// A step along an axis: what the file's name says, and then the index within the file.
type Key = [usize; 2];

/// The steps that occur along each axis, in order.
pub struct Keys<'a> {
    labels: Vec<&'a str>,
    /// Whether some tile has several planes along an axis. If none has, an index within a file
    /// only says which plane of a larger image that file was.
    is_inner: [bool; 3],
    axes: [Vec<Key>; 3],
}

fn tiles<'a, 'b>(wells: &'b [&[Filled<'a>]]) -> impl Iterator<Item = &'a Tile> + 'b {
    wells.iter().copied().flatten().flatten().flatten().copied()
}

impl<'a> Keys<'a> {
    pub fn new(wells: &[&[Filled<'a>]]) -> Result<Self, String> {
        let varies = |tile: &Tile, axis: usize| {
            tile.planes.iter().any(|plane| plane.0[axis] != tile.planes[0].0[axis])
        };
        let mut keys = Self {
            labels: natural::distinct(tiles(wells).map(Tile::label)),
            is_inner: [0, 1, 2].map(|axis| tiles(wells).any(|tile| varies(tile, axis))),
            axes: Default::default(),
        };
        let mut axes: [BTreeSet<Key>; 3] = Default::default();
        for tile in tiles(wells) {
            for (index, _) in &tile.planes {
                axes.iter_mut()
                    .zip(keys.of(tile, *index))
                    .for_each(|(axis, key)| _ = axis.insert(key));
            }
        }
        keys.axes = axes
            .map(|axis| if axis.is_empty() { vec![[0; 2]] } else { axis.into_iter().collect() });
        let places = wells.iter().map(|groups| groups[0].len()).sum();
        check_density(keys.count(), places, tiles(wells).map(|tile| tile.planes.len()).sum())?;
        Ok(keys)
    }

    fn count(&self) -> usize {
        self.axes.iter().map(Vec::len).fold(1, usize::saturating_mul)
    }

    fn of(&self, tile: &Tile, index: Index) -> [Key; 3] {
        let label = self.labels.iter().position(|label| *label == tile.label());
        let outer = [tile.fields.number(Field::Time), label, tile.fields.number(Field::Depth)];
        [0, 1, 2].map(|axis| {
            [outer[axis].unwrap_or(0), if self.is_inner[axis] { index[axis] } else { 0 }]
        })
    }

    /// The time, channel and depth in the plate of one of a tile's planes.
    fn index(&self, tile: &Tile, index: Index) -> Index {
        let keys = self.of(tile, index);
        [0, 1, 2].map(|axis| self.axes[axis].partition_point(|key| *key < keys[axis]))
    }

    /// The tiles of each plane of a well.
    pub fn planes(&self, groups: &[Filled], folder: &Path) -> Result<Vec<TileFiles>, String> {
        let hole = |place: usize| {
            let hole = groups.iter().find_map(|group| group[place].clone().err());
            let tile = groups.iter().find_map(|group| group[place].as_ref().ok());
            Err(hole.or(tile.map(|tile| format!("a plane of {}", tile.name))).unwrap_or_default())
        };
        let holes: Vec<Result<TileFile, String>> = (0..groups[0].len()).map(hole).collect();
        let mut planes = vec![TileFiles { folder: folder.to_owned(), files: holes }; self.count()];
        for (place, tile) in groups.iter().flat_map(|group| group.iter().enumerate()) {
            let Ok(tile) = tile else { continue };
            for (index, file) in &tile.planes {
                let [time, channel, depth] = self.index(tile, *index);
                let plane = (time * self.axes[1].len() + channel) * self.axes[2].len() + depth;
                if std::mem::replace(&mut planes[plane].files[place], Ok(file.clone())).is_ok() {
                    return Err(format!(
                        "the metadata of {} gives two planes one time, channel and depth",
                        tile.name
                    ));
                }
            }
        }
        Ok(planes)
    }

    pub fn dimensions(&self, wells: &[&[Filled<'a>]]) -> Dimensions {
        Dimensions {
            times: self.axes[0].len(),
            channels: self.channels(wells),
            depths: self.axes[2].len(),
            pixel_size: tiles(wells).find_map(|tile| tile.series.pixel_size),
            depth_step: tiles(wells)
                .find_map(|tile| tile.series.depth_step)
                .or_else(|| self.focus_step(wells.first()?)),
            time_step: tiles(wells).find_map(|tile| tile.series.time_step),
        }
    }

    /// The step between depths that are files of their own, by the focus that each records.
    fn focus_step(&self, groups: &[Filled]) -> Option<f64> {
        let firsts = groups.iter().filter_map(|group| group[0].as_ref().ok());
        let foci: Vec<(Index, f64)> = firsts
            .filter_map(|tile| Some((self.index(tile, tile.planes.first()?.0), tile.series.focus?)))
            .collect();
        let mut stacks = foci.chunk_by(|a, b| a.0[..2] == b.0[..2]);
        let [first, .., last] = stacks.find(|stack| stack.len() > 1)? else { return None };
        let step = (last.1 - first.1).abs() / first.0[2].abs_diff(last.0[2]) as f64;
        Some((step * 1e4).round() / 1e4).filter(|step| step.is_normal())
    }

    fn channels(&self, wells: &[&[Filled<'a>]]) -> Vec<Channel> {
        let keys = &self.axes[1];
        let mut infos: Vec<Option<&ChannelInfo>> = vec![None; keys.len()];
        for tile in tiles(wells) {
            for (index, _) in &tile.planes {
                let info = &mut infos[self.index(tile, *index)[1]];
                *info = info.or(tile.series.channels.get(&index[1]));
            }
        }
        let name = |at: usize| infos[at].and_then(|info| info.name.as_deref());
        // MetaXpress names a channel for its filters, which two channels may share.
        let is_worth_keeping = tiles(wells).any(|tile| tile.writer == Writer::MetaMorph);
        let channel = |(at, &[label, _]): (usize, &Key)| {
            let number = keys[..=at].iter().filter(|key| key[0] == label).count();
            let number = if keys.len() > self.labels.len().max(1) {
                number.to_string()
            } else {
                String::new()
            };
            let label = self.labels.get(label).copied().unwrap_or_default().to_owned();
            let name = match name(at) {
                Some(own)
                    if (0..keys.len()).all(|other| other == at || name(other) != Some(own)) =>
                {
                    own.to_owned()
                }
                Some(shared) if is_worth_keeping => format!("{shared} {label} {number}"),
                _ => format!("{label} {number}"),
            };
            Channel {
                name: name.trim().to_owned(),
                label,
                colour: infos[at].and_then(|info| info.colour),
            }
        };
        keys.iter().enumerate().map(channel).collect()
    }
}
