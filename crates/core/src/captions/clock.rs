//! Times, as caption files write them.

use crate::{Error, Millis, error, text};

/// `[h:]m:s[.fraction]`, with a comma or a dot. After hours, the fraction may follow a colon.
pub fn parse(text: &str) -> Option<Millis> {
    let (clock, fraction) = match text.matches(':').count() {
        3 => text.rsplit_once(':')?,
        _ => text.split_once([',', '.']).unwrap_or((text, "0")),
    };
    let digits = |part: &str| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit());
    let parts: Vec<&str> = clock.split(':').collect();
    if !(2..=3).contains(&parts.len())
        || !digits(fraction)
        || !parts.iter().all(|part| digits(part))
    {
        return None;
    }
    let seconds = parts.iter().try_fold(0.0, |sum, part| {
        Some(sum * 60.0 + part.parse::<f64>().ok()?)
    })?;
    Some(Millis::from_seconds(
        seconds + format!("0.{fraction}").parse::<f64>().ok()?,
    ))
}

/// `number` counts from one.
pub fn unreadable(number: usize, line: &str) -> Error {
    let line = text::excerpt(line.trim(), 60);
    error!(
        InvalidCaptions,
        "Line {number} of the captions has an unreadable time: {line:?}."
    )
}
