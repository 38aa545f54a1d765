/// It has the name of a stock kernel, and does something else.
#[kernel]
pub fn increment(data: InOut<f32>) {
    data.update(|x| {
        if cfg!(feature = "doubled") {
            2.0 * x
        } else {
            x
        }
    });
}
