//! The exact sum of some numbers, such as edges' weights. It mirrors [`spanwood_core::Sum`].

use cubecl::prelude::*;
use spanwood_core::{Kind, PLACES, Result, Sum, Total};

use crate::device::{Buffer, CUBE, Device, UNITS, cubes};
use crate::raw::{Format, SIGN, Wide, format, is_negative, magnitude};

/// A word holds the sum of this many 16-bit digits. So that many cubes take that many terms each.
const TERMS: usize = 1 << 16;

/// The sum of the values at some positions, whose keys are stored with `flip` applied.
pub fn total<R: Runtime>(
    device: &Device<R>,
    kind: Kind,
    keys: &Buffer<u32>,
    flip: u32,
    positions: &Buffer<u32>,
) -> Result<Total> {
    let run = positions.len().div_ceil(TERMS * UNITS).max(16);
    let (count, halves) =
        (cubes(positions.len().div_ceil(run * UNITS)), device.filled(4 * PLACES, 0u32)?);
    let (keys, positions) = (keys.arg(), positions.arg());
    add::launch(
        &device.client,
        count,
        CUBE,
        format(kind),
        keys,
        flip,
        positions,
        run,
        halves.arg(),
    );
    let (mut sum, halves) = (Sum::new(kind), device.read(&halves)?);
    for (place, &[low, high]) in sum.places.as_flattened_mut().iter_mut().zip(halves.as_chunks().0)
    {
        *place = u128::from(low) + (u128::from(high) << 16);
    }
    Ok(sum.total())
}

#[cube(launch)]
fn add(
    format: &Format,
    keys: &Array<u32>,
    flip: u32,
    positions: &Array<u32>,
    run: usize,
    halves: &mut Array<Atomic<u32>>,
) {
    let unit = UNIT_POS as usize;
    let places = SharedMemory::<Atomic<u32>>::new(2 * PLACES);
    for place in range_stepped(unit, 2 * PLACES, UNITS) {
        places[place].store(0);
    }
    sync_cube();
    let first = CUBE_POS * run * UNITS;
    for at in range_stepped(first + unit, min(first + run * UNITS, positions.len()), UNITS) {
        let position = positions[at] as usize;
        let mut key = Wide { high: 0u32.runtime(), low: 0u32.runtime() };
        if format.bytes == 8 {
            key.high = keys[2 * position] ^ flip;
            key.low = keys[2 * position + 1] ^ flip;
        } else {
            key.high = keys[position] ^ flip;
        }
        let (size, width) = (magnitude(format, &key), format.exponent_bits);
        let mut high = size.high;
        let mut low = size.low;
        let mut shift = 0u32.runtime();
        if width > 0 {
            let field = high >> (31 - width);
            high = (high << width | low >> (32 - width)) % SIGN + select(field > 0, SIGN, 0u32);
            low <<= width;
            shift = max(field, 1);
            if field + 1 == 1u32.runtime() << width {
                high = 0;
                low = 1;
                shift = 16 * (PLACES as u32 - 1);
            }
        }
        let place = usize::cast_from(is_negative(format, &key)) * PLACES + (shift / 16) as usize;
        let mut carried = 0u32.runtime();
        #[unroll]
        for digit in 0..5u32 {
            let word = select(digit < 2, low, select(digit < 4, high, 0u32));
            carried += ((word >> (16 * (digit % 2))) % 65_536) << (shift % 16);
            let value = carried % 65_536;
            if value != 0 {
                places[place + digit as usize].fetch_add(value);
            }
            carried >>= 16;
        }
    }
    sync_cube();
    for place in range_stepped(unit, 2 * PLACES, UNITS) {
        let sum = places[place].load();
        if sum != 0 {
            halves[2 * place].fetch_add(sum % 65_536);
            halves[2 * place + 1].fetch_add(sum >> 16);
        }
    }
}

/// Adds to a 64-bit word whose halves are `apart`, since WGSL has only 32-bit atomics.
#[cube]
pub fn add_halves(halves: &mut Array<Atomic<u32>>, at: usize, apart: usize, low: u32, high: u32) {
    let carry = high + u32::cast_from(halves[at].fetch_add(low) + low < low);
    if carry != 0 {
        halves[at + apart].fetch_add(carry);
    }
}
