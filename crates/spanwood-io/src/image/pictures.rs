//! The frames of an image file as a viewer shows them: upright, and with all their channels.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use spanwood_core::{Image, Sample, with_samples};

use super::contents::{ContentsReader, Series};
use super::orientation::upright;
use super::{Cause, Page, Plane, View, Wide, damaged, decoding, open};
use crate::error::{Place, Result};

/// One frame.
pub struct Picture {
    /// Its colours.
    pub image: Image<'static>,
    /// The same values, if f32 may have rounded them.
    pub wide: Option<Wide>,
    /// Whether each pixel shows, if some are wholly transparent.
    pub visible: Option<Vec<bool>>,
    /// Whether it is stored in another orientation.
    pub turned: bool,
}

impl Picture {
    /// The picture as a mask: the pixels that show and are not black.
    pub fn mask(&self) -> Vec<bool> {
        fn lit<T: Sample>(values: &[T], channels: usize) -> Vec<bool> {
            values.chunks(channels).map(|pixel| pixel.iter().any(|&v| v.into() != 0.0)).collect()
        }
        let channels = self.image.channels();
        let mut mask = match &self.wide {
            Some(wide) => {
                let pixels = wide.words.chunks(channels);
                pixels.map(|pixel| pixel.iter().any(|&word| !wide.is_zero(word))).collect()
            }
            None => with_samples!(self.image.samples(), values => lit(values, channels)),
        };
        mask.iter_mut().zip(self.visible.iter().flatten()).for_each(|(lit, shows)| *lit &= shows);
        mask
    }
}

/// A file of one or more frames. The pages of a TIFF are frames, unless its OME or ImageJ
/// description says that they are channels.
pub struct Pictures {
    path: PathBuf,
    /// The pages of each frame's channels, unless the file lacks some.
    frames: Vec<Option<Vec<Page>>>,
}

impl Pictures {
    /// Looks at a file, and leaves it closed.
    pub fn open(path: &Path) -> Result<Self> {
        let contents = ContentsReader::default().read(path);
        let series = contents.map_err(|cause| Place::file(path.display()).error(cause))?.series;
        Ok(Self { path: path.to_owned(), frames: series.iter().flat_map(frames).collect() })
    }

    /// The number of frames.
    pub fn frames(&self) -> usize {
        self.frames.len()
    }

    /// What messages call a frame.
    pub fn place(&self, frame: usize) -> Place {
        match self.frames() {
            1 => Place::file(self.path.display()),
            _ => Place::file(format_args!("{}, frame {}", self.path.display(), frame + 1)),
        }
    }

    /// Reads a frame.
    pub fn read(&mut self, frame: usize) -> Result<Picture> {
        decoding(|| self.picture(frame)).map_err(|cause| self.place(frame).error(cause))
    }

    fn picture(&self, frame: usize) -> Result<Picture, Cause> {
        let pages = self.frames[frame].as_ref().and_then(|pages| pages.split_first());
        let (&first, others) =
            pages.ok_or_else(|| damaged("it lacks some channels of this frame"))?;
        let read = |page| open(&self.path)?.read(page, View::Shown);
        let Plane { mut image, mut wide, visible, orientation, palette, .. } = read(first)?;
        let (mut visible, [width, height]) = (visible.filter(|v| v.contains(&false)), image.size());
        if !others.is_empty() {
            let others = others.iter().copied().map(read);
            let others = others.collect::<Result<Vec<_>, Cause>>()?;
            let pixels = width * height;
            image = with_samples!(image.samples(), first => {
                let others = others.iter().map(|other| Sample::among(other.image.samples()));
                Image::new(stacked(first, others, pixels)?, width, height)?
            });
            if let Some(Wide { kind, words }) = &mut wide {
                let alike =
                    others.iter().map(|other| other.wide.as_ref().filter(|w| w.kind == *kind));
                *words = stacked(words, alike.map(|other| Some(&other?.words[..])), pixels)?;
            }
        } else if let Some(palette) = palette {
            let colours = with_samples!(image.samples(), indices => painted(indices, &palette));
            (image, wide) = (Image::new(colours, width, height)?, None);
        }
        let turned = (2..=8).contains(&orientation);
        if turned {
            visible = visible.map(|visible| upright(&visible, image.size(), orientation).0);
            if let Some(Wide { words, .. }) = &mut wide {
                *words = upright(words, image.size(), orientation).0;
            }
            image = with_samples!(image.samples(), values => {
                let (values, [width, height]) = upright(values, image.size(), orientation);
                Image::new(values, width, height)?
            });
        }
        Ok(Picture { image, wide, visible, turned })
    }
}

/// The frames of a series, in the order of their first pages.
fn frames(series: &Series) -> Vec<Option<Vec<Page>>> {
    let mut frames: BTreeMap<[usize; 2], (usize, BTreeMap<usize, Page>)> = BTreeMap::new();
    for (rank, &([time, channel, depth], page)) in series.planes.iter().enumerate() {
        frames.entry([time, depth]).or_insert((rank, BTreeMap::new())).1.insert(channel, page);
    }
    let mut frames: Vec<_> = frames.into_values().collect();
    frames.sort_by_key(|frame| frame.0);
    let channels = frames.iter().map(|frame| frame.1.len()).max();
    let whole = |pages: BTreeMap<_, _>| {
        (Some(pages.len()) == channels).then(|| pages.into_values().collect())
    };
    frames.into_iter().map(|frame| whole(frame.1)).collect()
}

/// The values of several planes, as the channels of one. A plane of another type is `None`.
fn stacked<'a, T: Copy>(
    first: &'a [T],
    others: impl Iterator<Item = Option<&'a [T]>>,
    pixels: usize,
) -> Result<Vec<T>, Cause> {
    let planes: Option<Vec<&[T]>> = [Some(first)].into_iter().chain(others).collect();
    let planes = planes.ok_or("its channels hold values of different types")?;
    let mut values = Vec::with_capacity(planes.iter().map(|plane| plane.len()).sum());
    for pixel in 0..pixels {
        for plane in &planes {
            let channels = plane.len() / pixels;
            values.extend_from_slice(&plane[pixel * channels..][..channels]);
        }
    }
    Ok(values)
}

/// The RGB colours of a palette's indices. Writers widen 8-bit colours by 256 or by 257.
fn painted<T: Sample>(indices: &[T], palette: &[u64]) -> Vec<u8> {
    let colour = |&index: &T| {
        let value = |part: usize| palette.get(part * (palette.len() / 3) + index.into() as usize);
        [0, 1, 2].map(|part| value(part).map_or(0, |value| (value >> 8) as u8))
    };
    indices.iter().flat_map(colour).collect()
}
