//! The few calls of CUDA's runtime that CTranslate2 does not pass on. It is linked statically.

use std::ffi::{CStr, c_char, c_int, c_void};
use video_mcp_gpu::Memory;

/// The runtime's own words for a failure.
type Result<T> = std::result::Result<T, String>;
type Pool = *mut c_void;

const ATTRIBUTE_CAPABILITY_MAJOR: c_int = 75;
const ATTRIBUTE_CAPABILITY_MINOR: c_int = 76;
const POOL_RELEASE_THRESHOLD: c_int = 4;
const POOL_RESERVED_BYTES: c_int = 5;
const POOL_USED_BYTES: c_int = 7;

// A reference stands for each pointer to one value, so those calls are safe.
unsafe extern "C" {
    safe fn cudaRuntimeGetVersion(version: &mut c_int) -> c_int;
    safe fn cudaGetDeviceCount(count: &mut c_int) -> c_int;
    safe fn cudaDeviceGetAttribute(value: &mut c_int, attribute: c_int, device: c_int) -> c_int;
    fn cudaDeviceGetPCIBusId(id: *mut c_char, length: c_int, device: c_int) -> c_int;
    safe fn cudaSetDevice(device: c_int) -> c_int;
    safe fn cudaDeviceSynchronize() -> c_int;
    safe fn cudaMemGetInfo(free: &mut usize, total: &mut usize) -> c_int;
    safe fn cudaDeviceGetDefaultMemPool(pool: &mut Pool, device: c_int) -> c_int;
    fn cudaMemPoolGetAttribute(pool: Pool, attribute: c_int, value: &mut u64) -> c_int;
    fn cudaMemPoolSetAttribute(pool: Pool, attribute: c_int, value: &mut u64) -> c_int;
    fn cudaMemPoolTrimTo(pool: Pool, bytes_to_keep: usize) -> c_int;
    safe fn cudaGetLastError() -> c_int;
    safe fn cudaGetErrorString(status: c_int) -> *const c_char;
}

fn check(status: c_int) -> Result<()> {
    if status == 0 {
        return Ok(());
    }
    // Otherwise CTranslate2's next launch on this thread would take the error for its own.
    cudaGetLastError();
    // SAFETY: the runtime has a static string for any status.
    let words = unsafe { CStr::from_ptr(cudaGetErrorString(status)) };
    Err(words.to_string_lossy().into_owned())
}

/// The value that a call writes.
fn read<T: Default>(call: impl FnOnce(&mut T) -> c_int) -> Result<T> {
    let mut value = T::default();
    check(call(&mut value)).map(|()| value)
}

/// Such as 12.
pub fn major_version() -> Result<c_int> {
    read(|version| cudaRuntimeGetVersion(version)).map(|version| version / 1000)
}

/// A card, by CUDA's ordinal.
#[derive(Clone, Copy)]
pub struct Device(pub c_int);

impl Device {
    pub fn all() -> Result<Vec<Self>> {
        let count = read(|count| cudaGetDeviceCount(count))?;
        match count {
            0 => Err("no device".to_owned()),
            _ => Ok((0..count).map(Self).collect()),
        }
    }

    pub fn capability(self) -> Result<(u32, u32)> {
        let get = |attribute| read(|value| cudaDeviceGetAttribute(value, attribute, self.0));
        let (major, minor) = (ATTRIBUTE_CAPABILITY_MAJOR, ATTRIBUTE_CAPABILITY_MINOR);
        Ok((get(major)? as u32, get(minor)? as u32))
    }

    pub fn bus_id(self) -> Result<String> {
        // SAFETY: it writes no more than the length that it is given.
        let bytes = read(|id: &mut [u8; 32]| unsafe {
            cudaDeviceGetPCIBusId(id.as_mut_ptr().cast(), id.len() as c_int, self.0)
        })?;
        let id = CStr::from_bytes_until_nul(&bytes).unwrap_or_default();
        Ok(id.to_string_lossy().into_owned())
    }

    /// It also makes this the calling thread's device.
    pub fn memory(self) -> Result<Memory> {
        check(cudaSetDevice(self.0))?;
        let free_bytes = read(|free| cudaMemGetInfo(free, &mut 0))? as u64;
        let pooled_bytes = self.pool().and_then(|pool| {
            // SAFETY: the pool lives as long as the device, and both attributes have 64 bits.
            let get = |name| read(|bytes| unsafe { cudaMemPoolGetAttribute(pool, name, bytes) });
            Ok(get(POOL_RESERVED_BYTES)?.saturating_sub(get(POOL_USED_BYTES)?))
        });
        Ok(Memory {
            free_bytes,
            pooled_bytes: pooled_bytes.unwrap_or(0),
        })
    }

    /// By default the pool gives its memory back whenever a stream is idle, which is four times in
    /// each batch, and must then map it again.
    pub fn keep_freed_memory(self) -> Result<()> {
        let (pool, mut threshold) = (self.pool()?, u64::MAX);
        // SAFETY: as in `memory`.
        check(unsafe { cudaMemPoolSetAttribute(pool, POOL_RELEASE_THRESHOLD, &mut threshold) })
    }

    pub fn release_freed_memory(self) -> Result<()> {
        check(cudaSetDevice(self.0))?;
        // Memory counts as freed only once its stream is known to have got that far.
        check(cudaDeviceSynchronize())?;
        // SAFETY: the pool lives as long as the device.
        check(unsafe { cudaMemPoolTrimTo(self.pool()?, 0) })
    }

    /// Fails on a card or driver without pools. CTranslate2 then keeps a small cache of its own.
    fn pool(self) -> Result<Pool> {
        read(|pool| cudaDeviceGetDefaultMemPool(pool, self.0))
    }
}
