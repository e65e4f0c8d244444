//! Asking for memory before it is needed.

/// Starts to bring a value into the cache, if it exists, without waiting for it.
#[inline(always)]
pub(crate) fn prefetch<T: Copy>(values: &[T], at: u32) {
    #[cfg(target_arch = "x86_64")]
    {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        // SAFETY: every x86-64 has SSE, and a prefetch reads nothing, whatever the address.
        unsafe { _mm_prefetch::<_MM_HINT_T0>(values.as_ptr().wrapping_add(at as usize).cast()) };
    }
    // Nothing depends on this read, so later work overlaps it.
    #[cfg(not(target_arch = "x86_64"))]
    std::hint::black_box(values.get(at as usize).copied());
}
