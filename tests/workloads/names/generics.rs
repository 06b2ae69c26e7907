// Spends 200 ms in each of two instances of a generic function, one of them on a thread.
use std::time::{Duration, Instant};

mod shapes {
    #[inline(never)]
    pub fn describe<T: std::fmt::Debug>(items: &[T]) -> usize {
        items.iter().map(|item| format!("{:?}", item).len()).sum()
    }
}

fn black_box<T: Copy>(value: T) -> T {
    unsafe { std::ptr::read_volatile(&value) }
}

fn repeat(action: impl Fn() -> usize) {
    let start = Instant::now();
    while start.elapsed() < Duration::from_millis(200) {
        black_box(action());
    }
}

fn main() {
    let worker = std::thread::spawn(|| repeat(|| shapes::describe(black_box(&[1u32; 1000][..]))));
    worker.join().unwrap();
    repeat(|| shapes::describe(black_box(&[1.5f64; 1000][..])));
}
