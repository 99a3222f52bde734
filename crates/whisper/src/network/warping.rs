//! Finds when each token is spoken, from the cross-attention with which the decoder chose it.

/// How strongly each token of a text points at each step of its window.
///
/// Each alignment head's weights are made to sum to one over the steps that hold sound. They are
/// then standardised among the tokens, which cancels the steps at which a head always looks, and
/// the heads are added.
#[derive(Default)]
pub struct Affinity {
    /// A row of `steps` for each token. It is empty if the model has no alignment heads.
    pub values: Vec<f32>,
    pub steps: usize,
}

impl Affinity {
    /// The step at which each token begins. The first begins at zero, and none goes back.
    pub fn token_steps(self) -> Vec<usize> {
        if self.values.is_empty() {
            return Vec::new();
        }
        PathTotals::new(self.values, self.steps).token_starts()
    }
}

/// Dynamic time warping. For each token and step, the most affinity that a path can gather on its
/// way there from the first token and step, never going back.
struct PathTotals {
    totals: Vec<f32>,
    steps: usize,
}

/// The totals of the three places from which a path can arrive.
struct Arrivals {
    diagonal: f32,
    previous_token: f32,
    previous_step: f32,
}

impl PathTotals {
    fn new(affinity: Vec<f32>, steps: usize) -> Self {
        let mut paths = Self {
            totals: affinity,
            steps,
        };
        for token in 0..paths.tokens() {
            // Paths begin at the first token's first step, so nothing arrives there.
            let first_step = if token == 0 { 1 } else { 0 };
            for step in first_step..steps {
                let from = paths.arrivals(token, step);
                let best = from.diagonal.max(from.previous_token);
                paths.totals[token * steps + step] += best.max(from.previous_step);
            }
        }
        paths
    }

    fn tokens(&self) -> usize {
        self.totals.len() / self.steps
    }

    fn arrivals(&self, token: usize, step: usize) -> Arrivals {
        let total = |token: Option<usize>, step: Option<usize>| match (token, step) {
            (Some(token), Some(step)) => self.totals[token * self.steps + step],
            _ => f32::MIN,
        };
        Arrivals {
            diagonal: total(token.checked_sub(1), step.checked_sub(1)),
            previous_token: total(token.checked_sub(1), Some(step)),
            previous_step: total(Some(token), step.checked_sub(1)),
        }
    }

    /// Follows the best path back from the last token and step.
    fn token_starts(&self) -> Vec<usize> {
        let mut starts = vec![0; self.tokens()];
        let mut token = self.tokens() - 1;
        let mut step = self.steps - 1;
        while token > 0 {
            starts[token] = step;
            let from = self.arrivals(token, step);
            let keeps_token = from.previous_step > from.diagonal.max(from.previous_token);
            if !keeps_token {
                token -= 1;
            }
            if keeps_token || from.diagonal >= from.previous_token {
                step = step.saturating_sub(1);
            }
        }
        starts
    }
}
