//! MinGW's fused multiply-adds round more than once, which would change the one distance.
//! The linker takes these in their place.

// SAFETY: it has the signature and the meaning that C gives this name.
#[unsafe(no_mangle)]
extern "C" fn fma(a: f64, b: f64, addend: f64) -> f64 {
    libm::fma(a, b, addend)
}

// SAFETY: likewise.
#[unsafe(no_mangle)]
extern "C" fn fmaf(a: f32, b: f32, addend: f32) -> f32 {
    libm::fmaf(a, b, addend)
}
