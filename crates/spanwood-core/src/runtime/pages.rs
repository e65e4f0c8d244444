//! Memory for lists that are large, and are read in no order.

use rayon::prelude::*;

use super::stop;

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

/// With small pages, each scattered read also misses the cache of address translations.
#[cfg(target_os = "linux")]
fn ask_for_huge_pages<T>(memory: &mut [T]) {
    const PAGE: usize = 2 << 20;
    let (start, bytes) = (memory.as_mut_ptr().cast::<u8>(), size_of_val(memory));
    if bytes >= 2 * PAGE {
        let skipped = start.align_offset(PAGE);
        let (first, length) = (start.wrapping_add(skipped), (bytes - skipped) / PAGE * PAGE);
        // SAFETY: these pages are within the slice, and the advice changes none of their contents.
        unsafe { libc::madvise(first.cast(), length, libc::MADV_HUGEPAGE) };
    }
}
