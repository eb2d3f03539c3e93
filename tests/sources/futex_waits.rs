// futex_waits SCENARIO [free]: threads that wait on Rust's locks and on what is not one. With "free", one
// more thread sleeps, and might yet release anything.
#![allow(warnings)]
use std::io::Write;
use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering::SeqCst};
use std::sync::{mpsc, Arc, Barrier, Condvar, Mutex, Once, RwLock};
use std::{env, thread, time::Duration};

extern "C" {
    fn prctl(option: i32, ...) -> i32;
    fn syscall(number: i64, ...) -> i64;
}

static ARRIVED: AtomicUsize = AtomicUsize::new(0);
static ONCE: Once = Once::new();

fn meet(count: usize) {
    ARRIVED.fetch_add(1, SeqCst);
    while ARRIVED.load(SeqCst) < count {
        thread::yield_now();
    }
}

fn named(name: &str) -> thread::Builder {
    thread::Builder::new().name(name.into())
}

fn start(name: &str, body: impl FnOnce() + Send + 'static) -> thread::JoinHandle<()> {
    named(name).spawn(body).unwrap()
}

#[inline(never)]
fn cross(first: &Mutex<u32>, second: &Mutex<u32>) {
    let held = first.lock().unwrap();
    meet(2);
    *second.lock().unwrap() += *held;
}

#[inline(never)]
fn upgrade(lock: &RwLock<u32>) {
    let read = lock.read().unwrap();
    *lock.write().unwrap() += *read;
}

#[inline(never)]
fn read_written(lock: &RwLock<u32>) {
    let _written = lock.write().unwrap();
    let _read = lock.read().unwrap();
}

#[inline(never)]
fn initialise() {
    ONCE.call_once(initialise);
    meet(0);
}

#[cfg(once_lock)]
#[inline(never)]
fn fill() -> u32 {
    static CELL: std::sync::OnceLock<u32> = std::sync::OnceLock::new();
    *CELL.get_or_init(fill) + 1
}

fn crossed() {
    let locks = Arc::new((Mutex::new(0), Mutex::new(0)));
    let same = locks.clone();
    start("left", move || cross(&same.0, &same.1));
    start("right", move || cross(&locks.1, &locks.0)).join().unwrap();
}

fn scoped() {
    let (one, other) = (Mutex::new(0), Mutex::new(0));
    thread::scope(|scope| {
        named("left").spawn_scoped(scope, || cross(&one, &other)).unwrap();
        named("right").spawn_scoped(scope, || cross(&other, &one)).unwrap();
    });
}

fn others() {
    start("upgrade", || upgrade(&RwLock::new(0)));
    start("read_written", || read_written(&RwLock::new(0)));
    start("initialise", initialise).join().unwrap();
}

// A program's own lock with the names and the futex call of the standard one.
mod own {
    pub struct Mutex(pub super::AtomicU32);

    impl Mutex {
        #[inline(never)]
        pub fn lock_contended(&self) {
            loop {
                unsafe { super::syscall(202, &self.0, 137, 2, 0usize, 0usize, !0u32) };
            }
        }
    }
}

// What runs for a Once or in a scope may wait for anything.
fn no_lock(name: &str) {
    let (_sender, receiver) = mpsc::channel::<u32>();
    let (mutex, condition) = (Mutex::new(0), Condvar::new());
    match name {
        "condition" => drop(condition.wait(mutex.lock().unwrap())),
        "channel" => drop(receiver.recv()),
        "channel_in_scope" => thread::scope(|_| drop(receiver.recv())),
        "barrier" => drop(Barrier::new(2).wait()),
        "park" => loop { thread::park() },
        "park_in_once" => ONCE.call_once(|| loop { thread::park() }),
        "park_in_scope" => thread::scope(|_| loop { thread::park() }),
        "lookalike" => own::Mutex(AtomicU32::new(2)).lock_contended(),
        #[cfg(once_wait)]
        "once_wait" => ONCE.wait(),
        _ => std::process::exit(2),
    }
}

fn contend() {
    let shared = (Mutex::new(0), RwLock::new(0));
    loop {
        let once = Once::new();
        let nap = || thread::sleep(Duration::from_micros(50));
        let work = || {
            once.call_once(nap);
            for _ in 0..1000 {
                let _read = shared.1.read().unwrap();
                let _held = shared.0.lock().unwrap();
                nap();
            }
            *shared.1.write().unwrap() += 1;
        };
        thread::scope(|scope| (0..4).for_each(|_| drop(scope.spawn(work))));
    }
}

fn say_ready() {
    unsafe { prctl(0x59616d61, !0usize) }; // PR_SET_PTRACER, for anyone
    println!("ready");
    std::io::stdout().flush().unwrap();
}

fn main() {
    let arguments: Vec<String> = env::args().collect();
    unsafe { prctl(15, b"main\0".as_ptr()) }; // PR_SET_NAME
    if arguments.len() > 2 {
        start("free", || thread::sleep(Duration::from_secs(1 << 20)));
    }
    say_ready();
    match arguments[1].as_str() {
        "crossed" => crossed(),
        "scoped" => scoped(),
        "others" => others(),
        #[cfg(once_lock)]
        "once_lock" => drop(fill()),
        "contended" => contend(),
        name => no_lock(name),
    }
}
