//! What the results of topics and of the map have in common.

use pyo3::prelude::*;
use serde::Serialize;
use spanwood::{Device, Warning};

use crate::job::texts;

/// How a fit on the neighbour graph went. Python gets it as a dict.
#[derive(IntoPyObject)]
pub struct Summary {
    is_exact: bool,
    device: String,
    warnings: Vec<String>,
    /// As JSON.
    settings: String,
}

impl Summary {
    pub fn new(
        is_exact: bool,
        device: Device,
        warnings: &[Warning],
        settings: impl Serialize,
    ) -> Self {
        let settings = serde_json::json!(settings).to_string();
        Self { is_exact, device: device.to_string(), warnings: texts(warnings), settings }
    }
}
