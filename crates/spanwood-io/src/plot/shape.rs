//! What a picture is made of. Positions are pixels from the top left corner.

/// Red, green and blue.
pub type Colour = [u8; 3];

/// Shapes on a white ground, from the bottom up.
pub struct Figure {
    pub size: [u32; 2],
    pub shapes: Vec<Shape>,
}

pub enum Shape {
    Rect { at: [f32; 2], size: [f32; 2], colour: Colour },
    Line { ends: [[f32; 2]; 2], width: f32, colour: Colour },
    Dots { dots: Vec<Dot>, radius: f32, opacity: f32 },
    Text(Text),
}

impl Shape {
    /// One line of text, cut to a length that fits a figure.
    pub fn text(text: &str, at: [f32; 2], size: f32, anchor: Anchor, colour: Colour) -> Self {
        let text = text.chars().take(64).map(|c| if c.is_control() { ' ' } else { c }).collect();
        Self::Text(Text { text, at, size, anchor, colour })
    }
}

pub struct Dot {
    pub at: [f32; 2],
    pub colour: Colour,
}

pub struct Text {
    pub text: String,
    /// A point on the baseline.
    pub at: [f32; 2],
    /// The side of the em square.
    pub size: f32,
    pub anchor: Anchor,
    pub colour: Colour,
}

/// Which part of a text lies at its position.
#[derive(Clone, Copy, PartialEq)]
pub enum Anchor {
    Start,
    Middle,
    End,
    /// The middle, with the text reading upwards.
    Upright,
}
