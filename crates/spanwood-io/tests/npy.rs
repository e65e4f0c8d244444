//! NumPy arrays of every type and layout.

mod common;

use common::{rows, try_read};
use spanwood_io::Values;

fn npy(descr: &str, fortran: bool, shape: &str, body: &[u8]) -> Vec<u8> {
    let order = if fortran { "True" } else { "False" };
    let header = format!("{{'descr': '{descr}', 'fortran_order': {order}, 'shape': {shape}, }}\n");
    [b"\x93NUMPY\x01\x00", &(header.len() as u16).to_le_bytes()[..], header.as_bytes(), body]
        .concat()
}

#[test]
fn every_type_is_read_in_either_byte_order() {
    let cases: [(&str, &[u8], f64); 12] = [
        ("b1", &[1], 1.0),
        ("i1", &(-3_i8).to_le_bytes(), -3.0),
        ("i2", &(-300_i16).to_le_bytes(), -300.0),
        ("i4", &(-70_000_i32).to_le_bytes(), -70_000.0),
        ("i8", &(-5_000_000_000_i64).to_le_bytes(), -5e9),
        ("u1", &[200], 200.0),
        ("u2", &60_000_u16.to_le_bytes(), 60_000.0),
        ("u4", &4_000_000_000_u32.to_le_bytes(), 4e9),
        ("u8", &10_000_000_000_000_000_000_u64.to_le_bytes(), 1e19),
        ("f2", &[0x00, 0xbe], -1.5),
        ("f4", &0.1_f32.to_le_bytes(), 0.1_f32.into()),
        ("f8", &0.1_f64.to_le_bytes(), 0.1),
    ];
    for (kind, little, value) in cases {
        let big: Vec<u8> = little.iter().rev().copied().collect();
        for (mark, bytes) in [('<', little), ('>', &big)] {
            let file = npy(&format!("{mark}{kind}"), false, "(2,)", &bytes.repeat(2));
            let table = try_read(file, &[]).unwrap();
            assert_eq!(rows(&table), [[value], [value]], "{mark}{kind}");
            assert_eq!(matches!(table.array.values, Values::F32(_)), kind == "f4");
        }
    }
}

#[cfg(target_arch = "x86_64")]
#[test]
fn long_doubles_are_rounded_to_doubles() {
    let bits = [
        0xbfff_c000_0000_0000_0000_u128,
        0,
        0x7fff_8000_0000_0000_0000,
        0x3ffb_cccc_cccc_cccc_cccd,
    ];
    let table =
        try_read(npy("<f16", false, "(1, 4)", bits.map(u128::to_le_bytes).as_flattened()), &[]);
    assert_eq!(rows(&table.unwrap()), [[-1.5, 0.0, f64::INFINITY, 0.1]]);
}

#[test]
fn a_long_fortran_array_is_handed_over_as_it_lies() {
    let body: Vec<u8> = (0..60_000_u16).flat_map(u16::to_le_bytes).collect();
    let table = try_read(npy("<u2", true, "(20000, 3)", &body), &[]).unwrap();
    assert_eq!(table.array.strides(), [1, 20_000]);
    assert_eq!(table.array.values, Values::F64((0..60_000).map(f64::from).collect()));
    assert!(table.place(4).to_string().ends_with(", row 5"));
}

#[test]
fn any_choice_of_columns_works_in_either_order() {
    let c = npy("|u1", false, "(2, 4)", &[1, 2, 3, 4, 11, 12, 13, 14]);
    let fortran = npy("|u1", true, "(2, 4)", &[1, 11, 2, 12, 3, 13, 4, 14]);
    for choice in ["3", "1,2", "4,1", "2,3,1", "3,1,2", "2,4,1,3", "4,3,2,1", "2,3,4,1"] {
        let choice: Vec<&str> = choice.split(',').collect();
        let first: Vec<f64> = choice.iter().map(|word| word.parse().unwrap()).collect();
        let second = first.iter().map(|value| value + 10.0).collect();
        let expected = [first, second];
        for file in [&c, &fortran] {
            assert_eq!(rows(&try_read(file, &choice).unwrap()), expected);
        }
    }
}

#[test]
fn unusable_arrays_are_refused() {
    for (file, start) in [
        (
            npy("<f8", false, "(2000000000, 500)", &[0; 16]),
            "FILE: the header promises 2000000000 x 500 values but the file ends after 2",
        ),
        (npy("<f8", false, "(4294967296, 4294967296)", &[]), "FILE: there are 4294967296 rows"),
        (npy("<f8", false, "(0, 3)", &[]), "FILE: the array is empty"),
        (npy("|u1", false, "(1, 1, 1)", &[0]), "FILE: the array has shape [1, 1, 1]"),
        (npy("|u1", false, "()", &[0]), "FILE: the array has shape []"),
        (npy("<c8", false, "(1,)", &[0; 8]), r#"FILE: an array of type "c8""#),
        (npy("|O", false, "(1,)", &[0; 8]), r#"FILE: an array of type "O""#),
        (npy("<f8", false, "(1,)", &[])[..20].to_vec(), "FILE: the .npy header is damaged"),
    ] {
        let error = try_read(file, &[]).unwrap_err();
        assert!(error.starts_with(start), "{error}");
    }
}
