//! The command from end to end, on the CPU.

mod folder;

use std::fs;
use std::path::Path;

use folder::{Folder, succeeded};

/// Two groups on a line and a stray. With `SMALL`, the groups' last points join at distance 2.
const GROUPS: &str = "x,y\n0,1\n1,1\n2,1\n4,1\n100,1\n101,1\n102,1\n104,1\n500,1\n";
const SMALL: &str = "--min-cluster-size 3 --min-samples 1";

#[test]
fn labels_go_to_standard_output_and_the_summary_to_standard_error() {
    let (csv, summary) = Folder::with(GROUPS).run(&format!("in.csv {SMALL}"));
    assert_eq!(
        csv,
        "label,probability\n0,1.0\n0,1.0\n0,1.0\n0,0.5\n1,1.0\n1,1.0\n1,1.0\n1,0.5\n-1,0.0\n"
    );
    let expected = "used      9 rows of 2 columns: \"x\", \"y\"\n\
                    clusters  2\n\
                    largest   4 rows (44.4%)\n\
                    noise     1 row (11.1%), label -1: in no cluster\n\
                    device    cpu\n\
                    time ";
    assert!(summary.starts_with(expected), "{summary}");
}

#[test]
fn rows_that_cannot_be_clustered_keep_their_place() {
    let folder =
        Folder::with(";who;x\n0;a;0\n1;b;\n2;c;0,5\n3;d;1\n4;e;inf\n5;f;50\n6;g;50,5\n7;h;51\n");
    let args = format!("in.csv {SMALL}");
    assert_eq!(folder.labels(&args), "0 -3 0 0 -2 1 1 1");
    let (csv, summary) = folder.run(&args);
    assert!(csv.contains("\n-3,NaN\n") && csv.contains("\n-2,0.0\n"), "{csv}");
    for part in ["column 1 (row numbers)", "column \"who\" (text)", "label -2: ", "label -3: "] {
        assert!(summary.contains(part), "{summary}");
    }
    assert_eq!(folder.run(&format!("{args} --dbscan-cut 2")).0, csv);
}

#[test]
fn a_fortran_array_on_standard_input_gives_the_result_of_the_text() {
    let header = "{'descr': '<f4', 'fortran_order': True, 'shape': (9, 2), }\n";
    let mut npy = [b"\x93NUMPY\x01\x00", &[header.len() as u8, 0][..], header.as_bytes()].concat();
    let columns = [[0_f32, 1., 2., 4., 100., 101., 102., 104., 500.], [1.; 9]];
    npy.extend(columns.as_flattened().iter().flat_map(|value| value.to_le_bytes()));
    let folder = Folder::with(GROUPS);
    let pipe = |bytes: &[u8]| folder.pipe(&format!("- {SMALL}"), bytes);
    assert_eq!(succeeded(pipe(&npy)).0, folder.run(&format!("in.csv {SMALL}")).0);
    let message = String::from_utf8(pipe(&npy[..npy.len() - 4]).stderr).unwrap();
    assert!(message.contains("standard input: the header promises 9 x 2 values"), "{message}");
}

#[test]
fn each_option_reaches_the_engine() {
    // Two triples 1.5 apart, and a third far away.
    let folder =
        Folder::with("X,other\n0,0\n1,90\n2,0\n3.5,90\n4.5,0\n5.5,90\n50,0\n51,90\n52,0\n");
    let (coarse, fine) = ("0 0 0 0 0 0 1 1 1", "0 0 0 1 1 1 2 2 2");
    for (options, labels) in [
        ("", coarse),
        ("--threads 1", coarse),
        ("--cluster-selection-method leaf", fine),
        ("--cluster-selection-method leaf --cluster-selection-epsilon 2", coarse),
        ("--cluster-selection-method leaf --cluster-selection-epsilon 2 --alpha 0.5", fine),
        ("--cluster-selection-epsilon-max 10", "0 0 0 1 1 1 -1 -1 -1"),
        ("--cluster-selection-method leaf --cluster-selection-persistence 0.3", fine),
        ("--cluster-selection-method leaf --cluster-selection-persistence 0.4", coarse),
        ("--max-cluster-size 5", fine),
        ("--dbscan-cut 1.2", fine),
        ("--dbscan-cut 100", "0 0 0 0 0 0 0 0 0"),
    ] {
        assert_eq!(
            folder.labels(&format!("in.csv --columns x {SMALL} {options}")),
            labels,
            "{options}"
        );
    }
    let even = Folder::with("1\n2\n3\n4\n");
    assert_eq!(even.labels(&format!("in.csv {SMALL}")), "-1 -1 -1 -1");
    assert_eq!(even.labels(&format!("in.csv {SMALL} --allow-single-cluster")), "0 0 0 0");
    let rays = Folder::with("10,1\n1,10\n200,10\n10,200\n3000,1\n1,3000\n");
    assert_eq!(rays.labels(&format!("in.csv {SMALL} --metric cosine")), "0 1 0 1 0 1");
}

#[test]
fn files_are_written_where_asked() {
    let folder = Folder::with("=x,y\n0,1\n1,1\n2,1\n100,1\n101,1\n102,1\n");
    let files = "-o out.csv --centroids c.csv --medoids m.csv --plot p.PNG";
    assert_eq!(folder.run(&format!("in.csv {SMALL} {files}")).0, "");
    assert_eq!(folder.file("out.csv"), folder.run(&format!("in.csv {SMALL}")).0);
    for centres in ["c.csv", "m.csv"] {
        assert_eq!(folder.file(centres), "label,'=x,y\n0,1.0,1.0\n1,101.0,1.0\n");
    }
    assert!(folder.file("p.PNG").starts_with("\u{fffd}PNG"));
}

#[cfg(unix)]
#[test]
fn standard_output_by_its_device_name_can_be_appended_to() {
    let folder = Folder::with(GROUPS);
    folder.add("log", "earlier\n");
    let log = fs::File::options().append(true).open(folder.0.path().join("log")).unwrap();
    succeeded(folder.command("in.csv -o /dev/stdout").stdout(log).output().unwrap());
    assert!(folder.file("log").starts_with("earlier\nlabel,probability\n"));
}

#[test]
fn a_plot_names_its_axes_in_any_dimension() {
    let folder = Folder::with("a,b,c\n0,0,1\n1,1,1\n2,2,1\n50,50,1\n51,51,1\n52,52,1\n");
    for (columns, axis) in
        [("a", ">a<"), ("a,b", ">b<"), ("a,b,c", ">principal component 1 (100%)<")]
    {
        let (_, summary) = folder.run(&format!("in.csv {SMALL} --columns {columns} --plot p.svg"));
        let svg = folder.file("p.svg");
        assert!(svg.contains(axis) && svg.contains(">6 points<"), "{svg}");
        assert_eq!(summary.contains("first two principal components"), columns == "a,b,c");
    }
}

#[test]
fn a_plot_has_one_scale_unless_that_would_flatten_it() {
    let folder = Folder::with("a,b,pay\n0,0,1e4\n1,1,9e4\n2,2,5e4\n50,9,1e4\n51,9,9e4\n52,9,5e4\n");
    for (columns, is_stretched) in [("a,b", false), ("a,pay", true), ("pay,b", true)] {
        folder.run(&format!("in.csv {SMALL} --plot p.svg --plot-columns {columns}"));
        let caption = ">6 points; the axes have different scales<";
        assert_eq!(folder.file("p.svg").contains(caption), is_stretched, "{columns}");
    }
}

#[test]
fn bad_input_is_named() {
    Folder::with("x,y\n1,2\n3,12..5\n").assert_fails("in.csv", "in.csv, line 3, column \"y\"");
    Folder::with("# c\nx,y\n1,2\nNA,1\n\n0,0\n3,4\n5,6\n")
        .assert_fails(&format!("in.csv {SMALL} --metric cosine"), "in.csv, line 6: a row of zeros");
    let folder = Folder::with(GROUPS);
    for (args, part) in [
        ("absent.csv", "absent.csv: "),
        ("in.csv --min-samples 50", "--min-samples is 50 but only 9 rows"),
        ("in.csv --min-cluster-size 50", "--min-samples, like --min-cluster-size, is 50"),
        ("in.csv --device cuda:99", "cuda:99"),
    ] {
        folder.assert_fails(args, part);
    }
}

#[test]
fn bad_options_and_outputs_are_refused_before_the_input_is_read() {
    let folder = Folder::with("");
    for (args, part) in [
        ("--min-cluster-size 5,1", "'1' for '--min-cluster-size"),
        ("--alpha -1", "--alpha is -1, but it must be"),
        ("--max-cluster-size 0", "--max-cluster-size is 0"),
        ("--cluster-selection-epsilon nan", "--cluster-selection-epsilon is NaN"),
        ("--metric taxi", "possible values: euclidean, cosine"),
        ("--dbscan-cut nan", "--dbscan-cut"),
        ("--dbscan-cut 1 --medoids m.csv", "cannot be used with"),
        ("--min-samples 1,2 --plot p.png", "--plot needs one value each"),
        ("--keep-from - --plot p.png --plot-from -", "only one file"),
        ("-o ./in.csv", "this is the input"),
        ("-o absent/out.csv", "absent/out.csv: cannot write"),
        ("-o .", "cannot write"),
        ("-o out.XLSX", "cannot be written as .xlsx"),
        ("--clusters c.npy", "cannot be written as .npy"),
        ("--plot p.jpg", "must end in .png or .svg"),
        ("-o out.csv --medoids out.csv", "two outputs"),
    ] {
        folder.assert_fails(&format!("in.csv {args}"), part);
    }
    assert_eq!(fs::read_dir(&folder.0).unwrap().count(), 1);
}

#[test]
fn a_closed_pipe_is_no_error_and_costs_no_file() {
    for (outputs, lines) in
        [("--medoids m.csv", 3), ("--medoids - -o m.csv", GROUPS.lines().count())]
    {
        let folder = Folder::with(GROUPS);
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let mut command = folder.command(&format!("in.csv {SMALL} {outputs}"));
        assert!(!succeeded(command.stdout(writer).output().unwrap()).1.contains("error"));
        assert_eq!(folder.file("m.csv").lines().count(), lines);
    }
}

#[test]
fn the_example_holds_six_shapes() {
    let example = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../examples/shapes.csv");
    let (_, summary) = Folder::with(fs::read(example).unwrap()).run("in.csv --min-cluster-size 15");
    assert!(summary.contains("clusters  6\n"), "{summary}");
}

#[test]
fn the_cpu_is_always_listed_as_usable() {
    let output = folder::spanwood().arg("devices").output().unwrap();
    let (list, _) = succeeded(output);
    assert!(list.lines().any(|line| line.starts_with("cpu      usable ")), "{list}");
}
