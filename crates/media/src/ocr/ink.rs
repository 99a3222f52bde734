//! Turns strokes of any colour on any ground into ink of one strength.
//!
//! tesseract parts a whole picture at one grey level, which loses whatever is dimmer than the rest.

use super::plane::Plane;

/// A stroke that differs from its ground by this many levels becomes full ink.
const FULL_CONTRAST: u8 = 36;
/// Compression leaves about this much unevenness in a flat colour.
const FLAT: u8 = 16;
/// The share of a stroke's contrast that ringing around it can reach.
const RINGING: f32 = 0.12;

pub struct Ink {
    /// From 0 for ground to 255 for a stroke.
    pub strength: Plane,
    /// How far each pixel was from its ground.
    pub contrast: Plane,
}

/// A shape that is over twice `reach` both wide and tall counts as ground.
pub fn separate(width: usize, height: usize, rgb: &[u8], reach: usize) -> Ink {
    let channel = |weights| channel(width, height, rgb, weights, 128);
    let peaks = |contrast: &Plane| contrast.highest(reach / 5, reach * 3 / 10).blurred(1, 1);
    let brightness = brightness(width, height, rgb);
    // The soft side of a rule or a block is judged against that edge, or it would pass for a stroke.
    let edges = brightness
        .highest(2, 0)
        .combined(&brightness.lowest(2, 0), |high, low| (high - low) / 3 * 2);
    let brightness = contrast(&brightness, reach);
    let blue = contrast(&halved(&channel([-43, -84, 127])), reach / 2);
    let red = contrast(&halved(&channel([127, -106, -21])), reach / 2);
    let hue = doubled(&blue.combined(&red, u8::max), width, height);
    // Video keeps hue at half the detail, so it only helps where brightness shows little.
    let help = hue.combined(&peaks(&brightness), |hue, peak| {
        let need = FULL_CONTRAST.saturating_sub(peak).min(16);
        (u16::from(hue.saturating_sub(FLAT)) * u16::from(need) / 16) as u8
    });
    let contrast = brightness.combined(&help, u8::saturating_add);
    let strongest = contrast.highest(reach, reach / 2);
    // On a photograph only the strongest strokes count. Otherwise its texture would be ink too.
    let texture = contrast.lowest(2, 2).blurred(reach, reach);
    let full = texture.combined(&strongest, |texture, strongest| {
        let demanded = texture.saturating_sub(FLAT / 3).saturating_mul(10);
        demanded.min(strongest - strongest / 8).max(FULL_CONTRAST)
    });
    // A tint behind a word is wider than a stroke, and much fainter than the letters on it.
    let tint = contrast.lowest(reach / 2, 0).highest(reach / 2, 0);
    let tint = tint.combined(
        &strongest,
        |tint, strongest| {
            if tint < strongest / 3 { tint } else { 0 }
        },
    );
    let contrast = contrast.combined(&tint, u8::saturating_sub);
    let full = full
        .combined(&peaks(&contrast), u8::max)
        .combined(&edges, u8::max);
    let strength = full.combined(&contrast, |full, contrast| {
        let share = f32::from(contrast) / f32::from(full);
        ((share - RINGING) * 255.0 / (0.95 - RINGING)) as u8
    });
    Ink { strength, contrast }
}

pub fn brightness(width: usize, height: usize, rgb: &[u8]) -> Plane {
    channel(width, height, rgb, [77, 150, 29], 0)
}

fn channel(width: usize, height: usize, rgb: &[u8], weights: [i32; 3], offset: i32) -> Plane {
    let level = |&[red, green, blue]: &[u8; 3]| {
        let sum = weights[0] * i32::from(red)
            + weights[1] * i32::from(green)
            + weights[2] * i32::from(blue);
        ((sum >> 8) + offset) as u8
    };
    Plane {
        width,
        height,
        levels: rgb.as_chunks().0.iter().map(level).collect(),
    }
}

fn halved(plane: &Plane) -> Plane {
    let mut half = Plane::blank(plane.width.div_ceil(2), plane.height.div_ceil(2));
    for y in 0..half.height {
        let pairs = plane.row(2 * y).chunks(2);
        for (level, pair) in half.row_mut(y).iter_mut().zip(pairs) {
            *level = pair[0].midpoint(pair[pair.len() - 1]);
        }
    }
    half
}

fn doubled(half: &Plane, width: usize, height: usize) -> Plane {
    let mut full = Plane::blank(width, height);
    for y in 0..height {
        for (pair, &level) in full.row_mut(y).chunks_mut(2).zip(half.row(y / 2)) {
            pair.fill(level);
        }
    }
    full
}

/// How far each pixel is from its ground, which is the picture without either its light or its
/// dark strokes. The flat areas above and below say which, and the mean nearby settles a tie.
fn contrast(plane: &Plane, reach: usize) -> Plane {
    let without_light = |across, down| plane.lowest(across, down).highest(across, down);
    let without_dark = |across, down| plane.highest(across, down).lowest(across, down);
    // A long band is ground however thin it is, such as a selected line or a rule.
    let dark = without_light(reach, reach)
        .combined(&without_light(3 * reach, 0), u8::max)
        .combined(&without_light(0, 3 * reach), u8::max);
    let light = without_dark(reach, reach)
        .combined(&without_dark(3 * reach, 0), u8::min)
        .combined(&without_dark(0, 3 * reach), u8::min);
    let mean = plane.blurred(2 * reach, reach / 2);
    let [above, below] = flat_neighbours(plane, &mean, reach);
    let mut contrast = mean;
    let grounds = dark.levels.iter().zip(&light.levels);
    let neighbours = above.levels.iter().zip(&below.levels);
    let inputs = plane.levels.iter().zip(grounds).zip(neighbours);
    for (mean, ((&level, (&dark, &light)), (&above, &below))) in
        contrast.levels.iter_mut().zip(inputs)
    {
        let vote = |level: u8| u16::from(level.max(dark).min(light));
        let votes = vote(above) + vote(below) + vote(*mean);
        let is_on_dark = 2 * votes < 3 * (u16::from(dark) + u16::from(light));
        *mean = level.abs_diff(if is_on_dark { dark } else { light });
    }
    contrast
}

/// The level of the nearest flat stretch that is wider than a letter, above and below each pixel.
fn flat_neighbours(plane: &Plane, fallback: &Plane, reach: usize) -> [Plane; 2] {
    let (across, farthest) = (3 * reach, (6 * reach).min(254) as u8);
    let is_flat = plane
        .highest(across, 1)
        .combined(&plane.lowest(across, 1), |high, low| {
            u8::from(high - low <= FLAT + FLAT / 2)
        })
        .highest(across, 1);
    [false, true].map(|upwards| {
        let mut found = fallback.clone();
        let mut nearest = vec![0; plane.width];
        let mut distances = vec![u8::MAX; plane.width];
        for step in 0..plane.height {
            let y = if upwards {
                plane.height - 1 - step
            } else {
                step
            };
            let here = plane.row(y).iter().zip(is_flat.row(y));
            let carried = nearest.iter_mut().zip(&mut distances);
            for (found, ((&level, &flat), (nearest, distance))) in
                found.row_mut(y).iter_mut().zip(here.zip(carried))
            {
                *nearest = if flat > 0 { level } else { *nearest };
                *distance = if flat > 0 {
                    0
                } else {
                    distance.saturating_add(1)
                };
                *found = if *distance <= farthest {
                    *nearest
                } else {
                    *found
                };
            }
        }
        found
    })
}
