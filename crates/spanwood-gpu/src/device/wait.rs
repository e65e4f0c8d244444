//! Waiting for launches that may take seconds, which no driver can be asked to drop.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use cubecl::prelude::*;
use spanwood_core::Result;

use super::Device;

/// How long a wait spins, since waking a thread takes longer than many launches, and then how often
/// it asks whether to go on.
const INTERVAL: Duration = Duration::from_millis(50);

impl<R: Runtime> Device<R> {
    /// As [`Self::finish`], but it ends as soon as `go_on` fails. The launches then run on, and the
    /// next job's queue behind them, so their buffers may go back to the pool.
    pub fn finish_while(&self, go_on: impl Fn() -> Result<()>) -> Result<()> {
        self.wait(self.client.sync(), go_on)?.map_err(|e| self.failed(e))
    }

    fn wait<T: Send + 'static>(
        &self,
        future: impl Future<Output = T> + Send + 'static,
        go_on: impl Fn() -> Result<()>,
    ) -> Result<T> {
        let ((sender, receiver), start) = (mpsc::channel(), Instant::now());
        // CUDA's future blocks when it is polled.
        let block = move || drop(sender.send(cubecl::future::block_on(future)));
        thread::Builder::new().spawn(block).map_err(|e| self.failed(e))?;
        loop {
            let spins = start.elapsed() < INTERVAL;
            match receiver.recv_timeout(if spins { Duration::ZERO } else { INTERVAL }) {
                Err(RecvTimeoutError::Timeout) if spins => thread::yield_now(),
                Err(RecvTimeoutError::Timeout) => go_on()?,
                outcome => return outcome.map_err(|_| self.failed("the wait for it failed")),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::future::{pending, ready};

    use spanwood_core::Error;

    use crate::device::{Api, Client};

    #[test]
    fn an_endless_wait_can_be_left_and_the_next_job_runs() {
        let Ok(Client::Wgpu(device)) = Client::open(Api::Wgpu, 0) else { panic!("no adapter") };
        let left = device.run(|| device.wait(pending::<()>(), || Err(Error::Cancelled)));
        assert_eq!(left, Err(Error::Cancelled));
        assert_eq!(device.run(|| device.wait(ready(7), || Ok(()))), Ok(7));
    }
}
