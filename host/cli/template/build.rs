fn main() {
    warpsmith_builder::embed();
}
