//! Arrays that callers lend and are given, on the host or on a CUDA GPU.

use std::any::Any;
use std::marker::PhantomData;
use std::ops::Range;

use crate::parallel::*;
use crate::{Bits, Element, Error, Kind, Result};

/// A stretch of a CUDA GPU's memory.
#[derive(Debug, Clone, Copy)]
pub struct CudaSpan<'a> {
    gpu: usize,
    address: u64,
    bytes: usize,
    borrow: PhantomData<&'a [u8]>,
}

impl CudaSpan<'_> {
    /// Memory that another library owns.
    ///
    /// # Safety
    /// That many bytes from `address` must stay allocated on that GPU, and unchanged, while this
    /// is in use.
    pub unsafe fn new(gpu: usize, address: u64, bytes: usize) -> Self {
        Self { gpu, address, bytes, borrow: PhantomData }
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

/// The bytes of an array.
#[derive(Clone, Copy)]
pub enum Memory<'a> {
    /// On the host, with any alignment.
    Host(&'a [u8]),
    /// On a GPU.
    Cuda(CudaSpan<'a>),
}

impl Memory<'_> {
    /// The length.
    pub fn bytes(&self) -> usize {
        match self {
            Self::Host(bytes) => bytes.len(),
            Self::Cuda(span) => span.bytes,
        }
    }

    /// That many of its bytes, from `start` on.
    fn slice(self, start: usize, bytes: usize) -> Self {
        match self {
            Self::Host(all) => Self::Host(&all[start..][..bytes]),
            Self::Cuda(span) => {
                Self::Cuda(CudaSpan { address: span.address + start as u64, bytes, ..span })
            }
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
///
/// The value in row `r` and column `c` is element `origin + r * strides[0] + c * strides[1]` of the
/// memory. Whatever takes an array refuses one that reaches outside its memory.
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
    /// The element that is the first value.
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

    /// The same array, in a copy of its memory on the host.
    pub fn over<'b>(&self, bytes: &'b [u8]) -> Array<'b> {
        Array { memory: Memory::Host(bytes), ..*self }
    }

    /// The same array, with its memory cut to run from its lowest element to its highest, as the
    /// backends need it. Fails if it reaches outside its memory.
    pub(crate) fn checked(self) -> Result<Self> {
        let Self { shape, strides, origin, kind, memory } = self;
        if shape.contains(&0) {
            return Ok(Self { memory: memory.slice(0, 0), origin: 0, ..self });
        }
        let [down, across] = [0, 1].map(|axis| (shape[axis] - 1) as i128 * strides[axis] as i128);
        let end = |pick: fn(i128, i128) -> i128| {
            (origin as i128).saturating_add(pick(down, 0)).saturating_add(pick(across, 0))
        };
        let (lowest, highest, size) = (end(i128::min), end(i128::max), kind.bytes());
        let values = memory.bytes() / size;
        if lowest < 0 || highest >= values as i128 {
            return Err(Error::shape(format!(
                "shape {shape:?} with strides {strides:?} reaches from element {lowest} to \
                 {highest}, but there are {values}"
            )));
        }
        let (lowest, count) = (lowest as usize, (highest - lowest + 1) as usize);
        let memory = memory.slice(lowest * size, count * size);
        Ok(Self { memory, origin: origin - lowest, ..self })
    }
}

impl std::fmt::Debug for Array<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let mut fields = f.debug_struct("Array");
        fields.field("kind", &self.kind).field("shape", &self.shape).finish_non_exhaustive()
    }
}

/// What the backends do with an array that has been checked. It is no part of the public [`Array`],
/// since these methods panic on any other.
pub trait ArrayAccess: Sized {
    /// Some of its rows, of which there must be at least one.
    fn part(&self, rows: Range<usize>) -> Self;

    /// The runs of its memory that hold values, and the same array over those runs laid end to
    /// end. Unless most of the memory holds none, as in one column of a table, there is one run.
    fn packed(&self) -> (Runs, Self);

    /// The bits of a value of a list on the host.
    fn bits(&self, row: usize) -> u64;

    /// Fills `out` with converted values of a list on the host, from row `first` on.
    fn read_list<V>(&self, first: usize, out: &mut [V], convert: impl Fn(Kind, u64) -> V);

    /// Fills `out` with a row of a table on the host.
    fn read_row(&self, row: usize, out: &mut [f64]);
}

impl ArrayAccess for Array<'_> {
    fn part(&self, rows: Range<usize>) -> Self {
        assert!(rows.start < rows.end && rows.end <= self.rows());
        let origin = self.origin.wrapping_add_signed(rows.start as isize * self.strides[0]);
        let part = Self { shape: [rows.len(), self.shape[1]], origin, ..*self };
        part.checked().expect("it lies within the whole")
    }

    fn packed(&self) -> (Runs, Self) {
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

    #[inline]
    fn bits(&self, row: usize) -> u64 {
        let mut bits = [0];
        self.read_list(row, &mut bits, |_, bits| bits);
        bits[0]
    }

    #[inline]
    fn read_list<V>(&self, first: usize, out: &mut [V], convert: impl Fn(Kind, u64) -> V) {
        self.read(first, self.strides[0], out, convert);
    }

    #[inline]
    fn read_row(&self, row: usize, out: &mut [f64]) {
        self.read(row, self.strides[1], out, Kind::real);
    }
}

impl Array<'_> {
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
pub fn pieces(count: usize) -> impl IndexedParallelIterator<Item = Range<usize>> {
    (0..count.div_ceil(PIECE)).into_par_iter().map(move |n| n * PIECE..count.min((n + 1) * PIECE))
}

/// Memory on a CUDA GPU, which is freed with this.
pub struct CudaMemory {
    /// Where it is.
    pub span: CudaSpan<'static>,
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
