//! Memory for lists that are large, and are read in no order.

use super::stop;
use crate::parallel::*;

/// Values handed to a thread at a time.
const GRAIN: usize = 4096;

/// A value for each number below `count`, made by all the threads.
pub fn table<T: Send>(count: usize, value: impl Fn(usize) -> T + Send + Sync) -> Vec<T> {
    let mut table = Vec::with_capacity(count);
    #[cfg(target_os = "linux")]
    ask_for_huge_pages(table.spare_capacity_mut());
    stop::check();
    (0..count).into_par_iter().with_min_len(GRAIN).map(value).collect_into_vec(&mut table);
    table
}

/// That many zeros, whose pages the threads that first write to them bring in.
pub fn zeroed_table<T: bytemuck::Zeroable>(count: usize) -> Vec<T> {
    #[cfg_attr(not(target_os = "linux"), allow(unused_mut))]
    let mut table = bytemuck::zeroed_vec(count);
    #[cfg(target_os = "linux")]
    ask_for_huge_pages(&mut table);
    table
}

/// Frees a large list, and returns its pages to the system. The allocator may keep them for this
/// thread alone, and then what another thread allocates next adds to the peak.
#[cfg_attr(not(target_os = "linux"), allow(unused_mut))]
pub fn release<T>(mut values: Vec<T>) {
    values.clear();
    #[cfg(target_os = "linux")]
    if let Some((first, length)) = whole_pages(values.spare_capacity_mut(), 512 << 10) {
        // SAFETY: these pages are within the list's own memory, which holds no value any more.
        unsafe { libc::madvise(first, length, libc::MADV_DONTNEED) };
    }
}

/// With small pages, each scattered read also misses the cache of address translations.
#[cfg(target_os = "linux")]
fn ask_for_huge_pages<T>(memory: &mut [T]) {
    if let Some((first, length)) = whole_pages(memory, 2 << 20) {
        // SAFETY: these pages are within the slice, and the advice changes none of their contents.
        unsafe { libc::madvise(first, length, libc::MADV_HUGEPAGE) };
    }
}

/// The start and the length of the pages of that size within some memory, unless it is below two.
#[cfg(target_os = "linux")]
fn whole_pages<T>(memory: &mut [T], page: usize) -> Option<(*mut libc::c_void, usize)> {
    let (start, bytes) = (memory.as_mut_ptr().cast::<u8>(), size_of_val(memory));
    let skipped = start.align_offset(page);
    (bytes >= 2 * page)
        .then(|| (start.wrapping_add(skipped).cast(), (bytes - skipped) / page * page))
}
