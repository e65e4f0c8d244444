//! Sound files of every format that is parsed here, damaged at random.

use std::panic::{RefUnwindSafe, catch_unwind};
use std::path::Path;

use spanwood_io::{Choice, EdgeColumns, EdgeList, PositionFile, Result, Side, Table};

use crate::common::{draws, rows, with_file, words};

const MUTANTS: usize = 4_000;

/// What the readers give a meaning to, and numbers at the ends of their types.
const PIECES: &str = "\n~\r~,~;~\t~ ~\"~'~#~# ~%~(~)~[~]~{~}~|~\\~...~NaN~-~.~=~:~0~NA~inf~1e999~True~\u{feff}~é~\u{a0}~\
                      1,234~1.234,5~2147483647~2147483648~4294967296~9007199254740993~\
                      -9223372036854775808~18446744073709551615~99999999999999999999";

const TABLES: &[&[u8]] = &[
    b"x,y,name\n1.5,2,a\n3,-4e2,\"b,\n\"\"c\"\n,,\n5,NA,d\n",
    b"A title\n\n;x;y\n0;1,5;1.234,5\n1;2,5;3\n# a remark\n2;7;8\n",
    b"# x y\n1 2\n3 4\n5 6\n",
    b"\"x\" \"y\"\n\"1\" 0.5 TRUE\n\"2\" 1.5 FALSE\n",
    b"0\t1\t2\r\n0.5\t\"1,200\"\t5%\r\n1.5\t\"3,400\"\t6%\r\n",
    b"id,v,x\na,\"[0.5 1e-3\n 2.]\",1\nb,[np.float32(1.5), nan, 3],2\nc,\"array([1, 2, 3])\",?\n",
    b"{\"t\": \"a\\n\\u00e9\", \"v\": [0.5, NaN], \"m\": {\"x\": 1}}\n{\"m\": null, \"v\": [1, 2]}\n",
    b"\xff\xfex\0|\0y\0\n\x001\0|\x002\0\n\0",
    b"Gr\xf6\xdfe;Ort\n1,5;K\xf6ln\n",
    b"names\nann\n\nbob\ncy\n",
    b"\x93NUMPY\x01\x00\x3a\x00{'descr': '<i2', 'fortran_order': False, 'shape': (3, 2)}\n1a2b3c4d5e6f",
    b"\x93NUMPY\x01\x00\x39\x00{'descr': '>f4', 'fortran_order': True, 'shape': (2, 2)}\n1234abcd5678efgh",
];

const GRAPHS: &[&[u8]] = &[
    b"%%MatrixMarket matrix coordinate real symmetric\n% a remark\n4 4 3\n1 2 0.5\n3 2 -1\n4 4 2\n",
    b"%%MatrixMarket matrix coordinate pattern general\n3 3 2\n1 2\n2 3\n",
    b"c a remark\np sp 3 2\nn 1 s\na 1 2 7\na 2 3 9\n",
    b"p edge 3 2\ne 1 2\ne 3 1\n",
    b"# FromNodeId\tToNodeId\n0\t1\n1\t20\n20\t07\n",
    b",source,target,weight\n0,ann,\"b,b\",1.5\n1,Ann,7,2\n2,7.0,ann,3\n",
    b"from;to;cost\n1;2;1,5\n2;3;2\n",
    b"{\"from\": \"a\", \"to\": 2, \"w\": 1.5}\n{\"from\": 2, \"to\": \"#c\", \"w\": 3}\n",
    b"1 2 {'weight': 3}\n2 3 {'weight': 4}\n",
];

const POSITIONS: &[&[u8]] = &[
    b"# Fiji\ndim = 2\n\na.tif; ; (0.0, 0.0)\n\"b;.tif\"; ; (90,5, -1,25)\n",
    b"dim = 3\nmultiseries = false\na.tif; ; (0.0, 0.0, 1.0)\nb.tif; ; (9.0, 0.0, 1.0)\n",
    b"file: a.tif; corr: 0.9; position: (0, 12); grid: (0, 0);\nfile: b.tif; position: (9, 1);\n",
    b"A title\nfile,x,y\na.tif,0,0\n'=b.tif,90.5,\"1\"\n",
];

/// Each mutant must be read to something that `read` accepts, or be refused under its name.
fn survives(samples: &[&[u8]], read: impl Fn(&Path) -> Result<()> + RefUnwindSafe) {
    let (mut draw, pieces) = (draws(), Vec::from_iter(PIECES.split('~').map(str::as_bytes)));
    let mut accepted = 0;
    for _ in 0..MUTANTS {
        let mut bytes = samples[draw(samples.len())].to_vec();
        for _ in 0..=draw(5) {
            let other = samples[draw(samples.len())];
            let added = match draw(5) {
                0 => Vec::new(),
                1 => vec![draw(256) as u8],
                2 => other[draw(other.len())..].iter().take(draw(30)).copied().collect(),
                _ => pieces[draw(pieces.len())].to_vec(),
            };
            let start = draw(bytes.len() + 1);
            let end = bytes.len().min(start + [0, 0, 1, 1, 2, 5, 40][draw(7)]);
            bytes.splice(start..end, added);
        }
        match catch_unwind(|| with_file(&bytes, &read)) {
            Ok(Ok(())) => accepted += 1,
            Ok(Err(error)) if error.starts_with("FILE") => {}
            other => panic!("{other:?} from b\"{}\"", bytes.escape_ascii()),
        }
    }
    assert!((MUTANTS / 20..MUTANTS).contains(&accepted), "{accepted}");
}

#[test]
fn a_damaged_table_is_read_or_refused() {
    for keep in [vec![], words(&["*"])] {
        let choice = Choice { plot: keep.clone(), keep, ..Choice::default() };
        survives(TABLES, |path| {
            let mut table = Table::read(path, &choice)?;
            assert!(rows(&table).iter().all(|row| row.len() == table.columns.len()));
            assert!(table.plotted.iter().all(|(_, values)| values.len() == table.array.rows));
            if !choice.keep.is_empty() {
                Side::read(path, &choice)?.join(&mut table)?;
            }
            Ok(())
        });
    }
}

#[test]
fn a_damaged_graph_is_read_or_refused() {
    survives(GRAPHS, |path| {
        let graph = EdgeList::read(path, &EdgeColumns::default())?;
        assert_eq!(graph.source.len(), graph.target.len());
        assert!(graph.source.iter().chain(&graph.target).all(|&at| (at as usize) < graph.nodes()));
        graph.sheet(&Vec::from_iter(0..graph.source.len() as u32));
        Ok(())
    });
}

#[test]
fn damaged_positions_are_read_or_refused() {
    survives(POSITIONS, |path| {
        let list = PositionFile::read(path)?;
        assert_eq!(list.names.len(), list.positions.len());
        assert!(list.positions.as_flattened().iter().all(|value| value.is_finite()));
        Ok(())
    });
}
