//! Union-find, for one thread or several.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

/// Sets of numbered members. A parent is always greater than its child, so no race makes a cycle.
pub struct DisjointSets {
    parent: Vec<AtomicU32>,
}

impl DisjointSets {
    /// That many members, each alone.
    pub fn new(count: usize) -> Self {
        Self { parent: (0..count as u32).map(AtomicU32::new).collect() }
    }

    /// Adds a member in a set of its own, and returns it.
    #[inline]
    pub fn push(&mut self) -> u32 {
        let member = self.parent.len() as u32;
        self.parent.push(member.into());
        member
    }

    /// The greatest member of a member's set.
    #[inline]
    pub fn find(&self, mut member: u32) -> u32 {
        let parent = |member: u32| self.parent[member as usize].load(Relaxed);
        loop {
            let above = parent(member);
            let next = parent(above);
            if next == above {
                return above;
            }
            self.parent[member as usize].store(next, Relaxed);
            member = next;
        }
    }

    /// [`Self::find`] of every member.
    pub fn roots(&self) -> Vec<u32> {
        crate::table(self.parent.len(), |member| self.find(member as u32))
    }

    /// Joins the sets of two members.
    #[inline]
    pub fn unite(&mut self, a: u32, b: u32) {
        let (a, b) = (self.find(a), self.find(b));
        *self.parent[a.min(b) as usize].get_mut() = a.max(b);
    }

    /// [`Self::unite`], beside other threads. Returns a member of the joined set.
    #[inline]
    pub fn unite_shared(&self, mut a: u32, mut b: u32) -> u32 {
        loop {
            (a, b) = (self.find(a), self.find(b));
            let (low, high) = (a.min(b), a.max(b));
            if a == b
                || self.parent[low as usize].compare_exchange(low, high, Relaxed, Relaxed).is_ok()
            {
                return high;
            }
        }
    }
}
