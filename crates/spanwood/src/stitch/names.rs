//! Settings that are written as one word.

use spanwood_core::{Error, Result};

/// Implements `Display` and `FromStr` for an enum from the words for its variants.
macro_rules! named {
    ($type:ty, $parameter:literal, $($variant:ident = $word:literal),+) => {
        impl std::fmt::Display for $type {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(match self { $(Self::$variant => $word),+ })
            }
        }

        impl std::str::FromStr for $type {
            type Err = spanwood_core::Error;

            fn from_str(text: &str) -> spanwood_core::Result<Self> {
                let index = $crate::stitch::names::position($parameter, text, &[$($word),+])?;
                Ok([$(Self::$variant),+][index])
            }
        }
    };
}

pub(super) use named;

pub(super) fn position(parameter: &'static str, text: &str, words: &[&str]) -> Result<usize> {
    words.iter().position(|word| word.eq_ignore_ascii_case(text.trim())).ok_or_else(|| {
        let (last, rest) = words.split_last().expect("an enum has a variant");
        Error::parameter(parameter, format!("{text:?}"), format!("{} or {last}", rest.join(", ")))
    })
}
