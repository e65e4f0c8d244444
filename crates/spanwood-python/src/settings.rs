//! A job's settings, from a dict under the names that the library gives them.

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyFloat};
use serde::de::DeserializeOwned;
use serde_json::Value;

/// Python has checked the types of its values, and the job checks their ranges.
pub type Options<'py> = Bound<'py, PyDict>;

pub fn settings<T: DeserializeOwned>(options: &Options) -> PyResult<T> {
    let fields = options.iter().map(|(name, given)| Ok((name.extract()?, value(&given)?)));
    serde_json::from_value(Value::Object(fields.collect::<PyResult<_>>()?))
        .map_err(|error| PyValueError::new_err(error.to_string()))
}

fn value(given: &Bound<PyAny>) -> PyResult<Value> {
    if given.is_none() {
        Ok(Value::Null)
    } else if let Ok(float) = given.cast::<PyFloat>() {
        // A number of JSON's is never infinite or NaN, and a text can be.
        Ok(float.value().to_string().into())
    } else {
        (given.extract::<bool>().map(Value::from))
            .or_else(|_| given.extract::<u64>().map(Value::from))
            .or_else(|_| given.extract::<String>().map(Value::from))
    }
}
