//! The one distance: between two rows, and from a vector of queries to a row.

use spanwood_core::{CHAIN, Norm, SparseRow};

use crate::simd::{InstructionSet, Isa, Lanes, Scalar, Vector};

/// Points that a vector of queries measures at once, to give the processor independent chains.
pub const GROUP: usize = 8;

/// Runs a loop with a norm as a constant, so that the choice is made outside it.
macro_rules! with_norm {
    ($norm:ident => $body:expr) => {
        with_norm!($norm => $body, SquaredL2 L1 LInf)
    };
    ($norm:ident => $body:expr, $($name:ident)*) => {
        match $norm {
            $(spanwood_core::Norm::$name => {
                let $norm = spanwood_core::Norm::$name;
                $body
            })*
        }
    };
}
pub(crate) use with_norm;

/// Takes one more difference into a chain.
#[inline(always)]
pub fn extend<T, S, V: Vector<T, S>>(norm: Norm, chain: V, step: V) -> V {
    match norm {
        Norm::SquaredL2 => step.fused(step, chain),
        Norm::L1 => chain + step.abs(),
        Norm::LInf => chain.max(step.abs()),
    }
}

/// The squared Euclidean distance.
#[inline(always)]
pub fn distance<T: Scalar, S: Isa>(isa: S, a: &[T], b: &[T]) -> T {
    distance_by(isa, Norm::SquaredL2, a, b)
}

/// The squared distance, summed in the order that [`CHAIN`] describes.
#[inline(always)]
pub fn distance_by<T: Scalar, S: Isa>(isa: S, norm: Norm, a: &[T], b: &[T]) -> T {
    let join = |a: T, b: T| if norm == Norm::LInf { a.larger(b) } else { a + b };
    if a.len() <= CHAIN {
        let mut sum = T::ZERO;
        for (&a, &b) in a.iter().zip(b) {
            sum = match norm {
                Norm::SquaredL2 => (a - b).fused(a - b, sum),
                _ => join(sum, (a - b).larger(b - a)),
            };
        }
        return sum;
    }
    let lanes = Lanes::<T, S>::LANES;
    let mut vectors = [Lanes::<T, S>::splat(isa, T::ZERO); CHAIN];
    let vectors = &mut vectors[..CHAIN / lanes];
    for (a, b) in (a.as_chunks::<CHAIN>().0.iter()).zip(b.as_chunks::<CHAIN>().0) {
        for (at, sum) in vectors.iter_mut().enumerate() {
            let from = at * lanes;
            let step = Lanes::<T, S>::load(isa, &a[from..]) - Lanes::<T, S>::load(isa, &b[from..]);
            *sum = extend(norm, *sum, step);
        }
    }
    let whole = a.len() / CHAIN * CHAIN;
    for (sum, (a, b)) in
        vectors.iter_mut().zip(a[whole..].chunks(lanes).zip(b[whole..].chunks(lanes)))
    {
        let step = Lanes::<T, S>::load_few(isa, a) - Lanes::<T, S>::load_few(isa, b);
        *sum = extend(norm, *sum, step);
    }
    fold::<T, S>(norm, vectors, 8);
    fold::<T, S>(norm, vectors, 4);
    fold::<T, S>(norm, vectors, 2);
    fold::<T, S>(norm, vectors, 1);
    vectors[0].lanes()[0]
}

/// [`distance`], between sparse rows of more than [`CHAIN`] columns. A column that neither stores
/// would add zero to its chain, so the bits are the same.
pub fn sparse_distance<T: Scalar>(
    instructions: InstructionSet,
    a: SparseRow<T>,
    b: SparseRow<T>,
) -> T {
    let mut sums = [T::ZERO; CHAIN];
    instructions.enter(
        #[inline(always)]
        || {
            for (column, [a, b]) in a.union(b) {
                let sum = &mut sums[column as usize % CHAIN];
                *sum = (a - b).fused(a - b, *sum);
            }
        },
    );
    for half in [8, 4, 2, 1] {
        (0..half).for_each(|chain| sums[chain] = sums[chain] + sums[chain + half]);
    }
    sums[0]
}

/// Joins the upper half of the chains that are left to the lower half.
#[inline(always)]
fn fold<T: Scalar, S: Isa>(norm: Norm, vectors: &mut [Lanes<T, S>], half: usize) {
    let apart = half / Lanes::<T, S>::LANES;
    for at in 0..apart {
        vectors[at] = joined::<T, S>(norm, vectors[at], vectors[at + apart]);
    }
    if apart == 0 {
        vectors[0] = joined::<T, S>(norm, vectors[0], vectors[0].exchange(vectors[0], half)[1]);
    }
}

#[inline(always)]
fn joined<T: Scalar, S: Isa>(norm: Norm, low: Lanes<T, S>, high: Lanes<T, S>) -> Lanes<T, S> {
    if norm == Norm::LInf { low.max(high) } else { low + high }
}

/// Each lane's squared distance to the [`GROUP`] points from `first` on. The point before `end`
/// stands in for any beyond it.
#[inline(always)]
pub fn group_distances<T: Scalar, S: Isa>(
    isa: S,
    norm: Norm,
    packet: &[Lanes<T, S>],
    points: &[T],
    [first, end]: [usize; 2],
) -> [Lanes<T, S>; GROUP] {
    let stride = packet.len();
    if stride <= CHAIN {
        return short_distances(isa, norm, packet, points, [first, end]);
    }
    let (mut sums, mut last) = ([packet[0]; GROUP], packet[0]);
    with_norm!(norm => for (point, sum) in (first..).zip(&mut sums) {
        if point < end {
            last = long_distance(isa, norm, packet, &points[point * stride..][..stride]);
        }
        *sum = last;
    });
    sums
}

/// [`group_distances`], for points of at most [`CHAIN`] columns.
#[inline(always)]
pub fn short_distances<T: Scalar, S: Isa>(
    isa: S,
    norm: Norm,
    packet: &[Lanes<T, S>],
    points: &[T],
    [first, end]: [usize; 2],
) -> [Lanes<T, S>; GROUP] {
    let mut rows = [&[][..]; GROUP];
    for (at, row) in rows.iter_mut().enumerate() {
        *row = &points[(first + at).min(end - 1) * packet.len()..][..packet.len()];
    }
    let mut sums = [Lanes::<T, S>::splat(isa, T::ZERO); GROUP];
    with_norm!(norm => for (column, &values) in packet.iter().enumerate() {
        for (sum, row) in sums.iter_mut().zip(rows) {
            *sum = extend(norm, *sum, values - Lanes::<T, S>::splat(isa, row[column]));
        }
    });
    sums
}

/// Each lane's squared distance to a point of more than [`CHAIN`] columns.
#[inline(always)]
pub fn long_distance<T: Scalar, S: Isa>(
    isa: S,
    norm: Norm,
    packet: &[Lanes<T, S>],
    point: &[T],
) -> Lanes<T, S> {
    let ((packets, last), (chains, rest)) =
        (packet.as_chunks::<CHAIN>(), point.as_chunks::<CHAIN>());
    let mut sums = [Lanes::<T, S>::splat(isa, T::ZERO); CHAIN];
    for (packet, values) in packets.iter().zip(chains) {
        for chain in 0..CHAIN {
            let step = packet[chain] - Lanes::<T, S>::splat(isa, values[chain]);
            sums[chain] = extend(norm, sums[chain], step);
        }
    }
    // A loop of fixed length lets the sums stay in registers.
    for (chain, sum) in sums.iter_mut().enumerate() {
        if let (Some(&values), Some(&value)) = (last.get(chain), rest.get(chain)) {
            *sum = extend(norm, *sum, values - Lanes::<T, S>::splat(isa, value));
        }
    }
    // Loops over the halves are not unrolled, and then the sums leave their registers.
    for at in 0..4 {
        let [low, high] = [at, at + 4];
        let low = joined::<T, S>(norm, sums[low], sums[low + 8]);
        sums[at] = joined::<T, S>(norm, low, joined::<T, S>(norm, sums[high], sums[high + 8]));
    }
    let even = joined::<T, S>(norm, sums[0], sums[2]);
    joined::<T, S>(norm, even, joined::<T, S>(norm, sums[1], sums[3]))
}
