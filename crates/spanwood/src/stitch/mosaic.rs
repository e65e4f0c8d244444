//! Blending placed tiles into one image, a part at a time.

use std::ops::{ControlFlow, Range};
use std::sync::Arc;

use spanwood_core::parallel::*;
use spanwood_core::{
    Counter, Depth, Error, Format, Image, Observer, Progress, Result, Sample, Span, Stage, Tiles,
    named, reserve, stop,
};

use super::FlatField;
use super::cache::{CACHE_BYTES, Cache, Source};
use super::layout::{check_positions, corner};
use crate::threads;

/// What a pixel under several tiles shows.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Blend {
    /// The last of the tiles, so that every value is one that was measured.
    Overlay,
    /// Their mean.
    Average,
    /// Their mean, with each fading towards its edges.
    #[default]
    Linear,
}

named!(Blend, "blend", Overlay = "overlay", Average = "average", Linear = "linear");

/// Tiles at their positions, as one image whose parts are made on demand.
///
/// Positions are rounded to whole pixels, so no value is interpolated. The image starts at the
/// least x and the least y, and is 0 where there is no tile.
///
/// ```
/// use spanwood::stitch::{Blend, Image, Mosaic, Samples};
///
/// let tiles = vec![Image::new(vec![10u8; 2], 2, 1)?, Image::new(vec![20u8; 2], 2, 1)?];
/// let mosaic = Mosaic::new(&tiles, &[[0.0, 0.0], [1.0, 0.0]])?.blend(Blend::Average);
/// let image = mosaic.render([0, 0], mosaic.size())?;
/// assert_eq!(image.samples(), &Samples::from(vec![10u8, 15, 20]));
/// # Ok::<(), spanwood::Error>(())
/// ```
#[must_use]
pub struct Mosaic<'a> {
    source: Source<'a>,
    placed: Vec<Placed>,
    size: [usize; 2],
    cache: Cache<'a>,
    blend: Blend,
    flat_field: Option<&'a FlatField>,
    threads: Option<usize>,
}

#[derive(Clone, Copy)]
struct Placed {
    tile: usize,
    at: [usize; 2],
}

/// Ranges of x and y.
type Area = [Range<usize>; 2];

impl<'a> Mosaic<'a> {
    /// Lays out the tiles, with the upper left corner of each at its (x, y).
    ///
    /// # Errors
    /// If there is not one finite position for each tile, or the first tile cannot be read.
    pub fn new(tiles: &'a dyn Tiles, positions: &[[f64; 2]]) -> Result<Self> {
        check_positions(positions)?;
        let source = Source::open(tiles, positions.len())?;
        // Holes count too, so that channels with different holes still line up.
        let origin = corner(positions.iter().copied());
        let whole = |tile: usize| [0, 1].map(|k| (positions[tile][k] - origin[k]).round() as usize);
        let placed: Vec<_> =
            source.present().map(|tile| Placed { tile, at: whole(tile) }).collect();
        let furthest =
            |k: usize| (0..positions.len()).map(|tile| whole(tile)[k]).max().unwrap_or(0);
        let size = [0, 1].map(|k| furthest(k) + source.format.size[k]);
        let cache = Cache::new(source.format, usize::MAX);
        Ok(Self {
            source,
            placed,
            size,
            cache,
            blend: Blend::default(),
            flat_field: None,
            threads: None,
        })
    }

    /// What a pixel under several tiles shows. [`Blend::Linear`] by default.
    pub fn blend(mut self, blend: Blend) -> Self {
        self.blend = blend;
        self
    }

    /// Corrects each tile's shading before it is blended. By default values stay as they are.
    ///
    /// # Errors
    /// If the flat field has another size than the tiles.
    pub fn flat_field(self, flat_field: &'a FlatField) -> Result<Self> {
        flat_field.check(self.source.format)?;
        let cache = Cache::new(self.source.format, usize::MAX);
        Ok(Self { flat_field: Some(flat_field), cache, ..self })
    }

    /// The number of CPU threads. One for each core by default.
    pub fn threads(mut self, threads: usize) -> Self {
        self.threads = Some(threads);
        self
    }

    /// The width and the height of the whole, in pixels.
    pub fn size(&self) -> [usize; 2] {
        self.size
    }

    /// The size of the whole, with the channels and the type of the tiles.
    pub fn format(&self) -> Format {
        Format { size: self.size, ..self.source.format }
    }

    /// The part whose upper left corner is `at`, with values of the tiles' type. Besides the part
    /// itself, this takes bounded memory.
    ///
    /// # Errors
    /// If the part is empty or does not fit in memory, if a tile under it cannot be read or is
    /// unlike the first, or if over a gibibyte of tiles lie on top of each other.
    pub fn render(&self, at: [usize; 2], size: [usize; 2]) -> Result<Image<'static>> {
        self.render_with(at, size, |_| ControlFlow::Continue(()))
    }

    /// As [`render`](Self::render), telling `progress` how far it has come.
    ///
    /// # Errors
    /// As `render`, and [`Error::Cancelled`] soon after the callback breaks.
    pub fn render_with(
        &self,
        at: [usize; 2],
        size: [usize; 2],
        progress: impl Fn(Progress) -> ControlFlow<()> + Sync,
    ) -> Result<Image<'static>> {
        self.run([0, 1].map(|k| at[k]..at[k].saturating_add(size[k])), &progress)
    }

    fn run(&self, area: Area, observer: Observer) -> Result<Image<'static>> {
        let span = Span::begin(observer, Stage::Mosaic)?;
        threads::run(self.threads, || match self.source.format.depth {
            Depth::U8 => self.image::<u8>(area, span),
            Depth::U16 => self.image::<u16>(area, span),
            Depth::F32 => self.image::<f32>(area, span),
        })
    }

    fn image<T: Sample>(&self, area: Area, span: Span) -> Result<Image<'static>> {
        let format = Format { size: area.clone().map(|range| range.len()), ..self.source.format };
        let [width, height] = format.size;
        // Each thread sums a row at a time.
        let sums = (16 * format.channels * rayon::current_num_threads()).saturating_mul(width);
        let bytes = format.bytes().saturating_add(sums).saturating_add(height.saturating_mul(32));
        reserve(bytes, format_args!("a mosaic of {format}"))?;
        let mut values: Vec<T> = bytemuck::zeroed_vec(format.bytes() / size_of::<T>());
        if !values.is_empty() {
            let rows = values.chunks_mut(width * format.channels).collect();
            self.fill(rows, area, &self.placed, &span.counter(width * height))?;
        }
        Image::new(T::wrap(values.into()), width, height)
    }

    /// Fills the rows of an area, in halves until the tiles under a part fit in the cache.
    fn fill<T: Sample>(
        &self,
        mut rows: Vec<&mut [T]>,
        area: Area,
        near: &[Placed],
        done: &Counter,
    ) -> Result<()> {
        let format = self.source.format;
        let touches = |placed: &&Placed| {
            (0..2).all(|k| {
                placed.at[k] < area[k].end && area[k].start < placed.at[k] + format.size[k]
            })
        };
        let under: Vec<Placed> = near.iter().filter(touches).copied().collect();
        let longer = usize::from(area[1].len() > area[0].len());
        let is_heavy = under.len() * format.bytes() > CACHE_BYTES / 2 || under.len() > 512;
        if is_heavy && area[longer].len() > format.size[longer].div_ceil(4) {
            let half = area[longer].len() / 2;
            let (mut first, mut second) = (area.clone(), area);
            first[longer].end = first[longer].start + half;
            second[longer].start += half;
            let (rows, rest) = if longer == 0 {
                rows.into_iter().map(|row| row.split_at_mut(half * format.channels)).unzip()
            } else {
                let rest = rows.split_off(half);
                (rows, rest)
            };
            self.fill(rows, first, &under, done)?;
            return self.fill(rest, second, &under, done);
        }

        if under.len() > 64 && under.len() * format.bytes() > 2 * CACHE_BYTES {
            let count = under.len();
            let reason =
                format!("{count} tiles lie in one heap; check that the positions are in pixels");
            return Err(Error::shape(reason));
        }
        let images: Vec<_> = under.par_iter().map(|placed| self.tile(placed.tile)).collect();
        let images: Vec<Arc<Image>> = images.into_iter().collect::<Result<_>>()?;
        let values = images.iter().map(|image| T::among(image.samples()).expect("tiles are alike"));
        let layers: Vec<_> = under.iter().map(|placed| placed.at).zip(values).collect();
        if !layers.is_empty() {
            let rows = rows.into_par_iter().zip(area[1].clone()).with_min_len(16);
            rows.for_each_init(Vec::new, |sums, (row, y)| {
                stop::check();
                self.blend_row(row, [area[0].start, y], &layers, sums)
            });
        }
        done.advance(area[0].len() * area[1].len())
    }

    fn tile(&self, tile: usize) -> Result<Arc<Image<'a>>> {
        self.cache.get_or([0, tile], || match self.flat_field {
            Some(flat_field) => flat_field.correct(&self.source.read(tile)?),
            None => self.source.read(tile),
        })
    }

    /// Fills the row that starts at (`left`, `y`). `sums` is scratch space.
    fn blend_row<T: Sample>(
        &self,
        row: &mut [T],
        [left, y]: [usize; 2],
        layers: &[([usize; 2], &[T])],
        sums: &mut Vec<f64>,
    ) {
        let Format { size: [width, height], channels, .. } = self.source.format;
        let right = left + row.len() / channels;
        let fade = |at: usize, side: usize| match self.blend {
            Blend::Linear => (at + 1).min(side - at) as f64,
            _ => 1.0,
        };
        sums.clear();
        sums.resize(2 * row.len(), 0.0);
        let (sums, weights) = sums.split_at_mut(row.len());
        for &([x0, y0], values) in
            layers.iter().filter(|([_, y0], _)| (*y0..y0 + height).contains(&y))
        {
            let (from, to) = (left.max(x0), right.min(x0 + width));
            let values =
                &values[((y - y0) * width + from - x0) * channels..][..(to - from) * channels];
            let place = (from - left) * channels..(to - left) * channels;
            if self.blend == Blend::Overlay {
                row[place].copy_from_slice(values);
                continue;
            }
            let (sums, weights) = (&mut sums[place.clone()], &mut weights[place]);
            let of_row = fade(y - y0, height);
            for (pixel, x) in (from - x0..to - x0).enumerate() {
                let weight = of_row * fade(x, width);
                for at in pixel * channels..(pixel + 1) * channels {
                    sums[at] += weight * f64::from(values[at].into());
                    weights[at] += weight;
                }
            }
        }
        for ((value, sum), weight) in row.iter_mut().zip(sums).zip(weights) {
            if *weight > 0.0 {
                *value = T::nearest(*sum / *weight);
            }
        }
    }
}
