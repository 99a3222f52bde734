//! The command line.

use crate::commands::prepare::PrepareArgs;
use crate::commands::transcribe::TranscribeArgs;
use crate::settings::Settings;
use clap::parser::ValueSource;
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};
use std::ffi::OsString;

/// Lets AI assistants understand YouTube and local video over MCP.
#[derive(Parser)]
#[command(
    name = "video-mcp",
    version,
    after_help = "Run with --help to see the settings."
)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    /// Print results as JSON, one object a line
    #[arg(long, global = true)]
    pub json: bool,
    /// Use the daemon at this address, with --token if it needs one
    #[arg(long, global = true, env = "VIDEO_MCP_SERVER", value_name = "URL")]
    pub server: Option<reqwest::Url>,
    #[command(flatten)]
    pub settings: Settings,
    /// The settings that were given as flags, in the form of variables for a daemon that we start.
    #[arg(skip)]
    pub flags_as_variables: Vec<(OsString, OsString)>,
}

#[derive(Subcommand)]
pub enum Command {
    /// Run the daemon
    Serve {
        /// Speak MCP on stdin and stdout, as a client of the daemon
        #[arg(long)]
        stdio: bool,
        /// No TCP port, and exit when idle: how a client starts the daemon
        #[arg(long, hide = true, conflicts_with = "stdio")]
        on_demand: bool,
    },
    /// Transcribe YouTube videos or files with Whisper
    Transcribe(TranscribeArgs),
    /// Get the key frames, transcript and timeline of YouTube videos or files
    Prepare(PrepareArgs),
    /// Search what was said and shown in the library
    Search {
        /// Words. Put an exact phrase in double quotes, inside the shell's own
        #[arg(required = true)]
        query: Vec<String>,
        /// Only in this video
        #[arg(long, value_name = "ID")]
        video_id: Option<String>,
        /// Only this kind of text; repeatable
        #[arg(long = "kind", value_parser = ["speech", "captions", "screen_text", "title", "chapter"])]
        kinds: Vec<String>,
        #[arg(long, default_value = "10")]
        limit: usize,
    },
    /// List the library's transcripts, newest first
    List {
        /// Part of a title, uploader or id
        query: Option<String>,
        #[arg(long, default_value = "20")]
        limit: usize,
        #[arg(long, default_value = "0")]
        offset: usize,
    },
    /// Download and convert a model
    InstallModel { name: String },
    /// Check the set-up, and say how to fix each problem
    Doctor {
        /// Also time a transcription, which takes up to a minute
        #[arg(long)]
        speed: bool,
    },
    /// Print a completion script for a shell
    Completions { shell: clap_complete::Shell },
}

impl Command {
    /// What the daemon stores is private. What a command writes for its user is ordinary.
    pub fn umask(&self) -> rustix::fs::RawMode {
        match self {
            Self::Serve { .. } | Self::InstallModel { .. } => 0o077,
            _ => rustix::process::umask(rustix::fs::Mode::empty()).as_raw_mode(),
        }
    }
}

/// Settings are accepted before or after the command, and errors name their variable.
pub fn command() -> clap::Command {
    Cli::command().mut_args(|arg| {
        match arg
            .get_env()
            .filter(|_| arg.get_help_heading() == Some("Settings"))
        {
            Some(variable) => {
                let name = variable.to_string_lossy().into_owned();
                let arg = arg.global(true).hide_env_values(true).hide_short_help(true);
                if arg.get_action().takes_values() {
                    arg.value_name(name)
                } else {
                    arg
                }
            }
            None => arg,
        }
    })
}

/// `--speakers` takes the next word only if that is a number, so that a source can follow it.
fn arguments() -> Vec<OsString> {
    let mut words: Vec<OsString> = Vec::new();
    for word in std::env::args_os() {
        let is_number = word
            .to_str()
            .is_some_and(|text| text.parse::<i16>().is_ok());
        match words
            .last_mut()
            .filter(|last| is_number && *last == "--speakers")
        {
            Some(flag) => flag.extend([OsString::from("="), word]),
            None => words.push(word),
        }
    }
    words
}

/// Must run before any thread starts.
pub fn parse() -> Cli {
    let command = command();
    let settings: Vec<(clap::Id, OsString)> = command
        .get_arguments()
        .filter_map(|arg| Some((arg.get_id().clone(), arg.get_env()?.to_owned())))
        .collect();
    for (_, variable) in &settings {
        // An `.env` file saved on Windows ends each value with a carriage return.
        // SAFETY: there is no other thread yet.
        match std::env::var(variable).as_deref().map(str::trim) {
            Ok("") => unsafe { std::env::remove_var(variable) },
            Ok(value) => unsafe { std::env::set_var(variable, value) },
            Err(_) => {}
        }
    }
    // Built again, since clap reads the variables while it builds.
    let matches = self::command()
        .try_get_matches_from(arguments())
        .unwrap_or_else(|cause| {
            let flag = cause
                .get(clap::error::ContextKind::InvalidArg)
                .map(ToString::to_string)
                .unwrap_or_default();
            let named = command.get_arguments().find(|arg| {
                arg.get_long()
                    .is_some_and(|long| flag == format!("--{long}"))
            });
            if let Some(variable) = named.and_then(clap::Arg::get_env) {
                eprintln!("error: bad value for {}", variable.display());
            }
            cause.exit()
        });
    let mut cli = Cli::from_arg_matches(&matches).unwrap_or_else(|cause| cause.exit());
    for (id, variable) in settings
        .into_iter()
        .filter(|(id, _)| matches.value_source(id.as_str()) == Some(ValueSource::CommandLine))
    {
        let values: Vec<_> = matches.get_raw(id.as_str()).into_iter().flatten().collect();
        cli.flags_as_variables
            .push((variable, values.join(",".as_ref())));
    }
    cli
}
