//! Patterns of file names, such as `{well}/img_r{rr}_c{cc}_{channel}.tif`.

use std::fmt;
use std::ops::RangeInclusive;
use std::path::{MAIN_SEPARATOR, Path};
use std::str::{Chars, FromStr};

/// A part of a name that says where a tile belongs.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Field {
    Row,
    Column,
    Site,
    Well,
    Channel,
    Depth,
    Time,
}

/// What a name holds in each [`Field`].
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Fields([Option<String>; 7]);

impl Fields {
    pub fn text(&self, field: Field) -> &str {
        self.0[field as usize].as_deref().unwrap_or_default()
    }

    pub fn set(&mut self, field: Field, text: &str) {
        self.0[field as usize] = Some(text.to_owned());
    }

    pub fn number(&self, field: Field) -> Option<usize> {
        self.text(field).parse().ok()
    }
}

#[derive(Clone, Debug)]
enum Part {
    Literal(char),
    /// One character that is in these ranges or, if it is negated, in none of them.
    Class {
        ranges: Vec<RangeInclusive<char>>,
        is_negated: bool,
    },
    Anything,
    /// With the number of digits that is tried first.
    Number(Field, usize),
    Text(Field),
}

/// A pattern of file names.
#[derive(Clone, Debug)]
pub struct Pattern {
    text: String,
    parts: Vec<Part>,
}

impl FromStr for Pattern {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut parts = Vec::new();
        let mut rest = text.strip_prefix("./").unwrap_or(text).chars();
        while let Some(next) = rest.next() {
            parts.push(match next {
                '*' => Part::Anything,
                '?' => Part::Class { ranges: Vec::new(), is_negated: true },
                '[' => class(&mut rest)?,
                '{' => {
                    let (name, after) =
                        rest.as_str().split_once('}').ok_or("a { is never closed")?;
                    rest = after.chars();
                    field(&name.to_lowercase()).ok_or_else(|| {
                        format!(
                            "{{{name}}} is not a field; use {{rr}}, {{cc}}, {{site}}, {{well}}, \
                             {{channel}}, {{z}}, {{t}}, or * for anything else"
                        )
                    })?
                }
                other => Part::Literal(other),
            });
        }
        let pattern = Self { text: text.to_owned(), parts };
        match [Field::Row, Field::Column, Field::Site].map(|field| pattern.has(field)) {
            [true, true, _] | [false, false, _] => Ok(pattern),
            _ => Err("it needs both {r} and {c}, or {site} for one running number".to_owned()),
        }
    }
}

/// Reads what follows a `[`, as a shell does: `]` is a member if it comes first, and `-` at an end.
fn class(rest: &mut Chars) -> Result<Part, String> {
    let text = rest.as_str();
    let body = text.strip_prefix(['!', '^']).unwrap_or(text);
    let end = body.char_indices().skip(1).find(|&(_, next)| next == ']');
    let (end, _) = end.ok_or("a [ is never closed; write [[] for the character itself")?;
    *rest = body[end + 1..].chars();
    let (members, mut ranges): (Vec<char>, _) = (body[..end].chars().collect(), Vec::new());
    let mut members = &members[..];
    while let [first, '-', last, after @ ..] | [first @ last, after @ ..] = members {
        if first > last {
            return Err(format!("the range {first}-{last} runs backwards"));
        }
        ranges.push(*first..=*last);
        members = after;
    }
    Ok(Part::Class { ranges, is_negated: body.len() < text.len() })
}

/// A run of one letter is a number of that many digits, as in MIST (r, c, p) and Fiji (y, x, i).
fn field(name: &str) -> Option<Part> {
    let letter = name.chars().next().filter(|&first| name.chars().all(|other| other == first));
    let digits = if letter.is_some() { name.len() } else { 1 };
    Some(match (name, letter) {
        ("well", _) => Part::Text(Field::Well),
        ("channel", _) => Part::Text(Field::Channel),
        ("row", _) | (_, Some('r' | 'y')) => Part::Number(Field::Row, digits),
        ("col" | "column", _) | (_, Some('c' | 'x')) => Part::Number(Field::Column, digits),
        ("site", _) | (_, Some('p' | 'i')) => Part::Number(Field::Site, digits),
        (_, Some('z')) => Part::Number(Field::Depth, digits),
        (_, Some('t')) => Part::Number(Field::Time, digits),
        _ => return None,
    })
}

impl Pattern {
    /// Whether names give rows and columns, and not a running number.
    pub fn has_cells(&self) -> bool {
        self.has(Field::Row)
    }

    /// Whether names give wells.
    pub fn has_wells(&self) -> bool {
        self.has(Field::Well)
    }

    pub(crate) fn has(&self, wanted: Field) -> bool {
        self.parts.iter().any(
            |part| matches!(part, Part::Number(field, _) | Part::Text(field) if *field == wanted),
        )
    }

    /// How many folders down the files lie.
    pub(crate) fn depth(&self) -> usize {
        self.parts.iter().filter(|part| matches!(part, Part::Literal('/'))).count()
    }

    /// The fields of a name that matches. Its folders are separated by `/`.
    pub(crate) fn read(&self, name: &str) -> Option<Fields> {
        let mut fields = Fields::default();
        fits(&self.parts, name, &mut fields).then_some(fields)
    }
}

fn fits(parts: &[Part], name: &str, fields: &mut Fields) -> bool {
    let Some((part, parts)) = parts.split_first() else { return name.is_empty() };
    let within_name = name.find('/').unwrap_or(name.len());
    let (field, ends): (_, Vec<usize>) = match *part {
        Part::Literal(wanted) => {
            return name.strip_prefix(wanted).is_some_and(|rest| fits(parts, rest, fields));
        }
        Part::Class { ref ranges, is_negated } => {
            let is_member = |next: char| {
                next != '/' && ranges.iter().any(|range| range.contains(&next)) != is_negated
            };
            return name.strip_prefix(is_member).is_some_and(|rest| fits(parts, rest, fields));
        }
        Part::Anything => (None, (0..=within_name).collect()),
        Part::Text(field) => (Some(field), (1..=within_name).collect()),
        Part::Number(field, digits) => {
            let run = name.bytes().take(18).take_while(u8::is_ascii_digit).count();
            // The width matters only where two numbers touch, as in {rr}{cc}.
            let touches = matches!(parts.first(), Some(Part::Number(..)));
            (
                Some(field),
                [if touches { digits } else { run }]
                    .into_iter()
                    .filter(|end| (1..=run).contains(end))
                    .collect(),
            )
        }
    };
    ends.into_iter().filter(|&end| name.is_char_boundary(end)).any(|end| {
        let (value, rest) = name.split_at(end);
        let Some(field) = field else { return fits(parts, rest, fields) };
        if let Some(earlier) = &fields.0[field as usize] {
            return earlier == value && fits(parts, rest, fields);
        }
        fields.0[field as usize] = Some(value.to_owned());
        let fitted = fits(parts, rest, fields);
        if !fitted {
            fields.0[field as usize] = None;
        }
        fitted
    })
}

impl fmt::Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.text)
    }
}

/// A path as patterns match it and position files hold it: with `/` between folders on every system.
pub fn with_slashes(path: &Path) -> String {
    path.to_string_lossy().replace(MAIN_SEPARATOR, "/")
}
