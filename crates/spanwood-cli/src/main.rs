//! The `spanwood` command.

use std::process::ExitCode;

fn main() -> ExitCode {
    // Without a desktop, the Mesa layer that puts the display's GPU first only prints an error.
    if cfg!(target_os = "linux") && std::env::var_os("XDG_RUNTIME_DIR").is_none() {
        // SAFETY: no other thread has started, so nothing is reading the environment.
        unsafe { std::env::set_var("NODEVICE_SELECT", "1") };
    }
    spanwood_cli::run(std::env::args_os()).into()
}
