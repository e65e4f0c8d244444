//! The `spanwood` command.

use std::process::ExitCode;

fn main() -> ExitCode {
    // SAFETY: no other thread has started.
    unsafe { spanwood_cli::main(std::env::args_os().collect()) }.into()
}
