//! A list that a job leaves where its input was.

use std::fmt;

use bytemuck::{CheckedBitPattern, NoUninit};
use spanwood_core::Stored::{Cuda, Host};
use spanwood_core::{CudaSpan, Result};

use super::gpu;

/// A list that owns its memory, on the host or on a CUDA GPU.
pub struct Stored<V>(pub(crate) spanwood_core::Stored<V>);

impl<V: NoUninit + CheckedBitPattern> Stored<V> {
    /// Its memory, if that is on a GPU. Every value has been written, so no stream need wait.
    pub fn cuda(&self) -> Option<CudaSpan<'_>> {
        match &self.0 {
            Host(_) => None,
            Cuda(memory) => Some(memory.span),
        }
    }

    /// The values on the host. They are copied only if they are on a GPU.
    ///
    /// # Errors
    /// If the host has no room for them, or the GPU fails.
    pub fn into_vec(self) -> Result<Vec<V>> {
        match self.0 {
            Host(values) => Ok(values),
            Cuda(memory) => {
                let bytes = gpu::download(memory.span)?;
                let values = bytes.chunks_exact(size_of::<V>().max(1));
                Ok(values.map(bytemuck::checked::pod_read_unaligned).collect())
            }
        }
    }

    /// The list on that CUDA GPU, or with `None` on the host. It is copied only if it is elsewhere.
    ///
    /// # Errors
    /// If there is no such GPU, there is no room for the copy, or a GPU fails.
    pub fn moved_to(self, gpu: Option<usize>) -> Result<Self> {
        if self.cuda().map(CudaSpan::gpu) == gpu {
            return Ok(self);
        }
        let values = self.into_vec()?;
        Ok(Self(match gpu {
            Some(gpu) => Cuda(gpu::place(bytemuck::cast_slice(&values), gpu)?),
            None => Host(values),
        }))
    }
}

impl Stored<i32> {
    /// A backend's labels, which are below 2³¹.
    pub(crate) fn labels(labels: spanwood_core::Stored<u32>) -> Self {
        Self(match labels {
            Host(values) => Host(bytemuck::cast_vec(values)),
            Cuda(memory) => Cuda(memory),
        })
    }
}

impl<V> From<Vec<V>> for Stored<V> {
    fn from(values: Vec<V>) -> Self {
        Self(Host(values))
    }
}

impl<V: fmt::Debug> fmt::Debug for Stored<V> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Host(values) => values.fmt(f),
            Cuda(memory) => memory.span.fmt(f),
        }
    }
}
