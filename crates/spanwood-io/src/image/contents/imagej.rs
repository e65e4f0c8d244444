//! ImageJ's lines of settings, and the private tag with its notes and colour tables.

use tiff::tags::Tag;

use super::{Colour, Series, axis_order, finite, micrometres, positive, unravel};
use crate::image::tiff::{Tags, Tiff};
use crate::image::{Cause, Page};

const BLOCK_LENGTHS: Tag = Tag::Unknown(50838);
const BLOCKS: Tag = Tag::Unknown(50839);

pub struct ImageJ {
    settings: String,
    /// The text that ImageJ shows as the image's info.
    info: Option<String>,
    /// The brightest colour of each channel.
    colours: Vec<Colour>,
}

impl ImageJ {
    pub fn find(tiff: &mut Tiff, descriptions: &[String]) -> Result<Option<Self>, Cause> {
        let Some(settings) = descriptions.iter().find(|text| text.starts_with("ImageJ=")) else {
            return Ok(None);
        };
        let mut imagej = Self { settings: settings.clone(), info: None, colours: Vec::new() };
        let is_big_endian = tiff.is_big_endian();
        let mut tags = tiff.tags(0)?;
        imagej.read_blocks(&mut tags, is_big_endian);
        let map = tags.numbers(Tag::ColorMap).unwrap_or_default();
        if imagej.colours.is_empty() && map.len() >= 3 {
            imagej.colours.push([1, 2, 3].map(|part| (map[part * (map.len() / 3) - 1] >> 8) as u8));
        }
        Ok(Some(imagej))
    }

    /// The first block lists the kinds of the others, each with how many there are of it.
    fn read_blocks(&mut self, tags: &mut Tags, is_big_endian: bool) -> Option<()> {
        let (lengths, bytes) = (tags.numbers(BLOCK_LENGTHS).ok()?, tags.bytes(BLOCKS)?);
        let mut rest = &bytes[..];
        let mut blocks = lengths.iter().map_while(|&length| rest.split_off(..length as usize));
        let long = if is_big_endian { u32::from_be_bytes } else { u32::from_le_bytes };
        let short = if is_big_endian { u16::from_be_bytes } else { u16::from_le_bytes };
        let header = blocks.next()?.as_chunks().0.get(1..)?;
        for &[kind, count] in header.as_chunks().0 {
            for block in blocks.by_ref().take(long(count) as usize) {
                match &long(kind).to_be_bytes() {
                    b"info" => {
                        let units: Vec<u16> =
                            block.as_chunks().0.iter().copied().map(short).collect();
                        self.info = Some(String::from_utf16_lossy(&units));
                    }
                    b"luts" if block.len() == 768 => {
                        self.colours.push([255, 511, 767].map(|at| block[at]))
                    }
                    _ => {}
                }
            }
        }
        Some(())
    }

    fn setting(&self, key: &str) -> Option<&str> {
        self.settings.lines().find_map(|line| line.strip_prefix(key)?.strip_prefix('='))
    }

    pub fn images(&self) -> Option<u64> {
        self.setting("images")?.parse().ok()
    }

    pub fn unit(&self) -> Option<&str> {
        self.setting("unit")
    }

    pub fn info(&self) -> Option<&str> {
        self.info.as_deref()
    }

    /// The pages as a hyperstack. Channels come first, unless Micro-Manager's `order` says
    /// otherwise.
    pub fn series(&self, pages: Vec<Page>) -> Series {
        let size = |key| self.setting(key).and_then(|size| size.parse().ok()).unwrap_or(1).max(1);
        let sizes @ [times, channels, depths]: [usize; 3] =
            ["frames", "channels", "slices"].map(size);
        let order = self.setting("order").and_then(axis_order).unwrap_or([1, 2, 0]);
        if times == 1 && channels == 1 && depths < pages.len() {
            return Series::stack(pages);
        }
        let planes =
            pages.into_iter().enumerate().map(|(at, page)| (unravel(at, order, sizes), page));
        Series { planes: planes.collect(), ..Series::default() }
    }

    /// Adds the steps and the colours. Micro-Manager's OME-XML may have the parts of a colour in
    /// the wrong order, so these colours win.
    pub fn describe(&self, series: &mut Series) {
        let number = |key| self.setting(key).and_then(finite).map(f64::abs).and_then(positive);
        let spacing = || Some(number("spacing")? * micrometres(self.unit()?)?);
        series.depth_step = series.depth_step.or_else(spacing);
        let is_in_seconds = self.setting("tunit").is_none_or(|unit| matches!(unit, "s" | "sec"));
        series.time_step = series.time_step.or(number("finterval").filter(|_| is_in_seconds));
        let channels = series.planes.iter().map(|([_, channel, _], _)| *channel);
        if channels.max().is_some_and(|last| last + 1 == self.colours.len()) {
            for (channel, &colour) in
                self.colours.iter().enumerate().filter(|(_, colour)| **colour != [0; 3])
            {
                series.channel(channel).colour = Some(colour);
            }
        }
    }
}
