//! Makes a request to stop show in a child's exit status.
//!
//! ffmpeg 5 catches SIGTERM and SIGINT. If one arrives while it reads an MP4's index, it says
//! "Invalid data found" and exits with 1, just as for a damaged file. So it may not catch them.

use libc::{BPF_ABS, BPF_JEQ, BPF_JMP, BPF_LD, BPF_RET, BPF_W, SIGHUP, SIGINT, SIGTERM};
use libc::{seccomp_data, sock_filter, sock_fprog};
use std::mem::offset_of;

/// A seccomp filter that fails `sigaction` for those two signals, and allows every other call.
static NO_HANDLERS: [sock_filter; 7] = [
    load(offset_of!(seccomp_data, nr)),
    branch(libc::SYS_rt_sigaction as i32, 0, 4),
    load(offset_of!(seccomp_data, args)),
    branch(SIGTERM, 1, 0),
    branch(SIGINT, 0, 1),
    answer(libc::SECCOMP_RET_ERRNO | libc::EINVAL as u32),
    answer(libc::SECCOMP_RET_ALLOW),
];

/// For between fork and exec, after `no_new_privs`. Without seccomp, `Exit` goes by ffmpeg's words.
pub fn make_stop_signals_fatal() {
    let program = sock_fprog {
        len: NO_HANDLERS.len() as u16,
        filter: NO_HANDLERS.as_ptr().cast_mut(),
    };
    // SAFETY: plain system calls. The kernel only reads the filter, which is static.
    unsafe {
        // The daemon may have been started with them ignored.
        for signal in [SIGTERM, SIGINT, SIGHUP] {
            libc::signal(signal, libc::SIG_DFL);
        }
        // Without this flag, kernels before 5.16 slow down every process that has a filter.
        let flags = libc::SECCOMP_FILTER_FLAG_SPEC_ALLOW;
        libc::syscall(
            libc::SYS_seccomp,
            libc::SECCOMP_SET_MODE_FILTER,
            flags,
            &program,
        );
    }
}

const fn load(offset: usize) -> sock_filter {
    instruction(BPF_LD | BPF_W | BPF_ABS, offset as u32)
}

/// Compares what was loaded with `value`, and skips that many instructions.
const fn branch(value: i32, skip_if_equal: u8, skip_if_not: u8) -> sock_filter {
    sock_filter {
        jt: skip_if_equal,
        jf: skip_if_not,
        ..instruction(BPF_JMP | BPF_JEQ, value as u32)
    }
}

const fn answer(action: u32) -> sock_filter {
    instruction(BPF_RET, action)
}

const fn instruction(code: u32, operand: u32) -> sock_filter {
    sock_filter {
        code: code as u16,
        jt: 0,
        jf: 0,
        k: operand,
    }
}
