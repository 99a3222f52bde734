//! One channel of a picture, and the filters that finding text needs.

#[derive(Clone)]
pub struct Plane {
    pub width: usize,
    pub height: usize,
    pub levels: Vec<u8>,
}

impl Plane {
    pub fn blank(width: usize, height: usize) -> Self {
        Self {
            width,
            height,
            levels: vec![0; width * height],
        }
    }

    pub fn row(&self, y: usize) -> &[u8] {
        &self.levels[y * self.width..][..self.width]
    }

    pub fn row_mut(&mut self, y: usize) -> &mut [u8] {
        &mut self.levels[y * self.width..][..self.width]
    }

    pub fn combined(mut self, other: &Self, combine: impl Fn(u8, u8) -> u8) -> Self {
        for (level, &other) in self.levels.iter_mut().zip(&other.levels) {
            *level = combine(*level, other);
        }
        self
    }

    /// The highest level within this many pixels across and down.
    pub fn highest(&self, across: usize, down: usize) -> Self {
        self.extreme(across, down, u8::MIN, u8::max)
    }

    pub fn lowest(&self, across: usize, down: usize) -> Self {
        self.extreme(across, down, u8::MAX, u8::min)
    }

    fn extreme(
        &self,
        across: usize,
        down: usize,
        neutral: u8,
        pick: impl Fn(u8, u8) -> u8,
    ) -> Self {
        let stride = self.width + 2 * across;
        let mut padded = vec![neutral; stride * (self.height + 2 * down)];
        for y in 0..self.height {
            padded[(y + down) * stride + across..][..self.width].copy_from_slice(self.row(y));
        }
        let mut next = padded.clone();
        for (step, window) in [(1, 2 * across + 1), (stride, 2 * down + 1)] {
            // Each pass doubles what a pixel covers, so a wide window takes few passes.
            let mut covered = 1;
            while covered < window {
                let shift = covered.min(window - covered);
                let pairs = padded.iter().zip(&padded[shift * step..]);
                for (level, (&near, &far)) in next.iter_mut().zip(pairs) {
                    *level = pick(near, far);
                }
                std::mem::swap(&mut padded, &mut next);
                covered += shift;
            }
        }
        let mut result = Self::blank(self.width, self.height);
        for (y, row) in padded.chunks(stride).take(self.height).enumerate() {
            result.row_mut(y).copy_from_slice(&row[..self.width]);
        }
        result
    }

    /// The mean within this many pixels across and down. The edges are repeated outwards.
    pub fn blurred(&self, across: usize, down: usize) -> Self {
        let mut result = Self::blank(self.width, self.height);
        let row = |padded_y: usize| self.row(padded_y.saturating_sub(down).min(self.height - 1));
        let share = 1.0 / ((2 * across + 1) * (2 * down + 1)) as f32;
        let mut columns = vec![0_u32; self.width];
        let mut totals = vec![0_u32; self.width + 2 * across + 1];
        for y in 0..self.height + 2 * down {
            for (column, &level) in columns.iter_mut().zip(row(y)) {
                *column += u32::from(level);
            }
            let Some(top) = y.checked_sub(2 * down) else {
                continue;
            };
            let mut sum = 0;
            for (x, total) in totals[1..].iter_mut().enumerate() {
                sum += columns[x.saturating_sub(across).min(self.width - 1)];
                *total = sum;
            }
            let windows = totals.iter().zip(&totals[2 * across + 1..]);
            for (level, (before, after)) in result.row_mut(top).iter_mut().zip(windows) {
                *level = ((after - before) as f32 * share + 0.5) as u8;
            }
            for (column, &level) in columns.iter_mut().zip(row(top)) {
                *column -= u32::from(level);
            }
        }
        result
    }

    /// Resampled with a Catmull-Rom filter.
    pub fn scaled(&self, scale: f32) -> Self {
        let side = |length: usize| ((length as f32 * scale).round() as usize).max(1);
        let mut result = Self::blank(side(self.width), side(self.height));
        let across = taps(self.width, result.width);
        let mut mixed = vec![0.0; self.width];
        for (y, (top, weights)) in taps(self.height, result.height).into_iter().enumerate() {
            mixed.fill(0.0);
            for (source, weight) in (top..).zip(weights) {
                for (sum, &level) in mixed.iter_mut().zip(self.row(source)) {
                    *sum += weight * f32::from(level);
                }
            }
            for (level, (left, weights)) in result.row_mut(y).iter_mut().zip(&across) {
                let parts = mixed[*left..].iter().zip(weights);
                *level = (parts.map(|(sum, weight)| sum * weight).sum::<f32>() + 0.5) as u8;
            }
        }
        result
    }
}

/// For each new pixel, the first old pixel that it draws on and the weights from there on.
fn taps(old: usize, new: usize) -> Vec<(usize, Vec<f32>)> {
    let step = old as f32 / new as f32;
    let spread = step.max(1.0);
    let tap = |index: usize| {
        let centre = (index as f32 + 0.5) * step;
        let first = (centre - 2.0 * spread + 0.5) as usize;
        let end = ((centre + 2.0 * spread + 0.5) as usize).min(old);
        let weight = |source: usize| match (source as f32 + 0.5 - centre).abs() / spread {
            x if x < 1.0 => (1.5 * x - 2.5) * x * x + 1.0,
            x if x < 2.0 => ((2.5 - 0.5 * x) * x - 4.0) * x + 2.0,
            _ => 0.0,
        };
        let total: f32 = (first..end).map(weight).sum();
        (first, (first..end).map(|x| weight(x) / total).collect())
    };
    (0..new).map(tap).collect()
}
