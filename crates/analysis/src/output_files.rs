//! Checks and writes the files that the `output` and `summary` options name.

use std::path::{Path, PathBuf};

use basketry::{Error, Result};
use basketry_io::output::files::{check_output, write_atomically};
use basketry_io::{Format, Input};

use crate::any_result::Response;
use crate::options::AllOptions;

impl AllOptions {
    /// Rejects output paths that are not writable or that are also inputs. Call it before the computation.
    pub fn check_outputs(&self, inputs: &[PathBuf]) -> Result<()> {
        let Self { run, read_options, .. } = self;
        let inputs = inputs.iter().chain(&run.rules).chain(&run.from).chain(&read_options.catalog).cloned();
        let inputs = Vec::from_iter(
            inputs.chain(read_options.join.iter().filter_map(Input::as_path).map(Path::to_owned)),
        );
        run.output.iter().try_for_each(|path| Format::from_path(path).map(drop))?;
        if let Some(path) = run.summary.as_ref().filter(|path| run.output.contains(path)) {
            return Err(Error::usage(format!("{} cannot be both ⟦output⟧ and ⟦summary⟧", path.display())));
        }
        run.output.iter().chain(&run.summary).try_for_each(|path| check_output(path, &inputs))
    }

    /// Writes the `output` and `summary` files. If any write fails, no file is replaced.
    pub fn write_outputs(&self, response: &Response) -> Result<()> {
        let (run, metadata) = (&self.run, response.metadata());
        let paths = Vec::from_iter(run.output.iter().chain(&run.summary));
        paths.iter().try_for_each(|path| check_output(path, metadata.input_paths()))?;
        write_atomically(&paths, |path, writer| match response {
            Response::Table(outcome) if Some(path) != run.summary.as_deref() => {
                outcome.write_to(Format::from_path(path)?, writer)
            }
            _ => Ok(writeln!(writer, "{:#}", response.to_json())?),
        })
    }
}
