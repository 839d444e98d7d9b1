//! Cleanup handlers for SIGINT, SIGTERM, SIGHUP and allocation failure.

/// Runs `on_signal` on SIGINT, SIGTERM or SIGHUP. An already ignored SIGHUP, as under `nohup`, stays ignored.
pub fn install_signal_handler(on_signal: impl FnMut() + Send + 'static) {
    #[cfg(unix)]
    let is_sighup_ignored = ignore_sighup();
    // Ignore the error: without a handler, the signal's default action still terminates the process.
    let _ = ctrlc::set_handler(on_signal);
    #[cfg(unix)]
    if is_sighup_ignored {
        ignore_sighup();
    }
}

/// Sets SIGHUP to `SIG_IGN`, and returns whether it was already ignored.
#[cfg(unix)]
#[expect(unsafe_code)]
fn ignore_sighup() -> bool {
    // SAFETY: `SIG_IGN` installs no handler code, and the returned handler is only compared.
    unsafe { libc::signal(libc::SIGHUP, libc::SIG_IGN) == libc::SIG_IGN }
}

/// Rust aborts when an infallible allocation fails. This SIGABRT handler converts that to an error message
/// and exit status 1.
#[cfg(unix)]
#[expect(unsafe_code)]
pub fn install_oom_handler() {
    use std::io::{Error, ErrorKind};

    extern "C" fn handle_sigabrt(_: libc::c_int) {
        if Error::last_os_error().kind() != ErrorKind::OutOfMemory {
            return;
        }
        const MESSAGE: &str =
            "basketry: not enough memory: reduce the input with --where or --level, or lower --threads\n";
        // SAFETY: `alarm`, `write` and `_exit` are async-signal-safe, and `MESSAGE` is static. The signal is
        // raised synchronously by this thread's failed allocation, so no call is interrupted. If this thread
        // holds the temporary-file lock, the alarm ends the deadlock.
        unsafe {
            libc::alarm(5);
            basketry_analysis::frontend::remove_temp_files();
            libc::write(libc::STDERR_FILENO, MESSAGE.as_ptr().cast(), MESSAGE.len());
            libc::_exit(1);
        }
    }
    // SAFETY: `handle_sigabrt` has the signature that `signal` requires.
    unsafe { libc::signal(libc::SIGABRT, handle_sigabrt as *const () as libc::sighandler_t) };
}
