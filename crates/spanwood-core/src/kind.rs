//! The types of number that an array can hold, and what their bits mean.

/// A type of number: an unsigned or signed integer, or a float, of that many bits.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Kind {
    U8,
    U16,
    U32,
    U64,
    I8,
    I16,
    I32,
    I64,
    F16,
    Bf16,
    F32,
    F64,
}

pub(crate) const SIGN: u64 = 1 << 63;

impl Kind {
    /// The size of a value.
    #[inline]
    pub const fn bytes(self) -> usize {
        match self {
            Self::U8 | Self::I8 => 1,
            Self::U16 | Self::I16 | Self::F16 | Self::Bf16 => 2,
            Self::U32 | Self::I32 | Self::F32 => 4,
            Self::U64 | Self::I64 | Self::F64 => 8,
        }
    }

    /// Whether the top bit is a sign.
    #[inline]
    pub const fn is_signed(self) -> bool {
        !matches!(self, Self::U8 | Self::U16 | Self::U32 | Self::U64)
    }

    /// The width of a float's exponent, and 0 for an integer.
    #[inline]
    pub const fn exponent_bits(self) -> u32 {
        match self {
            Self::F16 => 5,
            Self::Bf16 | Self::F32 => 8,
            Self::F64 => 11,
            _ => 0,
        }
    }

    /// The bits of a `u64` that a value leaves unused.
    #[inline]
    pub(crate) const fn spare_bits(self) -> u32 {
        64 - 8 * self.bytes() as u32
    }

    /// Whether a key's value is negative, and its magnitude's bits at the high end of the word.
    #[inline]
    pub(crate) fn parts(self, key: u64) -> (bool, u64) {
        match self.is_signed() {
            true => (key < SIGN, key.abs_diff(SIGN)),
            false => (false, key),
        }
    }
}

/// How the backends read a value of a [`Kind`] from its bits, in the low end of a `u64`.
pub trait Bits: Copy {
    /// An integer's value.
    fn integer(self, bits: u64) -> i128;

    /// The nearest `f64`.
    fn real(self, bits: u64) -> f64;

    /// A number that orders as the value does, and from which `parts` recovers it.
    /// The two zeros get one key. A type of up to 32 bits leaves the low word empty.
    fn key(self, bits: u64) -> u64;

    /// Whether a key is that of a NaN.
    fn is_nan(self, key: u64) -> bool;
}

impl Bits for Kind {
    #[inline]
    fn integer(self, bits: u64) -> i128 {
        match self.is_signed() {
            true => ((bits << self.spare_bits()) as i64 >> self.spare_bits()).into(),
            false => bits.into(),
        }
    }

    #[inline]
    fn real(self, bits: u64) -> f64 {
        match self {
            Self::F16 => half::f16::from_bits(bits as u16).into(),
            Self::Bf16 => half::bf16::from_bits(bits as u16).into(),
            Self::F32 => f32::from_bits(bits as u32).into(),
            Self::F64 => f64::from_bits(bits),
            _ if self.is_signed() => self.integer(bits) as i64 as f64,
            _ => bits as f64,
        }
    }

    #[inline]
    fn key(self, bits: u64) -> u64 {
        let high = bits << self.spare_bits();
        match (self.is_signed(), self.exponent_bits() > 0 && high >= SIGN) {
            (true, true) => high.wrapping_neg(),
            (true, false) => high ^ SIGN,
            (false, _) => high,
        }
    }

    #[inline]
    fn is_nan(self, key: u64) -> bool {
        self.exponent_bits() > 0 && self.parts(key).1 > SIGN - (SIGN >> self.exponent_bits())
    }
}

/// A Rust type that is one of the kinds.
pub trait Element: bytemuck::Pod {
    /// Which.
    const KIND: Kind;
}

macro_rules! elements {
    ($($type:ty => $kind:expr),*) => {
        $(impl Element for $type {
            const KIND: Kind = $kind;
        })*
    };
}
elements!(
    u8 => Kind::U8, u16 => Kind::U16, u32 => Kind::U32, u64 => Kind::U64,
    i8 => Kind::I8, i16 => Kind::I16, i32 => Kind::I32, i64 => Kind::I64,
    f32 => Kind::F32, f64 => Kind::F64,
    usize => if usize::BITS == 64 { Kind::U64 } else { Kind::U32 }
);
