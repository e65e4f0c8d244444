//! `spanwood devices`

use spanwood_io::Output;

use crate::Result;

pub fn run() -> Result<()> {
    let devices = spanwood::devices();
    Ok(Output::stdout().write(|out| {
        devices.iter().try_for_each(|status| {
            let state = if status.usable { "usable" } else { "unusable" };
            writeln!(out, "{:8} {state:9} {}", status.device.to_string(), status.description)
        })
    })?)
}
