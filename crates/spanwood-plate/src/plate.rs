//! Every plane of every well, and the choice of one.

use spanwood::stitch::{Projected, Projection, Tiles};
use spanwood_io::Dimensions;

use crate::Result;

/// Wells that have the same times, channels and depths. A single mosaic is a plate of one well.
pub struct Plate<'a> {
    /// What every well has planes of.
    pub dimensions: &'a Dimensions,
    /// The wells.
    pub wells: Vec<Well<'a>>,
}

/// The tiles of one mosaic.
#[derive(Clone)]
pub struct Well<'a> {
    /// It is empty if the files name no wells.
    pub name: &'a str,
    /// In the order of [`Dimensions::plane`]. A well whose files make no mosaic has none.
    pub planes: Vec<&'a dyn Tiles>,
}

/// One depth, or all of them as one.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Depths {
    /// Counted from 0.
    One(usize),
    /// Their projection.
    Projected(Projection),
}

/// A plane of a well, which may be a projection. All is counted from 0.
#[derive(Clone, Copy, Debug)]
pub struct Plane {
    /// The time point.
    pub time: usize,
    /// The channel.
    pub channel: usize,
    /// The depth.
    pub depths: Depths,
}

impl<'a> Plate<'a> {
    /// The tiles of a plane, which must be one that there is.
    pub fn tiles(&self, well: usize, Plane { time, channel, depths }: Plane) -> Projected<'a> {
        let (depths, projection) = match depths {
            Depths::One(depth) => (depth..depth + 1, Projection::default()),
            Depths::Projected(projection) => (0..self.dimensions.depths, projection),
        };
        let plane = |depth| self.wells[well].planes[self.dimensions.plane([time, channel, depth])];
        Projected::new(depths.map(plane).collect(), projection)
    }

    /// The tiles of a channel in a well, at each time and depth.
    pub fn channel(&self, well: usize, channel: usize) -> impl Iterator<Item = &'a dyn Tiles> {
        let planes = self.dimensions.indices().zip(&self.wells[well].planes);
        planes.filter(move |(index, _)| index[1] == channel).map(|(_, &tiles)| tiles)
    }

    /// The channel with that name or label, in any letter case, or else that number from 1.
    pub fn find_channel(&self, wanted: &str) -> Result<usize> {
        let channels = &self.dimensions.channels;
        let named = channels.iter().position(|channel| channel.name.eq_ignore_ascii_case(wanted));
        let labelled =
            || channels.iter().position(|channel| channel.label.eq_ignore_ascii_case(wanted));
        let numbered =
            || wanted.parse::<usize>().ok()?.checked_sub(1).filter(|&at| at < channels.len());
        Ok(named.or_else(labelled).or_else(numbered).ok_or_else(|| match self.channel_names() {
            list if list.is_empty() => {
                format!("there is no channel {wanted:?}: the tiles have one, with no name")
            }
            list => format!("there is no channel {wanted:?}, only {list}"),
        })?)
    }

    /// The channels' names, with commas between them.
    pub fn channel_names(&self) -> String {
        let names = self.dimensions.channels.iter().map(|channel| channel.name.as_str());
        names.collect::<Vec<_>>().join(", ")
    }

    /// A warning for each channel of a well that lacks tiles, other than those that the stitching
    /// of the plane `measured` names. Planes that have no tile at all are the catalogue's to name.
    pub fn gaps(&self, well: usize, measured: Option<Plane>) -> Vec<String> {
        let measured = measured.map(|plane| self.tiles(well, plane));
        let is_named = |tile| measured.as_ref().is_some_and(|tiles| tiles.is_hole(tile));
        let gaps = |(channel, name): (usize, &str)| {
            let planes = self.channel(well, channel).filter(|tiles| !is_blank(*tiles));
            let mut holes = planes.flat_map(|tiles| {
                let holes =
                    (0..tiles.count()).filter(|&tile| tiles.is_hole(tile) && !is_named(tile));
                holes.map(|tile| tiles.name(tile))
            });
            let first = holes.next()?;
            let channel =
                if name.is_empty() { "the scan".to_owned() } else { format!("channel {name}") };
            Some(format!(
                "{channel} lacks {} of its tiles, the first being {first}",
                1 + holes.count()
            ))
        };
        let names = self.dimensions.channels.iter().map(|channel| channel.name.as_str());
        names.enumerate().filter_map(gaps).collect()
    }
}

/// Whether every tile is a hole.
pub fn is_blank(tiles: &dyn Tiles) -> bool {
    (0..tiles.count()).all(|tile| tiles.is_hole(tile))
}
