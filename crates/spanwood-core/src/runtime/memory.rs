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
    let [mut memory, mut swap, mut both] = [
        1024 * field(&machine, "MemAvailable:")?,
        1024 * field(&machine, "SwapFree:")?,
        usize::MAX,
    ];
    for line in read("/proc/self/cgroup".as_ref()).unwrap_or_default().lines() {
        // Version 2 of control groups has one hierarchy, and version 1 has one for memory.
        let (root, held, group) = match line.splitn(3, ':').collect::<Vec<_>>()[..] {
            [_, "", group] => ("", "anon ", group),
            [_, "memory", group] => ("memory", "total_rss ", group),
            _ => continue,
        };
        for group in Path::new(group.trim_start_matches('/')).ancestors() {
            let folder = Path::new("/sys/fs/cgroup").join(root).join(group);
            let number = |file: &str, name| field(&read(&folder.join(file))?, name);
            let left = |limit: &str, used: usize| {
                number(limit, "").map_or(usize::MAX, |limit| limit.saturating_sub(used))
            };
            // Files that are cached count against the limits too, but they give way.
            let held = number("memory.stat", held).unwrap_or(0);
            if root.is_empty() {
                let swapped = number("memory.swap.current", "").unwrap_or(0);
                memory = memory.min(left("memory.max", held));
                swap = swap.min(left("memory.swap.max", swapped));
            } else {
                let swapped = number("memory.stat", "total_swap ").unwrap_or(0);
                memory = memory.min(left("memory.limit_in_bytes", held));
                both = both.min(left("memory.memsw.limit_in_bytes", held + swapped));
            }
        }
    }
    Some(both.min(memory + swap))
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

    #[test]
    fn only_the_swap_that_a_container_may_use_counts() {
        for (limit, room) in [("0\n", 5000), ("300\n", 5200), ("max\n", 5000 + 1024)] {
            let files = [
                ("/proc/self/cgroup", "0::/job\n"),
                ("/sys/fs/cgroup/job/memory.max", "5000\n"),
                ("/sys/fs/cgroup/job/memory.swap.max", limit),
                ("/sys/fs/cgroup/job/memory.swap.current", "100\n"),
            ];
            assert_eq!(backed_with(&files), Some(room));
        }
        // Version 1 limits the sum of memory and swap.
        for (limit, room) in [("7000\n", 6400), ("7300\n", 6700), ("99000\n", 6500 + 1024)] {
            let files = [
                ("/proc/self/cgroup", "4:memory:/\n"),
                ("/sys/fs/cgroup/memory/memory.limit_in_bytes", "7000\n"),
                ("/sys/fs/cgroup/memory/memory.memsw.limit_in_bytes", limit),
                ("/sys/fs/cgroup/memory/memory.stat", "total_rss 500\ntotal_swap 100\n"),
            ];
            assert_eq!(backed_with(&files), Some(room));
        }
    }
}
