//! A table of points in a saved model: one array, or three lists and a width if it is sparse.

use std::io;

use spanwood_core::{Coordinate, Kind, Memory, Points};

use super::tensor::Tensor;
use super::{Archive, damaged, require};
use crate::PointsBuf;

/// The first version of the format that holds sparse points.
pub const SPARSE_VERSION: u64 = 5;

impl<'a> Archive<'a> {
    /// The points are on the host.
    pub fn put_points(&mut self, name: &str, points: Points<'a>) {
        let Some((starts, indices, values)) = points.sparse_parts() else {
            return self.put(name, Tensor::of_points(points));
        };
        let Memory::Host(bytes) = values.memory else { unreachable!("they are on the host") };
        let lengths =
            Vec::from_iter(starts.array_windows().map(|[start, end]| (end - start) as u32));
        self.put_text(&format!("{name}.width"), points.columns());
        self.put_list(&format!("{name}.lengths"), lengths);
        self.put_list(&format!("{name}.indices"), indices);
        match values.kind {
            Kind::F32 => {
                self.put_list::<f32>(&format!("{name}.values"), bytemuck::cast_slice(bytes))
            }
            _ => self.put_list::<f64>(&format!("{name}.values"), bytemuck::cast_slice(bytes)),
        }
    }

    /// The table, if it is there. It is sure to have [`Tensor::points`].
    pub fn optional_points(&mut self, name: &str) -> io::Result<Option<Tensor<'a>>> {
        let table = match self.optional(&format!("{name}.values")) {
            Some(values) if values.kind == Kind::F32 => Some(self.sparse::<f32>(name, &values)?),
            Some(values) => Some(self.sparse::<f64>(name, &values)?),
            None => self.optional(name),
        };
        let is_table = table.as_ref().is_none_or(|table| table.points().is_some());
        require(is_table, &format!("its {name} are no table of floats")).map(|()| table)
    }

    fn sparse<T: Coordinate>(&mut self, name: &str, values: &Tensor) -> io::Result<Tensor<'a>> {
        let values: Vec<T> =
            values.to_list().ok_or_else(|| damaged(format!("its {name} are no floats")))?;
        let mut starts = vec![0_usize];
        for length in self.list::<u32>(&format!("{name}.lengths"))? {
            starts.push(starts[starts.len() - 1].saturating_add(length as usize));
        }
        let (indices, width) =
            (self.list(&format!("{name}.indices"))?, self.text(&format!("{name}.width"))?);
        let points = Points::sparse(&starts, &indices, &values, width).map_err(damaged)?;
        PointsBuf::on_host(points).map(Tensor::owning).map_err(io::Error::other)
    }
}
