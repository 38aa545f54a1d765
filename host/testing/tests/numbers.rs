//! Values and comparisons.

use std::num::FpCategory;

use half::{bf16, f16};
use proptest::strategy::{Strategy, ValueTree};
use proptest::test_runner::TestRunner;
use warpsmith_testing::{Element, Float, Near, Number, expect, expect_near, values};

fn sample<T: Number>() -> Vec<T> {
    let mut runner = TestRunner::deterministic();
    let mut next = || values().new_tree(&mut runner).unwrap().current();
    (0..2000).map(|_| next()).collect()
}

macro_rules! floats {
    ($($ty:ident),*) => {$(
        let all = sample::<$ty>();
        let categories =
            [FpCategory::Zero, FpCategory::Subnormal, FpCategory::Normal, FpCategory::Infinite];
        for (category, is_negative) in categories.iter().flat_map(|&c| [(c, false), (c, true)]) {
            let is_it = |x: &$ty| x.classify() == category && x.is_sign_negative() == is_negative;
            assert!(all.iter().any(is_it), "{} has no {category:?}", stringify!($ty));
        }
        assert!(all.iter().any(|x| x.is_nan()) && all.contains(&$ty::MAX) && all.contains(&$ty::MIN));
        assert_eq!(<$ty as Float>::EPSILON, f64::from($ty::EPSILON));
        assert_eq!(<$ty as Float>::MIN_POSITIVE, f64::from($ty::MIN_POSITIVE));
        for wanted in [1.0, -1.0, f64::from($ty::EPSILON) / 2.0] {
            assert!(<$ty as Number>::AWKWARD.iter().any(|&x| f64::from(x) == wanted));
        }

        let (poison, quiet) = ($ty::poison(), 1 << ($ty::MANTISSA_DIGITS - 2));
        assert!(poison.is_nan() && poison.to_bits() & quiet == 0);
        expect(&[-$ty::NAN], [$ty::NAN]).unwrap();
        for result in [expect(&[poison], [$ty::NAN]), expect_near(&[poison], [Near::exactly(f64::NAN)])] {
            assert!(result.unwrap_err().to_string().contains("[0] was never written"));
        }
    )*};
}

#[test]
fn each_float_has_every_kind_of_value_and_a_poison_that_no_nan_excuses() {
    floats!(f16, bf16, f32, f64);
}

#[test]
fn integers_reach_their_extremes() {
    macro_rules! integers {
        ($($ty:ty),*) => {$(
            let all = sample::<$ty>();
            assert!([0, 1, <$ty>::MIN, <$ty>::MAX].iter().all(|x| all.contains(x)));
        )*};
    }
    integers!(
        u8, u16, u32, u64, u128, usize, i8, i16, i32, i64, i128, isize
    );
}

#[test]
fn a_failure_shows_the_first_wrong_elements_and_counts_the_rest() {
    let report = expect(&[0; 30], (0..30).map(|i| i % 2))
        .unwrap_err()
        .to_string();
    let lines: Vec<_> = report.lines().collect();
    assert!(lines[0].starts_with("wrong elements: 15 of 30"), "{report}");
    assert_eq!(lines[1], "  [1] is 0, and should be 1");
    assert_eq!(lines[8..], ["  [15] is 0, and should be 1", "  and 7 more"]);
}

#[test]
fn a_reference_of_another_length_is_refused() {
    assert!(expect(&[1, 2], [1]).is_err());
    assert!(expect(&[1, 2], [1, 2, 3]).is_err());
    assert!(expect(&[1, 1], std::iter::repeat(1)).is_err());
}

#[test]
fn arrays_are_compared_by_element() {
    expect(&[[f32::NAN, 1.0]], [[-f32::NAN, 1.0]]).unwrap();
    assert!(expect(&[[f32::NAN, 0.0]], [[f32::NAN, -0.0]]).is_err());
}

#[test]
#[cfg(feature = "num-complex")]
fn complex_numbers_are_drawn_and_compared_by_part() {
    use num_complex::Complex;

    let all = sample::<Complex<f32>>();
    assert!(all.iter().any(|z| z.re.is_nan() && z.im.is_finite()));
    assert!(all.iter().any(|z| z.re.is_finite() && z.im.is_infinite()));

    let z = Complex::new;
    expect(&[z(f32::NAN, 1.0)], [z(-f32::NAN, 1.0)]).unwrap();
    expect(&[z(1.0, 0.0)], [z(1.0, -0.0)]).unwrap_err();
    let report = expect(&[Complex::poison()], [z(f32::NAN, f32::NAN)]).unwrap_err();
    assert!(report.to_string().contains("was never written"), "{report}");

    // The moduli add up to 10.
    let terms = [Complex::new(3.0, 4.0), Complex::new(-3.0, 4.0)];
    let near = Near::complex_sum(terms, 0.05);
    expect_near(&[z(-0.5, 8.5)], [near]).unwrap();
    for wrong in [z(0.501, 8.0), z(0.0, 7.499)] {
        expect_near(&[wrong], [near]).unwrap_err();
    }
}

#[test]
fn each_bound_admits_its_edge_and_no_more() {
    let above = |x: f32, steps| f32::from_bits(x.to_bits() + steps);
    let (max, inf) = (f64::from(f32::MAX), f32::INFINITY);
    let cases = [
        (Near::ulps(1.0, 2.0), above(1.0, 2), above(1.0, 3)),
        (Near::ulps(-96.0, 1.0), above(-96.0, 1), above(-96.0, 2)),
        (Near::ulps(0.0, 3.0), above(0.0, 3), above(0.0, 4)),
        (Near::ulps(0.1, 0.5), 0.1, 0.1_f32.next_down()),
        (Near::ulps(max * 2.0, 1.0), inf, f32::MAX),
        (Near::ulps(max, 0.5), f32::MAX, inf),
        (Near::ulps(1.0, 1e30), 2.0, f32::NAN),
        (Near::relative(-200.0, 0.01), -202.0, -202.001),
        (Near::within(1.0, 0.5), 0.5, 0.499),
        (Near::exactly(0.0), -0.0, above(0.0, 1)),
        (Near::sum([8.0, -8.0], 0.125), 2.0, 2.001),
        (Near::relative(f64::INFINITY, 1.0), inf, -inf),
        (Near::within(f64::NAN, 1.0), f32::NAN, 0.0),
    ];
    for (near, right, wrong) in cases {
        expect_near(&[right], [near]).unwrap();
        assert!(
            expect_near(&[wrong], [near]).is_err(),
            "{near:?} admits {wrong}"
        );
    }
    // An ULP is that of the result's type.
    let next = [bf16::from_f32(1.0 + 1.0 / 128.0)];
    expect_near(&next, [Near::ulps(1.0, 1.0)]).unwrap();
    let report = expect_near(&next, [Near::ulps(1.0, 0.5)])
        .unwrap_err()
        .to_string();
    assert!(
        report.contains("within 0.5 ULP of 1.0 (1.00 ULP away)"),
        "{report}"
    );
}
