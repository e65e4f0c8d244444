//! The `spanwood` command.

use std::process::ExitCode;

fn main() -> ExitCode {
    spanwood_cli::run(std::env::args_os()).into()
}
