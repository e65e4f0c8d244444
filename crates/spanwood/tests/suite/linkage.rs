//! Single linkage merges what the definition does, in one order on every device.

use spanwood::{Device, Merge, Points, SingleLinkage};

use crate::data::{Table, clumps};
use crate::engines::backends;

/// For each pair of rows, the least over all paths between them of the longest step.
fn minimax(table: &Table) -> Vec<Vec<f64>> {
    let distance =
        |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| (a - b).powi(2)).sum::<f64>().sqrt();
    let to_all = |a| table.rows().map(|b| distance(a, b)).collect();
    let mut steps: Vec<Vec<f64>> = table.rows().map(to_all).collect();
    for via in 0..steps.len() {
        let onward = steps[via].clone();
        for row in &mut steps {
            let there = row[via];
            row.iter_mut().zip(&onward).for_each(|(step, on)| *step = step.min(there.max(*on)));
        }
    }
    steps
}

#[test]
fn rows_meet_at_their_minimax_distance() {
    for (columns, steps) in [(1, 1000.0), (2, 12.0), (3, 300.0), (20, 4.0)] {
        let table = clumps(4, 150, columns, 3).on_grid(steps);
        let expected = minimax(&table);
        let fit = |device| SingleLinkage::new().device(device).fit(table.points()).unwrap();
        let cpu = fit(Device::Cpu);
        backends().iter().for_each(|engine| assert_eq!(fit(engine.device).merges(), cpu.merges()));
        assert!(cpu.merges().is_sorted_by_key(|merge| merge.distance));

        let mut clusters: Vec<Vec<usize>> = (0..150).map(|row| vec![row]).collect();
        for &Merge { a, b, distance, size, .. } in cpu.merges() {
            let [a, b] = [a, b].map(|cluster| std::mem::take(&mut clusters[cluster]));
            assert!(!a.is_empty() && !b.is_empty() && size == a.len() + b.len());
            assert!(a.iter().all(|&a| b.iter().all(|&b| expected[a][b] == distance)));
            clusters.push([a, b].concat());
        }
        assert_eq!(clusters.last().unwrap().len(), 150);
    }
}

#[test]
fn ties_merge_in_the_order_of_first_rows() {
    let linkage = SingleLinkage::new().fit(Points::new(&[9.0, 2.0, 0.0, 1.0, 8.0], 1).unwrap());
    let pairs = Vec::from_iter(linkage.unwrap().merges().iter().map(|merge| (merge.a, merge.b)));
    assert_eq!(pairs, [(0, 4), (1, 2), (3, 6), (5, 7)]);
}

#[test]
fn one_row_has_no_merges_and_a_row_that_is_not_finite_is_named() {
    for engine in backends() {
        let settings = SingleLinkage::new().device(engine.device);
        let fit = |values: &[f64]| settings.fit(Points::new(values, 1).unwrap());
        assert_eq!(fit(&[4.0]).unwrap().merges(), []);
        assert!(
            fit(&[0.0, f64::INFINITY, f64::NAN]).unwrap_err().to_string().starts_with("row 1 ")
        );
        assert!(fit(&[f64::NAN]).unwrap_err().to_string().starts_with("row 0 "));
    }
}
