//! Position files, and finding tiles by their names.

use std::fs;
use std::path::Path;

use spanwood_io::{Catalogue, Pattern, Places, PositionFile, PositionFormat, Search, TileFile};

fn read(text: impl AsRef<[u8]>) -> Result<PositionFile, String> {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, text).unwrap();
    PositionFile::read(file.path()).map_err(|error| error.to_string())
}

#[test]
fn position_files_as_they_are_really_written() {
    for text in [
        "# Define\ndim = 2\n\na 1.tif; ; (0.0, 12.5)\nb.tif; ; (-3.0, 4.0)\n",
        "\u{feff}dim=2\r\na 1.tif;;(0,12.5)\r\n# b.tif;;(9,9)\r\nb.tif;;(-3,4)",
        "a 1.tif; ; (0,0, 12,5)\rb.tif; ; (-3, 4)\rdim = 2\r",
        "dim = 3\na 1.tif; ; (0.0, 1.25E1, 7.0)\nb.tif; ; (-3.0, 4.0, 7.0)\n",
        "file: a 1.tif; corr: -1.0; position: (0, 12.5); grid: (0, 0);\n\
         file: b.tif; corr: 0.91; position: (-3, 4); grid: (1, 0);\n",
        "grid: (0, 0); position: (0,0, 12,5); corr: 0,5; file: \"a 1.tif\";\n\
         corr: 0,91; file: 'b.tif'; position: (-3,0,4,0)\n",
        "file,x,y\na 1.tif,0,12.5\nb.tif,-3,4\n",
        "\"file\",\"x\",\"y\"\n\"a 1.tif\",\"0\",\"12.5\"\n\"b.tif\",\"-3\",\"4\"\n",
        "Stage positions\n\nY;note;File;X\n12,5;;\"a 1.tif\";0\n;;;\n4;good;b.tif;-3\n",
    ] {
        let list = read(text).unwrap();
        assert_eq!(list.names, ["a 1.tif", "b.tif"], "{text}");
        assert_eq!(list.positions, [[0.0, 12.5], [-3.0, 4.0]], "{text}");
    }
}

#[test]
fn position_files_in_the_encodings_and_formats_of_tables() {
    for text in [
        "dim = 2\r\nGröße.tif; ; (1.5, 2)\r\n",
        "file: Größe.tif; position: (1.5, 2);\r\n",
        "file;x;y\r\nGröße.tif;1,5;2\r\n",
        "{\"file\": \"Größe.tif\", \"x\": 1.5, \"y\": 2}\n",
    ] {
        let utf16 = || [0xfeff].into_iter().chain(text.encode_utf16());
        let encoded: [Vec<u8>; 4] = [
            text.chars().map(|letter| letter as u8).collect(),
            utf16().flat_map(u16::to_le_bytes).collect(),
            utf16().flat_map(u16::to_be_bytes).collect(),
            zstd::encode_all(text.as_bytes(), 1).unwrap(),
        ];
        for bytes in encoded {
            let list = read(bytes).unwrap();
            assert_eq!(list.names, ["Größe.tif"], "{text}");
            assert_eq!(list.positions, [[1.5, 2.0]], "{text}");
        }
    }
}

#[test]
fn faults_in_position_files_are_named() {
    for (text, message) in [
        ("dim = 2\n", "it lists no tiles"),
        ("dim = 2\na.tif; ; (1,5,2)\n", "line 2: \"(1,5,2)\" is not 2 numbers"),
        ("a.tif; ; (1, NaN)\n", "line 1: \"NaN\" is not a number"),
        ("a.tif; ; (1, 2", "is not 2 numbers"),
        ("a.tif; x; (1, 2)\n", "\"x\" is not the number of a series"),
        ("a.tif; ; (1, 2)\na.tif; ; (3, 4)\n", "line 2: \"a.tif\" is also on line 1"),
        ("dim = 3\na.tif; ; (0, 0, 0)\nb.tif; ; (0, 0, 5)\n", "line 3: the tiles lie at different"),
        ("a.tif,1,2\n", "nor under a header"),
        ("{\"file\": \"a.tif\"}\n", "it has no columns named"),
        ("file,x,y\na.tif,1\n", "line 2, column \"y\": \"\" is not a number"),
        ("file,x,y\na.tif,1,5,2,5\n", "line 2: the row has more cells"),
        ("file,x,y\na.tif,\"1,024\",0\n", "could mark thousands or decimals"),
    ] {
        let error = read(text).unwrap_err();
        assert!(error.contains(message), "{text}: {error}");
    }
}

#[test]
fn written_positions_read_back() {
    let file = |name: &str, series| TileFile {
        name: Path::new(name).into(),
        series,
        page: Default::default(),
    };
    let files = [file("=1+1, \"x\".tif", None), file("#b.tif", Some(3))];
    let tiles = [(&files[0], [0.0, 1.5]), (&files[1], [-0.125, 1e7])];
    for (format, second) in [(PositionFormat::Csv, "#b.tif"), (PositionFormat::Fiji, "./#b.tif")] {
        let mut text = Vec::new();
        format.write(&mut text, &tiles).unwrap();
        let list = read(text).unwrap();
        assert_eq!(list.names, ["=1+1, \"x\".tif", second]);
        assert_eq!(list.series, [None, Some(3)]);
        assert_eq!(list.positions, tiles.map(|tile| tile.1));
    }
    let unwritable = [(&file("a;b.tif", None), [0.0; 2])];
    assert!(PositionFormat::Fiji.write(&mut Vec::new(), &unwritable).is_err());
}

/// The tiles of every well and plane, with `|` between them, and then the warnings.
fn find(names: &str, pattern: Option<&str>, places: Places) -> Result<String, String> {
    let folder = tempfile::tempdir().unwrap();
    for path in names.split(' ').map(|name| folder.path().join(name)) {
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        let side = if path.ends_with("1_Thumb.png") { 1 } else { 2 };
        let png = png::Encoder::new(fs::File::create(path).unwrap(), side, 1);
        png.write_header().unwrap().write_image_data(&vec![0; side as usize]).unwrap();
    }
    let pattern: Option<Pattern> = pattern.map(str::parse).transpose()?;
    let exclude = ["old*".parse()?];
    let search = Search {
        folder: folder.path(),
        pattern: pattern.as_ref(),
        exclude: &exclude,
        threads: None,
    };
    let found = Catalogue::find(search, places).map_err(|error| error.to_string())?;
    let mut parts = Vec::new();
    for well in found.wells {
        for plane in well.planes.map_err(|error| error.to_string())? {
            let name = |file: &Result<TileFile, String>| match file {
                Ok(file) => file.name.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/"),
                Err(hole) => format!("({hole})"),
            };
            parts.push(plane.files.iter().map(name).collect::<Vec<_>>().join(" "));
        }
    }
    parts.extend(
        found
            .warnings
            .iter()
            .map(|warning| warning.to_string().split_once(": ").unwrap().1.to_owned()),
    );
    Ok(parts.join(" | "))
}

const SQUARE: Places = Places::Grid { shape: Some([2, 2]), by_columns: false };
const ONE: Places = Places::Grid { shape: Some([1, 1]), by_columns: false };
const ANY: Places = Places::Grid { shape: None, by_columns: false };

#[test]
fn tiles_are_found_by_their_names() {
    for (names, pattern, places, expected) in [
        (
            "t10.tif T2.TIF t9.tif t01.tif ._t2.tif notes.txt",
            None,
            SQUARE,
            "t01.tif T2.TIF t9.tif t10.tif",
        ),
        ("t0.png t1.png t3.png", None, SQUARE, "t0.png t1.png (the tile with number 2) t3.png"),
        (
            "1_1.png 2_1.png 2_2.png",
            None,
            SQUARE,
            "1_1.png (the tile with first number 1, second number 2) 2_1.png 2_2.png",
        ),
        (
            "1.png 2.png 3.png 4.png mosaic.png",
            None,
            SQUARE,
            "1.png 2.png 3.png 4.png | mosaic.png is not named as the tiles are, and is left out",
        ),
        (
            "1.png 2.png 3.png",
            Some("{p}.png"),
            SQUARE,
            "1.png 2.png 3.png (the tile with site 4) | the names have the sites 1 to 3 of 4, which \
             are taken to be counted from 1",
        ),
        (
            "c1r2.tif c2r1.tif c1r1.tif",
            Some("c{cc}r{rr}.tif"),
            ANY,
            "c1r1.tif c2r1.tif c1r2.tif (the tile with row 2, column 2)",
        ),
        (
            "z10t1.png z9t1.png z9t0.png z10t0.png",
            Some("z{z}t{t}.png"),
            ONE,
            "z9t0.png | z10t0.png | z9t1.png | z10t1.png",
        ),
        ("a1.png ab1.png", Some("?{site}.png"), ONE, "a1.png"),
        ("c1.png d1.png -1.png", Some("[a-c]{site}.png"), ONE, "c1.png"),
        ("c1.png d1.png -1.png", Some("[!a-c-]{site}.png"), ONE, "d1.png"),
        ("[x]1.png x1.png", Some("[[]x[]]{site}.png"), ONE, "[x]1.png"),
        ("new/1.png old/1.png new/old1.png", Some("*/*{site}.png"), ONE, "new/1.png"),
        ("1.png 1_Thumb.png", Some("{site}*"), ONE, "1.png"),
        (
            "thumb1.png thumb2.png thumb3.png thumb4.png",
            None,
            SQUARE,
            "thumb1.png thumb2.png thumb3.png thumb4.png",
        ),
        ("arm/1.png thumb/1.png", Some("{well}/{site}.png"), ONE, "arm/1.png | thumb/1.png"),
        ("0910.png 0909.png", Some("{rr}{cc}*"), ANY, "0909.png 0910.png"),
        (
            "B10/B10_0_0_a_b.tif B2/B2_0_0_a_b.tif B2/B3_0_1_a_b.tif",
            Some("{well}/{well}_{y}_{x}_{channel}.tif"),
            ANY,
            "B2/B2_0_0_a_b.tif | B10/B10_0_0_a_b.tif",
        ),
    ] {
        assert_eq!(find(names, pattern, places).unwrap(), expected);
    }
}

#[test]
fn a_layout_of_one_channel_serves_the_others() {
    let list = read("C:\\scan\\s2_red.tif; ; (0, 0)\ns1_red.tif; ; (9, 0)\n").unwrap();
    let names = "s1_red.tif s2_red.tif s1_blue.tif s2_blue.tif";
    assert_eq!(find(names, None, Places::Listed(&list)).unwrap(), "s2_red.tif s1_red.tif");
    assert_eq!(
        find(names, Some("s{site}_{channel}.tif"), Places::Listed(&list)).unwrap(),
        "s2_blue.tif s1_blue.tif | s2_red.tif s1_red.tif"
    );
}

#[test]
fn names_that_fit_no_grid_are_refused() {
    for (names, pattern, places, message) in [
        ("1.png 5.png", Some("{site}.png"), SQUARE, "sites in the names run from 1 to 5"),
        (
            "1a.png 1b.png",
            Some("{site}*.png"),
            SQUARE,
            "1a.png and 1b.png would take the same place",
        ),
        ("a.png b.png c.png", None, SQUARE, "there are 3 images for a grid of 4"),
        ("0_0.png 99999_99999.png", Some("{r}_{c}.png"), ANY, "must have 1 to"),
        ("1.png", Some("{r}.png"), ANY, "needs both"),
        ("1.png", Some("[1.png"), ANY, "a [ is never closed"),
        ("1.png", Some("[9-0].png"), ANY, "runs backwards"),
        ("1.png", Some("{time}.png"), ANY, "{time} is not a field"),
    ] {
        let error = find(names, pattern, places).unwrap_err();
        assert!(error.contains(message), "{error}");
    }
}
