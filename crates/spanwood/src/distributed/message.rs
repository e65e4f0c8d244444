//! What passes between steps: lists of plain values, one after another.
//!
//! A message is read where it lies, so a step copies only what it uses of a block.

use bytemuck::Pod;

/// Each list is its length in bytes, and then its values, padded to a whole word. So two messages,
/// end to end, are a message.
pub type Message = Vec<u64>;

/// A message of these slices, arrays or vectors.
macro_rules! pack {
    ($($list:expr),* $(,)?) => {
        $crate::distributed::message::of_bytes(&[$(bytemuck::cast_slice(&$list[..])),*])
    };
}
pub(super) use pack;

pub(super) fn of_bytes(lists: &[&[u8]]) -> Message {
    let mut message = vec![0; lists.iter().map(|list| 1 + list.len().div_ceil(8)).sum()];
    let mut at = 0;
    for list in lists {
        message[at] = list.len() as u64;
        bytemuck::cast_slice_mut(&mut message[at + 1..])[..list.len()].copy_from_slice(list);
        at += 1 + list.len().div_ceil(8);
    }
    message
}

/// The lists of a message that have yet to be read.
#[derive(Clone, Copy)]
pub(super) struct MessageReader<'a>(&'a [u64]);

impl<'a> MessageReader<'a> {
    pub fn new(message: &'a [u64]) -> Self {
        Self(message)
    }

    pub fn list<V: Pod>(&mut self) -> &'a [V] {
        let bytes = self.0[0] as usize;
        let (words, rest) = self.0[1..].split_at(bytes.div_ceil(8));
        self.0 = rest;
        bytemuck::cast_slice(&bytemuck::cast_slice::<_, u8>(words)[..bytes])
    }

    /// A whole list as one value, which may be an array.
    pub fn value<V: Pod>(&mut self) -> V {
        bytemuck::pod_read_unaligned(self.list())
    }

    pub fn text(&mut self) -> &'a str {
        str::from_utf8(self.list()).expect("it was packed from text")
    }
}
