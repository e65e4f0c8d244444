//! The OME-XML that describes a mosaic.

use spanwood_core::{Depth, Format};

use super::MosaicFile;

const SCHEMA: &str = "http://www.openmicroscopy.org/Schemas/OME/2016-06";

pub fn describe(mosaic: &MosaicFile) -> String {
    let Format { size: [width, height], channels: samples, depth } = mosaic.format;
    let kind = match depth {
        Depth::U8 => "uint8",
        Depth::U16 => "uint16",
        Depth::F32 => "float",
    };
    // The schema's default unit is the micrometre.
    let size =
        mosaic.pixel_size.map(|[x, y]| format!(r#" PhysicalSizeX="{x}" PhysicalSizeY="{y}""#));
    let channel = |(index, name): (usize, &&str)| {
        format!(r#"<Channel ID="Channel:0:{index}"{} SamplesPerPixel="{samples}"/>"#, named(name))
    };
    format!(
        concat!(
            r#"<?xml version="1.0" encoding="UTF-8"?>"#,
            r#"<OME xmlns="{schema}" xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance" "#,
            r#"xsi:schemaLocation="{schema} {schema}/ome.xsd" Creator="Spanwood {version}">"#,
            r#"<Image ID="Image:0"{name}><Pixels ID="Pixels:0" DimensionOrder="XYCZT" "#,
            r#"Type="{kind}" BigEndian="{big_endian}" Interleaved="{interleaved}" "#,
            r#"SizeX="{width}" SizeY="{height}" SizeC="{values}" SizeZ="1" SizeT="1"{size}>"#,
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
        values = samples * mosaic.channels.len(),
        size = size.unwrap_or_default(),
        channels = mosaic.channels.iter().enumerate().map(channel).collect::<String>(),
        planes = mosaic.channels.len(),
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
