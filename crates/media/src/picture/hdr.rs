//! Shows HDR on an ordinary screen. Done here because many builds of ffmpeg lack the filters for
//! it.

#[derive(Clone, Copy, Debug)]
pub enum HdrCurve {
    Pq,
    Hlg,
}

/// The brightness of white paper in HDR, by ITU-R BT.2408.
const WHITE_NITS: f32 = 203.0;
/// Above this, light is compressed so that highlights keep some detail.
const KNEE: f32 = 0.7;
const BT2020_TO_BT709: [[f32; 3]; 3] = [
    [1.6605, -0.5876, -0.0728],
    [-0.1246, 1.1329, -0.0083],
    [-0.0182, -0.1006, 1.1187],
];
const STEPS: usize = 4096;

impl HdrCurve {
    /// By ITU-R BT.2100, for a signal from 0 to 1.
    fn nits(self, signal: f32) -> f32 {
        match self {
            Self::Pq => {
                let power = signal.powf(1.0 / 78.843_75);
                10_000.0
                    * ((power - 0.835_937_5).max(0.0) / (18.851_563 - 18.6875 * power))
                        .powf(1.0 / 0.159_301_76)
            }
            Self::Hlg if signal <= 0.5 => 1000.0 * (signal * signal / 3.0).powf(1.2),
            Self::Hlg => {
                1000.0
                    * ((((signal - 0.559_910_7) / 0.178_832_77).exp() + 0.284_668_92) / 12.0)
                        .powf(1.2)
            }
        }
    }
}

/// From little-endian 16-bit BT.2020 RGB to 8-bit RGB.
pub fn tone_map(rgb48: &[u8], curve: HdrCurve) -> Vec<u8> {
    let table = |value: &dyn Fn(f32) -> f32| {
        (0..STEPS)
            .map(|step| value(step as f32 / (STEPS - 1) as f32))
            .collect::<Vec<f32>>()
    };
    let light = table(&|signal| curve.nits(signal) / WHITE_NITS);
    // Indexed by the square root of the light, which leaves enough steps for the shadows.
    let level = table(&|root| 255.0 * root.powf(2.0 / 2.4) + 0.5);
    let pixel = |bytes: &[u8; 6]| {
        let wide = [0, 2, 4]
            .map(|at| light[usize::from(u16::from_le_bytes([bytes[at], bytes[at + 1]]) >> 4)]);
        let narrow = BT2020_TO_BT709
            .map(|row| (row[0] * wide[0] + row[1] * wide[1] + row[2] * wide[2]).max(0.0));
        let over = (narrow[0].max(narrow[1]).max(narrow[2]) - KNEE).max(0.0);
        let dimming = (KNEE + (1.0 - KNEE) * over / (over + 1.0 - KNEE)) / (KNEE + over);
        narrow.map(|light| level[((light * dimming).sqrt() * (STEPS - 1) as f32) as usize] as u8)
    };
    rgb48.as_chunks::<6>().0.iter().flat_map(pixel).collect()
}
