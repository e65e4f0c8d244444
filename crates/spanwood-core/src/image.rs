//! Pictures in memory, and sets of them that are read on demand.

use std::borrow::Cow;
use std::fmt;

use crate::{Error, Result};

/// The values of an [`Image`], row after row, with the channels of a pixel together.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub enum Samples<'a> {
    /// 8-bit values.
    U8(Cow<'a, [u8]>),
    /// 16-bit values.
    U16(Cow<'a, [u16]>),
    /// Floating-point values.
    F32(Cow<'a, [f32]>),
}

/// Evaluates `$body` with `$values` bound to the samples, whatever their type.
#[macro_export]
macro_rules! with_samples {
    ($samples:expr, $values:ident => $body:expr) => {
        match $samples {
            $crate::Samples::U8($values) => $body,
            $crate::Samples::U16($values) => $body,
            $crate::Samples::F32($values) => $body,
            #[allow(unreachable_patterns)]
            _ => unreachable!("every type of sample is listed"),
        }
    };
}

/// A type that [`Samples`] can hold.
pub trait Sample: bytemuck::Pod + Into<f32> + Send + Sync {
    /// The value of this type that is nearest to one in its range.
    fn nearest(value: f64) -> Self;
    /// The values, if they are of this type.
    fn among<'a>(samples: &'a Samples) -> Option<&'a [Self]>;
    /// The values as a vector, if they are of this type.
    fn take(samples: Samples) -> Option<Vec<Self>>;
    /// Wraps values of this type.
    fn wrap(values: Cow<'_, [Self]>) -> Samples<'_>;
}

macro_rules! sample {
    ($type:ty, $variant:ident, $rounding:expr) => {
        impl Sample for $type {
            #[inline]
            fn nearest(value: f64) -> Self {
                (value + $rounding) as Self
            }

            fn among<'a>(samples: &'a Samples) -> Option<&'a [Self]> {
                if let Samples::$variant(values) = samples { Some(values) } else { None }
            }

            fn take(samples: Samples) -> Option<Vec<Self>> {
                if let Samples::$variant(values) = samples {
                    Some(values.into_owned())
                } else {
                    None
                }
            }

            fn wrap(values: Cow<'_, [Self]>) -> Samples<'_> {
                Samples::$variant(values)
            }
        }

        impl From<Vec<$type>> for Samples<'_> {
            fn from(values: Vec<$type>) -> Self {
                Self::$variant(values.into())
            }
        }

        impl<'a> From<&'a [$type]> for Samples<'a> {
            fn from(values: &'a [$type]) -> Self {
                Self::$variant(values.into())
            }
        }
    };
}

sample!(u8, U8, 0.5);
sample!(u16, U16, 0.5);
sample!(f32, F32, 0.0);

/// A picture, which owns or borrows its values.
#[derive(Debug, Clone, PartialEq)]
pub struct Image<'a> {
    size: [usize; 2],
    channels: usize,
    samples: Samples<'a>,
}

impl<'a> Image<'a> {
    /// A picture made of a vector or slice of `u8`, `u16` or `f32`. The number of values decides
    /// the number of channels: one for grey, three for RGB.
    ///
    /// # Errors
    /// If there are no values, or they do not fill `width` by `height` pixels evenly.
    pub fn new(samples: impl Into<Samples<'a>>, width: usize, height: usize) -> Result<Self> {
        let samples = samples.into();
        let count = with_samples!(&samples, values => values.len());
        let pixels = width.saturating_mul(height);
        if count == 0 || !count.is_multiple_of(pixels) {
            let reason =
                format!("{count} values do not make an image of {width} x {height} pixels");
            return Err(Error::shape(reason));
        }
        Ok(Self { size: [width, height], channels: count / pixels, samples })
    }

    /// The width and the height, in pixels.
    pub fn size(&self) -> [usize; 2] {
        self.size
    }

    /// The number of values in a pixel.
    pub fn channels(&self) -> usize {
        self.channels
    }

    /// The values.
    pub fn samples(&self) -> &Samples<'a> {
        &self.samples
    }

    /// The values, without a copy.
    pub fn into_samples(self) -> Samples<'a> {
        self.samples
    }

    /// Its size, its channels and the type of its values.
    pub fn format(&self) -> Format {
        let depth = match self.samples {
            Samples::U8(_) => Depth::U8,
            Samples::U16(_) => Depth::U16,
            Samples::F32(_) => Depth::F32,
        };
        Format { size: self.size, channels: self.channels, depth }
    }
}

/// The type of an image's values.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Depth {
    /// 8-bit values.
    U8,
    /// 16-bit values.
    U16,
    /// Floating-point values.
    F32,
}

/// All of an image but its values.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Format {
    /// The width and the height.
    pub size: [usize; 2],
    /// The values in a pixel.
    pub channels: usize,
    /// Their type.
    pub depth: Depth,
}

impl Format {
    /// The memory that one value takes.
    pub fn sample_bytes(self) -> usize {
        match self.depth {
            Depth::U8 => 1,
            Depth::U16 => 2,
            Depth::F32 => 4,
        }
    }

    /// The memory that all the values take.
    pub fn bytes(self) -> usize {
        let factors = [self.size[0], self.size[1], self.channels];
        factors.into_iter().fold(self.sample_bytes(), usize::saturating_mul)
    }
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let depth = match self.depth {
            Depth::U8 => "8-bit",
            Depth::U16 => "16-bit",
            Depth::F32 => "float",
        };
        write!(f, "{} x {} pixels of {depth} ", self.size[0], self.size[1])?;
        match self.channels {
            1 => f.write_str("grey"),
            3 => f.write_str("RGB"),
            channels => write!(f, "values in {channels} channels"),
        }
    }
}

/// Images of one size and type, which are read when they are needed.
///
/// A `Vec<Image>` is one, and so is a `Vec<Option<Image>>`, in which `None` leaves a hole.
/// Implement it over files to stitch more than fits in memory.
pub trait Tiles: Sync {
    /// The number of tiles, holes included.
    fn count(&self) -> usize;

    /// Reads a tile that is not a hole. It is called from several threads, and may be called for
    /// the same tile again.
    ///
    /// # Errors
    /// Why the tile cannot be read. Its [`name`](Self::name) is put in front.
    fn read(&self, tile: usize) -> Result<Image<'_>, Box<dyn std::error::Error + Send + Sync>>;

    /// Whether a tile was never taken.
    fn is_hole(&self, _tile: usize) -> bool {
        false
    }

    /// What messages call a tile.
    fn name(&self, tile: usize) -> String {
        format!("tile {tile}")
    }
}

fn borrowed<'a>(image: &'a Image) -> Image<'a> {
    Image { samples: with_samples!(&image.samples, values => values.as_ref().into()), ..*image }
}

impl Tiles for Vec<Image<'_>> {
    fn count(&self) -> usize {
        self.len()
    }

    fn read(&self, tile: usize) -> Result<Image<'_>, Box<dyn std::error::Error + Send + Sync>> {
        Ok(borrowed(&self[tile]))
    }
}

impl Tiles for Vec<Option<Image<'_>>> {
    fn count(&self) -> usize {
        self.len()
    }

    fn read(&self, tile: usize) -> Result<Image<'_>, Box<dyn std::error::Error + Send + Sync>> {
        Ok(borrowed(self[tile].as_ref().ok_or("it is missing")?))
    }

    fn is_hole(&self, tile: usize) -> bool {
        self[tile].is_none()
    }
}
