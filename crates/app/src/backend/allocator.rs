//! Tunes glibc's allocator for inference. With another C library, nothing here has any effect.

#![cfg_attr(not(target_env = "gnu"), allow(unused))]

use super::cpu::CpuLibrary;
use video_mcp_core::cores;

/// The largest buffer that glibc can be told to take from its arenas rather than map.
const MAX_MMAP_THRESHOLD: i32 = 32 << 20;

/// Each arena keeps as much as it ever needed, and by default nearly every thread gets one. Call
/// this before any thread starts.
pub fn limit_arenas(library: CpuLibrary) {
    // CTranslate2's buffers are so large that only the main arena can hold them without mapping.
    let arenas = if library.is_ct2() { 1 } else { cores() };
    #[cfg(target_env = "gnu")]
    set(libc::M_ARENA_MAX, arenas as i32);
}

/// Inference frees and allocates its buffers at every layer. By default glibc maps each afresh, and
/// the page faults cost up to a third of the time.
pub fn keep_freed_pages(library: CpuLibrary) {
    #[cfg(target_env = "gnu")]
    {
        set(libc::M_MMAP_THRESHOLD, MAX_MMAP_THRESHOLD);
        set(libc::M_TRIM_THRESHOLD, i32::MAX);
        // CTranslate2 has buffers above that threshold.
        if library.is_ct2() {
            set(libc::M_MMAP_MAX, 0);
        }
    }
}

/// Gives the pages that [`keep_freed_pages`] held on to back to the system.
pub fn return_freed_pages() {
    #[cfg(target_env = "gnu")]
    // SAFETY: it touches only memory that is free.
    unsafe {
        libc::malloc_trim(0);
    }
}

#[cfg(target_env = "gnu")]
fn set(parameter: i32, value: i32) {
    // SAFETY: `mallopt` only sets the allocator's parameters.
    unsafe { libc::mallopt(parameter, value) };
}
