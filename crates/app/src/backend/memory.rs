//! How much more memory the process may take.

use std::path::Path;

/// Assumed where the system does not say, as on macOS.
const FALLBACK_BYTES: u64 = 8 << 30;

/// The machine's available memory, or what a container's limit leaves if that is less.
pub fn available() -> u64 {
    let machine = number_after("MemAvailable:", "/proc/meminfo").map(|kib| kib << 10);
    let limits = [machine, left_in_cgroup_v2(), left_in_cgroup_v1()];
    limits.into_iter().flatten().min().unwrap_or(FALLBACK_BYTES)
}

/// The limit of any group above ours binds us too.
fn left_in_cgroup_v2() -> Option<u64> {
    let groups = std::fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
    let own = groups.lines().find_map(|line| line.strip_prefix("0::"));
    let left = |group: &Path| {
        let folder = format!("/sys/fs/cgroup{}", group.display());
        left_in(&folder, "memory.max", "anon ")
    };
    let ancestors = Path::new(own.unwrap_or("/")).ancestors();
    ancestors.filter_map(left).min()
}

fn left_in_cgroup_v1() -> Option<u64> {
    let folder = "/sys/fs/cgroup/memory";
    left_in(folder, "memory.limit_in_bytes", "total_rss ")
}

/// `None` if the group has no limit. Cached files do not count as used, since they give way.
fn left_in(group: &str, limit_file: &str, used_label: &str) -> Option<u64> {
    let limit = std::fs::read_to_string(format!("{group}/{limit_file}")).ok()?;
    let limit: u64 = limit.trim().parse().ok()?;
    let used = number_after(used_label, &format!("{group}/memory.stat"))?;
    Some(limit.saturating_sub(used))
}

/// The number on the file's line that starts with `label`.
fn number_after(label: &str, file: &str) -> Option<u64> {
    let text = std::fs::read_to_string(file).ok()?;
    let rest = text.lines().find_map(|line| line.strip_prefix(label))?;
    rest.split_whitespace().next()?.parse().ok()
}
