//! Writing results and pictures.

use std::collections::HashSet;
use std::fs;
use std::io;
use std::path::Path;

use spanwood_io::{ImageFormat, Outputs, Plane, PlaneKind, Scatter};

fn bytes(fill: impl FnOnce(&mut dyn io::Write) -> io::Result<()>) -> Vec<u8> {
    let mut out = Vec::new();
    fill(&mut out).unwrap();
    out
}

#[test]
fn a_file_is_replaced_whole_or_not_at_all() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("out.csv");
    fs::write(&path, "old").unwrap();
    let output = Outputs::beside(Path::new("absent.csv")).claim(&path).unwrap();
    let failed = output.write(|out| {
        out.write_all(&[b'x'; 100_000])?;
        Err(io::ErrorKind::StorageFull.into())
    });
    assert!(failed.unwrap_err().to_string().contains("out.csv: cannot write"));
    assert_eq!(fs::read_to_string(&path).unwrap(), "old");
    output.write(|out| out.write_all(b"new")).unwrap();
    assert_eq!(fs::read_to_string(&path).unwrap(), "new");
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
}

#[cfg(unix)]
#[test]
fn links_are_followed_and_permissions_kept() {
    use std::os::unix::fs::{PermissionsExt, symlink};
    let folder = tempfile::tempdir().unwrap();
    let [file, link] = ["file", "link"].map(|name| folder.path().join(name));
    fs::write(&file, "old").unwrap();
    fs::set_permissions(&file, PermissionsExt::from_mode(0o640)).unwrap();
    symlink(&file, &link).unwrap();
    assert!(Outputs::beside(&file).claim(&link).is_err());
    let output = Outputs::beside(Path::new("absent.csv")).claim(&link).unwrap();
    output.write(|out| out.write_all(b"new")).unwrap();
    assert_eq!(fs::read_to_string(&file).unwrap(), "new");
    assert_eq!(fs::metadata(&file).unwrap().permissions().mode() & 0o777, 0o640);
}

fn picture(points: &[[f64; 2]], labels: &[i32], format: ImageFormat) -> Vec<u8> {
    let names = vec!["x".into(), "y".into()];
    let plane = &Plane { points: points.to_vec(), names, kind: PlaneKind::Columns };
    let scatter = Scatter { title: "a < b", plane, labels, words: None };
    bytes(|out| scatter.write(out, format))
}

fn svg(points: &[[f64; 2]], labels: &[i32]) -> String {
    String::from_utf8(picture(points, labels, ImageFormat::Svg)).unwrap()
}

/// The centres of the circles, noise first and the legend last.
fn circles(svg: &str) -> Vec<[f64; 2]> {
    let circles = svg.lines().filter(|line| line.starts_with("<circle"));
    circles.map(|line| [1, 3].map(|at| line.split('"').nth(at).unwrap().parse().unwrap())).collect()
}

const CORNERS: [[f64; 2]; 5] = [[2.0, 0.5], [0.0, 0.0], [4.0, 0.0], [0.0, 1.0], [4.0, 1.0]];
const LABELS: [i32; 5] = [-1, 0, 0, 1, 1];

#[test]
fn both_axes_have_one_scale_at_any_magnitude() {
    for scale in [1e-200, 1.0, 1e200] {
        let svg = svg(&CORNERS.map(|point| point.map(|value| value * scale)), &LABELS);
        let at = circles(&svg);
        let (across, up) = (at[2][0] - at[1][0], at[1][1] - at[3][1]);
        assert!(across > 1000.0 && (across - 4.0 * up).abs() < 0.5, "{across} by {up}");
        assert!(svg.contains(">a &lt; b<"));
    }
}

#[test]
fn a_far_outlier_is_counted_and_moves_nothing() {
    let points = [&CORNERS[..], &[[1e15, 0.0], [f64::NAN, 0.0]]].concat();
    let with_outlier = svg(&points, &[&LABELS[..], &[-1, -3]].concat());
    assert_eq!(circles(&with_outlier), circles(&svg(&CORNERS, &LABELS)));
    assert!(with_outlier.contains("5 points, and 1 too far away to show"));
}

#[test]
fn the_png_shows_grey_noise_and_coloured_clusters_where_the_svg_does() {
    let file = io::Cursor::new(picture(&CORNERS, &LABELS, ImageFormat::Png));
    let mut reader = png::Decoder::new(file).read_info().unwrap();
    let mut pixels = vec![0; reader.output_buffer_size().unwrap()];
    let width = reader.next_frame(&mut pixels).unwrap().width as usize;
    let at = circles(&svg(&CORNERS, &LABELS));
    let colour =
        |dot: usize| &pixels[4 * (at[dot][1] as usize * width + at[dot][0] as usize)..][..3];
    assert!(colour(0).iter().all(|channel| (170..205).contains(channel)), "{:?}", colour(0));
    assert!(colour(1)[2] > 200 && colour(1)[0] < 100, "{:?}", colour(1));
    assert!(colour(3)[0] > 200 && colour(3)[2] < 100, "{:?}", colour(3));
}

#[test]
fn an_svg_of_many_points_stays_small() {
    let points: Vec<_> = (0..50_000).map(|at| [at % 250, at / 250].map(f64::from)).collect();
    let svg = svg(&points, &vec![0; points.len()]);
    assert!(svg.contains("<image") && svg.len() < 2_000_000);
}

#[test]
fn identical_points_are_drawn() {
    assert!(svg(&[[3.0, 3.0]; 4], &[-1; 4]).contains(">4 points<"));
}

#[test]
fn no_two_of_many_clusters_share_a_colour() {
    let labels: Vec<i32> = (0..40).collect();
    let points: Vec<_> = labels.iter().map(|&at| [f64::from(at); 2]).collect();
    let svg = svg(&points, &labels);
    let circles = svg.lines().filter(|line| line.starts_with("<circle"));
    let colours: HashSet<_> = circles.map(|line| line.split('"').nth(7)).collect();
    assert_eq!(colours.len(), 40);
    assert!(svg.contains(">24 more, not listed<"));
}

#[test]
fn a_label_has_its_colour_whatever_the_other_clusters_are() {
    let colour_of_first = |labels: &[i32]| {
        let points: Vec<_> = (0..labels.len()).map(|at| [at as f64; 2]).collect();
        let svg = svg(&points, labels);
        let circle = svg.lines().find(|line| line.starts_with("<circle")).unwrap();
        circle.split('"').nth(7).unwrap().to_owned()
    };
    for label in [3, 30] {
        let others = (0..40).filter(|&other| other != label).flat_map(|other| [other; 2]);
        let among_larger = Vec::from_iter([label].into_iter().chain(others));
        assert_eq!(colour_of_first(&among_larger), colour_of_first(&[label; 2]));
    }
}
