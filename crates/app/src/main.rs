//! The `video-mcp` binary: settings, commands, and the wiring of the other crates.

mod backend;
mod cli;
mod commands;
mod connect;
mod remote;
mod settings;

use std::io::Write;

fn main() {
    let cli = cli::parse();
    backend::prepare_allocator(&cli.settings);
    rustix::process::umask(rustix::fs::Mode::from_raw_mode(cli.command.umask()));
    let outcome = tokio::runtime::Runtime::new()
        .map_err(Into::into)
        .and_then(|runtime| {
            let outcome = runtime.block_on(commands::run(cli));
            runtime.shutdown_background();
            outcome
        });
    let status = outcome.unwrap_or_else(|cause| commands::report(&cause));
    let _ = std::io::stdout().flush();
    // SAFETY: ends the process. A batch may still be running, and C++ destructors would wait for
    // it.
    unsafe { libc::_exit(status) }
}
