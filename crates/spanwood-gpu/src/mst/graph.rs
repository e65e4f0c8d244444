//! Bringing a graph's lists to the device, and checking their values there.

use cubecl::prelude::*;
use spanwood_core::{MAX_ITEMS, NONE, Result, check_nodes, check_weights};

use crate::device::{Buffer, CUBE, Device, UNITS, cubes, spread};
use crate::raw::{Imported, Raw, SIGN, bits, flaw, key};

/// The values that a unit checks.
const RUN: usize = 16;

/// A list of nodes' numbers, and one more than the highest.
pub fn nodes<R: Runtime>(
    device: &Device<R>,
    name: &str,
    list: &spanwood_core::Array,
    limit: Option<usize>,
) -> Result<(Buffer<u32>, usize)> {
    let imported = Imported::new(device, list)?;
    let (nodes, bound) = (device.empty(list.rows())?, device.filled(1, 0u32)?);
    let count = cubes(list.rows().div_ceil(RUN * UNITS));
    to_nodes::launch(&device.client, count, CUBE, imported.arg(), nodes.arg(), bound.arg());
    match device.read(&bound)?[0] as usize {
        bound if bound <= limit.unwrap_or(MAX_ITEMS) => Ok((nodes, bound)),
        _ => Err(imported.refusal(device, |list| check_nodes(name, list, limit))),
    }
}

/// The weights' keys, each in `words` words with the high one first, and flipped by `flip`.
pub fn keys<R: Runtime>(
    device: &Device<R>,
    weights: &spanwood_core::Array,
    words: usize,
    flip: u32,
) -> Result<Buffer<u32>> {
    let imported = Imported::new(device, weights)?;
    let (keys, nan) = (device.empty(words * weights.rows())?, device.filled(1, 0u32)?);
    let (client, count) = (&device.client, spread(weights.rows()));
    to_keys::launch(client, count, CUBE, imported.arg(), words, flip, keys.arg(), nan.arg());
    match device.read(&nan)?[0] {
        0 => Ok(keys),
        _ => Err(imported.refusal(device, check_weights)),
    }
}

#[cube(launch)]
fn to_nodes(raw: &Raw, nodes: &mut Array<u32>, bound: &mut Array<Atomic<u32>>) {
    let shared = SharedMemory::<Atomic<u32>>::new(1usize);
    if UNIT_POS == 0 {
        shared[0].store(0);
    }
    sync_cube();
    let mut own = 0u32.runtime();
    for turn in 0..RUN {
        let at = (CUBE_POS * RUN + turn) * UNITS + UNIT_POS as usize;
        if at < nodes.len() {
            let value = bits(raw, at, 0usize);
            let mut node = value.high >> (32 - 8 * min(raw.format.bytes, 4));
            let mut fits = raw.format.signed == 0 || value.high < SIGN;
            if raw.format.bytes == 8 {
                node = value.low;
                fits = value.high == 0;
            }
            nodes[at] = node;
            own = max(own, select(fits, min(node, NONE - 1) + 1, NONE));
        }
    }
    shared[0].fetch_max(own);
    sync_cube();
    if UNIT_POS == 0 {
        bound[0].fetch_max(shared[0].load());
    }
}

#[cube(launch)]
fn to_keys(raw: &Raw, words: usize, flip: u32, keys: &mut Array<u32>, nan: &mut Array<u32>) {
    let edge = ABSOLUTE_POS;
    if edge < keys.len() / words {
        let value = bits(raw, edge, 0usize);
        let key = key(&raw.format, &value);
        keys[words * edge] = key.high ^ flip;
        if words == 2 {
            keys[2 * edge + 1] = key.low ^ flip;
        }
        if flaw(&raw.format, &value) == 2 {
            nan[0] = 1;
        }
    }
}
