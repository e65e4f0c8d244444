//! Arrays that callers lend and are given, on the host or on a CUDA GPU.

use std::any::Any;
use std::ops::Range;

use crate::{Element, Kind};

/// A stretch of a CUDA GPU's memory.
#[derive(Debug, Clone, Copy)]
pub struct CudaSpan {
    gpu: usize,
    address: u64,
    bytes: usize,
}

impl CudaSpan {
    /// # Safety
    /// That many bytes from `address` must stay allocated on that GPU while this is in use.
    pub unsafe fn new(gpu: usize, address: u64, bytes: usize) -> Self {
        Self { gpu, address, bytes }
    }

    /// The GPU's number.
    pub fn gpu(self) -> usize {
        self.gpu
    }

    /// The first byte.
    pub fn address(self) -> u64 {
        self.address
    }

    /// The length.
    pub fn bytes(self) -> usize {
        self.bytes
    }
}

/// The bytes of an array, from its lowest element to its highest.
#[derive(Clone, Copy)]
pub enum Memory<'a> {
    /// On the host, with any alignment.
    Host(&'a [u8]),
    /// On a GPU.
    Cuda(CudaSpan),
}

impl Memory<'_> {
    /// The length.
    pub fn bytes(&self) -> usize {
        match self {
            Self::Host(bytes) => bytes.len(),
            Self::Cuda(span) => span.bytes,
        }
    }
}

/// Evenly spaced stretches of some memory, from its start to its end.
#[derive(Debug, Clone, Copy)]
pub struct Runs {
    /// How many.
    pub count: usize,
    /// The length of each.
    pub bytes: usize,
    /// The bytes from the start of one to that of the next.
    pub pitch: usize,
}

/// A borrowed table of numbers, in any layout. A list is a table of one column.
#[derive(Clone, Copy)]
pub struct Array<'a> {
    /// Where the values are.
    pub memory: Memory<'a>,
    /// What they are.
    pub kind: Kind,
    /// The rows and the columns.
    pub shape: [usize; 2],
    /// The elements from one row to the next, and from one column to the next.
    pub strides: [isize; 2],
    /// The element that is the first value. It is 0 unless a stride is negative.
    pub origin: usize,
}

impl<'a> Array<'a> {
    /// A list on the host.
    pub fn list<E: Element>(values: &'a [E]) -> Self {
        let memory = Memory::Host(bytemuck::cast_slice(values));
        Self { memory, kind: E::KIND, shape: [values.len(), 1], strides: [1, 1], origin: 0 }
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.shape[0]
    }

    /// The GPU that holds the values, if one does.
    pub fn gpu(&self) -> Option<usize> {
        match self.memory {
            Memory::Host(_) => None,
            Memory::Cuda(span) => Some(span.gpu),
        }
    }

    /// The same array, in a copy of its memory.
    pub fn over<'b>(&self, bytes: &'b [u8]) -> Array<'b> {
        Array { memory: Memory::Host(bytes), ..*self }
    }

    /// Some of its rows, of which there must be at least one.
    pub fn part(&self, rows: Range<usize>) -> Self {
        assert!(rows.start < rows.end && rows.end <= self.rows());
        let (shape, size) = ([rows.len(), self.shape[1]], self.kind.bytes());
        let [down, across] = [0, 1].map(|axis| (shape[axis] - 1) as isize * self.strides[axis]);
        let origin = (down.min(0) + across.min(0)).unsigned_abs();
        let first = self.origin.wrapping_add_signed(rows.start as isize * self.strides[0]);
        let start = (first - origin) * size;
        let bytes = (down.unsigned_abs() + across.unsigned_abs() + 1) * size;
        let memory = match self.memory {
            Memory::Host(all) => Memory::Host(&all[start..][..bytes]),
            Memory::Cuda(span) => {
                Memory::Cuda(CudaSpan { address: span.address + start as u64, bytes, ..span })
            }
        };
        Self { memory, shape, origin, ..*self }
    }

    /// The runs of its memory that hold values, and the same array over those runs laid end to
    /// end. Unless most of the memory holds none, as in one column of a table, there is one run.
    pub fn packed(&self) -> (Runs, Self) {
        let extent =
            |axis: usize| self.shape[axis].saturating_sub(1) * self.strides[axis].unsigned_abs();
        let outer = usize::from(extent(1) > extent(0));
        let (width, pitch) = (extent(1 - outer) + 1, self.strides[outer].unsigned_abs());
        if extent(outer) == 0 || pitch <= 2 * width {
            let bytes = self.memory.bytes();
            return (Runs { count: 1, bytes, pitch: bytes }, *self);
        }
        let mut packed =
            Self { origin: self.origin / pitch * width + self.origin % pitch, ..*self };
        packed.strides[outer] = self.strides[outer].signum() * width as isize;
        let size = self.kind.bytes();
        (Runs { count: self.shape[outer], bytes: width * size, pitch: pitch * size }, packed)
    }

    /// The bits of a value of a list on the host.
    #[inline]
    pub fn bits(&self, row: usize) -> u64 {
        let mut bits = [0];
        self.read_list(row, &mut bits, |_, bits| bits);
        bits[0]
    }

    /// Fills `out` with converted values of a list on the host, from row `first` on.
    #[inline]
    pub fn read_list<V>(&self, first: usize, out: &mut [V], convert: impl Fn(Kind, u64) -> V) {
        self.read(first, self.strides[0], out, convert);
    }

    /// Fills `out` with a row of a table on the host.
    #[inline]
    pub fn read_row(&self, row: usize, out: &mut [f64]) {
        self.read(row, self.strides[1], out, Kind::real);
    }

    /// `convert` is given the kind as a constant, so that its branches leave the loop.
    #[inline]
    fn read<V>(&self, row: usize, step: isize, out: &mut [V], convert: impl Fn(Kind, u64) -> V) {
        let Memory::Host(bytes) = self.memory else { panic!("the array is not on the host") };
        let start = self.origin.wrapping_add_signed(row as isize * self.strides[0]);
        macro_rules! by_kind {
            ($($word:ty: $($kind:ident)*;)*) => {
                match self.kind {
                    $($(Kind::$kind => gather(bytes.as_chunks().0, start, step, out, |word| {
                        convert(Kind::$kind, <$word>::from_ne_bytes(word).into())
                    }),)*)*
                }
            };
        }
        by_kind!(u8: U8 I8; u16: U16 I16 F16 Bf16; u32: U32 I32 F32; u64: U64 I64 F64;);
    }
}

#[inline(always)]
fn gather<W: Copy, V>(words: &[W], start: usize, step: isize, out: &mut [V], f: impl Fn(W) -> V) {
    if step == 1 {
        out.iter_mut().zip(&words[start..]).for_each(|(value, &word)| *value = f(word));
    } else {
        for (at, value) in out.iter_mut().enumerate() {
            *value = f(words[start.wrapping_add_signed(at as isize * step)]);
        }
    }
}

/// The items that [`pieces`] puts together: few enough that copies of them stay in cache.
pub const PIECE: usize = 8192;

/// `0..count` in ranges of [`PIECE`], for the threads to share.
pub fn pieces(count: usize) -> impl rayon::iter::IndexedParallelIterator<Item = Range<usize>> {
    use rayon::prelude::*;
    (0..count.div_ceil(PIECE)).into_par_iter().map(move |n| n * PIECE..count.min((n + 1) * PIECE))
}

/// Memory on a CUDA GPU, which is freed with this.
pub struct CudaMemory {
    /// Where it is.
    pub span: CudaSpan,
    /// What keeps it allocated.
    pub owner: Box<dyn Any + Send + Sync>,
}

/// A list that a job has made.
pub enum Stored<V> {
    /// On the host.
    Host(Vec<V>),
    /// Left on the GPU that the job's input was on.
    Cuda(CudaMemory),
}

impl<V> Stored<V> {
    /// The result of a job whose input was on the host.
    pub fn into_host(self) -> Vec<V> {
        match self {
            Self::Host(values) => values,
            Self::Cuda(_) => panic!("the result is not on the host"),
        }
    }
}
