//! Refusing work that the host's memory cannot hold. A failed allocation would abort the process,
//! and one that Linux grants but cannot back would get it killed.

use std::fmt::Arguments;
use std::path::Path;

use crate::{Error, Result};

const MIB: usize = 1 << 20;

/// Fails unless that many more bytes can be had now. It holds none of them.
pub fn reserve(bytes: usize, purpose: Arguments) -> Result<()> {
    // Reading the system's accounts takes as long as a small job.
    let backed = if bytes < 32 * MIB { usize::MAX } else { backed(&read).unwrap_or(usize::MAX) };
    if bytes < MIB || bytes <= backed && is_granted(bytes) {
        return Ok(());
    }
    let (mut available, mut refused) = (0, bytes.min(backed));
    while refused - available > MIB / 2 {
        let middle = available.midpoint(refused);
        *(if is_granted(middle) { &mut available } else { &mut refused }) = middle;
    }
    Err(Error::OutOfMemory { purpose: purpose.to_string(), needed: bytes, available })
}

/// Whether the allocator gives that much, with a margin for the addresses that it wastes.
fn is_granted(bytes: usize) -> bool {
    let mut trial = Vec::<u8>::new();
    let granted = trial.try_reserve_exact(bytes.saturating_add(bytes.min(128 * MIB)));
    // An allocation that is never used may be optimised away.
    std::hint::black_box(trial);
    granted.is_ok()
}

fn read(path: &Path) -> Option<String> {
    std::fs::read_to_string(path).ok()
}

/// The bytes that Linux has left for this process, within the limits of its control groups, by which
/// containers and batch schedulers share a machine. Other systems refuse or page instead.
fn backed(read: &dyn Fn(&Path) -> Option<String>) -> Option<usize> {
    let field = |text: &str, name: &str| {
        let rest = text.lines().find_map(|line| line.strip_prefix(name))?;
        rest.split_whitespace().next()?.parse::<usize>().ok()
    };
    let machine = read("/proc/meminfo".as_ref())?;
    let mut room = 1024 * field(&machine, "MemAvailable:")?;
    for line in read("/proc/self/cgroup".as_ref()).unwrap_or_default().lines() {
        let (root, limit, held, group) = match line.splitn(3, ':').collect::<Vec<_>>()[..] {
            [_, "", group] => ("", "memory.max", "anon ", group),
            [_, "memory", group] => ("memory", "memory.limit_in_bytes", "total_rss ", group),
            _ => continue,
        };
        for group in Path::new(group.trim_start_matches('/')).ancestors() {
            let folder = Path::new("/sys/fs/cgroup").join(root).join(group);
            let number = |file: &str, name| field(&read(&folder.join(file))?, name);
            // Files that are cached count against the limit too, but they give way.
            if let Some(limit) = number(limit, "") {
                room = room.min(limit.saturating_sub(number("memory.stat", held).unwrap_or(0)));
            }
        }
    }
    Some(room + 1024 * field(&machine, "SwapFree:")?)
}

/// Watches lists that grow by doubling, to a size that is not known beforehand.
#[derive(Default)]
pub struct Growth {
    checked_up_to: usize,
}

impl Growth {
    /// Fails unless lists of that many bytes can double. The job would need as much anyway.
    #[inline]
    pub fn check(&mut self, held: usize) -> Result<()> {
        if held <= self.checked_up_to {
            return Ok(());
        }
        self.checked_up_to = held + held / 8;
        reserve(self.checked_up_to, format_args!("going on after {} MiB", held / MIB))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn backed_with(files: &[(&str, &str)]) -> Option<usize> {
        let machine =
            [("/proc/meminfo", "MemTotal: 900 kB\nMemAvailable:  800 kB\nSwapFree: 1 kB")];
        backed(&|path| {
            let file = machine.iter().chain(files).find(|(name, _)| Path::new(name) == path)?;
            Some(file.1.to_owned())
        })
    }

    #[test]
    fn the_tightest_limit_counts_less_what_is_held_under_it() {
        assert_eq!(backed_with(&[]), Some(801 * 1024));
        let nested = [
            ("/proc/self/cgroup", "0::/job/step\n"),
            ("/sys/fs/cgroup/job/step/memory.max", "max\n"),
            ("/sys/fs/cgroup/job/memory.max", "5000\n"),
            ("/sys/fs/cgroup/job/memory.stat", "anon_thp 9\nanon 2000\nfile 3000\n"),
        ];
        assert_eq!(backed_with(&nested), Some(3000 + 1024));
        // A container sees its own group as the root.
        let first_version = [
            ("/proc/self/cgroup", "5:pids:/\n4:memory:/docker/a\n"),
            ("/sys/fs/cgroup/memory/memory.limit_in_bytes", "7000\n"),
            ("/sys/fs/cgroup/memory/memory.stat", "rss 1\ntotal_rss 500\n"),
        ];
        assert_eq!(backed_with(&first_version), Some(6500 + 1024));
    }
}
