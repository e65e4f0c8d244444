//! Projecting the planes of a stack into one.

use spanwood_core::{Format, Image, Sample, Tiles, named, stop, with_samples};

type Cause = Box<dyn std::error::Error + Send + Sync>;

/// What a pixel of a projection is, of that pixel in all the planes.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Projection {
    /// The greatest, which suits fluorescence.
    #[default]
    Max,
    /// The mean.
    Mean,
    /// The least, which suits a dark sample in bright field.
    Min,
}

named!(Projection, "projection", Max = "max", Mean = "mean", Min = "min");

/// The planes of a stack, as one set of tiles. Only one plane of a tile is in memory at a time.
///
/// A tile is projected from the planes that have it, and is a hole if none does.
///
/// ```
/// use spanwood::stitch::{Image, Projected, Projection, Samples, Tiles};
///
/// let [near, far] = [[1u8, 8], [5, 2]].map(|row| vec![Image::new(row.to_vec(), 2, 1).unwrap()]);
/// let projected = Projected::new(vec![&near, &far], Projection::Max);
/// assert_eq!(projected.read(0).unwrap().samples(), &Samples::from(vec![5u8, 8]));
/// ```
#[derive(Clone)]
pub struct Projected<'a> {
    planes: Vec<&'a dyn Tiles>,
    projection: Projection,
}

impl<'a> Projected<'a> {
    /// The planes list the same tiles in the same order.
    pub fn new(planes: Vec<&'a dyn Tiles>, projection: Projection) -> Self {
        Self { planes, projection }
    }

    fn having(&self, tile: usize) -> impl Iterator<Item = &'a dyn Tiles> {
        let planes = self.planes.iter().copied();
        planes.filter(move |plane| tile < plane.count() && !plane.is_hole(tile))
    }

    /// `values` are those of `first`, the tile's first plane.
    fn project<T: Sample + PartialOrd>(
        &self,
        tile: usize,
        first: &Image,
        values: &[T],
    ) -> Result<Vec<T>, Cause> {
        let format = first.format();
        match self.projection {
            Projection::Max => {
                self.fold(
                    tile,
                    format,
                    values.to_vec(),
                    |most, next| if next > most { next } else { most },
                )
            }
            Projection::Min => {
                self.fold(
                    tile,
                    format,
                    values.to_vec(),
                    |least, next| if next < least { next } else { least },
                )
            }
            Projection::Mean => {
                let real = |value: T| f64::from(value.into());
                let sums = values.iter().copied().map(real).collect();
                let sums = self.fold(tile, format, sums, |sum, next| sum + real(next))?;
                let count = self.having(tile).count() as f64;
                Ok(sums.iter().map(|sum| T::nearest(sum / count)).collect())
            }
        }
    }

    /// Combines a total for each value with that value in each plane after the first.
    fn fold<T: Sample, A: Copy>(
        &self,
        tile: usize,
        expected: Format,
        mut totals: Vec<A>,
        combine: impl Fn(A, T) -> A,
    ) -> Result<Vec<A>, Cause> {
        for plane in self.having(tile).skip(1) {
            stop::check();
            let name = plane.name(tile);
            let image =
                plane.read(tile).map_err(|cause| format!("in its plane {name}, {cause}"))?;
            let format = image.format();
            let values = T::among(image.samples()).filter(|_| format == expected);
            let values = values
                .ok_or_else(|| format!("it has {expected}, but its plane {name} has {format}"))?;
            totals
                .iter_mut()
                .zip(values)
                .for_each(|(total, &value)| *total = combine(*total, value));
        }
        Ok(totals)
    }
}

impl Tiles for Projected<'_> {
    fn count(&self) -> usize {
        self.planes.iter().map(|plane| plane.count()).max().unwrap_or(0)
    }

    fn read(&self, tile: usize) -> Result<Image<'_>, Cause> {
        let first = self.having(tile).next().ok_or("it is missing")?.read(tile)?;
        if self.having(tile).nth(1).is_none() {
            return Ok(first);
        }
        let [width, height] = first.size();
        Ok(with_samples!(first.samples(), values => {
            Image::new(self.project(tile, &first, values)?, width, height)?
        }))
    }

    fn is_hole(&self, tile: usize) -> bool {
        self.having(tile).next().is_none()
    }

    fn name(&self, tile: usize) -> String {
        let listing = || self.planes.iter().copied().find(|plane| tile < plane.count());
        self.having(tile).next().or_else(listing).map_or_else(String::new, |plane| plane.name(tile))
    }
}
