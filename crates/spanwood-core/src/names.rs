//! How settings are written: enums as one word, and floats so that infinity survives.

pub use serde;

use crate::{Error, Result, Search};

/// Implements `Display`, `FromStr` and serde's traits for an enum from the words for its variants.
#[macro_export]
macro_rules! named {
    ($type:ty, $parameter:literal, $($variant:ident = $word:literal),+) => {
        impl std::fmt::Display for $type {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(match self { $(Self::$variant => $word),+ })
            }
        }

        impl std::str::FromStr for $type {
            type Err = $crate::Error;

            fn from_str(text: &str) -> $crate::Result<Self> {
                let index = $crate::names::position($parameter, text, &[$($word),+])?;
                Ok([$(Self::$variant),+][index])
            }
        }

        $crate::serde_as_text!($type);
    };
}

/// Implements serde's traits by `Display` and `FromStr`.
#[macro_export]
macro_rules! serde_as_text {
    ($type:ty) => {
        const _: () = {
            use $crate::names::serde::{Deserialize, Deserializer, Serialize, Serializer, de};

            impl Serialize for $type {
                fn serialize<S: Serializer>(&self, out: S) -> $crate::Result<S::Ok, S::Error> {
                    out.collect_str(self)
                }
            }

            impl<'de> Deserialize<'de> for $type {
                fn deserialize<D: Deserializer<'de>>(input: D) -> $crate::Result<Self, D::Error> {
                    String::deserialize(input)?.parse().map_err(de::Error::custom)
                }
            }
        };
    };
}

named!(Search, "search", Auto = "auto", KdTree = "kd_tree", BruteForce = "brute");

/// Which of the words a parameter's text is, in any case.
pub fn position(parameter: &'static str, text: &str, words: &[&str]) -> Result<usize> {
    words.iter().position(|word| word.eq_ignore_ascii_case(text.trim())).ok_or_else(|| {
        let (last, rest) = words.split_last().expect("an enum has a variant");
        Error::parameter(parameter, format!("{text:?}"), format!("{} or {last}", rest.join(", ")))
    })
}

/// For `#[serde(with)]` on an `f64`, or an optional one. JSON has no number for infinity or NaN,
/// so those are the texts `inf`, `-inf` and `NaN`.
pub mod float {
    use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

    #[derive(Serialize, Deserialize)]
    #[serde(untagged, expecting = "expected a number, or \"inf\"")]
    enum Written {
        Number(f64),
        Text(String),
    }

    /// The type of a field.
    pub trait Field: Copy + Into<Option<f64>> + From<f64> {
        /// What it holds for a null, if it may be one.
        const NULL: Option<Self>;
    }

    impl Field for f64 {
        const NULL: Option<Self> = None;
    }

    impl Field for Option<f64> {
        const NULL: Option<Self> = Some(None);
    }

    /// Writes the field.
    pub fn serialize<F: Field, S: Serializer>(field: &F, out: S) -> Result<S::Ok, S::Error> {
        match (*field).into() {
            None => out.serialize_none(),
            Some(value) if value.is_finite() => Written::Number(value).serialize(out),
            Some(value) => Written::Text(value.to_string()).serialize(out),
        }
    }

    /// Reads the field.
    pub fn deserialize<'de, F: Field, D: Deserializer<'de>>(input: D) -> Result<F, D::Error> {
        let refusal = |given| de::Error::invalid_type(given, &"a number, or \"inf\"");
        match Option::deserialize(input)? {
            None => F::NULL.ok_or_else(|| refusal(de::Unexpected::Unit)),
            Some(Written::Number(value)) => Ok(value.into()),
            Some(Written::Text(text)) => {
                text.parse::<f64>().map(F::from).map_err(|_| refusal(de::Unexpected::Str(&text)))
            }
        }
    }
}
