//! Copies that all the host's threads share. They are made before a job or after it, since the
//! device's thread belongs to no pool.

use std::ops::Deref;
use std::sync::{Mutex, MutexGuard};

use cubecl::prelude::Runtime;
use rayon::prelude::*;

use super::Device;
use super::card::Locked;

/// The bytes that are worth a thread's time.
const PIECE: usize = 1 << 19;
/// The most memory that stays locked.
const MOST: usize = 128 << 20;

/// Locking memory takes far longer than filling it, so it is kept.
static LOCKED: Mutex<Option<Locked>> = Mutex::new(None);

/// Bytes that are ready to be uploaded.
pub struct Staged<'a> {
    given: &'a [u8],
    copy: Option<MutexGuard<'static, Option<Locked>>>,
}

impl<R: Runtime> Device<R> {
    /// Copies bytes to memory that a card reads by itself, where that gains. The driver would do so
    /// on one thread.
    pub fn stage<'a>(&self, given: &'a [u8]) -> Staged<'a> {
        let gains = (2 * PIECE..=MOST).contains(&given.len()) && rayon::current_num_threads() > 1;
        let copy = self.cuda.filter(|_| gains).and_then(|context| {
            let mut locked = LOCKED.try_lock().ok()?;
            if locked.as_ref().is_none_or(|locked| locked.len() < given.len()) {
                *locked = context.lock(given.len().next_power_of_two()).ok();
            }
            copy(given, locked.as_mut()?);
            Some(locked)
        });
        Staged { given, copy }
    }
}

impl Deref for Staged<'_> {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        let copy = self.copy.as_ref().and_then(|locked| locked.as_deref());
        &copy.unwrap_or(self.given)[..self.given.len()]
    }
}

/// Copies as many bytes as both have.
pub fn copy(from: &[u8], to: &mut [u8]) {
    let bytes = from.len().min(to.len());
    let pieces = to[..bytes].par_chunks_mut(PIECE).zip(from[..bytes].par_chunks(PIECE));
    pieces.for_each(|(to, from)| to.copy_from_slice(from));
}
