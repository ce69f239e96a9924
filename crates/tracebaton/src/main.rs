//! The `tracebaton` command line.

mod client;
mod commands;
mod demo;
mod files;
mod render;
mod terminal;

use std::process::ExitCode;
use std::time::Duration;

use clap::Parser;

use commands::{Command, Exit};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const GETTING_STARTED: &str = "\
Start with `tracebaton demo`, or with `tracebaton check FILE` on a trace that you have.
Exit status: 0 fine, 1 findings or a failed verification, 2 bad input or usage.";

/// Finds the handoff that broke a multi-agent workflow
#[derive(Parser)]
#[command(name = "tracebaton", version, after_help = GETTING_STARTED, max_term_width = 100)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

/// Each thread that has served requests keeps about 8 MiB of the allocator's pages. Spare threads
/// take work in turn, so with a longer wait all those of one busy moment would stay for good.
const SPARE_THREADS_WAIT: Duration = Duration::from_millis(20);

fn main() -> ExitCode {
    let command = Arguments::parse().command;
    let mut runtime = tokio::runtime::Builder::new_multi_thread();
    let runtime = runtime.enable_all().thread_keep_alive(SPARE_THREADS_WAIT).build();
    let outcome = runtime.expect("threads can be started").block_on(command.run());
    let exit = outcome.unwrap_or_else(|error| {
        terminal::error(format_args!("{error:#}"));
        Exit::BadInput
    });
    ExitCode::from(exit as u8)
}
