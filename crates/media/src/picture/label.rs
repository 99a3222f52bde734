//! Draws ids and times. They need fourteen shapes, so no font.

use image::RgbImage;

/// Seven rows of five dots.
const GLYPHS: [(char, [u8; 7]); 14] = [
    ('0', [14, 17, 17, 17, 17, 17, 14]),
    ('1', [4, 12, 4, 4, 4, 4, 14]),
    ('2', [14, 17, 1, 2, 4, 8, 31]),
    ('3', [30, 1, 1, 14, 1, 1, 30]),
    ('4', [2, 6, 10, 18, 31, 2, 2]),
    ('5', [31, 16, 30, 1, 1, 17, 14]),
    ('6', [6, 8, 16, 30, 17, 17, 14]),
    ('7', [31, 1, 2, 4, 8, 8, 8]),
    ('8', [14, 17, 17, 14, 17, 17, 14]),
    ('9', [14, 17, 17, 15, 1, 2, 12]),
    (':', [0, 4, 4, 0, 4, 4, 0]),
    ('.', [0, 0, 0, 0, 0, 4, 4]),
    ('f', [6, 9, 8, 28, 8, 8, 8]),
    ('_', [0, 0, 0, 0, 0, 0, 31]),
];

pub fn draw(image: &mut RgbImage, text: &str) {
    let glyph = |c| {
        GLYPHS
            .iter()
            .find(|(shape, _)| *shape == c)
            .map_or([0; 7], |(_, rows)| *rows)
    };
    let glyphs: Vec<[u8; 7]> = text.chars().map(glyph).collect();
    let dots_wide = glyphs.len() as u32 * 6 + 3;
    let dot = (image.height() / 240)
        .max(2)
        .min(image.width() / dots_wide)
        .max(1);
    let (left, top) = (
        image.width().saturating_sub(dots_wide * dot),
        image.height().saturating_sub(11 * dot),
    );
    for (x, y) in
        (top..image.height()).flat_map(|y| (left..left + dots_wide * dot).map(move |x| (x, y)))
    {
        let (column, row) = (
            ((x - left) / dot).wrapping_sub(2),
            ((y - top) / dot).wrapping_sub(2),
        );
        let dots = glyphs
            .get(column as usize / 6)
            .and_then(|rows| rows.get(row as usize))
            .unwrap_or(&0);
        if let Some(pixel) = image.get_pixel_mut_checked(x, y) {
            pixel.0 = [if dots & (16 >> (column % 6)) != 0 {
                255
            } else {
                0
            }; 3];
        }
    }
}
