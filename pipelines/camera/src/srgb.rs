//! sRGB's transfer curve.

/// The byte for some light from 0 to 1.
pub fn encode(light: f64) -> u8 {
    let value = match light <= 0.003_130_8 {
        true => 12.92 * light,
        false => 1.055 * light.powf(1.0 / 2.4) - 0.055,
    };
    (255.0 * value).round() as u8
}

/// The light that a byte stands for.
pub fn decode(byte: u8) -> f64 {
    let value = f64::from(byte) / 255.0;
    match value <= 0.040_45 {
        true => value / 12.92,
        false => ((value + 0.055) / 1.055).powf(2.4),
    }
}
