//! Correctly rounded operations that are one PTX instruction each.

macro_rules! instructions {
    ($float:ident: $($name:ident($($arg:ident),*) = $function:ident;)*) => {$(
        #[inline(always)]
        pub fn $name($($arg: $float),*) -> $float {
            cfg_select! {
                target_os = "cuda" => core::$float::math::$function($($arg),*),
                _ => libm::$name($($arg),*),
            }
        }
    )*};
}

instructions! {
    f32:
    fmaf(a, b, c) = mul_add;
    sqrtf(x) = sqrt;
    floorf(x) = floor;
    ceilf(x) = ceil;
    truncf(x) = trunc;
    roundevenf(x) = round_ties_even;
}

instructions! {
    f64:
    fma(a, b, c) = mul_add;
    sqrt(x) = sqrt;
    floor(x) = floor;
    ceil(x) = ceil;
    trunc(x) = trunc;
    roundeven(x) = round_ties_even;
}
