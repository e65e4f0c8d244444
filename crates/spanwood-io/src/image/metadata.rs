//! What a TIFF says of its pixel size and channels, in OME-XML, ImageJ's lines or its own tags.

use std::path::Path;

use roxmltree::{Document, Node};
use tiff::decoder::ifd::Value;
use tiff::tags::Tag;

use super::tiff::{self as pixels, Tiff};
use super::{Cause, Kind, decoding, open};
use crate::error::{Place, Result};

/// What a mosaic keeps of a tile's metadata.
#[derive(Clone, Debug, PartialEq)]
pub struct Metadata {
    /// The width and height of a pixel, in micrometres.
    pub pixel_size: Option<[f64; 2]>,
    /// For each channel, its first plane, and its name if it has one.
    pub channels: Vec<(usize, Option<String>)>,
    /// The number of planes. The others are depths or times.
    pub planes: usize,
}

impl Metadata {
    /// Reads it without the pixels.
    pub fn read(path: &Path) -> Result<Self> {
        decoding(|| Self::parse(path)).map_err(|cause| Place::file(path.display()).error(cause))
    }

    fn parse(path: &Path) -> Result<Self, Cause> {
        let mut metadata = Self { pixel_size: None, channels: vec![(0, None)], planes: 1 };
        let (Kind::Tiff, reader) = open(path)? else { return Ok(metadata) };
        let mut tiff = pixels::open(reader)?;
        // Metadata that cannot be understood is no reason to refuse the pixels.
        let description = tiff.get_tag_ascii_string(Tag::ImageDescription).unwrap_or_default();
        let setting = |key: &str| {
            description.lines().find_map(|line| line.strip_prefix(key)?.strip_prefix('='))
        };
        metadata.pixel_size = resolution(&mut tiff, setting("unit"));
        while pixels::next_plane(&mut tiff)? {
            metadata.planes += 1;
        }
        if let Some(count @ 2..) = setting("channels").and_then(|count| count.parse::<usize>().ok())
        {
            metadata.channels =
                (0..count.min(metadata.planes)).map(|plane| (plane, None)).collect();
        }
        if let Ok(document) = Document::parse(description.trim()) {
            metadata.add_ome(
                document.root_element(),
                &path.file_name().unwrap_or_default().to_string_lossy(),
            );
        }
        Ok(metadata)
    }

    /// The XML may describe a whole experiment, of which this file holds a few planes.
    fn add_ome(&mut self, ome: Node, file: &str) -> Option<()> {
        let is_own = |data: &Node| {
            children(*data, "UUID").any(|id| {
                id.attribute("FileName") == Some(file)
                    || id.text().is_some_and(|id| Some(id.trim()) == ome.attribute("UUID"))
            })
        };
        let mut images = children(ome, "Image").flat_map(|image| children(image, "Pixels"));
        let own =
            images.clone().find(|&image| children(image, "TiffData").any(|data| is_own(&data)));
        let image = own.or_else(|| images.next())?;

        let side = |axis: &str| {
            let size: f64 =
                image.attribute(format!("PhysicalSize{axis}").as_str())?.parse().ok()?;
            let unit = image.attribute(format!("PhysicalSize{axis}Unit").as_str()).unwrap_or("µm");
            Some(size * micrometres(unit)?).filter(|&size| size > 0.0 && size.is_finite())
        };
        if let Some(width) = side("X") {
            self.pixel_size = Some([width, side("Y").unwrap_or(width)]);
        }

        let number = |node: Node, name: &str| node.attribute(name)?.parse::<usize>().ok();
        let names: Vec<_> =
            children(image, "Channel").map(|channel| channel.attribute("Name")).collect();
        let data: Vec<_> =
            children(image, "TiffData").filter(|data| own.is_none() || is_own(data)).collect();
        let channel_of = |plane: usize| {
            let listed = data.iter().find(|&&data| number(data, "IFD").unwrap_or(0) == plane);
            listed.map(|&data| number(data, "FirstC").unwrap_or(0))
        };
        // Planes that are not listed follow in the stated order, so channels may not come first.
        let order = image.attribute("DimensionOrder").unwrap_or("XYCZT");
        let faster = order.chars().skip(2).take_while(|&axis| axis != 'C');
        let sizes = faster.map(|axis| number(image, &format!("Size{axis}")).unwrap_or(1).max(1));
        let (run, first) = (sizes.fold(1, usize::saturating_mul), channel_of(0).unwrap_or(0));
        let mut channels = vec![(0, first)];
        for plane in 1..self.planes {
            let next = channel_of(plane).unwrap_or(first.saturating_add(plane / run));
            if next < names.len() && channels.iter().all(|&(_, seen)| seen != next) {
                channels.push((plane, next));
            }
        }
        let name = |channel: usize| {
            Some((*names.get(channel)?)?.to_owned()).filter(|name| !name.is_empty())
        };
        self.channels =
            channels.into_iter().map(|(plane, channel)| (plane, name(channel))).collect();
        Some(())
    }
}

fn children<'a, 'x>(
    node: Node<'a, 'x>,
    name: &'static str,
) -> impl Iterator<Item = Node<'a, 'x>> + Clone {
    node.children().filter(move |child| child.tag_name().name() == name)
}

/// The pixel size that the resolution tags give, in ImageJ's unit or their own.
fn resolution(tiff: &mut Tiff, imagej_unit: Option<&str>) -> Option<[f64; 2]> {
    /// The dots per inch of screens and printers are defaults, not calibrations.
    const PRINTED_PIXEL: f64 = 25_400.0 / 301.0;
    let unit = match (imagej_unit, tiff.find_tag_unsigned::<u16>(Tag::ResolutionUnit).ok()?) {
        (Some(unit), _) => unit,
        (None, Some(3)) => "cm",
        (None, Some(2) | None) => "inch",
        (None, _) => return None,
    };
    let mut side = |tag| match tiff.find_tag(tag).ok()?? {
        Value::Rational(pixels @ 1.., units @ 1..) => {
            Some(micrometres(unit)? * f64::from(units) / f64::from(pixels))
        }
        _ => None,
    };
    let size = [side(Tag::XResolution)?, side(Tag::YResolution)?];
    (imagej_unit.is_some() || size[0] < PRINTED_PIXEL).then_some(size)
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
