//! One owner per child process. However it ends, its whole process group is gone.

mod confine;
mod program;

pub use confine::{NICENESS, landlock_enforced};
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
use video_mcp_core::{Error, Result, error, fail, text};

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
}

impl Tool {
    pub fn new(program: Program) -> Self {
        let (args, env, grants) = Default::default();
        let mut tool = Self {
            program,
            args,
            env,
            stdin: None,
            grants,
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

    /// Lets the child connect to this one port.
    pub fn grant_port(&mut self, port: u16) {
        self.grants.port = Some(port);
    }

    /// The child gets only the CPU time that nothing else wants.
    pub fn in_background(&mut self) -> &mut Self {
        self.grants.background = true;
        self
    }

    /// Feeds the output of another child to this one.
    pub fn pipe_from(&mut self, source: &mut Child) -> Result<&mut Self> {
        self.stdin = source.stdout.take().map(TryInto::try_into).transpose()?;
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
        let name = self.program.name();
        // This waits until the child has had a turn on a core, which on a busy machine would hold up other calls.
        let process = tokio::task::block_in_place(|| command.spawn());
        let mut process = process.map_err(|cause| self.program.cannot_run(&cause))?;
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
        Ok((
            Child {
                name,
                process,
                stdout,
                log,
                patience: self.patience,
                _lifeline: lifeline,
            },
            reported,
        ))
    }

    /// Runs to the end, and refuses more than `limit` bytes of output.
    pub async fn output(&mut self, limit: u64) -> Result<(Vec<u8>, Exit)> {
        let mut child = self.spawn()?;
        let (name, mut bytes) = (child.name, Vec::new());
        if let Some(stdout) = child.stdout.take() {
            patiently(
                name,
                self.patience,
                stdout.take(limit + 1).read_to_end(&mut bytes),
            )
            .await?;
        }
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

pub struct Child {
    name: &'static str,
    process: tokio::process::Child,
    stdout: Option<ChildStdout>,
    log: JoinHandle<String>,
    patience: Duration,
    _lifeline: confine::Lifeline,
}

impl Child {
    /// The next `length` bytes of output. Fewer only at its end.
    pub async fn read(&mut self, length: usize) -> Result<Vec<u8>> {
        let mut bytes = Vec::with_capacity(length);
        let Some(stdout) = &mut self.stdout else {
            return Ok(bytes);
        };
        let mut wanted = stdout.take(length as u64);
        while bytes.len() < length
            && patiently(self.name, self.patience, wanted.read_buf(&mut bytes)).await? > 0
        {}
        Ok(bytes)
    }

    /// The end of output is not success: look at what this returns.
    pub async fn finish(mut self) -> Result<Exit> {
        let status = patiently(self.name, self.patience, self.process.wait()).await?;
        let log = patiently(self.name, self.patience, async {
            Ok((&mut self.log).await?)
        })
        .await?;
        Ok(Exit {
            success: status.success(),
            log,
        })
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        // yt-dlp starts programs of its own, which would outlive a signal sent to it alone.
        if let Some(group) = self
            .process
            .id()
            .and_then(|id| rustix::process::Pid::from_raw(id as i32))
        {
            let _ = rustix::process::kill_process_group(group, rustix::process::Signal::KILL);
        }
    }
}

pub struct Exit {
    pub success: bool,
    /// The end of what the child wrote to stderr.
    pub log: String,
}

impl Exit {
    /// Whether ffmpeg or ffprobe found that its input stops short.
    pub(crate) fn broke_off(&self) -> bool {
        [
            "partial file",
            "ended prematurely",
            "filesize and duration do not match",
            "Truncating packet",
        ]
        .iter()
        .any(|words| self.log.contains(words))
    }

    /// The child's last words, fit for a message.
    pub fn reason(&self) -> String {
        let last = self
            .log
            .lines()
            .rfind(|line| !line.trim().is_empty())
            .unwrap_or("it gave no reason");
        let words = last
            .split(' ')
            .filter(|word| !word.contains("/dev/fd/") && !word.contains("://"));
        text::excerpt(&text::one_line(&words.collect::<Vec<_>>().join(" ")), 300)
    }
}

async fn patiently<T>(
    name: &str,
    patience: Duration,
    wait: impl Future<Output = std::io::Result<T>>,
) -> Result<T> {
    let stalled = |_| {
        error!(
            Timeout,
            "{name} did not answer for {} s and was stopped. Try again.",
            patience.as_secs()
        )
    };
    Ok(tokio::time::timeout(patience, wait)
        .await
        .map_err(stalled)??)
}

/// Reads stderr while stdout is read, so that a noisy child cannot block, and keeps its tail.
async fn drain(stderr: ChildStderr, mut taken: impl FnMut(&str) -> bool) -> String {
    let (mut stderr, mut line, mut tail) = (BufReader::new(stderr), Vec::new(), Vec::new());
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
