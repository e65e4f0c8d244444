//! `--metric haversine`, on the columns and in the units that people have.

use crate::folder::Folder;

const FIT: &str = "in.csv --min-cluster-size 3 --metric haversine";
/// The first group lies across the date line.
const QUAKES: &str = "depth,Longitude,Latitude\n\
    5,179.9,10\n600,-179.9,10\n5,180,10.1\n600,150,50\n5,150.1,50\n600,150,50.1\n";
/// Paris and London, which are 343.8 km apart.
const CITIES: &str = "lon,lat\n2.35,48.86\n-0.13,51.51\n";

#[test]
fn columns_and_degrees_are_found_and_the_model_keeps_them() {
    let folder = Folder::with(QUAKES);
    let (labels, summary) = folder.run(&format!("{FIT} --save m"));
    assert_eq!(folder.labels(FIT), "0 0 0 1 1 1");
    for part in ["\"Latitude\", \"Longitude\"\n", "\"depth\" (not latitude or", "in degrees\n"] {
        assert!(summary.contains(part), "{summary}");
    }
    assert_eq!(folder.run(&format!("{FIT} --columns 3,2 --scale radians")).0, labels);
    assert_eq!(folder.run(&format!("{FIT} --columns 2,3")).0, labels);

    // The second place could be radians, were it not for the model.
    folder.add("new.csv", "longitude,latitude\n-179.95,10.05\n");
    folder.add("small.csv", "longitude,latitude\n2.618,0.873\n");
    let folder = folder.then("predict");
    assert_eq!([folder.labels("m new.csv"), folder.labels("m small.csv")], ["0", "-1"]);
    assert!(folder.run("m small.csv").1.contains("in degrees, as in the fit"));
}

#[test]
fn haversine_is_offered_for_columns_named_like_places() {
    let (folder, offer) = (Folder::with(QUAKES), "\"Latitude\", \"Longitude\" look like places");
    assert!(folder.run("in.csv --min-cluster-size 3").1.contains(offer));
    assert!(!folder.run(FIT).1.contains(offer));
}

#[test]
fn small_values_are_radians_unless_the_scale_says_otherwise() {
    let folder = Folder::new("neighbors", "lat,lon\n0,0\n0,1\n");
    let distance = |args: &str| -> f64 {
        let (csv, _) = folder.run(&format!("in.csv -k 1 --metric haversine {args}"));
        csv.trim().rsplit(',').next().unwrap().parse().unwrap()
    };
    assert!((distance("") - 1.0).abs() < 1e-12);
    assert!((distance("--scale radians").to_degrees() - 1.0).abs() < 1e-12);
    assert!(folder.run("in.csv -k 1 --metric haversine").1.contains("longitude in radians\n"));
}

#[test]
fn distances_may_be_lengths() {
    let folder = Folder::new("neighbors", CITIES);
    for (radius, pairs) in [("343km", 0), ("344km", 2), ("344000m", 2), ("213mi", 0), ("214mi", 2)]
    {
        let (csv, _) = folder.run(&format!("in.csv --metric haversine --radius {radius}"));
        assert_eq!(csv.lines().count(), 1 + pairs, "{radius}");
    }
    let folder = Folder::with(QUAKES);
    assert_eq!(folder.labels(&format!("{FIT} --dbscan-cut 30km")), "0 0 0 1 1 1");
    assert_eq!(folder.labels(&format!("{FIT} --dbscan-cut 250m")), "-1 -1 -1 -1 -1 -1");
}

#[test]
fn the_plot_has_north_up_and_keeps_the_pacific_whole() {
    let folder = Folder::with(QUAKES);
    folder.run(&format!("{FIT} --plot p.svg"));
    let plot = folder.file("p.svg");
    let dots = plot.lines().filter(|line| line.starts_with("<circle"));
    let at = |line: &str| [1, 3].map(|at| line.split('"').nth(at).unwrap().parse::<f64>().unwrap());
    let dots: Vec<_> = dots.map(at).collect();
    let [east, south] = [dots[2][0] - dots[5][0], dots[2][1] - dots[5][1]];
    // 30 degrees of longitude at 30°N, and 40 of latitude.
    assert!((east / south - 0.75 * 30_f64.to_radians().cos()).abs() < 0.01, "{east}, {south}");
    assert!(dots[1][0] > dots[0][0] && dots[1][0] < dots[0][0] + 10.0, "{dots:?}");
    assert!([">160°E<", ">180°<", ">40°N<"].iter().all(|tick| plot.contains(tick)), "{plot}");
}

#[test]
fn slips_name_their_cause() {
    let folder = Folder::with(QUAKES);
    folder.assert_fails(&format!("{FIT} --scale standard"), "the only --scale is radians");
    folder.assert_fails(&format!("{FIT} --columns 1,2,3"), "needs 2 columns, but there are 3");
    folder.assert_fails(&format!("{FIT} --columns 1,2"), "line 3: (600, -179.9) is no latitude");
    folder.assert_fails(&format!("{FIT} --dbscan-cut 3ft"), "such as 100km or 250m");
    folder.assert_fails("in.csv --cluster-selection-epsilon 3km", "only with --metric haversine");
    folder.add("trips.csv", "from_lat,from_lon,to_lat,to_lon\n1,2,3,4\n");
    folder.assert_fails("trips.csv --metric haversine", "give latitude and longitude to --columns");
}

#[test]
fn a_radius_that_spans_the_globe_draws_a_warning() {
    let folder = Folder::with("lat,lon\n0.5,2.5\n0.5,2.501\n0.501,2.5\n-1,0\n-1,0.001\n-1.001,0\n");
    let options = "in.csv --metric haversine --min-cluster-size 3 --min-samples 1";
    assert!(folder.run(&format!("{options} --dbscan-cut 100")).1.contains("did you mean 100km?"));
    assert!(!folder.run(&format!("{options} --dbscan-cut 100km")).1.contains("did you mean"));
}
