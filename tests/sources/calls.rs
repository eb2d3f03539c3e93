mod shop {
    #[inline(always)]
    pub fn weigh(amount: usize) -> usize {
        std::hint::black_box(amount) * 31
    }
}

fn main() {
    let mut sizes: Vec<usize> = std::env::args().map(|word| shop::weigh(word.len())).collect();
    sizes.sort();
    println!("{:?}", sizes);
}
