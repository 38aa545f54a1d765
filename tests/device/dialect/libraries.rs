//! `glam`, a hash from the registry, the heap and printing.

use std::env;
use std::mem::offset_of;
use std::process::Command;

use anyhow::{Result, ensure};
use sha2::{Digest, Sha256};
use warpsmith::{Arg, Device, LaunchConfig};
use warpsmith_fixtures::lower::median_of_digits;
use warpsmith_fixtures_dialect::Particle;
use warpsmith_tests::assert_mentions;

use super::{Project, covering, seeded};
use crate::panics::panic_of;
use crate::{Needs, cases};

cases! {
    glam_has_cudas_layout_and_right_answers,
    sha256_agrees_with_the_standard_and_the_host,
    vectors_and_strings_grow_on_the_heap,
    a_box_is_aligned_and_outlives_its_launch,
    too_large_a_block_is_refused,
    a_safe_kernel_has_the_heap_and_panics_when_it_is_full: Needs::Quiet,
    threads_print_what_they_have_formatted,
}

fn glam_has_cudas_layout_and_right_answers(device: &Device) -> Result<()> {
    let (project, mut rng) = (Project::load(device)?, seeded()?);
    let stream = &project.stream;
    assert_eq!(
        (size_of::<Particle>(), offset_of!(Particle, fade)),
        (32, 16)
    );
    let particles = Vec::from_iter((0..100).map(|_| [(); 8].map(|()| rng.f32() + 0.5)));
    let (input, mut out) = (stream.upload(&particles)?, stream.zeros::<[f32; 4]>(100)?);
    let axis = Arg::value([1.0_f32, -2.0, 0.0]);
    let args = [Arg::slice(&input), axis, Arg::pointer_mut(&mut out)];
    // SAFETY: any eight floats are a particle, and each has an element of the output.
    unsafe { project.launch("orbit", covering(100), &args)? };
    for (particle, found) in particles.iter().zip(stream.download(&out)?) {
        let [x, y, z, _, rate, floor, age, _] = particle.map(f64::from);
        let normal = [-2.0 * z, -z, y + 2.0 * x];
        let [a, b, c] = normal.map(|each| each / normal[0].hypot(normal[1]).hypot(normal[2]));
        let expected = [a, b, c, libm::erf((-age * rate).exp() + floor)];
        let is_near = |i: usize| (f64::from(found[i]) - expected[i]).abs() < 4e-7;
        ensure!((0..4).all(is_near), "{found:?} is not {expected:?}");
    }
    Ok(())
}

fn sha256_agrees_with_the_standard_and_the_host(device: &Device) -> Result<()> {
    let (project, mut rng) = (Project::load(device)?, seeded()?);
    let stream = &project.stream;
    let text = Vec::from_iter(b"abc".iter().copied().chain((0..197).map(|_| rng.u8(..))));
    // Around each length at which the padding takes another block.
    let lengths = [3_u32, 0, 1, 55, 56, 63, 64, 65, 119, 120, 200];
    let (on_text, on_lengths) = (stream.upload(&text)?, stream.upload(&lengths)?);
    let mut out = stream.zeros::<[u8; 32]>(lengths.len())?;
    let args = [
        Arg::slice(&on_text),
        Arg::slice(&on_lengths),
        Arg::pointer_mut(&mut out),
    ];
    // SAFETY: each length is within the text, and has a digest.
    unsafe { project.launch("sha256", covering(lengths.len()), &args)? };
    let digests = stream.download(&out)?;
    assert_eq!(
        String::from_iter(digests[0].map(|byte| format!("{byte:02x}"))),
        "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"
    );
    let expected = lengths.map(|len| <[u8; 32]>::from(Sha256::digest(&text[..len as usize])));
    assert_eq!(digests, expected);
    Ok(())
}

fn vectors_and_strings_grow_on_the_heap(device: &Device) -> Result<()> {
    let project = Project::load(device)?;
    let (stream, numbers) = (&project.stream, Vec::from_iter((1..70).chain([720_u32])));
    let (input, mut out) = (stream.upload(&numbers)?, stream.zeros::<[u64; 3]>(70)?);
    let args = [Arg::slice(&input), Arg::pointer_mut(&mut out)];
    // SAFETY: no number is 0, and each has an element of the output.
    unsafe { project.launch("divisors", covering(70), &args)? };
    for (n, found) in numbers.into_iter().zip(stream.download(&out)?) {
        let all = Vec::from_iter((1..=u64::from(n)).filter(|d| u64::from(n) % d == 0));
        let list = "\0".repeat(8) + &String::from_iter(all.iter().map(|d| d.to_string() + ","));
        let tail = u64::from_be_bytes(*list.as_bytes().last_chunk().unwrap());
        assert_eq!(found, [all.len() as u64, all[all.len() / 2], tail]);
    }
    Ok(())
}

fn a_box_is_aligned_and_outlives_its_launch(device: &Device) -> Result<()> {
    let project = Project::load(device)?;
    let mut boxes = project.stream.zeros::<u64>(128)?;
    let mut run = |kernel| {
        // SAFETY: each thread has an element, and the second kernel gets the first one's boxes.
        unsafe {
            project.launch(
                kernel,
                LaunchConfig::new(2, 64),
                &[Arg::pointer_mut(&mut boxes)],
            )?
        };
        anyhow::Ok(project.stream.download(&boxes)?)
    };
    assert!(
        run("make_boxes")?
            .iter()
            .all(|&at| at != 0 && at % 256 == 0)
    );
    assert_eq!(run("open_boxes")?, Vec::from_iter(0..128));
    Ok(())
}

fn too_large_a_block_is_refused(device: &Device) -> Result<()> {
    let project = Project::load(device)?;
    let mut out = project.stream.zeros::<u32>(1)?;
    // Together the small ones are more than the heap, so each must have been freed.
    for bytes in [1_usize << 30].into_iter().chain([1 << 19; 20]) {
        let args = [Arg::value(bytes), Arg::pointer_mut(&mut out)];
        // SAFETY: one thread writes one word.
        unsafe { project.launch("reserve", LaunchConfig::new(1, 1), &args)? };
        assert_eq!(project.stream.download(&out)?, [u32::from(bytes < 1 << 30)]);
    }
    Ok(())
}

fn a_safe_kernel_has_the_heap_and_panics_when_it_is_full(device: &Device) -> Result<()> {
    let stream = device.stream()?;
    let mut data = stream.upload(&[7_u32, 915, 40_281, 9_990_001])?;
    stream.launch(median_of_digits(&mut data, 0))?;
    assert_eq!(stream.download(&data)?, [7, 5, 2, 1]);
    stream.launch(median_of_digits(&mut data, 1 << 30))?;
    let panic = panic_of(stream.synchronize());
    assert_mentions(panic, &["memory allocation of 1073741824 bytes failed"]);
    Ok(())
}

fn threads_print_what_they_have_formatted(device: &Device) -> Result<()> {
    const CHILD: &str = "WARPSMITH_TEST_PRINTS";
    // The test runs itself again, to read what it prints.
    if env::var_os(CHILD).is_some() {
        let project = Project::load(device)?;
        let names = project.stream.upload(&[*b"Ada", *b"%s\xe9"])?;
        println!();
        // SAFETY: each thread has a name.
        unsafe { project.launch("greet", LaunchConfig::new(2, 1), &[Arg::slice(&names)])? };
        return Ok(project.stream.synchronize()?);
    }
    let kind = if device.is_gpu() { "gpu" } else { "emulator" };
    let name = format!("{kind}::dialect::libraries::threads_print_what_they_have_formatted");
    let mut child = Command::new(env::current_exe()?);
    let output = child.args([&name, "--exact"]).env(CHILD, "1").output()?;
    let text = String::from_utf8(output.stdout)?;
    ensure!(output.status.success(), "the child failed:\n{text}");
    assert_mentions(text, &["\n0 of 2: 100% Ada!\n", "\n1 of 2: 100% %sé!\n"]);
    Ok(())
}
