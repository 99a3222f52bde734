//! The process's memory: how much there is, and how freed memory is kept.

/// CTranslate2 allocates and frees large tensors at every layer. By default glibc maps each afresh,
/// and the page faults cost a third of the time.
pub fn keep_freed_pages() {
    // SAFETY: `mallopt` only sets the allocator's parameters.
    #[cfg(target_env = "gnu")]
    unsafe {
        libc::mallopt(libc::M_MMAP_MAX, 0);
        libc::mallopt(libc::M_ARENA_MAX, 1);
        libc::mallopt(libc::M_TRIM_THRESHOLD, i32::MAX);
    }
}
