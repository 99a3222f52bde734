//! CTranslate2 has no error codes, so its failures are known by their words.

use video_mcp_core::{Error, error};

const OUT_OF_MEMORY_SIGNS: [&str; 4] = [
    "out of memory",
    "alloc_failed",
    "bad_alloc",
    "failed to allocate",
];
const NO_KERNEL_SIGNS: [&str; 4] = [
    "no kernel image",
    "invalid device function",
    "arch_mismatch",
    "unsupported toolchain",
];
const STALE_ERROR_SIGN: &str = "invalid device ordinal";

/// The error for a message of CTranslate2's, on any device.
pub fn failure(message: &str) -> Error {
    let words = message.to_lowercase();
    let has_any = |signs: &[&str]| signs.iter().any(|sign| words.contains(sign));
    let error = if has_any(&OUT_OF_MEMORY_SIGNS) {
        error!(
            OutOfMemory,
            "The device has too little free memory for this model. \
             Free some, or choose a smaller model."
        )
    } else if has_any(&NO_KERNEL_SIGNS) {
        error!(
            InferenceFailed,
            "This build has no code that this card and its driver can run ({message}). \
             Build again with the card's compute capability in CUDA_ARCH_LIST."
        )
    } else {
        error!(
            InferenceFailed,
            "The model failed: {message}. The operator can run `video-mcp doctor`."
        )
    };
    error.caused_by(message)
}

/// A failed allocation leaves its error on CTranslate2's thread. The next kernel launch there takes
/// it for a missing device, fails, and so clears it.
pub fn is_stale(cause: &Error) -> bool {
    cause.message.contains(STALE_ERROR_SIGN)
}
