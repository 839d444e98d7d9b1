//! Real and complex `f64x8` arithmetic, with one stratum or quadrature point per lane.
//!
//! There is no fused multiply-add and the reduction order is fixed, so results are bit-identical on every
//! processor.

use fearless_simd::f64x8;
use fearless_simd::prelude::*;

/// Count columns are padded to a multiple of this number of strata.
pub const STRATUM_BLOCK_SIZE: usize = 16;

/// One 2×2 table per stratum, as columns of basket counts: joint, antecedent, consequent and total.
pub type TableColumns<'a> = [&'a [u32]; 4];

#[inline(always)]
pub fn load_as_f64<S: Simd>(simd: S, counts: &[u32], start: usize) -> f64x8<S> {
    let counts = &counts[start..start + 8];
    // Counts are below 2³¹, and more processors have a single instruction for the signed conversion.
    f64x8::from_fn(
        simd,
        #[inline(always)]
        |lane| counts[lane].cast_signed().into(),
    )
}

#[inline(always)]
pub fn sum_lanes<S: Simd>(lanes: f64x8<S>) -> f64 {
    let values = lanes.to_array();
    ((values[0] + values[4]) + (values[2] + values[6])) + ((values[1] + values[5]) + (values[3] + values[7]))
}

#[inline(always)]
pub fn multiply_lanes<S: Simd>(lanes: f64x8<S>) -> f64 {
    let values = lanes.to_array();
    ((values[0] * values[4]) * (values[2] * values[6])) * ((values[1] * values[5]) * (values[3] * values[7]))
}

/// Eight complex numbers.
#[derive(Clone, Copy)]
pub struct ComplexVector<S: Simd> {
    pub re: f64x8<S>,
    pub im: f64x8<S>,
}

impl<S: Simd> ComplexVector<S> {
    #[inline(always)]
    pub fn one(simd: S) -> Self {
        Self { re: f64x8::splat(simd, 1.), im: f64x8::splat(simd, 0.) }
    }

    #[inline(always)]
    pub fn load(simd: S, [re, im]: &[[f64; 8]; 2]) -> Self {
        Self { re: f64x8::from_slice(simd, re), im: f64x8::from_slice(simd, im) }
    }

    #[inline(always)]
    pub fn to_arrays(self) -> [[f64; 8]; 2] {
        [self.re.to_array(), self.im.to_array()]
    }

    #[inline(always)]
    pub fn multiply(self, other: Self) -> Self {
        Self { re: self.re * other.re - self.im * other.im, im: self.re * other.im + self.im * other.re }
    }

    #[inline(always)]
    pub fn scale_by(self, factor: f64) -> Self {
        Self { re: self.re * factor, im: self.im * factor }
    }

    /// Raises each lane, which must have modulus 1, to the power `exponent`.
    #[inline(always)]
    pub fn unit_powi(self, exponent: i64) -> Self {
        let mut base = Self { im: self.im * if exponent < 0 { -1. } else { 1. }, ..self };
        let (mut product, mut remaining_bits) = (Self::one(self.re.token()), exponent.unsigned_abs());
        while remaining_bits > 0 {
            if remaining_bits & 1 == 1 {
                product = product.multiply(base);
            }
            (base, remaining_bits) = (base.multiply(base), remaining_bits >> 1);
        }
        product
    }
}
