//! What the columns of an Arrow schema mean. Each field of a struct is a column.

use std::ops::Range;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, ArrowPrimitiveType, PrimitiveArray};
use arrow_cast::cast;
use arrow_schema::{ArrowError, DataType, FieldRef, Schema};

use crate::table::column::Skip;

const SPARK_VECTOR: [&str; 4] = ["type", "size", "indices", "values"];

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Scalar,
    /// Lists of numbers, to any depth.
    List,
    /// Spark's `VectorUDT`, a struct that holds a dense or a sparse vector.
    SparkVector,
    /// Strings, which may be printed vectors.
    Text,
    Other(Skip),
}

pub struct Leaf {
    pub name: String,
    pub field: FieldRef,
    /// Its position in the schema, and then in each struct.
    pub path: Vec<usize>,
    pub kind: Kind,
    /// Whether its numbers are floats of up to 32 bits.
    pub is_single: bool,
    /// Whether it was the index of a pandas frame.
    pub is_index: bool,
}

impl Leaf {
    pub fn all(schema: &Schema) -> Vec<Self> {
        let pandas = schema.metadata.get("pandas").and_then(|text| serde_json::from_str(text).ok());
        let pandas: serde_json::Value = pandas.unwrap_or_default();
        let index = pandas["index_columns"].as_array().map_or(&[][..], Vec::as_slice);
        let mut leaves = Vec::new();
        for (at, field) in schema.fields.iter().enumerate() {
            let is_index = index.iter().any(|name| name == field.name());
            Self::add(field, field.name().clone(), vec![at], is_index, &mut leaves);
        }
        leaves
    }

    fn add(
        field: &FieldRef,
        name: String,
        path: Vec<usize>,
        is_index: bool,
        leaves: &mut Vec<Self>,
    ) {
        let mut inner = field.data_type();
        while let Some(values) = element(inner).map(|field| field.data_type()).or(match inner {
            DataType::Dictionary(_, values) => Some(values),
            _ => None,
        }) {
            inner = values;
        }
        let is_list = element(field.data_type()).is_some();
        let kind = match inner {
            // Periods and intervals are stored as numbers.
            _ if field.extension_type_name().is_some_and(|name| name.starts_with("pandas.")) => {
                Kind::Other(Skip::NotNumbers)
            }
            DataType::Struct(fields) if inner == field.data_type() => {
                if fields.iter().map(|field| field.name()).eq(SPARK_VECTOR) {
                    Kind::SparkVector
                } else {
                    for (at, field) in fields.iter().enumerate() {
                        let name = format!("{name}.{}", field.name());
                        Self::add(field, name, [&path[..], &[at]].concat(), is_index, leaves);
                    }
                    return;
                }
            }
            _ if is_number(inner) && is_list => Kind::List,
            _ if is_number(inner) => Kind::Scalar,
            _ if inner.is_string() && is_list => Kind::Other(Skip::Text),
            _ if inner.is_string() => Kind::Text,
            DataType::Null => Kind::Other(Skip::Empty),
            _ => Kind::Other(Skip::NotNumbers),
        };
        let is_single = matches!(inner, DataType::Float16 | DataType::Float32);
        leaves.push(Self { name, field: field.clone(), path, kind, is_single, is_index });
    }
}

pub fn is_number(kind: &DataType) -> bool {
    kind.is_numeric() || *kind == DataType::Boolean
}

/// What a list of any layout holds.
pub fn element(kind: &DataType) -> Option<&FieldRef> {
    use DataType::{FixedSizeList, LargeList, LargeListView, List, ListView};
    match kind {
        List(field)
        | LargeList(field)
        | ListView(field)
        | LargeListView(field)
        | FixedSizeList(field, _) => Some(field),
        _ => None,
    }
}

/// The innermost values of nested lists, and the range of them in each row. A null has none.
pub fn lists(mut array: ArrayRef) -> Result<(Vec<Range<usize>>, ArrayRef), ArrowError> {
    let mut ranges: Vec<_> =
        (0..array.len()).map(|row| row..row + usize::from(array.is_valid(row))).collect();
    while let Some(field) = element(array.data_type()) {
        let list = cast(&array, &DataType::LargeList(field.clone()))?;
        let (list, offsets) = (list.as_list::<i64>(), list.as_list::<i64>().value_offsets());
        ranges
            .iter_mut()
            .for_each(|range| *range = offsets[range.start] as usize..offsets[range.end] as usize);
        array = list.values().clone();
    }
    Ok((ranges, array))
}

/// The nearest float to each number, or NaN for a null.
pub fn floats<T: ArrowPrimitiveType<Native: From<f32>>>(
    array: &ArrayRef,
) -> Result<PrimitiveArray<T>, ArrowError> {
    // Arrow would round a decimal twice.
    let text = array.data_type().is_decimal().then(|| cast(array, &DataType::Utf8)).transpose()?;
    let floats = cast(text.as_ref().unwrap_or(array), &T::DATA_TYPE)?;
    let floats = floats.as_primitive::<T>();
    Ok(match floats.null_count() {
        0 => floats.clone(),
        _ => PrimitiveArray::from_iter_values(floats.iter().map(|v| v.unwrap_or(f32::NAN.into()))),
    })
}

/// A field of a struct, which is null wherever the struct is.
pub fn child(array: &ArrayRef, at: usize) -> ArrayRef {
    array.as_struct().flatten().1.swap_remove(at)
}
