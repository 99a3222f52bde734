//! What `doctor` says of the device, from its lanes' self-tests.

use super::{Check, CheckStatus};
use video_mcp_core::Code;
use video_mcp_speech::{Device, LaneReport, SelfTest, Standing};

pub fn check(device: &Device, lanes: &[LaneReport]) -> Check {
    let mut findings: Vec<String> = lanes.iter().map(finding).collect();
    // The lanes of one card mostly say the same.
    findings.dedup();
    let (name, compute, reason) = (&device.device, &device.compute, &device.reason);
    let detail = format!("{name} ({compute}): {reason}; {}", findings.join("; "));
    let check = Check::new("device", detail);
    let failures: Vec<_> = lanes.iter().filter_map(LaneReport::failure).collect();
    if let Some(cause) = failures.first() {
        let status = match failures.len() == lanes.len() {
            true => CheckStatus::Error,
            false => CheckStatus::Warning,
        };
        let next = match cause.code {
            Code::OutOfMemory => "The daemon tries again when there is room.",
            _ => "Once that is mended, restart the daemon.",
        };
        return check.flag_if(true, status, format!("{cause} {next}"));
    }
    let is_inconclusive =
        |lane: &LaneReport| matches!(lane.standing, Standing::Working(SelfTest::Inconclusive(_)));
    check.flag_if(
        lanes.iter().any(is_inconclusive),
        CheckStatus::Warning,
        "That is to be expected of a model that knows no English. \
         Otherwise test the device with a listed model.",
    )
}

fn finding(lane: &LaneReport) -> String {
    let device = &lane.device;
    match &lane.standing {
        Standing::Untested => format!("{device} is untested until the model has loaded"),
        Standing::Working(test) => format!("{device} {test}"),
        Standing::Failed(cause) => format!("{device} has failed with {}", cause.code),
    }
}
