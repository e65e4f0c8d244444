//! The XML that MetaMorph and MetaXpress, which runs the ImageXpress, put in each TIFF.

use roxmltree::Document;

use super::{Colour, Series, finite, micrometres, named, positive};

/// Adds what the text says of a series. Returns `None` if it is no such text.
pub fn describe(text: &str, series: &mut Series) -> Option<()> {
    let document =
        Document::parse(Some(text).filter(|text| text.starts_with("<MetaData>"))?).ok()?;
    let value = |id: &str| {
        document.descendants().find(|node| node.attribute("id") == Some(id))?.attribute("value")
    };
    let number = |id: &str| value(id).and_then(finite);
    let pair = |x: &str, y: &str| Some([number(x)?, number(y)?]);
    let calibration = || {
        let unit = micrometres(value("spatial-calibration-units")?)?;
        let [x, y] = pair("spatial-calibration-x", "spatial-calibration-y")?;
        Some([positive(x * unit)?, positive(y * unit)?])
    };
    series.pixel_size = calibration().filter(|_| value("spatial-calibration-state") != Some("off"));
    series.position = pair("stage-position-x", "stage-position-y");
    // MetaXpress labels a position as `E08 : Site 1`.
    series.well = value("stage-label").and_then(|label| named(label.split_once(" : Site")?.0));
    series.focus = number("z-position");
    let channel = series.channel(0);
    channel.name = value("_IllumSetting_").and_then(named);
    channel.colour = number("wavelength").and_then(positive).map(colour);
    Some(())
}

/// The hue of light of a wavelength in nanometres, at full brightness.
fn colour(wavelength: f64) -> Colour {
    let rise = |from: f64, to: f64| ((wavelength - from) / (to - from)).clamp(0.0, 1.0);
    let red = rise(510.0, 580.0) + rise(440.0, 380.0);
    let green = rise(440.0, 490.0) - rise(580.0, 645.0);
    [red, green, rise(510.0, 490.0)].map(|part| (255.0 * part).round() as u8)
}
