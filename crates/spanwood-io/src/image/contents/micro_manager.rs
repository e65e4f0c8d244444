//! Micro-Manager's JSON: in a tag of each page of a stack, or beside separate image files.
//!
//! A finished stack also has OME-XML, which says the same and is read instead.

use std::collections::{BTreeMap, HashMap};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use serde_json::Value;
use tiff::tags::Tag;

use super::{ChannelInfo, Series, finite, named, positive};
use crate::image::tiff::Tiff;
use crate::image::{Cause, Page};

const PLANE: Tag = Tag::Unknown(51123);

/// A series for each stage position, if every page has its JSON.
pub fn stack(tiff: &mut Tiff, pages: &[Page]) -> Result<Option<Vec<Series>>, Cause> {
    let mut positions: BTreeMap<usize, Series> = BTreeMap::new();
    for &page in pages {
        let text = tiff.tags(page.directory)?.text(PLANE);
        let json =
            text.and_then(|text| serde_json::from_str::<Value>(&text).ok()).unwrap_or_default();
        let count = |key: &str| number(&json[key]).map(|count| count as usize);
        let [Some(time), Some(channel), Some(depth)] =
            ["FrameIndex", "ChannelIndex", "SliceIndex"].map(count)
        else {
            return Ok(None);
        };
        let series = positions.entry(count("PositionIndex").unwrap_or(0)).or_default();
        series.planes.push(([time, channel, depth], page));
        describe_plane(&json, channel, series);
    }
    Ok(Some(positions.into_values().collect()))
}

/// Fills in what is not yet known of a series from the JSON of one of its planes.
fn describe_plane(json: &Value, channel: usize, series: &mut Series) {
    let position = || Some([number(&json["XPositionUm"])?, number(&json["YPositionUm"])?]);
    series.position = series.position.or_else(position);
    series.focus = series.focus.or(number(&json["ZPositionUm"]));
    series.pixel_size = series.pixel_size.or(pixel_size(&json["PixelSizeUm"]));
    series.label = series.label.take().or(text(&json["PositionName"]));
    let channel = series.channel(channel);
    channel.name = channel.name.take().or(text(&json["Channel"]));
}

/// What a folder's `metadata.txt` says of the position whose separate files it holds.
struct Summary {
    first_plane: Value,
    pixel_size: Option<[f64; 2]>,
    depth_step: Option<f64>,
    time_step: Option<f64>,
    channels: Vec<ChannelInfo>,
}

/// The summaries that have been read, by their folders.
#[derive(Default)]
pub struct Summaries(Mutex<HashMap<PathBuf, Arc<OnceLock<Option<Summary>>>>>);

impl Summaries {
    /// Describes one of Micro-Manager's separate image files by its own ImageJ info, and then by
    /// its folder's summary. Other files are left as they are.
    pub fn describe(&self, path: &Path, info: Option<&str>, series: &mut Series) -> Option<()> {
        let name = path
            .file_name()?
            .to_str()?
            .strip_prefix("img_")
            .filter(|_| series.planes.len() == 1)?;
        let own = series.planes[0].0[1];
        if let Some(json) = info.and_then(|info| serde_json::from_str(info).ok()) {
            describe_plane(&json, own, series);
        }
        let folder = path.parent()?;
        let mut summaries = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let slot = Arc::clone(summaries.entry(folder.to_owned()).or_default());
        drop(summaries);
        let summary = slot.get_or_init(|| Summary::read(&folder.join("metadata.txt"))).as_ref()?;
        describe_plane(&summary.first_plane, own, series);
        series.pixel_size = series.pixel_size.or(summary.pixel_size);
        (series.depth_step, series.time_step) = (summary.depth_step, summary.time_step);
        // Version 2 numbers the channel in the file's name, and version 1 names it.
        let numbered =
            || summary.channels.get(name.strip_prefix("channel")?.get(..3)?.parse::<usize>().ok()?);
        let label = name.split_once('_').and_then(|(_, rest)| Some(rest.rsplit_once('_')?.0));
        let named = || summary.channels.iter().find(|channel| channel.name.as_deref() == label);
        *series.channel(own) = numbered().or_else(named)?.clone();
        Some(())
    }
}

impl Summary {
    fn read(path: &Path) -> Option<Self> {
        let json: Value =
            serde_json::from_str(&String::from_utf8_lossy(&fs::read(path).ok()?)).ok()?;
        let summary = json.get("Summary")?;
        let plane = json.as_object()?.values().find(|plane| plane.get("XPositionUm").is_some());
        let shared = ["XPositionUm", "YPositionUm", "PixelSizeUm", "PositionName"];
        let channel = |(at, name): (usize, &Value)| {
            // Java's colours are ARGB.
            let colour = summary["ChColors"][at]
                .as_i64()
                .map(|argb| [16, 8, 0].map(|by| (argb >> by) as u8));
            ChannelInfo { name: text(name), colour }
        };
        Some(Self {
            first_plane: shared
                .into_iter()
                .filter_map(|key| Some((key, plane?[key].clone())))
                .collect(),
            pixel_size: pixel_size(&summary["PixelSize_um"]),
            depth_step: number(&summary["z-step_um"]).map(f64::abs).and_then(positive),
            time_step: number(&summary["Interval_ms"]).and_then(|step| positive(step / 1e3)),
            channels: summary["ChNames"]
                .as_array()
                .into_iter()
                .flatten()
                .enumerate()
                .map(channel)
                .collect(),
        })
    }
}

/// Version 1 writes some numbers as text.
fn number(value: &Value) -> Option<f64> {
    value.as_f64().or_else(|| finite(value.as_str()?))
}

/// An objective that was never calibrated has 0.
fn pixel_size(value: &Value) -> Option<[f64; 2]> {
    number(value).and_then(positive).map(|side| [side; 2])
}

fn text(value: &Value) -> Option<String> {
    value.as_str().and_then(named)
}
