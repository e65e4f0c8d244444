//! OME-XML, which may describe a whole experiment of which one file holds a few planes.

use std::collections::HashMap;
use std::fs;
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};

use roxmltree::{Document, Node};

use super::{
    ChannelInfo, Index, Series, Writer, axis_order, finite, micrometres, named, positive, row_name,
    unravel,
};
use crate::image::{Opened, Page, open};

/// The last XML that was parsed. Each file of an experiment repeats it, apart from its root's tag.
#[derive(Default)]
pub struct Cache(Mutex<Option<(String, Arc<Experiment>)>>);

struct Experiment {
    images: Vec<Image>,
    /// The runs in each file, as the numbers of an image and of its run, in order.
    runs: HashMap<Holder, Vec<[usize; 2]>>,
}

/// How a run names the file that it is in.
#[derive(PartialEq, Eq, Hash)]
enum Holder {
    Name(String),
    Uuid(String),
    /// It names none, and so means the file that has the XML.
    Own,
}

struct Image {
    /// All but the planes.
    series: Series,
    order: [usize; 3],
    sizes: Index,
    runs: Vec<Run>,
}

/// A TiffData element: consecutive pages of a file, and the planes that they are.
#[derive(Default)]
struct Run {
    file: Option<String>,
    uuid: Option<String>,
    page: usize,
    /// Without it, as many as there are.
    count: Option<usize>,
    first: Index,
}

impl Cache {
    /// The series that the XML finds among the pages of the file at `path`, and who wrote it.
    /// They are always the file's own pages, whatever other files the XML names.
    pub fn series(&self, xml: &str, path: &Path, pages: &[Page]) -> Option<(Vec<Series>, Writer)> {
        let (root, body) = split_root(xml)?;
        let experiment = self.experiment(xml, body, path)?;
        let attribute = |name: &str| root.split_once(name)?.1.split(['"', '\'']).nth(1);
        let images = &experiment.images;
        let series = experiment
            .series(Holder::Name(path.file_name()?.to_string_lossy().into_owned()), pages)
            .or_else(|| experiment.series(Holder::Uuid(attribute(" UUID=")?.to_owned()), pages))
            .or_else(|| experiment.series(Holder::Own, pages))
            .or_else(|| {
                // The XML was copied from another file, so only what all its images share holds.
                let mut series = images.first()?.series([&Run::default()].into_iter(), pages)?;
                series.id = None;
                if images.len() > 1 {
                    (series.position, series.well, series.label) = (None, None, None);
                }
                Some(vec![series])
            })?;
        let is_ours = attribute(" Creator=").is_some_and(|creator| creator.starts_with("Spanwood"));
        Some((series, if is_ours { Writer::Spanwood } else { Writer::Other }))
    }

    fn experiment(&self, xml: &str, body: &str, path: &Path) -> Option<Arc<Experiment>> {
        // The same reference to a companion file means another file in another folder.
        let key = format!("{}\n{body}", path.parent()?.display());
        let last = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, experiment)) = last().as_ref().filter(|(last, _)| *last == key) {
            return Some(Arc::clone(experiment));
        }
        let document = Document::parse(xml).ok()?;
        let experiment = Arc::new(match children(document.root_element(), "BinaryOnly").next() {
            Some(reference) => {
                let name = Path::new(reference.attribute("MetadataFile")?).file_name()?;
                Experiment::new(
                    Document::parse(&companion(&path.with_file_name(name))?).ok()?.root_element(),
                )
            }
            None => Experiment::new(document.root_element()),
        });
        *last() = Some((key, Arc::clone(&experiment)));
        Some(experiment)
    }
}

impl Experiment {
    fn new(ome: Node) -> Self {
        let (images, mut runs) = (images(ome), HashMap::<_, Vec<_>>::new());
        for (image, Image { runs: own, .. }) in images.iter().enumerate() {
            for (run, Run { file, uuid, .. }) in own.iter().enumerate() {
                let unnamed = (file.is_none() && uuid.is_none()).then_some(Holder::Own);
                let holders =
                    [file.clone().map(Holder::Name), uuid.clone().map(Holder::Uuid), unnamed];
                holders
                    .into_iter()
                    .flatten()
                    .for_each(|holder| runs.entry(holder).or_default().push([image, run]));
            }
        }
        Self { images, runs }
    }

    /// The series of the runs that name a file so, if it has any of their pages.
    fn series(&self, holder: Holder, pages: &[Page]) -> Option<Vec<Series>> {
        let series = self.runs.get(&holder)?.chunk_by(|a, b| a[0] == b[0]).filter_map(|runs| {
            let image = &self.images[runs[0][0]];
            image.series(runs.iter().map(|&[_, run]| &image.runs[run]), pages)
        });
        Some(series.collect::<Vec<_>>()).filter(|series| !series.is_empty())
    }
}

/// The tag that opens the root, if that is `OME`, and all that follows it.
fn split_root(xml: &str) -> Option<(&str, &str)> {
    xml[xml.find("<OME").or_else(|| xml.find(":OME "))?..].split_once('>')
}

/// The XML of a file that is nothing else, or of another TIFF.
fn companion(path: &Path) -> Option<String> {
    if !path.is_file() {
        return None;
    }
    match open(path) {
        Ok(Opened::Tiff(mut tiff)) => {
            tiff.descriptions().ok()?.into_iter().find(|text| split_root(text).is_some())
        }
        _ => fs::read_to_string(path).ok(),
    }
}

fn images(ome: Node) -> Vec<Image> {
    let mut wells = HashMap::new();
    for well in children(ome, "Plate").flat_map(|plate| children(plate, "Well")) {
        for sample in children(well, "WellSample") {
            let images = children(sample, "ImageRef").filter_map(|image| image.attribute("ID"));
            wells.extend(images.map(|id| (id, (well, sample))));
        }
    }
    let image =
        |node: Node| Image::new(node, node.attribute("ID").and_then(|id| wells.get(id)).copied());
    children(ome, "Image").filter_map(image).collect()
}

impl Image {
    /// `well` is the image's Well and WellSample, if it is of a plate.
    fn new(image: Node, well: Option<(Node, Node)>) -> Option<Self> {
        let pixels = children(image, "Pixels").next()?;
        let samples =
            children(pixels, "Channel").next().and_then(|first| count(first, "SamplesPerPixel"));
        let size = |name| count(pixels, name).unwrap_or(1).max(1);
        let sizes =
            [size("SizeT"), size("SizeC").div_ceil(samples.unwrap_or(1).max(1)), size("SizeZ")];
        let runs: Vec<Run> = children(pixels, "TiffData").map(Run::new).collect();

        let step = |name| length(pixels, name).and_then(positive);
        let place = |node: Node, x, y| Some([length(node, x)?, length(node, y)?]);
        let stage = children(image, "StageLabel").next();
        let position = children(pixels, "Plane")
            .find_map(|plane| place(plane, "PositionX", "PositionY"))
            .or_else(|| place(stage?, "X", "Y"))
            .or_else(|| place(well?.1, "PositionX", "PositionY"));
        let channel = |channel: Node| ChannelInfo {
            name: channel.attribute("Name").and_then(named),
            // A colour is RGBA as a signed number.
            colour: channel
                .attribute("Color")
                .and_then(|colour| colour.parse::<i64>().ok())
                .map(|rgba| [24, 16, 8].map(|by| (rgba >> by) as u8)),
        };
        let seconds = match pixels.attribute("TimeIncrementUnit").unwrap_or("s") {
            "ms" => Some(1e-3),
            "s" => Some(1.0),
            "min" => Some(60.0),
            "h" => Some(3600.0),
            _ => None,
        };
        // Where its first plane is tells an image from every other, in whichever file it is read.
        let id = runs.first().filter(|run| run.file.is_some() || run.uuid.is_some());
        let series = Series {
            channels: children(pixels, "Channel").map(channel).enumerate().collect(),
            pixel_size: step("PhysicalSizeX").map(|x| [x, step("PhysicalSizeY").unwrap_or(x)]),
            depth_step: step("PhysicalSizeZ"),
            time_step: pixels
                .attribute("TimeIncrement")
                .and_then(|step| positive(finite(step)? * seconds?)),
            position,
            focus: children(pixels, "Plane").find_map(|plane| length(plane, "PositionZ")),
            well: well.and_then(|(well, _)| {
                Some(format!(
                    "{}{:02}",
                    row_name(count(well, "Row")?),
                    count(well, "Column")?.checked_add(1)?
                ))
            }),
            label: stage
                .and_then(|stage| stage.attribute("Name"))
                .or(image.attribute("Name"))
                .and_then(named),
            id: id.map(|run| format!("{:?}", (&run.uuid, &run.file, run.page))),
            planes: Vec::new(),
        };
        let order = pixels.attribute("DimensionOrder").and_then(axis_order).unwrap_or([1, 2, 0]);
        Some(Self { series, order, sizes, runs })
    }

    /// The series of the planes in these runs, if the file has any of their pages.
    fn series<'a>(&self, runs: impl Iterator<Item = &'a Run>, pages: &[Page]) -> Option<Series> {
        let Self { order, sizes, .. } = *self;
        let total = sizes.into_iter().fold(1, usize::saturating_mul);
        let mut planes = Vec::new();
        for run in runs {
            let digits = order.iter().rev().map(|&axis| (sizes[axis], run.first[axis]));
            let first = digits
                .fold(0usize, |number, (size, at)| number.saturating_mul(size).saturating_add(at));
            let pages = pages.iter().skip(run.page).take(run.count.unwrap_or(usize::MAX));
            planes.extend(
                (first..total)
                    .zip(pages)
                    .map(|(number, &page)| (unravel(number, order, sizes), page)),
            );
        }
        (!planes.is_empty()).then(|| Series { planes, ..self.series.clone() })
    }
}

impl Run {
    fn new(data: Node) -> Self {
        let (uuid, page) = (children(data, "UUID").next(), count(data, "IFD"));
        let file = uuid.and_then(|uuid| uuid.attribute("FileName")?.rsplit(['/', '\\']).next());
        Self {
            file: file.and_then(named),
            uuid: uuid.and_then(|uuid| uuid.text()).and_then(named),
            page: page.unwrap_or(0),
            count: count(data, "PlaneCount").or(page.map(|_| 1)),
            first: ["FirstT", "FirstC", "FirstZ"].map(|name| count(data, name).unwrap_or(0)),
        }
    }
}

fn children<'a, 'x>(node: Node<'a, 'x>, name: &'static str) -> impl Iterator<Item = Node<'a, 'x>> {
    node.children().filter(move |child| child.tag_name().name() == name)
}

fn count(node: Node, name: &str) -> Option<usize> {
    node.attribute(name)?.parse().ok()
}

/// In micrometres, which writers mean by a stage's "reference frame" too.
fn length(node: Node, name: &str) -> Option<f64> {
    let unit =
        node.attribute(format!("{name}Unit").as_str()).filter(|unit| *unit != "reference frame");
    Some(finite(node.attribute(name)?)? * micrometres(unit.unwrap_or("µm"))?)
}
