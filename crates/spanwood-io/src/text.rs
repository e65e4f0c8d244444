//! Tables in text: CSV, TSV and their relatives, as people save them.
//!
//! The first lines decide the layout; then the file streams through once, a record at a time.

mod block;
pub mod cell;
pub mod dialect;
pub mod layout;
pub mod marks;
mod numbers;
pub mod record;
pub mod sample;
pub mod stream;

use self::dialect::Dialect;
use self::layout::Layout;
use self::numbers::Numbers;
use self::sample::Sample;
use self::stream::Text;
use crate::column;
use crate::error::Result;
use crate::input::Input;
use crate::lines::Lines;
use crate::table::{Table, Values, keep_columns};

/// Reads the columns `wanted`, or every column of data if there are none.
pub fn read(input: Input, wanted: &[String]) -> Result<Table> {
    let Input { reader, file, .. } = input;
    let text = Text::open(reader, &file, |line| line.starts_with(b"#"))?;
    let layout = Layout::new(&Sample::new(&text), &file)?;
    let chosen = column::choose(&layout.columns, wanted, &file)?;

    let mut numbers = Numbers::new(&chosen, !wanted.is_empty(), layout.separator, &file);
    let (mut rows, mut lines) = (0, Lines::default());
    let (mut first_empty, mut empty_inside, mut commented_row) = (None, None, None);
    text.for_each(Dialect::new(layout.separator), &file, |record, line| {
        if line < layout.first_line {
            return Ok(());
        }
        if record.is_comment(layout.separator) {
            let could_be_data = record.len() > 1
                && record.len() == layout.columns.len()
                && layout.separator != b' ';
            commented_row = commented_row.or(could_be_data.then_some(line));
            return Ok(());
        }
        if record.is_blank() && layout.columns.len() > 1 {
            first_empty.get_or_insert(line);
            return Ok(());
        }
        empty_inside = first_empty;
        record.check_width(layout.columns.len(), line, &file)?;
        numbers.push(record, line)?;
        lines.push(rows, line);
        rows += 1;
        Ok(())
    })?;
    if rows == 0 {
        return Err(file.error("there are no rows of data"));
    }
    let doubtful_point = numbers.marks.check(&file)?;

    let (mut columns, mut kept, mut skipped) = (Vec::new(), Vec::new(), Vec::new());
    for (at, (column, skip)) in chosen.iter().cloned().zip(numbers.skips()).enumerate() {
        if let Some(reason) = skip {
            skipped.push((column, reason));
        } else {
            columns.push(column);
            kept.push(at);
        }
    }
    if let ([], [(column, reason), ..]) = (&columns[..], &skipped[..]) {
        return Err(file.error(format!(
            "no column holds numbers to cluster; column {column}, for one, is {reason}"
        )));
    }
    let mut values = numbers.values;
    keep_columns(&mut values, chosen.len(), &kept);
    values.shrink_to_fit();

    let ends_in_totals = ends_in_totals(&values, columns.len());
    let mut table = Table {
        values: Values::F64(values),
        strides: [columns.len(), 1],
        rows,
        columns,
        skipped,
        warnings: layout.doubt.into_iter().chain(doubtful_point).collect(),
        file,
        lines,
    };
    if let Some(line) = empty_inside {
        let text = "rows of empty cells, like this one, are left out of the output";
        table.warnings.push(table.file.line(line).remark(text));
    }
    // Where the first column holds numbers, no row of data can start like a comment.
    let starts_with_numbers = table.columns.iter().any(|column| column.index == 0);
    if let Some(line) = commented_row.filter(|_| !starts_with_numbers) {
        let text =
            "lines that start with \"# \", like this one, are comments and get no output row";
        table.warnings.push(table.file.line(line).remark(text));
    }
    if ends_in_totals {
        let text = "this row is the sum of those above; if it is a total, remove it";
        table.warnings.push(table.place(rows - 1).remark(text));
    }
    Ok(table)
}

/// Whether the last row is the sum of the others, up to a spreadsheet's rounding.
fn ends_in_totals(values: &[f64], width: usize) -> bool {
    let (above, last) = values.split_at(values.len() - width);
    let is_total = |(column, &total): (usize, &f64)| {
        let cells = above.iter().skip(column).step_by(width);
        let sum: f64 = cells.filter(|value| value.is_finite()).sum();
        (sum - total).abs() < 1e-4 * total.abs()
    };
    // Among a handful of rows it could be chance.
    above.len() >= 5 * width && last.iter().enumerate().all(is_total)
}
