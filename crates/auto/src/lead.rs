//! Which model hears a window first. It is the one that suited a window some way back, so a recording
//! in a language that Parakeet lacks is not heard twice, and timing changes no word.

use tokio::sync::watch;

/// The earlier window is this far back, so that as many can be under way.
const LAG: usize = 16;

/// The language that a window turned out to be in, if it had words.
type Finding = Option<String>;

pub struct Lead {
    /// `None` for a window that is under way.
    findings: watch::Sender<Vec<Option<Finding>>>,
    earlier_run: Finding,
}

impl Lead {
    pub fn new(earlier_run: Finding) -> Self {
        let findings = watch::Sender::default();
        Self {
            findings,
            earlier_run,
        }
    }

    /// The next window's turn.
    pub fn turn(&self) -> Turn<'_> {
        let mut index = 0;
        self.findings.send_modify(|findings| {
            index = findings.len();
            findings.push(None);
        });
        Turn {
            lead: self,
            index,
            finding: None,
        }
    }
}

/// What a window finds is made known when this is dropped, so nothing waits for one that failed.
pub struct Turn<'a> {
    lead: &'a Lead,
    index: usize,
    pub finding: Finding,
}

impl Turn<'_> {
    /// The language that the recording was last found in. The early windows follow the very first.
    pub async fn expected(&self) -> Finding {
        let seen = self.index.saturating_sub(LAG - 1).max(self.index.min(1));
        let mut changes = self.lead.findings.subscribe();
        let all_known = changes.wait_for(|findings| findings[..seen].iter().all(Option::is_some));
        let findings = all_known.await.ok()?;
        let last = findings[..seen].iter().flatten().flatten().next_back();
        last.or(self.lead.earlier_run.as_ref()).cloned()
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        let finding = Some(self.finding.take());
        self.lead
            .findings
            .send_modify(|findings| findings[self.index] = finding);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use futures::FutureExt;

    #[test]
    fn a_window_follows_one_far_back_and_skips_those_without_words() {
        let lead = Lead::new(None);
        let mut turns: Vec<Turn> = (0..LAG + 3).map(|_| lead.turn()).collect();
        let expected = |turn: &Turn| turn.expected().now_or_never();
        assert_eq!(
            (expected(&turns[0]), expected(&turns[1])),
            (Some(None), None)
        );
        for code in [Some("ja"), Some("en"), None] {
            turns.remove(0).finding = code.map(str::to_owned);
        }
        let found: Vec<_> = turns.iter().filter_map(expected).flatten().collect();
        assert_eq!(found, [vec!["ja"; LAG - 2], vec!["en"; 2]].concat());
    }
}
