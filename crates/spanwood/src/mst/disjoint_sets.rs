//! Serial union-find.

pub(crate) struct DisjointSets {
    parent: Vec<u32>,
}

impl DisjointSets {
    pub fn new(count: usize) -> Self {
        Self { parent: (0..count as u32).collect() }
    }

    /// Adds a member in a set of its own, and returns it.
    pub fn push(&mut self) -> u32 {
        let member = self.parent.len() as u32;
        self.parent.push(member);
        member
    }

    /// The greatest member of a member's set.
    pub fn find(&mut self, mut member: u32) -> u32 {
        loop {
            let above = self.parent[member as usize];
            if above == member {
                return member;
            }
            self.parent[member as usize] = self.parent[above as usize];
            member = self.parent[member as usize];
        }
    }

    pub fn unite(&mut self, a: u32, b: u32) {
        let (a, b) = (self.find(a), self.find(b));
        self.parent[a.min(b) as usize] = a.max(b);
    }
}
