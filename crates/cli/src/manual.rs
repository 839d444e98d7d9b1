//! The manual page: the top-level help, with a section for each subcommand.

use std::io::{Result, Write};

use clap::Command;
use clap_mangen::Man;

pub fn write_man_page(mut command: Command, writer: &mut dyn Write) -> Result<()> {
    command.build();
    Man::new(command.clone()).render(writer)?;
    for subcommand in command.get_subcommands().filter(|subcommand| subcommand.get_after_help().is_some()) {
        let (page, mut text) = (Man::new(subcommand.clone()), Vec::new());
        page.render_description_section(&mut text)?;
        page.render_options_section(&mut text)?;
        page.render_extra_section(&mut text)?;
        let text = String::from_utf8_lossy(&text).replace(".SH ", ".SS ");
        write!(writer, ".SH \"BASKETRY {}\"\n{text}", subcommand.get_name().to_uppercase())?;
    }
    Ok(())
}
