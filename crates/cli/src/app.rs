//! The `ui` subcommand, which serves the app until it is interrupted.

use std::io::{Write, stderr, stdout};

use basketry::Result;
use basketry::options::Command;
use basketry_analysis::frontend::Request;
use basketry_server::{App, AppOptions, InitialData};
use clap::ArgMatches;

use crate::{arguments, signals};

pub fn run_app(matches: &ArgMatches) -> Result<()> {
    let (files, arguments) = arguments::extract_arguments(Command::Rules, matches);
    let options = Request::new(Command::Rules, &arguments, &Default::default())?.options;
    let (stop_sender, stop_receiver) = std::sync::mpsc::channel();
    signals::install_signal_handler(move || _ = stop_sender.send(()));
    let app_options = AppOptions {
        host: matches.get_one("host").cloned(),
        port: matches.get_one("port").copied(),
        thread_count: options.run.threads,
    };
    let app = App::start(InitialData::Files(files, options.read_options.into()), &app_options)?;
    writeln!(stdout(), "{}", app.url())?;
    stdout().flush()?;
    let is_opened = !matches.get_flag("no-open") && app.open_browser().is_ok();
    if !options.run.quiet {
        let action = if is_opened { "If no browser opens, open" } else { "Open" };
        _ = writeln!(stderr(), "{action} this address in a browser. Press Ctrl-C to stop.");
    }
    _ = stop_receiver.recv();
    Ok(())
}
