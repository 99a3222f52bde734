//! What a child may do: its own process group, bounded memory, no root powers, and on Linux only
//! the files and the ports that it was granted.

use super::reopen::reopen;
use rustix::io::{FdFlags, fcntl_setfd};
use rustix::process::{Resource, Rlimit, setrlimit};
use std::fs::File;
use std::io::{self, PipeReader, PipeWriter};
use std::os::fd::AsRawFd;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::Arc;
use tokio::process::Command;
use video_mcp_core::{Error, Result, error};

const MEMORY_BYTES: u64 = 4 << 30;
/// Heavy work gives way by this much to the threads that answer calls.
pub const NICENESS: i32 = 5;
/// On Linux, to open `/dev/fd/N` is to open the file anew. Elsewhere it duplicates the descriptor,
/// so children that read one file would move each other's offset.
const DEV_FD_SHARES_OFFSET: bool = cfg!(not(target_os = "linux"));

#[derive(Default)]
pub struct Grants {
    files: Vec<Arc<File>>,
    /// Why a file could not be granted. The child is then not started.
    failure: Option<Error>,
    /// The one of them that it may write.
    output: Option<Arc<File>>,
    pub ports: Vec<u16>,
    pub background: bool,
}

impl Grants {
    /// Opening this path gives the child its own offset in the very file that we opened.
    pub fn file(&mut self, file: Arc<File>) -> String {
        let file = if DEV_FD_SHARES_OFFSET {
            self.unshared(file)
        } else {
            file
        };
        let path = format!("/dev/fd/{}", file.as_raw_fd());
        self.files.push(file);
        path
    }

    /// The same for an empty file of ours, which the child may write.
    pub fn output(&mut self, file: Arc<File>) -> String {
        let path = format!("/dev/fd/{}", file.as_raw_fd());
        self.files.push(file.clone());
        self.output = Some(file);
        path
    }

    fn unshared(&mut self, file: Arc<File>) -> Arc<File> {
        reopen(&file).map(Arc::new).unwrap_or_else(|cause| {
            let gone = error!(SourceGone, "The file could not be opened again: {cause}.");
            self.failure = Some(gone.caused_by(cause));
            file
        })
    }
}

/// When this closes, even because the daemon was killed, Linux kills the child's group.
pub struct Lifeline {
    _held: PipeWriter,
}

pub fn apply(
    command: &mut Command,
    program: &Path,
    sandboxed: bool,
    grants: &Grants,
) -> Result<Lifeline> {
    if let Some(failure) = &grants.failure {
        return Err(failure.clone());
    }
    let (watched, held) = io::pipe()?;
    let files = grants.files.clone();
    let background = grants.background;
    let mut is_root = rustix::process::geteuid().is_root();
    for file in &files {
        // Without its powers, root cannot open another user's private file. That user can.
        let owner = file.metadata()?;
        if is_root && owner.uid() != 0 && owner.mode() & 0o004 == 0 {
            command.uid(owner.uid()).gid(owner.gid());
            is_root = false;
        }
    }
    let mut sandbox = if sandboxed {
        platform::sandbox(program, grants)
    } else {
        None
    };
    command.process_group(0);
    // SAFETY: between fork and exec the closure makes only system calls, and allocates nothing.
    unsafe {
        command.pre_exec(move || {
            for file in &files {
                fcntl_setfd(file, FdFlags::empty())?;
            }
            let _ = rustix::process::nice(if background { 19 } else { NICENESS });
            // Failure means that a stricter limit is in force.
            let _ = setrlimit(
                Resource::Data,
                Rlimit {
                    current: Some(MEMORY_BYTES),
                    maximum: Some(MEMORY_BYTES),
                },
            );
            setrlimit(
                Resource::Core,
                Rlimit {
                    current: Some(0),
                    maximum: Some(0),
                },
            )?;
            platform::enter(&watched, is_root, sandbox.take())?;
            #[cfg(target_os = "linux")]
            if sandboxed {
                super::signals::make_stop_signals_fatal();
            }
            Ok(())
        });
    }
    Ok(Lifeline { _held: held })
}

pub fn landlock_enforced() -> bool {
    platform::sandbox(Path::new("/"), &Grants::default()).is_some()
}

#[cfg(target_os = "linux")]
mod platform {
    use super::*;
    use landlock::{ABI, Access, AccessFs, AccessNet, NetPort, PathBeneath};
    use landlock::{Ruleset, RulesetAttr, RulesetCreatedAttr, path_beneath_rules};
    use rustix::thread::{CapabilitySet, CapabilitySets};
    use std::os::fd::OwnedFd;
    use std::path::PathBuf;

    const F_SETSIG: libc::c_int = 10;
    const SYSTEM: &str = "/usr /bin /lib /lib64 /nix/store /home/linuxbrew /etc/ld.so.cache /etc/alternatives \
        /sys/devices/system /proc/cpuinfo /dev/null /dev/urandom";

    /// A Landlock rule set, or `None` where the kernel has no Landlock.
    pub fn sandbox(program: &Path, grants: &Grants) -> Option<OwnedFd> {
        let mut readable: Vec<PathBuf> = SYSTEM.split_whitespace().map(PathBuf::from).collect();
        let program = program.canonicalize().ok()?;
        readable.extend(
            ["lib", "lib64", "share/tessdata"]
                .iter()
                .filter_map(|folder| Some(program.parent()?.parent()?.join(folder))),
        );
        readable.push(program);
        for list in ["LD_LIBRARY_PATH", "TESSDATA_PREFIX"]
            .map(std::env::var_os)
            .iter()
            .flatten()
        {
            readable.extend(std::env::split_paths(list));
        }
        let rules = Ruleset::default()
            .handle_access(AccessFs::from_all(ABI::V4))
            .ok()?;
        let mut rules = rules
            .handle_access(AccessNet::from_all(ABI::V4))
            .ok()?
            .create()
            .ok()?;
        rules = rules
            .add_rules(path_beneath_rules(readable, AccessFs::from_read(ABI::V4)))
            .ok()?;
        for file in &grants.files {
            rules = rules
                .add_rule(PathBeneath::new(file, AccessFs::ReadFile))
                .ok()?;
        }
        if let Some(file) = &grants.output {
            rules = rules
                .add_rule(PathBeneath::new(
                    file,
                    AccessFs::WriteFile | AccessFs::Truncate,
                ))
                .ok()?;
        }
        for &port in &grants.ports {
            rules = rules
                .add_rule(NetPort::new(port, AccessNet::ConnectTcp))
                .ok()?;
        }
        rules.into()
    }

    pub fn enter(watched: &PipeReader, is_root: bool, sandbox: Option<OwnedFd>) -> io::Result<()> {
        fcntl_setfd(watched, FdFlags::empty())?;
        // SAFETY: plain system calls on a descriptor that we own.
        unsafe {
            // The pipe's hang-up is signalled to the whole group, which PR_SET_PDEATHSIG cannot do.
            libc::fcntl(watched.as_raw_fd(), libc::F_SETOWN, -libc::getpid());
            libc::fcntl(watched.as_raw_fd(), F_SETSIG, libc::SIGKILL);
            libc::fcntl(watched.as_raw_fd(), libc::F_SETFL, libc::O_ASYNC);
        }
        // With this set, exec gives root no capability that it has dropped.
        rustix::thread::set_no_new_privs(true)?;
        if is_root {
            let none = CapabilitySet::empty();
            rustix::thread::set_capabilities(
                None,
                CapabilitySets {
                    effective: none,
                    permitted: none,
                    inheritable: none,
                },
            )?;
        }
        // SAFETY: as above.
        match sandbox.map(|rules| unsafe {
            libc::syscall(libc::SYS_landlock_restrict_self, rules.as_raw_fd(), 0)
        }) {
            Some(-1) => Err(io::Error::last_os_error()),
            _ => Ok(()),
        }
    }
}

#[cfg(not(target_os = "linux"))]
mod platform {
    use super::*;

    pub fn sandbox(_: &Path, _: &Grants) -> Option<()> {
        None
    }

    pub fn enter(_: &PipeReader, _: bool, _: Option<()>) -> io::Result<()> {
        Ok(())
    }
}
