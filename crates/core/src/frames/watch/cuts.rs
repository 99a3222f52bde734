//! Tells a cut from motion: it stands out from the changes on both sides of it.

/// No smaller change in brightness is a cut.
const LEAST_DISTANCE: f32 = 0.06;
/// A cut changes this many times more than the samples beside it.
const MARGIN: f32 = 1.8;
/// Encoders put a key frame at a cut, so there less evidence will do.
const KEY_FRAME_MARGIN: f32 = 1.25;
/// A change of colours is weaker evidence, so its margin is this many times wider.
const RECOLOURING_MARGIN: f32 = 1.5;
/// No smaller change of colours is evidence of a cut.
const LEAST_RECOLOURING: f32 = 0.12;
const OTHER_PICTURE: Difference = Difference {
    distance: 0.3,
    recolouring: 0.2,
};

/// How a sample differs from the one before it.
#[derive(Clone, Copy, Default)]
pub struct Difference {
    /// The mean difference in brightness, on ffmpeg's scale for scenes.
    pub distance: f32,
    /// How much of the picture changed its brightness or colour, wherever that is.
    pub recolouring: f32,
}

/// The differences of a sample and of its two neighbours.
pub struct Neighbourhood {
    pub before: Difference,
    pub at: Difference,
    pub after: Difference,
    pub is_key_frame: bool,
}

impl Neighbourhood {
    /// A caller's `threshold` means what it does in ffmpeg's `scene` filter.
    pub fn is_cut(&self, threshold: Option<f64>) -> bool {
        let Self {
            before,
            at,
            after,
            is_key_frame,
        } = *self;
        if let Some(threshold) = threshold {
            return f64::from(at.distance - before.distance) > threshold;
        }
        let margin = if is_key_frame {
            KEY_FRAME_MARGIN
        } else {
            MARGIN
        };
        let motion = before.distance.max(after.distance);
        let flicker = before.recolouring.max(after.recolouring);
        let jumps = at.distance > margin * motion;
        let recolours =
            at.recolouring > (RECOLOURING_MARGIN * margin * flicker).max(LEAST_RECOLOURING);
        // Fast motion changes the picture as much as a cut does, but seldom its colours so much.
        let is_another_picture = at.distance > OTHER_PICTURE.distance
            && at.recolouring > OTHER_PICTURE.recolouring
            && (is_key_frame || at.recolouring > MARGIN * flicker);
        at.distance > LEAST_DISTANCE && (jumps || recolours || is_another_picture)
    }
}
