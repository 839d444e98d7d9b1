//! Screens all pairs of a catalogue against their expected counts, without materializing them as rules.

mod dense_pairs;
mod row;
mod substitutes;

pub(crate) use self::row::CooccurrenceRow;
