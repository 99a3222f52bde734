//! Encodes a clip, and publishes it under its link.

use super::Pipelines;
use crate::jobs::{Clipping, Run};
use crate::media::ClipOrder;
use video_mcp_core::Result;

/// A second of picture takes about so many times as long as one of sound.
const PICTURE_COST: u64 = 20;

pub async fn run(parts: &Pipelines, spec: &Clipping, run: &Run) -> Result<()> {
    let Pipelines {
        clips,
        media,
        sources,
        ..
    } = parts;
    let source = &sources.reopen(&spec.source).await?;
    let cost = spec.range.length().0 * if spec.has_picture { PICTURE_COST } else { 1 };
    let encode = || async {
        let _step = run.step_in(&clips.slots, cost).await?;
        run.work.set_stage("encoding");
        let folder = clips.disk.scratch_folder()?;
        let order = ClipOrder {
            source,
            range: spec.range,
            has_picture: spec.has_picture,
            path: &folder.path().join(&spec.name),
            progress: &|share| run.work.advance(share),
        };
        media.clip(order).await?;
        Ok(folder)
    };
    let folder = run.outlast_outages(encode).await?;
    sources.confirm_unchanged(source).await?;
    clips.publish(&spec.name, source.id(), folder).await
}
