//! Turning an image as a camera asks, so that it lies as viewers show it.

/// The orientation in an Exif block, or 1 (upright) if it has none that can be read.
///
/// The block is a TIFF directory with no image, which the TIFF decoder refuses.
pub fn in_exif(exif: Option<&[u8]>) -> u16 {
    const TAG: usize = 0x112;
    let find = |exif: &[u8]| {
        let number = |at: usize, length: usize| {
            let bytes = exif.get(at..at + length)?.iter();
            let append = |number: usize, &byte: &u8| number << 8 | usize::from(byte);
            Some(if exif[0] == b'I' { bytes.rfold(0, append) } else { bytes.fold(0, append) })
        };
        let directory = number(4, 4)?;
        let mut entries = (0..number(directory, 2)?).map(|entry| directory + 2 + 12 * entry);
        number(entries.find(|&entry| number(entry, 2) == Some(TAG))? + 8, 2)
    };
    exif.and_then(find).unwrap_or(1) as u16
}

/// The values of an image of that size, turned upright, and their size then.
pub fn upright<T: Copy>(values: &[T], size: [usize; 2], orientation: u16) -> (Vec<T>, [usize; 2]) {
    let ([width, height], channels) = (size, values.len() / (size[0] * size[1]));
    let transposed = orientation >= 5;
    let shown = if transposed { [height, width] } else { size };
    let mut turned = Vec::with_capacity(values.len());
    for (x, y) in (0..shown[1]).flat_map(|y| (0..shown[0]).map(move |x| (x, y))) {
        let (x, y) = if transposed { (y, x) } else { (x, y) };
        let x = if matches!(orientation, 2 | 3 | 7 | 8) { width - 1 - x } else { x };
        let y = if matches!(orientation, 3 | 4 | 6 | 7) { height - 1 - y } else { y };
        turned.extend_from_slice(&values[(y * width + x) * channels..][..channels]);
    }
    (turned, shown)
}
