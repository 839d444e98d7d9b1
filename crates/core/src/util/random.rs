//! Deterministic pseudorandom numbers.

/// Advances `state` and returns the next output of Steele, Lea and Flood's SplitMix64 generator.
pub fn next_split_mix64(state: &mut u64) -> u64 {
    *state = state.wrapping_add(0x9E37_79B9_7F4A_7C15);
    let hash = (*state ^ *state >> 30).wrapping_mul(0xBF58_476D_1CE4_E5B9);
    let hash = (hash ^ hash >> 27).wrapping_mul(0x94D0_49BB_1331_11EB);
    hash ^ hash >> 31
}
