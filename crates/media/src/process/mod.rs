//! One owner per child process. However it ends, its whole process group is gone.

mod confine;
mod exit;
mod program;
mod reopen;
#[cfg(target_os = "linux")]
mod signals;

pub use confine::{NICENESS, landlock_enforced};
pub use exit::Exit;
pub(crate) use exit::{printed_number, without_addresses};
pub use program::Program;

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader};
use tokio::process::{ChildStderr, ChildStdout};
use tokio::sync::mpsc;
use tokio::task::JoinHandle;
use video_mcp_core::{Error, Result, error, fail};

const LOG_TAIL_BYTES: usize = 16 << 10;
const INHERITED: [&str; 2] = ["PATH", "LD_LIBRARY_PATH"];

/// A command that has not started. It gets no shell, no stdin and almost no environment.
pub struct Tool {
    program: Program,
    args: Vec<OsString>,
    env: Vec<(OsString, OsString)>,
    stdin: Option<Stdio>,
    grants: confine::Grants,
    patience: Duration,
    /// Whether the network can hold the child up.
    uses_network: bool,
    is_suspected_on_failure: bool,
}

impl Tool {
    pub fn new(program: Program) -> Self {
        let mut tool = Self {
            uses_network: !program.reads_media(),
            is_suspected_on_failure: matches!(program, Program::Ffmpeg | Program::Ffprobe),
            program,
            args: Vec::new(),
            env: Vec::new(),
            stdin: None,
            grants: confine::Grants::default(),
            patience: Duration::from_secs(120),
        };
        tool.inherit(&INHERITED).env("LANG", "C.UTF-8");
        tool
    }

    pub fn args<S: AsRef<OsStr>>(&mut self, args: impl IntoIterator<Item = S>) -> &mut Self {
        self.args
            .extend(args.into_iter().map(|arg| arg.as_ref().to_owned()));
        self
    }

    /// Adds our own fixed words, split at spaces. Text from anywhere else goes through `args`.
    pub fn flags(&mut self, words: &'static str) -> &mut Self {
        self.args(words.split_whitespace())
    }

    pub fn env(&mut self, name: &str, value: impl Into<OsString>) -> &mut Self {
        self.env.push((name.into(), value.into()));
        self
    }

    pub fn inherit(&mut self, names: &[&str]) -> &mut Self {
        self.env.extend(
            names
                .iter()
                .filter_map(|name| Some((name.into(), std::env::var_os(name)?))),
        );
        self
    }

    /// How long the child may keep us waiting for its next output.
    pub fn patience(&mut self, patience: Duration) -> &mut Self {
        self.patience = patience;
        self
    }

    /// Lets the child read this one file, at the returned path.
    pub fn grant_file(&mut self, file: Arc<File>) -> String {
        self.grants.file(file)
    }

    /// Lets the child write this one file, at the returned path.
    pub fn grant_output(&mut self, file: Arc<File>) -> String {
        self.grants.output(file)
    }

    /// Lets the child connect to this port.
    pub fn grant_port(&mut self, port: u16) {
        self.grants.ports.push(port);
        self.uses_network = true;
    }

    /// The child gets only the CPU time that nothing else wants.
    pub fn in_background(&mut self) -> &mut Self {
        self.grants.background = true;
        self
    }

    /// Feeds the output of another child to this one.
    pub fn pipe_from(&mut self, source: &mut Child) -> Result<&mut Self> {
        self.stdin = source.stdout.take().map(TryInto::try_into).transpose()?;
        source.gave_output = true;
        self.uses_network |= source.watchdog.uses_network;
        Ok(self)
    }

    pub fn spawn(&mut self) -> Result<Child> {
        self.spawn_reporting(|_| None::<()>).map(|(child, _)| child)
    }

    /// Lines on stderr that `report` understands come out of the channel instead of the log.
    pub fn spawn_reporting<T: Send + 'static>(
        &mut self,
        report: fn(&str) -> Option<T>,
    ) -> Result<(Child, mpsc::UnboundedReceiver<T>)> {
        let path = self.program.locate()?;
        let mut command = tokio::process::Command::new(&path);
        command
            .args(&self.args)
            .env_clear()
            .envs(self.env.iter().cloned());
        command.stdin(self.stdin.take().unwrap_or_else(Stdio::null));
        command.stdout(Stdio::piped()).stderr(Stdio::piped());
        let lifeline = confine::apply(
            &mut command,
            &path,
            self.program.reads_media(),
            &self.grants,
        )?;
        // This waits until the child has had a turn on a core, which on a busy machine would hold
        // up other calls.
        let process = tokio::task::block_in_place(|| command.spawn());
        let mut process =
            process.map_err(|cause| self.program.cannot_run(&cause).caused_by(cause))?;
        let stderr = process
            .stderr
            .take()
            .ok_or_else(|| Error::internal("stderr was not piped"))?;
        let (reports, reported) = mpsc::unbounded_channel();
        let log = tokio::spawn(drain(stderr, move |line| {
            report(line).map(|item| reports.send(item)).is_some()
        }));
        let stdout = process.stdout.take();
        // The default 64 KiB would wake both sides a hundred times for each frame.
        #[cfg(target_os = "linux")]
        let _ = stdout
            .as_ref()
            .map(|pipe| rustix::pipe::fcntl_setpipe_size(pipe, 1 << 20));
        let watchdog = Watchdog {
            name: self.program.name(),
            patience: self.patience,
            uses_network: self.uses_network,
        };
        let child = Child {
            gave_output: false,
            suspect: self.is_suspected_on_failure.then(|| self.program.clone()),
            process,
            stdout,
            log,
            exit: None,
            watchdog,
            _lifeline: lifeline,
        };
        Ok((child, reported))
    }

    /// Runs to the end, and refuses more than `limit` bytes of output.
    pub async fn output(&mut self, limit: u64) -> Result<(Vec<u8>, Exit)> {
        let mut child = self.spawn()?;
        let name = self.program.name();
        let mut bytes = Vec::new();
        if let Some(stdout) = child.stdout.take() {
            let mut bounded = stdout.take(limit + 1);
            child.watchdog.wait(bounded.read_to_end(&mut bytes)).await?;
        }
        child.gave_output = !bytes.is_empty();
        if bytes.len() as u64 > limit {
            fail!(
                LimitExceeded,
                "{name} produced more than the {} MiB that are accepted.",
                limit >> 20
            );
        }
        Ok((bytes, child.finish().await?))
    }
}

/// A running program. If a signal ends it, reading its output and waiting for it both fail.
pub struct Child {
    /// The program to try by itself if this run of it fails, or gives nothing.
    suspect: Option<Program>,
    gave_output: bool,
    process: tokio::process::Child,
    stdout: Option<ChildStdout>,
    log: JoinHandle<String>,
    exit: Option<Result<Exit>>,
    watchdog: Watchdog,
    _lifeline: confine::Lifeline,
}

impl Child {
    /// The process id, until the child has been waited for.
    pub fn id(&self) -> Option<u32> {
        self.process.id()
    }

    /// The next `length` bytes of output. Fewer only if the child has ended by itself.
    pub async fn read(&mut self, length: usize) -> Result<Vec<u8>> {
        let mut bytes = Vec::with_capacity(length);
        let Some(stdout) = &mut self.stdout else {
            return Ok(bytes);
        };
        let mut wanted = stdout.take(length as u64);
        while bytes.len() < length {
            if self.watchdog.wait(wanted.read_buf(&mut bytes)).await? == 0 {
                self.wait().await?;
                break;
            }
            self.gave_output = true;
        }
        Ok(bytes)
    }

    /// The end of output is not success: look at what this returns.
    pub async fn finish(mut self) -> Result<Exit> {
        self.wait().await
    }

    /// Waits for the child to end, and may be called again after that.
    pub(crate) async fn wait(&mut self) -> Result<Exit> {
        if let Some(exit) = &self.exit {
            return exit.clone();
        }
        let status = self.watchdog.wait(self.process.wait()).await?;
        let log = async { Ok((&mut self.log).await?) };
        let log = self.watchdog.wait(log).await?;
        let mut exit = Exit::new(self.watchdog.name, status, log);
        if let Some(program) = &self.suspect
            && exit
                .as_ref()
                .is_ok_and(|exit| !exit.success || !self.gave_output)
        {
            exit = program.prove_itself().await.and(exit);
        }
        self.exit.insert(exit).clone()
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        // yt-dlp starts programs of its own, which would outlive a signal sent to it alone.
        if let Some(group) = self
            .id()
            .and_then(|id| rustix::process::Pid::from_raw(id as i32))
        {
            let _ = rustix::process::kill_process_group(group, rustix::process::Signal::KILL);
        }
    }
}

/// Bounds each wait for a child.
struct Watchdog {
    name: &'static str,
    patience: Duration,
    uses_network: bool,
}

impl Watchdog {
    async fn wait<T>(&self, progress: impl Future<Output = std::io::Result<T>>) -> Result<T> {
        match tokio::time::timeout(self.patience, progress).await {
            Ok(outcome) => Ok(outcome?),
            Err(_) if self.uses_network => Err(self.stalled().transient()),
            Err(_) => Err(self.stalled()),
        }
    }

    fn stalled(&self) -> Error {
        error!(
            Timeout,
            "{} did not answer for {} s and was stopped. Try again.",
            self.name,
            self.patience.as_secs()
        )
    }
}

/// Reads stderr while stdout is read, so that a noisy child cannot block, and keeps its tail.
async fn drain(stderr: ChildStderr, mut taken: impl FnMut(&str) -> bool) -> String {
    let mut stderr = BufReader::new(stderr);
    let mut line = Vec::new();
    let mut tail = Vec::new();
    while (&mut stderr)
        .take(4096)
        .read_until(b'\n', &mut line)
        .await
        .is_ok_and(|length| length > 0)
    {
        if !taken(&String::from_utf8_lossy(&line)) {
            tail.extend_from_slice(&line);
        }
        line.clear();
        if tail.len() > 2 * LOG_TAIL_BYTES {
            tail.drain(..LOG_TAIL_BYTES);
        }
    }
    String::from_utf8_lossy(&tail).into_owned()
}
