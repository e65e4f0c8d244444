//! The OME-XML that describes a mosaic.

use spanwood_core::{Depth, Format};

use super::MosaicFile;
use crate::catalogue::Channel;

const SCHEMA: &str = "http://www.openmicroscopy.org/Schemas/OME/2016-06";

pub fn describe(mosaic: &MosaicFile) -> String {
    let Format { size: [width, height], channels: samples, depth } = mosaic.format;
    let kind = match depth {
        Depth::U8 => "uint8",
        Depth::U16 => "uint16",
        Depth::F32 => "float",
    };
    let dimensions = mosaic.dimensions;
    // The schema's default units are the micrometre and the second.
    let [x, y] = [0, 1].map(|k| dimensions.pixel_size.map(|size| size[k]));
    let steps = [
        ("PhysicalSizeX", x),
        ("PhysicalSizeY", y),
        ("PhysicalSizeZ", dimensions.depth_step),
        ("TimeIncrement", dimensions.time_step),
    ];
    let steps =
        steps.into_iter().filter_map(|(name, step)| Some(format!(r#" {name}="{}""#, step?)));
    let channel = |(index, channel): (usize, &Channel)| {
        let rgba =
            channel.colour.map(|[red, green, blue]| i32::from_be_bytes([red, green, blue, 255]));
        let colour = rgba.map(|rgba| format!(r#" Color="{rgba}""#)).unwrap_or_default();
        let name = named(&channel.name);
        format!(r#"<Channel ID="Channel:0:{index}"{name}{colour} SamplesPerPixel="{samples}"/>"#)
    };
    format!(
        concat!(
            r#"<?xml version="1.0" encoding="UTF-8"?>"#,
            r#"<OME xmlns="{schema}" xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance" "#,
            r#"xsi:schemaLocation="{schema} {schema}/ome.xsd" Creator="Spanwood {version}">"#,
            r#"<Image ID="Image:0"{name}><Pixels ID="Pixels:0" DimensionOrder="XYZCT" "#,
            r#"Type="{kind}" BigEndian="{big_endian}" Interleaved="{interleaved}" "#,
            r#"SizeX="{width}" SizeY="{height}" SizeC="{values}" "#,
            r#"SizeZ="{depths}" SizeT="{times}"{steps}>"#,
            r#"{channels}<TiffData IFD="0" PlaneCount="{planes}"/></Pixels></Image></OME>"#,
        ),
        schema = SCHEMA,
        version = env!("CARGO_PKG_VERSION"),
        name = named(mosaic.name),
        kind = kind,
        big_endian = cfg!(target_endian = "big"),
        interleaved = samples > 1,
        width = width,
        height = height,
        values = samples * dimensions.channels.len(),
        depths = dimensions.depths,
        times = dimensions.times,
        steps = steps.collect::<String>(),
        channels = dimensions.channels.iter().enumerate().map(channel).collect::<String>(),
        planes = dimensions.planes(),
    )
}

/// The attribute for a name, in ASCII, as TIFF wants its text.
fn named(name: &str) -> String {
    let escaped = name.chars().map(|next| match next {
        _ if next.is_control() || matches!(next, '\u{fffe}' | '\u{ffff}') => " ".to_owned(),
        '&' | '<' | '>' | '"' | '\u{80}'.. => format!("&#{};", u32::from(next)),
        _ => next.to_string(),
    });
    if name.is_empty() {
        String::new()
    } else {
        format!(r#" Name="{}""#, escaped.collect::<String>())
    }
}
