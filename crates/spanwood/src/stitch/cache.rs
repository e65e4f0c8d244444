//! Reading tiles, checking that they are alike, and keeping the latest in bounded memory.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, OnceLock};

use spanwood_core::threads::lock;
use spanwood_core::{Error, Format, Image, Result, Tiles, stop};

/// The most memory that kept tiles take.
pub const CACHE_BYTES: usize = 512 << 20;

/// Tiles whose first has been read, to learn what the others must be like.
#[derive(Clone, Copy)]
pub struct Source<'a> {
    pub tiles: &'a dyn Tiles,
    pub format: Format,
    pub first: usize,
}

impl<'a> Source<'a> {
    /// Fails unless there is a tile or a hole for each of `places`.
    pub fn open(tiles: &'a dyn Tiles, places: usize) -> Result<Self> {
        let count = tiles.count();
        if count != places {
            return Err(Error::shape(format!(
                "the number of tiles is {count}, but the number of places for them is {places}"
            )));
        }
        let first = (0..count).find(|&tile| !tiles.is_hole(tile));
        let first = first.ok_or_else(|| Error::shape("there are no tiles".to_owned()))?;
        Ok(Self { tiles, format: Self::read_any(tiles, first)?.format(), first })
    }

    /// The tiles that are not holes.
    pub fn present(&self) -> impl Iterator<Item = usize> + use<'a> {
        let tiles = self.tiles;
        (0..tiles.count()).filter(move |&tile| !tiles.is_hole(tile))
    }

    pub fn has_both(&self, tiles: [usize; 2]) -> bool {
        !tiles.iter().any(|&tile| self.tiles.is_hole(tile))
    }

    pub fn read(&self, tile: usize) -> Result<Image<'a>> {
        let image = Self::read_any(self.tiles, tile)?;
        self.check(self.tiles, tile, image.format()).map(|()| image)
    }

    /// Reads a tile, whatever its format.
    pub fn read_any(tiles: &dyn Tiles, tile: usize) -> Result<Image<'_>> {
        stop::check();
        tiles.read(tile).map_err(|cause| Error::tile(tile, tiles.name(tile), cause))
    }

    /// Fails, naming a tile, if its format is not that of these.
    pub fn check(&self, tiles: &dyn Tiles, tile: usize, format: Format) -> Result<()> {
        if format == self.format {
            return Ok(());
        }
        let (other, expected) = (self.tiles.name(self.first), self.format);
        let reason = format!("it has {format}, but {other} has {expected}; tiles must be alike");
        Err(Error::tile(tile, tiles.name(tile), reason))
    }
}

type Slot<'a> = Arc<OnceLock<Result<Arc<Image<'a>>>>>;

/// The tiles that were used last, by well and number.
pub struct Cache<'a> {
    capacity: usize,
    recent: Mutex<VecDeque<([usize; 2], Slot<'a>)>>,
}

impl<'a> Cache<'a> {
    /// Room for `wanted` tiles, as far as the bound allows.
    pub fn new(format: Format, wanted: usize) -> Self {
        // The list is searched in order, which a few thousand small tiles would slow.
        let capacity = wanted.min(CACHE_BYTES / format.bytes()).clamp(1, 1024);
        Self { capacity, recent: Mutex::default() }
    }

    pub fn get(&self, well: usize, source: &Source<'a>, tile: usize) -> Result<Arc<Image<'a>>> {
        self.get_or([well, tile], || source.read(tile))
    }

    /// Threads that want the same tile wait for one `read` of it.
    pub fn get_or(
        &self,
        key: [usize; 2],
        read: impl FnOnce() -> Result<Image<'a>>,
    ) -> Result<Arc<Image<'a>>> {
        let mut recent = lock(&self.recent);
        let found = recent.iter().position(|kept| kept.0 == key);
        let slot = found.and_then(|at| recent.remove(at)).map(|kept| kept.1).unwrap_or_default();
        recent.push_front((key, Arc::clone(&slot)));
        let oldest = if recent.len() > self.capacity { recent.pop_back() } else { None };
        drop(recent);
        drop(oldest);
        slot.get_or_init(|| read().map(Arc::new)).clone()
    }
}
