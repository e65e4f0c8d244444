//! Points for the steps that only the host can take.

use spanwood_core::{Error, Memory, Metric, Points, Result};

/// Some points, with a copy of them if they are on a GPU.
pub struct OnHost<'a> {
    given: Points<'a>,
    copy: Option<Vec<u8>>,
}

/// Refuses sparse points under a metric that has no search among them.
pub fn check_sparse(points: Points, metric: Metric) -> Result<()> {
    match points.is_sparse() && !matches!(metric, Metric::Euclidean | Metric::Cosine) {
        true => Err(Error::parameter("metric", metric, "euclidean or cosine for sparse points")),
        false => Ok(()),
    }
}

impl<'a> OnHost<'a> {
    /// Makes the copy, if one is needed, for a job that takes only dense points.
    pub fn new(given: Points<'a>) -> Result<Self> {
        if given.is_sparse() {
            return Err(Error::shape(
                "the points are sparse, but this needs dense ones".to_owned(),
            ));
        }
        Self::any(given)
    }

    /// As [`Self::new`], for a job that also takes sparse points if its metric does.
    pub fn for_metric(given: Points<'a>, metric: Metric) -> Result<Self> {
        check_sparse(given, metric).and_then(|()| Self::any(given))
    }

    pub(super) fn any(given: Points<'a>) -> Result<Self> {
        let copy = match given.array().memory {
            Memory::Host(_) => None,
            Memory::Cuda(span) => Some(super::gpu::download(span)?),
        };
        Ok(Self { given, copy })
    }

    /// The points, on the host.
    pub fn points(&self) -> Result<Points<'_>> {
        let copy = self.copy.as_ref();
        copy.map_or(Ok(self.given), |bytes| Points::from_array(self.given.array().over(bytes)))
    }
}
