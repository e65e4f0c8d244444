//! Points for the steps that only the host can take.

use spanwood_core::{Memory, Points, Result};

/// Some points, with a copy of them if they are on a GPU.
pub struct OnHost<'a> {
    given: Points<'a>,
    copy: Option<Vec<u8>>,
}

impl<'a> OnHost<'a> {
    /// Makes the copy, if one is needed.
    pub fn new(given: Points<'a>) -> Result<Self> {
        let copy = match given.array().memory {
            Memory::Host(_) => None,
            Memory::Cuda(span) => Some(super::gpu::download(span)?),
        };
        Ok(Self { given, copy })
    }

    /// The points, on the host.
    pub fn points(&self) -> Result<Points<'_>> {
        let copy = self.copy.as_ref();
        copy.map_or(Ok(self.given), |bytes| Points::from_array(self.given.array().over(bytes)))
    }
}
