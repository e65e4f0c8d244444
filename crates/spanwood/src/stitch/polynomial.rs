//! A smooth surface over a tile, which is how shading is modelled.

/// The surface is fitted to this many blocks each way.
pub const BLOCKS: usize = 32;
const DEGREE: usize = 4;

/// The polynomial that fits the blocks by least squares, at each pixel of a tile of that size.
pub fn fit(blocks: [f64; BLOCKS * BLOCKS], size: [usize; 2]) -> impl Iterator<Item = f64> {
    let at_blocks = gram_polynomials(BLOCKS);
    let mut weights = [[0.0; DEGREE + 1]; DEGREE + 1];
    for (j, weights) in weights.iter_mut().enumerate() {
        for (i, weight) in weights.iter_mut().enumerate().take(DEGREE + 1 - j) {
            let term = |block: usize| at_blocks[block % BLOCKS][i] * at_blocks[block / BLOCKS][j];
            let terms = blocks.iter().enumerate().map(|(block, value)| (term(block), value));
            let (product, norm) = terms.fold((0.0, 0.0), |(product, norm), (term, value)| {
                (product + term * value, norm + term * term)
            });
            *weight = product / norm;
        }
    }
    let [across, down] = size.map(gram_polynomials);
    down.into_iter().flat_map(move |y| {
        let row: [f64; DEGREE + 1] =
            std::array::from_fn(|i| (0..=DEGREE).map(|j| weights[j][i] * y[j]).sum());
        let value = |x: &[f64; DEGREE + 1]| x.iter().zip(row).map(|(x, weight)| x * weight).sum();
        across.iter().map(value).collect::<Vec<f64>>()
    })
}

/// The polynomials that are orthogonal over the blocks' centres, at `count` even steps across a
/// tile.
fn gram_polynomials(count: usize) -> Vec<[f64; DEGREE + 1]> {
    let at = |step: usize| {
        let x = (2 * step + 1) as f64 / count as f64 - 1.0;
        let mut values = [x; DEGREE + 1];
        values[0] = 1.0;
        for degree in 1..DEGREE {
            let square = degree.pow(2) as f64;
            let lower = square * (1.0 - square / BLOCKS.pow(2) as f64) / (4.0 * square - 1.0);
            values[degree + 1] = x * values[degree] - lower * values[degree - 1];
        }
        values
    };
    (0..count).map(at).collect()
}
