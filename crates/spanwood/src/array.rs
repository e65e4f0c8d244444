//! Arrays of any type and layout, on the host or on a CUDA GPU, as DLPack describes them.
//!
//! An [`Array`] becomes [`Points`](crate::Points::from_array) or a
//! [`Graph`](crate::Graph::from_arrays) without a copy. A job under
//! [`Device::Auto`](crate::Device::Auto) runs on the GPU that its input is on, and the graph jobs
//! can leave their results there, as [`Stored`] lists.
//!
//! ```
//! use spanwood::array::Array;
//! use spanwood::{KMeans, Points};
//!
//! // Every other byte, from the last to the first.
//! let bytes: [u8; 7] = [14, 0, 10, 0, 2, 0, 0];
//! let array = Array { shape: [4, 1], strides: [-2, 1], origin: 6, ..Array::list(&bytes) };
//! let found = KMeans::new(2).predict(&[1.0, 12.0], Points::from_array(array)?)?;
//! assert_eq!(found.labels(), [0, 0, 1, 1]);
//! # Ok::<(), spanwood::Error>(())
//! ```

pub use spanwood_core::{Array, CudaSpan, Element, Kind, Memory};

pub use crate::device::Stored;
