//! An ordinary kernel on strided views, against PyTorch. `peers/pytorch.py` has the same function.

use anyhow::Result;
use half::bf16;
use warpsmith_fixtures::steps::add_bf16;

use super::Case;
use crate::data::signed_unit;
use crate::expected::Expected;
use crate::peers::Peer;
use crate::report::Outcome;
use crate::rig::Rig;

const BATCH: usize = 8;
const SEQUENCE: usize = 4096;
const HEADS: usize = 32;
const HEAD: usize = 128;

pub fn cases() -> Vec<Case> {
    let peer = Peer::Torch("strided_add", [BATCH * SEQUENCE, HEADS * HEAD]);
    vec![Case::new("strided_add", peer, strided_add).at_most(1.03)]
}

/// Reads `[batch, sequence, heads, head]` as `[batch, heads, sequence, head]`, and adds each head's bias.
fn strided_add(rig: &Rig<'_>) -> Result<Outcome> {
    let (batch, sequence) = (rig.size(BATCH, 2), rig.size(SEQUENCE, 3));
    let len = batch * sequence * HEADS * HEAD;
    let random = |len, seed| rig.random(len, seed, |random| bf16::from_f32(signed_unit(random)));
    let (x, bias) = (random(len, 9)?, random(HEADS * HEAD, 10)?);
    let (inputs, biases) = (&x.host, &bias.host);
    let expected = Expected::exact(len, |i| {
        let (row, at) = (i / HEAD, i % HEAD);
        let (sample, head, token) = (
            row / sequence / HEADS,
            row / sequence % HEADS,
            row % sequence,
        );
        let input = inputs[((sample * sequence + token) * HEADS + head) * HEAD + at];
        bf16::from_f32(input.to_f32() + biases[head * HEAD + at].to_f32())
    });
    let x = (x.device.tensor([batch, sequence, HEADS, HEAD])?).permute([0, 2, 1, 3])?;
    let bias = bias.device.tensor([HEADS, 1, HEAD])?.broadcast();
    rig.race_torch(4 * len, expected, |out| {
        rig.launch(add_bf16(&x, &bias, out))
    })
}
