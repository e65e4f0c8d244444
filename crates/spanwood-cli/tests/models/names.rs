//! The words that name clusters, and the summaries of kept columns.

use crate::folder::Folder;

const FIT: &str = "in.csv --min-cluster-size 5 --columns x";

/// Two clusters of eight rows, with texts on a subject each.
fn table(subjects: [&str; 2]) -> Folder {
    let row = |at: usize| {
        let (cluster, letter) = (at / 8, char::from(b'a' + at as u8));
        let plan = if at < 6 { "=basic" } else { ["", "plus"][cluster] };
        let paid = if at == 0 { -999 } else { at as i32 };
        let text = format!("The {} 404, {letter}{letter}", subjects[cluster]);
        format!("{},{},\"{text}\",{plan},{paid}\n", 100 * cluster + at % 8, 1000 + at)
    };
    Folder::with(format!("x,id,text,plan,paid\n{}", String::from_iter((0..16).map(row))))
}

fn last_cells(csv: &str, count: usize) -> Vec<String> {
    let last = |line: &str| {
        let cells = Vec::from_iter(line.split(','));
        cells[cells.len() - count..].join(",")
    };
    csv.lines().map(last).collect()
}

#[test]
fn words_name_the_clusters_in_the_summary_the_table_and_the_plot() {
    let folder = table(["card isn't <Declined>", "ПАРОЛЬ забыт"]);
    for (command, args) in [("hdbscan", FIT), ("kmeans", "in.csv --columns x -k 2")] {
        let folder = Folder::new(command, folder.file("in.csv"));
        let (_, summary) = folder.run(&format!("{args} --keep id,text --clusters c --plot p.svg"));
        let (clusters, plot) = (folder.file("c"), folder.file("p.svg"));
        assert!(clusters.contains("typical_id,median_x,typical_text,words\n"), "{clusters}");
        for name in ["card, declined, isn't", "забыт, пароль"] {
            assert!(summary.contains(&format!(": {name} (8 rows)")), "{summary}");
            assert!(clusters.contains(&format!(",{}\n", name.replace(',', " |"))), "{clusters}");
            // In the legend, and among the points.
            assert_eq!(plot.matches(&format!("{name}</text>")).count(), 2, "{plot}");
        }
    }
}

#[test]
fn the_words_of_new_rows_name_the_clusters_of_a_prediction() {
    let folder = table(["card declined", "password forgotten"]);
    folder.run(&format!("{FIT} --save model"));
    let folder = folder.then("predict");
    let (_, summary) = folder.run("model in.csv --keep text --plot p.svg");
    for name in ["card, declined", "forgotten, password"] {
        assert!(summary.contains(&format!(": {name} (8 rows)")), "{summary}");
        assert_eq!(folder.file("p.svg").matches(&format!("{name}</text>")).count(), 2);
    }
}

#[test]
fn a_png_says_when_its_font_cannot_draw_a_name() {
    let folder = table(["card", "पासवर्ड"]);
    let note = "a script that only .svg shows";
    assert!(folder.run(&format!("{FIT} --keep text --plot p.png")).1.contains(note));
    assert!(!folder.run(&format!("{FIT} --keep text --plot p.svg")).1.contains(note));
    assert!(folder.file("p.svg").contains(">1: पासवर्ड<"));
}

#[test]
fn texts_that_do_not_differ_name_nothing() {
    let (_, summary) = table(["card", "card"]).run(&format!("{FIT} --keep text,plan"));
    assert!(!summary.contains("names"), "{summary}");
}

#[test]
fn kept_columns_get_a_mean_or_their_commonest_values() {
    let folder = table(["card", "loan"]);
    folder.run(&format!("{FIT} --keep id,plan,paid --na-values -999 --clusters c"));
    let expected = [
        "median_x,commonest_plan,mean_paid",
        "3.5,'=basic (75%) | missing (25%),4.0",
        "103.5,plus (100%),11.5",
    ];
    assert_eq!(last_cells(&folder.file("c"), 3), expected);
}

#[test]
fn the_parts_of_a_vector_get_no_medians() {
    let header = |input: String| {
        let folder = Folder::new("kmeans", input);
        folder.run("in.csv -k 1 --clusters c");
        folder.file("c").lines().next().unwrap().to_owned()
    };
    let printed = "v,age\n\"[1.5, 2]\",3\n\"[2.5, 2]\",4\n".to_owned();
    assert_eq!(header(printed), "label,size,typical_rows,median_age");
    let bare = |width: usize| (vec!["0.5"; width].join(",") + "\n").repeat(2);
    assert_eq!(header(bare(64)), "label,size,typical_rows");
    assert_eq!(header(bare(63)).matches("median_").count(), 63);
}

#[test]
fn a_list_of_texts_may_have_stray_quotes() {
    let folder = Folder::new("kmeans", "0.5\n".repeat(5));
    folder.add("texts.txt", "\"open\nspell \"it\n\"a\" b\n\"two\nlines\"\n\"never closed\n");
    let (csv, _) = folder.run("in.csv -k 1 --keep-from texts.txt");
    let cells =
        [r#""""open""#, r#""spell ""it""#, r#""""a"" b""#, "\"two\nlines\"", r#""""never closed""#];
    assert!(csv.ends_with(&cells.map(|cell| format!("0,0.0,{cell}\n")).concat()), "{csv}");
}

#[test]
fn text_that_is_skipped_beside_embeddings_is_offered() {
    let vector = vec!["0.5"; 64].join(" ");
    let folder = Folder::new("kmeans", format!("text,v\none,[{vector}]\ntwo,[{vector}]\n"));
    assert!(folder.run("in.csv -k 1").1.contains("give a column of text to --keep"));
    assert!(!folder.run("in.csv -k 1 --keep text").1.contains("names"));
}
