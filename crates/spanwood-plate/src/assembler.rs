//! Blending any plane of a well at the positions that were found for one.

use std::cell::Cell;
use std::io;
use std::ops::Range;
use std::path::PathBuf;

use spanwood::stitch::{
    Blend, Depth, FlatField, Format, Image, Mosaic, Projection, Samples, Tiles,
};
use spanwood_io::{Catalogue, Dimensions, MosaicFile, Render};

use crate::destinations::{CHANNEL, filled};
use crate::plate::is_blank;
use crate::{Depths, Plane, Plate, Result};

/// Where each channel's shading is known from.
pub enum Shading<'a> {
    /// It is estimated from the tiles of the whole plate.
    Estimated,
    /// An image with one plane for all the channels, or one for each. `{channel}` in its name
    /// stands for a file for each.
    File(PathBuf),
    /// One image for all the channels, or one for each.
    Images(Vec<Image<'a>>),
}

/// How the planes of a plate are blended.
pub struct Assembler<'a> {
    /// The plate.
    pub plate: &'a Plate<'a>,
    blend: Blend,
    threads: Option<usize>,
    /// For each channel, its correction if it has one.
    flat_fields: Vec<Option<FlatField>>,
}

impl<'a> Assembler<'a> {
    /// It leaves values as they were acquired.
    pub fn new(plate: &'a Plate<'a>, blend: Blend, threads: Option<usize>) -> Self {
        Self { plate, blend, threads, flat_fields: vec![None; plate.dimensions.channels.len()] }
    }

    /// Corrects the shading of these channels.
    pub fn correct(&mut self, shading: &Shading, channels: Range<usize>) -> Result<()> {
        for channel in channels {
            self.flat_fields[channel] = Some(self.flat_field(shading, channel)?);
        }
        Ok(())
    }

    fn flat_field(&self, shading: &Shading, channel: usize) -> Result<FlatField> {
        let all = &self.plate.dimensions.channels;
        let choose = |count: usize| match count {
            1 => Ok(0),
            _ if count == all.len() => Ok(channel),
            _ => Err(format!(
                "the flat field has {count} planes, but it must have 1 or one for each channel, {}",
                all.len()
            )),
        };
        match shading {
            Shading::Estimated => {
                let planes =
                    (0..self.plate.wells.len()).flat_map(|well| self.plate.channel(well, channel));
                Ok(FlatField::estimate(&planes.collect::<Vec<_>>(), self.threads)?)
            }
            Shading::Images(images) => Ok(FlatField::new(&images[choose(images.len())?])?),
            Shading::File(path) => {
                let paths = [&all[channel].name, &all[channel].label]
                    .map(|name| filled(path, CHANNEL, name));
                let path = paths.iter().find(|path| path.is_file());
                let path = path.ok_or_else(|| {
                    format!("{}: there is no such flat field", paths[0].display())
                })?;
                let planes = Catalogue::of_paths(vec![Some(path.clone())], self.threads)?
                    .wells
                    .remove(0)
                    .planes?;
                let read = || -> Result<_> {
                    Ok(FlatField::new(&planes[choose(planes.len())?].read(0)?)?)
                };
                Ok(read().map_err(|cause| format!("{}: {cause}", path.display()))?)
            }
        }
    }

    /// The size and type of the mosaic of a channel.
    fn format(
        &self,
        well: usize,
        channel: usize,
        positions: &[[f64; 2]],
    ) -> std::result::Result<Format, spanwood::Error> {
        let planes = || self.plate.channel(well, channel);
        let any = self.plate.wells[well].planes.iter().copied();
        let tiles = planes().chain(any).find(|tiles| !is_blank(*tiles)).or(planes().next());
        Ok(Mosaic::new(tiles.expect("a well has planes"), positions)?.format())
    }

    /// Lends `work` the format of a plane's mosaic, and what makes its parts.
    fn with_plane<T>(
        &self,
        well: usize,
        plane: Plane,
        positions: &[[f64; 2]],
        work: impl FnOnce(Format, Render) -> T,
    ) -> std::result::Result<T, spanwood::Error> {
        let tiles = self.plate.tiles(well, plane);
        if is_blank(&tiles) {
            let format = self.format(well, plane.channel, positions)?;
            return Ok(work(format, &|_, size| black(Format { size, ..format })));
        }
        let mosaic = Mosaic::new(&tiles, positions)?.blend(self.blend);
        let mosaic = self.threads.into_iter().fold(mosaic, Mosaic::threads);
        let mosaic = self.flat_fields[plane.channel].iter().try_fold(mosaic, Mosaic::flat_field)?;
        Ok(work(mosaic.format(), &|at, size| mosaic.render(at, size)))
    }

    /// The whole mosaic of one plane.
    pub fn render(
        &self,
        well: usize,
        plane: Plane,
        positions: &[[f64; 2]],
    ) -> std::result::Result<Image<'static>, spanwood::Error> {
        self.with_plane(well, plane, positions, |format, render| render([0, 0], format.size))?
    }

    /// Lends `write` the file of some channels of a well, with every depth or their projection.
    /// `progress` hears the share that is done.
    pub(crate) fn with_file<T>(
        &self,
        (well, positions): (usize, &[[f64; 2]]),
        channels: Range<usize>,
        projection: Option<Projection>,
        progress: &dyn Fn(f32),
        write: impl FnOnce(&MosaicFile) -> spanwood_io::Result<T>,
    ) -> Result<(T, [usize; 2])> {
        let all = self.plate.dimensions;
        let mut dimensions =
            Dimensions { channels: all.channels[channels.clone()].to_vec(), ..*all };
        if projection.is_some() {
            (dimensions.depths, dimensions.depth_step) = (1, None);
        }
        let whole = self.format(well, channels.start, positions)?;
        let check = |channel: usize, other: Format| match other == whole {
            true => Ok(()),
            false => Err(spanwood::Error::shape(format!(
                "a plane of channel {} makes a mosaic of {other}, but the first plane one of \
                 {whole}; put {{channel}} in the output's name to write channels apart",
                all.channels[channel].name
            ))),
        };
        for channel in channels.clone().skip(1) {
            check(channel, self.format(well, channel, positions)?)?;
        }

        let (done, total) = (
            Cell::new(0),
            whole.size[0] as f32 * whole.size[1] as f32 * dimensions.planes() as f32,
        );
        let planes = |[time, channel, depth]: [usize; 3],
                      store: &mut dyn FnMut(Render) -> io::Result<()>| {
            let depths = projection.map_or(Depths::One(depth), Depths::Projected);
            let plane = Plane { time, channel: channels.start + channel, depths };
            let stored = self.with_plane(well, plane, positions, |format, render| {
                check(plane.channel, format).map_err(io::Error::other)?;
                store(&|at, size| {
                    progress(done.replace(done.get() + size[0] * size[1]) as f32 / total);
                    render(at, size)
                })
            });
            stored.map_err(io::Error::other)?
        };
        let name = self.plate.wells[well].name;
        let file = MosaicFile {
            name,
            format: whole,
            dimensions: &dimensions,
            planes: &planes,
            threads: self.threads,
        };
        Ok((write(&file)?, whole.size))
    }
}

fn black(format: Format) -> std::result::Result<Image<'static>, spanwood::Error> {
    spanwood::check_memory(format.bytes(), format_args!("an image of {format}"))?;
    let count = format.bytes() / format.sample_bytes();
    let samples: Samples = match format.depth {
        Depth::U8 => vec![0u8; count].into(),
        Depth::U16 => vec![0u16; count].into(),
        Depth::F32 => vec![0f32; count].into(),
    };
    Image::new(samples, format.size[0], format.size[1])
}
