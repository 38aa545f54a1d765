//! The kinds of picture that users have.

use std::fs;

use anyhow::Result;
use png::{BitDepth, ColorType, Encoder, Info};
use warpsmith_camera::{Picture, Size};

fn read(file: &[u8]) -> Result<Picture> {
    let path = tempfile::NamedTempFile::new()?;
    fs::write(&path, file)?;
    Picture::read(path.path())
}

fn png(info: Info<'_>, samples: &[u8]) -> Result<Picture> {
    let mut file = Vec::new();
    let mut writer = Encoder::with_info(&mut file, info)?.write_header()?;
    writer.write_image_data(samples)?;
    writer.finish()?;
    read(&file)
}

/// Exif's data with an orientation, and then a field that points past the end.
fn exif(orientation: u8) -> Vec<u8> {
    let fields = [
        [1, 0x12, 0, 3, 0, 0, 0, 1, 0, orientation, 0, 0],
        [1, 0x31, 0, 2, 0, 0, 0, 9, 0, 0, 9, 9],
    ];
    [b"MM\0\x2a\0\0\0\x08\0\x02", fields.as_flattened(), &[0; 4]].concat()
}

#[test]
fn every_kind_of_png_gives_its_colours() -> Result<()> {
    let (greys, colours) = ([[17; 3], [255; 3]], [[1, 2, 3], [4, 5, 6]]);
    for (kind, depth, samples, expected) in [
        (ColorType::Grayscale, BitDepth::Four, &[0x1f][..], greys),
        (
            ColorType::Grayscale,
            BitDepth::Sixteen,
            &[17, 17, 255, 255],
            greys,
        ),
        (
            ColorType::GrayscaleAlpha,
            BitDepth::Eight,
            &[17, 9, 255, 9],
            greys,
        ),
        (
            ColorType::Rgba,
            BitDepth::Eight,
            &[1, 2, 3, 9, 4, 5, 6, 9],
            colours,
        ),
        (
            ColorType::Rgb,
            BitDepth::Sixteen,
            &[1, 1, 2, 2, 3, 3, 4, 4, 5, 5, 6, 6],
            colours,
        ),
        (ColorType::Indexed, BitDepth::One, &[0b1000_0000], colours),
    ] {
        let mut info = Info::with_size(2, 1);
        (info.color_type, info.bit_depth) = (kind, depth);
        info.palette = (kind == ColorType::Indexed).then(|| vec![4, 5, 6, 1, 2, 3].into());
        assert_eq!(png(info, samples)?.pixels, expected, "{kind:?}, {depth:?}");
    }
    Ok(())
}

#[test]
fn a_picture_is_turned_as_its_exif_says() -> Result<()> {
    for (orientation, width, expected) in [
        (1, 3, [1, 2, 3, 4, 5, 6]),
        (2, 3, [3, 2, 1, 6, 5, 4]),
        (3, 3, [6, 5, 4, 3, 2, 1]),
        (4, 3, [4, 5, 6, 1, 2, 3]),
        (5, 2, [1, 4, 2, 5, 3, 6]),
        (6, 2, [4, 1, 5, 2, 6, 3]),
        (7, 2, [6, 3, 5, 2, 4, 1]),
        (8, 2, [3, 6, 2, 5, 1, 4]),
        (9, 3, [1, 2, 3, 4, 5, 6]),
    ] {
        let mut info = Info::with_size(3, 2);
        info.exif_metadata = Some(exif(orientation).into());
        let picture = png(info, &[1, 2, 3, 4, 5, 6])?;
        assert_eq!(picture.size.width, width);
        assert_eq!(
            picture.pixels,
            expected.map(|grey| [grey; 3]),
            "{orientation}"
        );
    }

    let (jpeg, data) = (include_bytes!("orange.jpg"), exif(6));
    let header = [0xff, 0xe1, 0, 8 + data.len() as u8];
    let turned = [&jpeg[..2], &header, b"Exif\0\0", &data, &jpeg[2..]].concat();
    assert_eq!(read(&turned)?.size, Size::new(8, 16));
    Ok(())
}
