//! Converts panics in binary-format decoders, which a corrupt file can trigger, to errors.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Once;

use basketry::{Error, Result};

use crate::columns::{Columns, Projection, Sample, Source};

thread_local! {
    static IS_DECODING: Cell<bool> = const { Cell::new(false) };
}

/// Runs `decode` and converts a panic to an error. The panic message is suppressed on this thread only.
pub fn catch_decoder_panic<T>(decode: impl FnOnce() -> Result<T>) -> Result<T> {
    static INSTALL_HOOK: Once = Once::new();
    INSTALL_HOOK.call_once(|| {
        let previous_hook = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |panic_info| {
            if !IS_DECODING.get() {
                previous_hook(panic_info)
            }
        }));
    });
    let was_decoding = IS_DECODING.replace(true);
    let result = catch_unwind(AssertUnwindSafe(decode));
    IS_DECODING.set(was_decoding);
    result.unwrap_or_else(|_| Err(Error::data("the file is corrupt")))
}

/// Opens a source and wraps each of its operations in [`catch_decoder_panic`].
pub fn open_guarded<S: Source + 'static>(open: impl FnOnce() -> Result<S>) -> Result<Box<dyn Source>> {
    Ok(Box::new(GuardedSource(catch_decoder_panic(open)?)))
}

struct GuardedSource<S>(S);

impl<S: Source> Source for GuardedSource<S> {
    fn read_sample(&mut self) -> Result<Sample> {
        catch_decoder_panic(|| self.0.read_sample())
    }

    fn read_columns(&mut self, projection: &Projection) -> Result<Columns> {
        catch_decoder_panic(|| self.0.read_columns(projection))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn decoder_panic_returns_error_and_resets_flag() {
        let result = catch_decoder_panic::<()>(|| panic!("out of bounds"));
        assert_eq!(result.unwrap_err().to_string(), "the file is corrupt");
        assert!(!IS_DECODING.get());
    }
}
