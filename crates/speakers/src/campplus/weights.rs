//! Reads the makers' PyTorch checkpoint. Its hash is pinned, so its layout is known.

use std::io::{Cursor, Read};
use video_mcp_core::{Error, Result};
use zip::ZipArchive;

/// Each tensor has a file of its own in the archive, whose name has so many digits.
const KEY_DIGITS: usize = 14;
const BATCH_NORM_EPSILON: f32 = 1e-5;

pub struct Weights {
    archive: ZipArchive<Cursor<Vec<u8>>>,
    /// A pickle, in which each tensor's name is followed by its file's.
    listing: Vec<u8>,
}

/// A batch normalisation, as a factor and a term for each channel.
pub struct Norm {
    pub scales: Vec<f32>,
    pub shifts: Vec<f32>,
}

impl Weights {
    pub fn new(checkpoint: Vec<u8>) -> Result<Self> {
        let mut weights = Self {
            archive: ZipArchive::new(Cursor::new(checkpoint)).map_err(Error::internal)?,
            listing: Vec::new(),
        };
        weights.listing = weights.file("archive/data.pkl")?;
        Ok(weights)
    }

    fn file(&mut self, name: &str) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        let mut file = self.archive.by_name(name).map_err(Error::internal)?;
        file.read_to_end(&mut bytes)?;
        Ok(bytes)
    }

    fn key(&self, name: &str) -> Option<String> {
        let mut names = self.listing.windows(name.len());
        let after = &self.listing[names.position(|bytes| bytes == name.as_bytes())? + name.len()..];
        let key = after
            .windows(KEY_DIGITS)
            .find(|bytes| bytes.iter().all(u8::is_ascii_digit))?;
        Some(String::from_utf8_lossy(key).into_owned())
    }

    /// `None` if there is no such tensor.
    pub fn optional(&mut self, name: &str) -> Result<Option<Vec<f32>>> {
        let Some(key) = self.key(name) else {
            return Ok(None);
        };
        let bytes = self.file(&format!("archive/data/{key}"))?;
        Ok(Some(
            bytes
                .as_chunks()
                .0
                .iter()
                .copied()
                .map(f32::from_le_bytes)
                .collect(),
        ))
    }

    pub fn tensor(&mut self, name: &str) -> Result<Vec<f32>> {
        self.optional(name)?
            .ok_or_else(|| Error::internal(format!("CAM++ has no {name}")))
    }

    pub fn norm(&mut self, scope: &str) -> Result<Norm> {
        let means = self.tensor(&format!("{scope}.running_mean"))?;
        let variances = self.tensor(&format!("{scope}.running_var"))?;
        let mut learnt = |name: &str, neutral: f32| {
            let values = self.optional(&format!("{scope}.{name}"));
            values.map(|values| values.unwrap_or(vec![neutral; means.len()]))
        };
        let (mut scales, mut shifts) = (learnt("weight", 1.0)?, learnt("bias", 0.0)?);
        for channel in 0..means.len() {
            scales[channel] /= (variances[channel] + BATCH_NORM_EPSILON).sqrt();
            shifts[channel] -= means[channel] * scales[channel];
        }
        Ok(Norm { scales, shifts })
    }
}

impl Norm {
    /// The first channels of each row, normalised and rectified.
    pub fn activate(&self, rows: &[f32], pitch: usize) -> Vec<f32> {
        let mut out = Vec::with_capacity(rows.len() / pitch * self.scales.len());
        for row in rows.chunks(pitch) {
            let channels = row.iter().zip(&self.scales).zip(&self.shifts);
            out.extend(channels.map(|((value, scale), shift)| (value * scale + shift).max(0.0)));
        }
        out
    }
}
