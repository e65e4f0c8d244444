//! What an image file holds, by its metadata: series of planes, and where and how they were taken.
//!
//! Metadata that cannot be understood is no reason to refuse the pixels.

mod imagej;
mod metaseries;
mod micro_manager;
mod ome;

use std::collections::{BTreeMap, HashSet};
use std::path::Path;

use tiff::tags::Tag;

use self::imagej::ImageJ;
use super::tiff::{Listed, Tiff};
use super::{Cause, Opened, Page, damaged, decoding, open};

/// A plane's time, channel and depth, counted from 0.
pub type Index = [usize; 3];

/// Red, green and blue.
pub type Colour = [u8; 3];

/// MetaMorph's tag with a value for each plane of a stack.
const STACK_PLANES: Tag = Tag::Unknown(33629);

/// What is known of a channel.
#[derive(Clone, Debug, Default)]
pub struct ChannelInfo {
    pub name: Option<String>,
    pub colour: Option<Colour>,
}

/// The planes that a file holds of one field of view.
#[derive(Clone, Debug, Default)]
pub struct Series {
    pub planes: Vec<(Index, Page)>,
    pub channels: BTreeMap<usize, ChannelInfo>,
    /// These four are in micrometres.
    pub pixel_size: Option<[f64; 2]>,
    pub depth_step: Option<f64>,
    pub position: Option<[f64; 2]>,
    pub focus: Option<f64>,
    /// In seconds.
    pub time_step: Option<f64>,
    pub well: Option<String>,
    /// The name of the stage position, such as Micro-Manager's `A1-Site_0`.
    pub label: Option<String>,
    /// Series in several files that have the same one are parts of one field of view.
    pub id: Option<String>,
}

/// The program that wrote a file, where that matters.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Writer {
    MetaMorph,
    Spanwood,
    #[default]
    Other,
}

/// All of a file but its pixels.
#[derive(Clone, Debug)]
pub struct Contents {
    /// That of its first plane.
    pub size: [usize; 2],
    /// There is at least one, and each has a plane.
    pub series: Vec<Series>,
    /// The pages that belong to no series, though they are as large as those that do.
    pub unread: usize,
    pub writer: Writer,
}

/// Reads files' contents, and parses only once what several of them repeat.
#[derive(Default)]
pub struct ContentsReader {
    ome: ome::Cache,
    summaries: micro_manager::Summaries,
}

impl ContentsReader {
    pub fn read(&self, path: &Path) -> Result<Contents, Cause> {
        decoding(|| match open(path)? {
            Opened::Tiff(mut tiff) => self.tiff(&mut tiff, path),
            Opened::Single(single) => {
                let series = vec![Series::stack(vec![Page::default()])];
                Ok(Contents { size: single.size()?, series, unread: 0, writer: Writer::Other })
            }
        })
    }

    fn tiff(&self, tiff: &mut Tiff, path: &Path) -> Result<Contents, Cause> {
        let (listed, descriptions) = (tiff.list()?, tiff.descriptions()?);
        let main = *listed.iter().find(|page| !page.is_auxiliary).unwrap_or(&listed[0]);
        let imagej = ImageJ::find(tiff, &descriptions)?;
        let is_like_main =
            |page: &&Listed| (page.size, page.is_auxiliary) == (main.size, main.is_auxiliary);
        let page = |listed: &Listed| Page { directory: listed.directory, frame: 0 };
        let mut pages: Vec<Page> = listed.iter().filter(is_like_main).map(page).collect();
        let mut all: Vec<Page> = listed.iter().map(page).collect();
        if listed.len() == 1 {
            pages = frames(tiff, imagej.as_ref(), &descriptions)?;
            all.clone_from(&pages);
        }

        let mut writer = Writer::Other;
        let ome = descriptions.iter().find_map(|text| self.ome.series(text, path, &all));
        let mut series = match ome {
            Some((series, creator)) => {
                writer = creator;
                series
            }
            None => match (micro_manager::stack(tiff, &pages)?, &imagej) {
                (Some(series), _) => series,
                (None, Some(imagej)) => vec![imagej.series(pages)],
                (None, None) => vec![Series::stack(pages)],
            },
        };
        for series in &mut series {
            if descriptions.iter().any(|text| metaseries::describe(text, series).is_some()) {
                writer = Writer::MetaMorph;
            }
            if let Some(imagej) = &imagej {
                imagej.describe(series);
            }
            self.summaries.describe(path, imagej.as_ref().and_then(ImageJ::info), series);
            if series.pixel_size.is_none() {
                series.pixel_size = resolution(tiff, imagej.as_ref().and_then(ImageJ::unit))?;
            }
        }

        let used: HashSet<u64> = series
            .iter()
            .flat_map(|series| &series.planes)
            .map(|plane| plane.1.directory)
            .collect();
        let is_unread = |page: &&Listed| {
            let is_large = (0..2).all(|k| 2 * page.size[k] > main.size[k] + 1);
            is_large && !page.is_auxiliary && !used.contains(&page.directory)
        };
        let unread = if listed.len() == 1 { 0 } else { listed.iter().filter(is_unread).count() };
        Ok(Contents { size: main.size, series, unread, writer })
    }
}

impl Series {
    /// Pages of which nothing more is known are taken as depths.
    fn stack(pages: Vec<Page>) -> Self {
        let planes = pages.into_iter().enumerate().map(|(depth, page)| ([0, 0, depth], page));
        Self { planes: planes.collect(), ..Self::default() }
    }

    fn channel(&mut self, channel: usize) -> &mut ChannelInfo {
        self.channels.entry(channel).or_default()
    }
}

/// The index of the plane with that number, where `order` lists the axes with the fastest first.
/// The slowest has no end.
fn unravel(mut number: usize, order: [usize; 3], sizes: Index) -> Index {
    let mut index = [0; 3];
    for axis in &order[..2] {
        (index[*axis], number) = (number % sizes[*axis], number / sizes[*axis]);
    }
    index[order[2]] = number;
    index
}

/// The axes of an [`Index`] in the order in which a text such as `XYZCT` names them.
fn axis_order(text: &str) -> Option<[usize; 3]> {
    let mut order = [0, 1, 2];
    let [time, channel, depth] = ['T', 'C', 'Z'].map(|axis| text.to_uppercase().find(axis));
    let places = [time?, channel?, depth?];
    order.sort_by_key(|&axis| places[axis]);
    Some(order)
}

/// The planes of a file with one directory, which may stand for a whole stack.
fn frames(
    tiff: &mut Tiff,
    imagej: Option<&ImageJ>,
    descriptions: &[String],
) -> Result<Vec<Page>, Cause> {
    let mut tags = tiff.tags(0)?;
    let ([width, height], samples) =
        (tags.size()?, tags.number(Tag::SamplesPerPixel)?.unwrap_or(1));
    let truncated_by_tifffile = |text: &String| {
        let json: serde_json::Value = serde_json::from_str(text).ok()?;
        let sides = json["shape"].as_array().filter(|_| json["truncated"] == true)?;
        let values =
            sides.iter().try_fold(1u64, |values, side| values.checked_mul(side.as_u64()?))?;
        Some(values / width as u64 / height as u64 / samples.max(1) as u64)
    };
    let promised = (imagej.and_then(ImageJ::images))
        .or_else(|| tags.count(STACK_PLANES))
        .or_else(|| descriptions.iter().find_map(truncated_by_tifffile));
    let count = match promised {
        Some(count @ 2..) => match tiff.room_for_frames()? {
            // A program that saves one plane of a stack may keep the stack's description.
            ..2 => 1,
            room if room < count => {
                return Err(damaged(format_args!("it holds {room} of its {count} planes")));
            }
            _ => count,
        },
        _ => 1,
    };
    Ok((0..count).map(|frame| Page { directory: 0, frame }).collect())
}

/// The pixel size that the resolution tags give, in their own unit or else ImageJ's.
fn resolution(tiff: &mut Tiff, imagej_unit: Option<&str>) -> Result<Option<[f64; 2]>, Cause> {
    /// The dots per inch of screens and printers are defaults, not calibrations.
    const PRINTED_PIXEL: f64 = 25_400.0 / 301.0;
    let mut tags = tiff.tags(0)?;
    // Micro-Manager gives the resolution in centimetres, and ImageJ the unit to show it in.
    let unit = match (tags.number(Tag::ResolutionUnit).ok().flatten(), imagej_unit) {
        (Some(3), _) => "cm",
        (_, Some(unit)) => unit,
        (Some(2) | None, None) => "inch",
        _ => return Ok(None),
    };
    let mut side = |tag| Some(micrometres(unit)? / tags.ratio(tag)?);
    let size = side(Tag::XResolution).zip(side(Tag::YResolution)).map(<[f64; 2]>::from);
    Ok(size.filter(|size| imagej_unit == Some(unit) || size[0] < PRINTED_PIXEL))
}

/// The name of a plate's row, counted from 0. The row after `Z` is `AA`.
pub fn row_name(row: usize) -> String {
    let letter = |at: usize| char::from(b'A' + (at % 26) as u8);
    (row / 26).checked_sub(1).map(letter).into_iter().chain([letter(row)]).collect()
}

fn micrometres(unit: &str) -> Option<f64> {
    Some(match unit.trim() {
        "pm" => 1e-6,
        "Å" => 1e-4,
        "nm" => 1e-3,
        "µm" | "μm" | "um" | "micron" | "microns" | "\\u00B5m" => 1.0,
        "mm" => 1e3,
        "cm" => 1e4,
        "in" | "inch" => 25_400.0,
        "m" => 1e6,
        _ => return None,
    })
}

fn finite(text: &str) -> Option<f64> {
    text.trim().parse().ok().filter(|value: &f64| value.is_finite())
}

fn positive(value: f64) -> Option<f64> {
    Some(value).filter(|value| *value > 0.0 && value.is_finite())
}

fn named(text: &str) -> Option<String> {
    Some(text.trim().to_owned()).filter(|text| !text.is_empty())
}
