//! The settings that all the steps of a job share, and the device that a step ran on.

use std::ops::ControlFlow;

use spanwood_core::{
    Error, Metric, Observer, Points, Reader, Result, Search, Survey, Unit, stride,
};

use super::message::{Message, MessageReader, pack};
use crate::device::Ran;
use crate::precision::Precision;
use crate::{Device, Warning};

const VERSION: &str = env!("CARGO_PKG_VERSION");
const SEARCHES: [Search; 3] = [Search::Auto, Search::KdTree, Search::BruteForce];

/// A scheduler follows whole steps, so nothing listens within one.
pub(super) const SILENT: Observer<'static> = &|_| ControlFlow::Continue(());

#[derive(Clone, Copy)]
pub(super) struct Context {
    /// Whether distances are computed in f32.
    pub single: bool,
    /// The length of an embedded row.
    pub width: usize,
    /// The metric, and the scale of the whole table once that is known.
    pub unit: Unit,
    pub device: Device,
    pub threads: Option<usize>,
    /// These three are HDBSCAN's.
    pub min_samples: usize,
    pub gain: f64,
    pub search: Search,
}

impl Context {
    pub fn pack(&self) -> Message {
        let search = SEARCHES.iter().position(|&search| search == self.search).unwrap_or(0);
        pack![
            VERSION.as_bytes(),
            [self.single.into(), self.width, self.threads.unwrap_or(0), self.min_samples, search],
            self.unit.metric().to_string().as_bytes(),
            [self.unit.exponent()],
            self.device.to_string().as_bytes(),
            [self.gain],
        ]
    }

    pub fn unpack(args: &mut MessageReader) -> Result<Self> {
        let version = args.text();
        if version != VERSION {
            return Err(Error::shape(format!(
                "the client has Spanwood {version}, but a worker has {VERSION}; install one on both"
            )));
        }
        let [single, width, threads, min_samples, search]: [usize; 5] = args.value();
        Ok(Self {
            single: single != 0,
            width,
            unit: Unit::new(args.text().parse()?, args.value()),
            device: args.text().parse()?,
            threads: (threads > 0).then_some(threads),
            min_samples,
            gain: args.value(),
            search: SEARCHES[search],
        })
    }

    pub fn stride(&self) -> usize {
        stride(self.width)
    }

    /// Reads rows that are already embedded and padded. There is at least one.
    pub fn reader<'a, T: Precision>(&self, coordinates: &'a [T]) -> Result<Reader<'a>> {
        let shape = [coordinates.len() / self.stride(), self.width];
        let points = Points::strided(coordinates, shape, [self.stride(), 1])?;
        Ok(Reader { points, metric: Metric::Euclidean })
    }
}

/// The survey of a chunk that starts at row `first`.
pub(super) fn pack_survey(survey: &Survey, first: usize) -> Message {
    let (rows, sizes): (Vec<_>, Vec<_>) =
        survey.notes().map(|(row, size)| (first + row, size)).unzip();
    pack![rows, sizes]
}

/// The survey of the whole table, from the start of each chunk's report.
pub(super) fn unpack_survey(reports: &mut [MessageReader]) -> Survey {
    let mut survey = Survey::default();
    for report in reports {
        for (&row, &size) in report.list().iter().zip(report.list()) {
            survey.note(row, size);
        }
    }
    survey
}

/// Where some steps ran: on a GPU if any did, and the first reason that one could not.
#[derive(Clone)]
pub(super) struct DeviceUse {
    pub device: Device,
    failure: Option<Error>,
}

impl DeviceUse {
    pub const CPU: Self = Self { device: Device::Cpu, failure: None };

    pub fn of<R>(ran: Ran<R>) -> (R, Self) {
        let failure = ran.warnings.into_iter().find_map(|warning| match warning {
            Warning::FellBackToCpu(error) => Some(error),
            _ => None,
        });
        (ran.result, Self { device: ran.device, failure })
    }

    pub fn and(self, other: Self) -> Self {
        let device = if self.device == Device::Cpu { other.device } else { self.device };
        Self { device, failure: self.failure.or(other.failure) }
    }

    pub fn warnings(&self) -> Vec<Warning> {
        Vec::from_iter(self.failure.clone().map(Warning::FellBackToCpu))
    }

    pub fn pack(&self) -> Message {
        let (kind, name, reason) = match &self.failure {
            Some(Error::DeviceUnavailable { device, reason, .. }) => (1u8, &**device, &**reason),
            Some(Error::DeviceFailed { device, reason, .. }) => (2, &**device, &**reason),
            _ => (0, "", ""),
        };
        pack![self.device.to_string().as_bytes(), [kind], name.as_bytes(), reason.as_bytes()]
    }

    pub fn unpack(report: &mut MessageReader) -> Result<Self> {
        let device = report.text().parse()?;
        let failure = match (report.value::<u8>(), report.text(), report.text()) {
            (1, name, reason) => Some(Error::unavailable(name, reason)),
            (2, name, reason) => Some(Error::failed(name, reason)),
            _ => None,
        };
        Ok(Self { device, failure })
    }
}
