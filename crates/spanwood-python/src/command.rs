//! The `spanwood` command, for `python/_spanwood/command.py`.
//!
//! It is a second module in the same library, because `_native` loads NumPy.

use pyo3::prelude::*;

#[pymodule]
mod _command {
    use std::ffi::OsString;
    use std::io::{self, Write};
    use std::panic::catch_unwind;

    use pyo3::prelude::*;

    /// The status of a Rust program that panics.
    const PANICKED: u8 = 101;

    /// Run a command line, and return its exit status.
    #[pyfunction]
    fn main(args: Vec<OsString>) -> u8 {
        // SAFETY: the process was started for this call, which keeps the GIL. Its only other
        // threads are those of NumPy's BLAS under `python -m`, and they are waiting for work.
        let status = catch_unwind(|| unsafe { spanwood_cli::main(args) });
        // Rust does this at the end of its own programs only.
        let _ = io::stdout().flush();
        status.unwrap_or(PANICKED)
    }
}
