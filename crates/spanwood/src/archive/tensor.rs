//! One array of a saved model.

use std::borrow::Cow;
use std::io;

use serde_json::{Value, json};
use spanwood_core::{Array, ArrayAccess, Element, Kind, Memory, Points, Real};

use super::{damaged, require};
use crate::PointsBuf;

const _: () = assert!(cfg!(target_endian = "little"), "arrays are saved as they lie in memory");

/// Those that a model uses. They are named as in safetensors.
const KINDS: [Kind; 4] = [Kind::F64, Kind::F32, Kind::U32, Kind::I32];

/// Numbers in any number of dimensions, the last of which runs fastest.
pub(crate) struct Tensor<'a> {
    pub kind: Kind,
    shape: Vec<usize>,
    content: Content<'a>,
}

enum Content<'a> {
    Bytes(Cow<'a, [u8]>),
    /// In any layout and of any kind. They are converted only as they are written.
    Points(Points<'a>),
    /// Such points, fetched from a GPU or read from sparse lists.
    Fetched(PointsBuf),
}

impl<'a> Tensor<'a> {
    pub fn list<E: Element>(values: Cow<'a, [E]>) -> Self {
        let shape = vec![values.len()];
        let bytes = match values {
            Cow::Borrowed(values) => Cow::Borrowed(bytemuck::cast_slice(values)),
            Cow::Owned(values) => Cow::Owned(bytemuck::cast_slice(&values).to_vec()),
        };
        Self { kind: E::KIND, shape, content: Content::Bytes(bytes) }
    }

    /// Points on the host, in the precision that they are measured in.
    pub fn of_points(points: Points<'a>) -> Self {
        let kind = if points.is_single_precision() { Kind::F32 } else { Kind::F64 };
        Self { kind, shape: points.array().shape.into(), content: Content::Points(points) }
    }

    /// As [`Self::of_points`], for points that may be on a GPU.
    pub fn fetch(points: Points<'a>) -> spanwood_core::Result<Self> {
        match points.array().gpu() {
            Some(_) => PointsBuf::on_host(points).map(Self::owning),
            None => Ok(Self::of_points(points)),
        }
    }

    /// As [`Self::of_points`], of a copy.
    pub fn owning(copy: PointsBuf) -> Self {
        let Tensor { kind, shape, .. } = Tensor::of_points(copy.points());
        Self { kind, shape, content: Content::Fetched(copy) }
    }

    pub fn to_list<E: Element>(&self) -> Option<Vec<E>> {
        match (&self.content, &self.shape[..]) {
            (Content::Bytes(bytes), [_]) if self.kind == E::KIND => {
                Some(bytemuck::pod_collect_to_vec(bytes))
            }
            _ => None,
        }
    }

    /// The values, if they are a table of floats.
    pub fn points(&self) -> Option<Points<'_>> {
        match (&self.content, self.kind, &self.shape[..]) {
            (Content::Points(points), ..) => Some(*points),
            (Content::Fetched(copy), ..) => Some(copy.points()),
            (Content::Bytes(bytes), kind @ (Kind::F32 | Kind::F64), &[rows, columns]) => {
                let (memory, shape) = (Memory::Host(bytes), [rows, columns]);
                let strides = [columns as isize, 1];
                Points::from_array(Array { memory, kind, shape, strides, origin: 0 }).ok()
            }
            _ => None,
        }
    }

    /// Its entry in a header, if it begins at `at`, which moves to its end.
    pub fn entry(&self, at: &mut u64) -> Value {
        let start = *at;
        *at += (self.shape.iter().product::<usize>() * self.kind.bytes()) as u64;
        let dtype = format!("{:?}", self.kind);
        json!({ "dtype": dtype, "shape": self.shape, "data_offsets": [start, *at] })
    }

    /// Gives its bytes to `emit`, a piece at a time.
    pub fn emit(&self, emit: &mut dyn FnMut(&[u8]) -> io::Result<()>) -> io::Result<()> {
        let points = match &self.content {
            Content::Bytes(bytes) => return emit(bytes),
            Content::Points(points) => *points,
            Content::Fetched(copy) => copy.points(),
        };
        match self.kind {
            Kind::F32 => emit_rows::<f32>(points, emit),
            _ => emit_rows::<f64>(points, emit),
        }
    }

    /// The array that a header's `entry` describes, which must begin at `at`. `next` gives up to
    /// that many bytes.
    pub fn read(
        entry: &Value,
        at: &mut u64,
        next: &mut dyn FnMut(u64) -> io::Result<Vec<u8>>,
    ) -> io::Result<Self> {
        let described = || {
            let kind = KINDS.into_iter().find(|kind| entry["dtype"] == format!("{kind:?}"))?;
            let shape: Vec<usize> = serde_json::from_value(entry["shape"].clone()).ok()?;
            let size = shape.iter().try_fold(kind.bytes(), |size, &side| size.checked_mul(side))?;
            let end = at.checked_add(size as u64)?;
            (entry["data_offsets"] == json!([*at, end])).then_some((kind, shape, size))
        };
        let (kind, shape, size) =
            described().ok_or_else(|| damaged("its header does not describe its arrays"))?;
        let bytes = next(size as u64)?;
        require(bytes.len() == size, "it is cut short")?;
        *at += size as u64;
        Ok(Self { kind, shape, content: Content::Bytes(bytes.into()) })
    }
}

fn emit_rows<T: Real>(
    points: Points,
    emit: &mut dyn FnMut(&[u8]) -> io::Result<()>,
) -> io::Result<()> {
    let (mut values, mut piece) = (vec![0.0; points.columns()], Vec::new());
    for row in 0..points.rows() {
        points.array().read_row(row, &mut values);
        piece.extend(values.iter().map(|&value| T::from_f64(value)));
        if piece.len() >= 8192 || row + 1 == points.rows() {
            emit(bytemuck::cast_slice(&piece))?;
            piece.clear();
        }
    }
    Ok(())
}
