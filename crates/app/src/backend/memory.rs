//! The process's memory: how much more it may take, and what happens to freed pages.

/// The machine's available memory, or what a container's limit leaves if that is less.
pub fn available() -> u64 {
    const WHERE_UNKNOWN: u64 = 8 << 30;
    let number = |file: &str, label: &str| {
        let text = std::fs::read_to_string(file).ok()?;
        text.lines()
            .find_map(|line| line.strip_prefix(label))?
            .split_whitespace()
            .next()?
            .parse::<u64>()
            .ok()
    };
    let own_group = std::fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
    let own_group = std::path::Path::new(
        own_group
            .lines()
            .find_map(|line| line.strip_prefix("0::"))
            .unwrap_or("/"),
    );
    let groups = own_group.ancestors().map(|group| {
        (
            format!("/sys/fs/cgroup{}", group.display()),
            "memory.max",
            "anon ",
        )
    });
    let groups = groups.chain([(
        "/sys/fs/cgroup/memory".to_owned(),
        "memory.limit_in_bytes",
        "total_rss ",
    )]);
    let left = groups.filter_map(|(group, limit, used)| {
        Some(
            number(&format!("{group}/{limit}"), "")?
                .saturating_sub(number(&format!("{group}/memory.stat"), used)?),
        )
    });
    left.chain(number("/proc/meminfo", "MemAvailable:").map(|kib| kib << 10))
        .min()
        .unwrap_or(WHERE_UNKNOWN)
}

/// Each of glibc's pools keeps as much as it ever needed, and by default nearly every thread gets one.
/// To be called before any thread starts.
pub fn limit_pools() {
    // Elsewhere CTranslate2 does the work, and only the main pool can hold its buffers without mapping.
    let cores = std::thread::available_parallelism()
        .ok()
        .filter(|_| cfg!(target_arch = "x86_64"));
    // SAFETY: `mallopt` only sets the allocator's parameters.
    #[cfg(target_env = "gnu")]
    unsafe {
        libc::mallopt(
            libc::M_ARENA_MAX,
            cores.map_or(1, |cores| cores.get() as i32),
        );
    }
}

/// Inference frees and allocates its buffers at every layer. By default glibc maps each afresh, and
/// the page faults cost up to a third of the time. `huge` is for buffers of more than 32 MiB.
pub fn keep_freed_pages(huge: bool) {
    // SAFETY: `mallopt` only sets the allocator's parameters.
    #[cfg(target_env = "gnu")]
    unsafe {
        libc::mallopt(libc::M_MMAP_THRESHOLD, 32 << 20);
        libc::mallopt(libc::M_TRIM_THRESHOLD, i32::MAX);
        if huge {
            libc::mallopt(libc::M_MMAP_MAX, 0);
        }
    }
}

pub fn return_freed_pages() {
    // SAFETY: it touches only memory that is free.
    #[cfg(target_env = "gnu")]
    unsafe {
        libc::malloc_trim(0);
    }
}
