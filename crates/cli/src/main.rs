//! The `basketry` command.

mod app;
mod arguments;
mod examples;
mod manual;
#[cfg(test)]
mod reference;
mod signals;
mod terminal;

use std::io::{Write, stdout};
use std::path::PathBuf;
use std::process::ExitCode;

use basketry::options::Command;
use basketry::{Error, ErrorKind, InstructionSet, Job, Result};
use basketry_analysis::frontend::{DataSource, Inputs, Request, remove_temp_files};
use clap::ArgMatches;

use crate::terminal::Terminal;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const INTERRUPTED_EXIT_CODE: u8 = 130;

fn main() -> ExitCode {
    let args = Vec::from_iter(wild::args_os());
    let result = match arguments::build_cli(Some(&args)).get_matches_from(&args).subcommand() {
        Some(("completions", matches)) => print_completions(matches),
        Some(("ui", matches)) => app::run_app(matches),
        Some(("man", _)) | None => {
            manual::write_man_page(arguments::build_cli(None), &mut stdout()).map_err(Error::from)
        }
        Some((name, matches)) => name.parse().and_then(|command| run_command(command, matches)),
    };
    result.map_or_else(|error| handle_error(&error), |()| ExitCode::SUCCESS)
}

fn print_completions(matches: &ArgMatches) -> Result<()> {
    let mut script = Vec::new();
    if let Some(&shell) = matches.get_one::<clap_complete::Shell>("shell") {
        clap_complete::generate(shell, &mut arguments::build_cli(None), "basketry", &mut script);
    }
    Ok(stdout().write_all(&script)?)
}

fn run_command(command: Command, matches: &ArgMatches) -> Result<()> {
    let (files, mut arguments) = arguments::extract_arguments(command, matches);
    signals::install_signal_handler(|| {
        remove_temp_files();
        terminal::clear_progress_bar();
        std::process::exit(INTERRUPTED_EXIT_CODE.into());
    });
    #[cfg(unix)]
    signals::install_oom_handler();
    // Retrying after a disambiguation prompt rereads the input, which is impossible for a pipe.
    let can_reread_input = files.iter().all(|file| file.is_file() || file.is_dir());
    loop {
        let Err(error) = execute_request(Request::new(command, &arguments, &Default::default())?, &files)
        else {
            return Ok(());
        };
        match can_reread_input.then(|| terminal::prompt_for_disambiguation(&error)).flatten() {
            Some(disambiguation) => arguments.extend(disambiguation.arguments.clone()),
            None => return Err(error),
        }
    }
}

fn execute_request(request: Request, files: &[PathBuf]) -> Result<()> {
    let terminal = Terminal::new(request.options.run.quiet);
    let job = Job::new(request.options.run.threads, InstructionSet::from_env()?)?;
    terminal.show_progress(&job);
    let result = job.run(|| {
        request.options.check_outputs(files)?;
        let data = (!files.is_empty()).then_some(DataSource::Files(files));
        let response = request.execute(Inputs { data, ..Inputs::default() })?;
        request.options.write_outputs(&response)?;
        terminal.print_response(&response, &request.options.run.output)
    });
    terminal::clear_progress_bar();
    result
}

fn handle_error(error: &Error) -> ExitCode {
    let exit_code = match error.kind() {
        // The consumer closed the pipe (as `head` does), which is not an error.
        ErrorKind::Io(std::io::ErrorKind::BrokenPipe) => return ExitCode::SUCCESS,
        ErrorKind::Usage => 2,
        ErrorKind::Interrupted => INTERRUPTED_EXIT_CODE,
        _ => 1,
    };
    terminal::print_error(error);
    exit_code.into()
}
