//! Indexes that outlive the search that first needed them.

use spanwood_core::{Lazy, Result};

use crate::Device;

/// An index for each device that has needed one, as a list that only grows.
pub struct IndexCache<I>(Lazy<(Device, I, Self)>);

impl<I> Default for IndexCache<I> {
    fn default() -> Self {
        Self(Lazy::new())
    }
}

impl<I> IndexCache<I> {
    /// The device's index, which `build` gives if there is none.
    pub fn get(&self, device: Device, build: &dyn Fn() -> Result<I>) -> Result<&I> {
        let (own, index, rest) =
            self.0.get_or_try_init(|| build().map(|index| (device, index, Self::default())))?;
        if *own == device { Ok(index) } else { rest.get(device, build) }
    }
}
