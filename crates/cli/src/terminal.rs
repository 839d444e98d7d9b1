//! Terminal output: results on standard output, and the summary and progress on standard error.

use std::io::{IsTerminal, Write, stderr, stdin, stdout};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use basketry::internal::format_thousands;
use basketry::{Disambiguation, Error, Job, Progress, Result};
use basketry_analysis::frontend::{
    AnyResult, OptionSyntax, Preview, Response, escape_control_chars, render_disambiguation, render_error,
};
use basketry_analysis::{Format, Outcome};
use comfy_table::{CellAlignment, ColumnConstraint, ContentArrangement, Row, Table, Width, presets};
use indicatif::{HumanDuration, ProgressBar, ProgressDrawTarget, ProgressStyle};

const MAX_PREVIEW_ROWS: usize = 20;
/// The minimum width, in characters, to which a text column is wrapped.
const MIN_TEXT_COLUMN_WIDTH: u16 = 16;
/// The delay before the progress bar appears.
const PROGRESS_DELAY: Duration = Duration::from_millis(400);

/// The time that a phase must run before its ETA is shown.
const ETA_DELAY: Duration = Duration::from_secs(1);

/// The active progress bar. It is global so that the signal handler can clear it.
static PROGRESS_BAR: Mutex<Option<ProgressBar>> = Mutex::new(None);

pub fn clear_progress_bar() {
    PROGRESS_BAR.lock().unwrap_or_else(PoisonError::into_inner).take().inspect(|bar| bar.finish_and_clear());
}

/// Formats the percentage complete with about two significant digits, and the ETA at the mean rate since
/// `initial`. A phase with no total has neither.
fn format_eta(initial: Progress, current: Progress, elapsed: Duration) -> String {
    if current.total_steps == 0 {
        return String::new();
    }
    // Steps are counted in batches, and a nested phase may add its own, so they can exceed the total.
    let percent = (100. * current.completed_steps as f64 / current.total_steps as f64).min(100.);
    let decimal_places =
        if percent > 0. { (1. - percent.log10().floor()).clamp(0., 12.) } else { 0. } as usize;
    let remaining_seconds = elapsed.as_secs_f64()
        * current.total_steps.saturating_sub(current.completed_steps) as f64
        / (current.completed_steps - initial.completed_steps) as f64;
    match Duration::try_from_secs_f64(remaining_seconds) {
        Ok(remaining) if elapsed >= ETA_DELAY => {
            format!("{percent:.decimal_places$}%, roughly {} to go", HumanDuration(remaining))
        }
        _ => format!("{percent:.decimal_places$}%"),
    }
}

pub struct Terminal {
    is_quiet: bool,
}

impl Terminal {
    pub fn new(is_quiet: bool) -> Self {
        Self { is_quiet }
    }

    pub fn show_progress(&self, job: &Job) {
        if self.is_quiet || !stderr().is_terminal() {
            return;
        }
        let (bar, job) = (ProgressBar::hidden(), job.clone());
        *PROGRESS_BAR.lock().unwrap_or_else(PoisonError::into_inner) = Some(bar.clone());
        std::thread::spawn(move || {
            std::thread::sleep(PROGRESS_DELAY);
            bar.set_draw_target(ProgressDrawTarget::stderr());
            let mut phase_start = (Instant::now(), job.progress());
            while !bar.is_finished() {
                let progress = job.progress();
                if (progress.phase, progress.total_steps) != (phase_start.1.phase, phase_start.1.total_steps)
                    || progress.completed_steps < phase_start.1.completed_steps
                {
                    phase_start = (Instant::now(), progress);
                }
                let template = match (progress.total_steps, progress.completed_steps) {
                    (0, 0) => "{spinner} {msg} {elapsed}",
                    (0, _) => "{spinner} {msg} {human_pos} rows {elapsed}",
                    _ => "{spinner} {msg} {bar:30} {prefix} {elapsed}",
                };
                // Every setter draws, so the prefix must be current before the style that shows it is set.
                bar.set_prefix(format_eta(phase_start.1, progress, phase_start.0.elapsed()));
                bar.set_style(
                    ProgressStyle::with_template(template)
                        .unwrap_or_else(|_| ProgressStyle::default_spinner()),
                );
                bar.update(|state| {
                    state.set_len(progress.total_steps);
                    state.set_pos(progress.completed_steps);
                });
                bar.set_message(progress.phase);
                std::thread::sleep(Duration::from_millis(100));
            }
        });
    }

    fn print_summary(&self, lines: &[String]) {
        clear_progress_bar();
        for line in lines.iter().filter(|_| !self.is_quiet) {
            // A failed write to stderr must not fail the command.
            let _ = writeln!(stderr(), "{}", escape_control_chars(line));
        }
    }

    fn print_lines(&self, lines: &[String]) -> Result<()> {
        clear_progress_bar();
        lines.iter().try_for_each(|line| Ok(writeln!(stdout(), "{}", escape_control_chars(line))?))
    }

    /// Prints the summary and the result. If `output_paths` is not empty, the result is not piped to stdout.
    pub fn print_response(&self, response: &Response, output_paths: &[std::path::PathBuf]) -> Result<()> {
        let mut summary = response.metadata().render_summary(OptionSyntax::Flags);
        let outcome = match response {
            Response::Table(outcome) => outcome,
            Response::Inspection(_) => return self.print_lines(&summary),
            Response::Count(count, _) => {
                self.print_summary(&summary);
                return self.print_lines(&[count.to_string()]);
            }
        };
        summary.extend(output_paths.iter().map(|path| format!("Wrote {}", path.display())));
        if stdout().is_terminal() {
            self.print_summary(&summary);
            return if self.is_quiet && !output_paths.is_empty() {
                Ok(())
            } else {
                print_preview(outcome, output_paths.is_empty())
            };
        }
        if output_paths.is_empty() {
            outcome.write_to(Format::Csv, &mut stdout())?;
            stdout().flush()?;
        }
        self.print_summary(&summary);
        Ok(())
    }
}

fn print_preview(outcome: &Outcome<AnyResult>, should_show_hint: bool) -> Result<()> {
    let Preview { rows, is_numeric, omitted_row_count } = outcome.to_preview(MAX_PREVIEW_ROWS);
    let mut table = Table::new();
    table
        .load_style(presets::NOTHING)
        .set_content_arrangement(ContentArrangement::Dynamic)
        .set_truncation_indicator("…");
    table.set_header(&rows[0]);
    for cells in &rows[1..] {
        let mut row = Row::from(cells);
        row.max_height(3);
        table.add_row(row);
    }
    let widths = table.column_max_content_widths();
    for ((column, is_numeric), width) in table.column_iter_mut().zip(is_numeric).zip(widths) {
        column.set_padding((0, 2)).set_cell_alignment(if is_numeric {
            CellAlignment::Right
        } else {
            CellAlignment::Left
        });
        column.set_constraint(if is_numeric || width <= MIN_TEXT_COLUMN_WIDTH {
            ColumnConstraint::ContentWidth
        } else {
            ColumnConstraint::LowerBoundary(Width::Fixed(MIN_TEXT_COLUMN_WIDTH))
        });
    }
    writeln!(stdout(), "\n{}", table.trim_fmt())?;
    if omitted_row_count > 0 {
        let hint =
            if should_show_hint { " For all rows and columns, add -o FILE or use a pipe." } else { "" };
        writeln!(stdout(), "… and {} more.{hint}", format_thousands(omitted_row_count as u128))?;
    }
    Ok(())
}

pub fn print_error(error: &Error) {
    let lines = Vec::from_iter(
        render_error(error, OptionSyntax::Flags).iter().map(|line| escape_control_chars(line)),
    );
    let _ = writeln!(stderr(), "basketry: {}", lines.join("\n  "));
}

/// Prompts for one of the error's disambiguations by number, if stdin and stderr are terminals.
pub fn prompt_for_disambiguation(error: &Error) -> Option<&Disambiguation> {
    let disambiguations = Some(error.disambiguations()).filter(|disambiguations| {
        !disambiguations.is_empty() && stdin().is_terminal() && stderr().is_terminal()
    })?;
    for (number, line) in render_error(error, OptionSyntax::Flags).iter().enumerate() {
        let prefix = if number == 0 { "basketry:".to_owned() } else { format!("  {number})") };
        writeln!(stderr(), "{prefix} {}", escape_control_chars(line)).ok()?;
    }
    loop {
        write!(stderr(), "Number, or Enter to stop: ").ok()?;
        let input = stdin().lines().next()?.ok().filter(|input| !input.trim().is_empty())?;
        if let Some(disambiguation) =
            input.trim().parse::<usize>().ok().and_then(|number| disambiguations.get(number.checked_sub(1)?))
        {
            writeln!(
                stderr(),
                "Going on with: {}",
                escape_control_chars(&render_disambiguation(disambiguation, OptionSyntax::Flags))
            )
            .ok()?;
            return Some(disambiguation);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn percentage_is_at_most_100_and_requires_a_total() {
        let format_percentage = |(completed_steps, total_steps)| {
            let initial = Progress { phase: "reading", total_steps, completed_steps: 0 };
            format_eta(initial, Progress { completed_steps, ..initial }, Duration::ZERO)
        };
        let progress_values = [(92_331, 0), (0, 0), (0, 8), (2, 8), (8, 8), (2048, 8)];
        assert_eq!(progress_values.map(format_percentage), ["", "", "0%", "25%", "100%", "100%"]);
    }
}
