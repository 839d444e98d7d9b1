//! SIMD helpers shared by the representations.

#[cfg(target_arch = "x86_64")]
use std::arch::x86_64::*;

use fearless_simd::prelude::*;
use fearless_simd::{mask32x8, mask32x16, mask64x8, u32x8, u32x16, u64x8};

/// Extra elements after the end of a buffer, so that its last vector can be loaded and stored at full width.
pub const PADDING: usize = 16;

/// Returns the first `len + PADDING` elements of `buffer`, growing it if needed. Existing contents are not
/// cleared.
#[inline(always)]
pub fn padded_slice<T: Copy + Default>(buffer: &mut Vec<T>, len: usize) -> &mut [T] {
    if buffer.len() < len + PADDING {
        grow_buffer(buffer, len + PADDING);
    }
    &mut buffer[..len + PADDING]
}

#[cold]
fn grow_buffer<T: Copy + Default>(buffer: &mut Vec<T>, len: usize) {
    buffer.resize(len + len / 8, T::default());
}

#[inline(always)]
pub fn load_u32x16<S: Simd>(simd: S, values: &[u32], offset: usize) -> u32x16<S> {
    u32x16::from_slice(simd, &values[offset..offset + 16])
}

#[inline(always)]
pub fn load_u64x8<S: Simd>(simd: S, words: &[u64], offset: usize) -> u64x8<S> {
    u64x8::from_slice(simd, &words[offset..offset + 8])
}

/// Starts to load the cache line of `values[index]`. The index may be out of bounds.
#[inline(always)]
pub fn prefetch<S: Simd, T>(simd: S, values: &[T], index: usize) {
    #[cfg(target_arch = "x86_64")]
    if let Some(avx2) = simd.level().as_avx2() {
        fearless_simd::kernel!(
            #[inline(always)]
            fn prefetch_address(avx2: Avx2, address: *const i8) {
                _mm_prefetch::<_MM_HINT_T0>(address)
            }
        );
        return prefetch_address(avx2, values.as_ptr().wrapping_add(index).cast());
    }
    let _ = (simd, values, index);
}

/// Whether the instruction set has AVX-512 mask registers, and therefore a compress instruction.
#[inline(always)]
fn has_mask_registers<S: Simd>(simd: S) -> bool {
    #[cfg(target_arch = "x86_64")]
    return simd.level().as_avx512().is_some();
    #[cfg(not(target_arch = "x86_64"))]
    return false;
}

/// For each byte, the positions of its set bits.
static SET_BIT_POSITIONS: [[u8; 8]; 256] = {
    let (mut table, mut index) = ([[0; 8]; 256], 0usize);
    while index < 256 * 8 {
        let (byte, bit) = (index / 8, index % 8);
        if byte >> bit & 1 == 1 {
            table[byte][(byte % (1 << bit)).count_ones() as usize] = bit as u8;
        }
        index += 1;
    }
    table
};

#[cfg(target_arch = "x86_64")]
fearless_simd::kernel!(
    #[inline(always)]
    fn permute_lanes(avx2: Avx2, values: __m256i, permutation: [u8; 8]) -> __m256i {
        _mm256_permutevar8x32_epi32(
            values,
            _mm256_cvtepu8_epi32(_mm_cvtsi64_si128(i64::from_le_bytes(permutation))),
        )
    }
);

/// Writes the `values` selected by `keep_mask` to the start of `output`. The remainder of `output[..8]` is
/// unspecified.
#[inline(always)]
pub fn compress_store8<S: Simd>(simd: S, values: [u32; 8], keep_mask: u8, output: &mut [u32]) {
    let (output, permutation) = (&mut output[..8], SET_BIT_POSITIONS[usize::from(keep_mask)]);
    if has_mask_registers(simd) {
        return u32x8::from_slice(simd, &values)
            .compress(mask32x8::from_bitmask(simd, keep_mask.into()))
            .store_slice(output);
    }
    #[cfg(target_arch = "x86_64")]
    if let Some(avx2) = simd.level().as_avx2() {
        return u32x8::simd_from(
            avx2,
            permute_lanes(avx2, u32x8::from_slice(avx2, &values).into(), permutation),
        )
        .store_slice(output);
    }
    output.iter_mut().zip(permutation).for_each(|(target, lane)| *target = values[usize::from(lane % 8)]);
}

/// As [`compress_store8`], for 16 `u32` lanes.
#[inline(always)]
pub fn compress_store16<S: Simd>(values: u32x16<S>, keep_mask: u64, output: &mut [u32]) {
    let (simd, output) = (values.token(), &mut output[..16]);
    if has_mask_registers(simd) {
        return values.compress(mask32x16::from_bitmask(simd, keep_mask)).store_slice(output);
    }
    let (low, high) = values.split();
    compress_store8(simd, low.into(), keep_mask as u8, output);
    compress_store8(
        simd,
        high.into(),
        (keep_mask >> 8) as u8,
        &mut output[(keep_mask as u8).count_ones() as usize..],
    );
}

/// As [`compress_store8`], for 8 `u64` lanes.
#[inline(always)]
pub fn compress_store_words<S: Simd>(words: u64x8<S>, keep_mask: u8, output: &mut [u64]) {
    let (simd, output) = (words.token(), &mut output[..8]);
    if has_mask_registers(simd) {
        return words.compress(mask64x8::from_bitmask(simd, keep_mask.into())).store_slice(output);
    }
    #[cfg(target_arch = "x86_64")]
    if let Some(avx2) = simd.level().as_avx2() {
        use fearless_simd::u64x4;
        // A `u64` lane is two `u32` lanes, so each mask bit is duplicated.
        const DOUBLED_BITS: [u8; 16] = [0, 3, 12, 15, 48, 51, 60, 63, 192, 195, 204, 207, 240, 243, 252, 255];
        let (low, high) = words.split();
        for (half, keep_mask, offset) in
            [(low, keep_mask % 16, 0), (high, keep_mask / 16, (keep_mask % 16).count_ones() as usize)]
        {
            let permutation = SET_BIT_POSITIONS[usize::from(DOUBLED_BITS[usize::from(keep_mask)])];
            let permuted_words =
                permute_lanes(avx2, u64x4::from_slice(avx2, half.as_slice()).into(), permutation);
            u64x4::simd_from(avx2, permuted_words).store_slice(&mut output[offset..offset + 4]);
        }
        return;
    }
    output
        .iter_mut()
        .zip(SET_BIT_POSITIONS[usize::from(keep_mask)])
        .for_each(|(target, lane)| *target = words[usize::from(lane % 8)]);
}

/// Adds `weight` to the lanes of `sums` selected by the low 16 bits of `bits`.
#[inline(always)]
pub fn add_masked<S: Simd>(sums: u32x16<S>, bits: u64, weight: u32) -> u32x16<S> {
    static LANE_MASKS: [[u32; 8]; 256] = {
        let (mut table, mut index) = ([[0; 8]; 256], 0);
        while index < 256 * 8 {
            table[index / 8][index % 8] = ((index / 8) >> (index % 8) & 1) as u32 * u32::MAX;
            index += 1;
        }
        table
    };
    let simd = sums.token();
    if has_mask_registers(simd) {
        return mask32x16::from_bitmask(simd, bits).select(sums + weight, sums);
    }
    let (low, high) = (&LANE_MASKS[bits as u8 as usize], &LANE_MASKS[(bits >> 8) as u8 as usize]);
    sums + (u32x8::from_slice(simd, low).combine(u32x8::from_slice(simd, high)) & weight)
}

/// Returns a word with its lowest `min(count, 64)` bits set.
#[inline(always)]
pub fn low_bit_mask(count: usize) -> u64 {
    if count >= 64 { u64::MAX } else { (1 << count) - 1 }
}

/// Parallel bit extract (x86 PEXT) with one mask, applied to eight words at once on any processor.
///
/// The mask is precomputed into six masked shifts, by 1, 2, 4 … 32 bits, each of which takes three vector
/// operations.
pub struct VectorPext {
    mask: u64,
    shift_masks: [u64; 6],
}

impl VectorPext {
    #[inline(always)]
    pub fn new(mask: u64) -> Self {
        // Each bit shifts right by the number of zero mask bits below it; each `step` handles one binary
        // digit of that number.
        let (mut current_mask, mut zero_bits) = (mask, !mask << 1);
        let mut shift_masks = [0; 6];
        for (step, shift_mask) in shift_masks.iter_mut().enumerate() {
            let odd_parity = (0..6).fold(zero_bits, |parity, exponent| parity ^ (parity << (1 << exponent)));
            *shift_mask = odd_parity & current_mask;
            current_mask = (current_mask ^ *shift_mask) | (*shift_mask >> (1 << step));
            zero_bits &= !odd_parity;
        }
        Self { mask, shift_masks }
    }

    #[inline(always)]
    pub fn extract_bits<S: Simd>(&self, words: u64x8<S>) -> u64x8<S> {
        let mut words = words & self.mask;
        for (step, &shift_mask) in self.shift_masks.iter().enumerate() {
            words = (words & !shift_mask) | ((words & shift_mask) >> (1u32 << step));
        }
        words
    }
}

/// Returns the scalar PEXT instruction if the processor has a fast implementation. See [`VectorPext`] for the
/// fallback.
#[inline(always)]
pub fn get_hardware_pext<S: Simd>(simd: S) -> Option<impl Fn(u64, u64) -> u64> {
    #[cfg(target_arch = "x86_64")]
    {
        fearless_simd::kernel!(
            #[inline(always)]
            fn pext(avx2: Avx2, word: u64, mask: u64) -> u64 {
                _pext_u64(word, mask)
            }
        );
        // AMD processors (detected by SSE4a) implement PEXT in microcode before Zen 3 (detected by VAES).
        let is_fast = !is_x86_feature_detected!("sse4a") || is_x86_feature_detected!("vaes");
        let avx2 = simd.level().as_avx2().filter(|_| is_fast)?;
        Some(
            #[inline(always)]
            move |word, mask| pext(avx2, word, mask),
        )
    }
    #[cfg(not(target_arch = "x86_64"))]
    {
        let _ = simd;
        None::<fn(u64, u64) -> u64>
    }
}

/// Transposes a 64 × 64 bit matrix in place by swapping off-diagonal blocks of decreasing size.
#[inline(always)]
pub fn transpose_bit_matrix(matrix: &mut [u64; 64]) {
    swap_off_diagonal_blocks::<32>(matrix);
    swap_off_diagonal_blocks::<16>(matrix);
    swap_off_diagonal_blocks::<8>(matrix);
    swap_off_diagonal_blocks::<4>(matrix);
    swap_off_diagonal_blocks::<2>(matrix);
    swap_off_diagonal_blocks::<1>(matrix);
}

#[inline(always)]
fn swap_off_diagonal_blocks<const SIZE: usize>(matrix: &mut [u64; 64]) {
    let low_halves = u64::MAX / ((1 << SIZE) + 1);
    for block in matrix.chunks_exact_mut(2 * SIZE) {
        let (upper, lower) = block.split_at_mut(SIZE);
        for (upper, lower) in upper.iter_mut().zip(lower) {
            let difference = ((*upper >> SIZE) ^ *lower) & low_halves;
            *upper ^= difference << SIZE;
            *lower ^= difference;
        }
    }
}
