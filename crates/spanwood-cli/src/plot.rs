//! `--plot`: a table of any width as points in the plane.

use std::path::{Path, PathBuf};

use spanwood_io::{Column, ImageFormat, Output, Outputs, Result, Scatter, Table};

use crate::projection::Projection;

/// A picture that is yet to be drawn.
pub struct Plot {
    path: PathBuf,
    format: ImageFormat,
    output: Output,
}

impl Plot {
    pub fn claim(path: &Path, outputs: &mut Outputs) -> Result<Self> {
        let format = ImageFormat::of(path)?;
        Ok(Self { path: path.to_owned(), format, output: outputs.claim(path)? })
    }

    /// Writes the picture, and returns a line for the summary.
    pub fn draw(&self, table: &Table, labels: &[i32], title: &str) -> Result<String> {
        let mut description = self.path.display().to_string();
        let rows = (0..table.rows).map(|row| table.row(row));
        let (points, names): (Vec<[f64; 2]>, Vec<String>) = if table.columns.len() <= 2 {
            let points = rows.map(|mut row| [(); 2].map(|()| row.next().unwrap_or(0.0)));
            (points.collect(), table.columns.iter().map(Column::title).collect())
        } else {
            let projection = Projection::fit(table.rows, table.columns.len(), |row| table.row(row));
            let [first, second] = projection.shares.map(|share| 100.0 * share);
            description += &format!(
                ", on the first two principal components ({:.0}% of the variance)",
                first + second
            );
            let name = |(rank, share)| format!("principal component {rank} ({share:.0}%)");
            let points = rows.map(|row| projection.apply(row));
            (points.collect(), [(1, first), (2, second)].map(name).into())
        };
        let y_name = names.get(1).map(String::as_str);
        let scatter = Scatter { title, x_name: &names[0], y_name, points: &points, labels };
        self.output.write(|out| scatter.write(out, self.format))?;
        Ok(description)
    }
}
