// Formats, sorts and hashes in one thread, and sends the results to another.
use std::{collections::HashSet, sync::mpsc, thread};

fn main() {
    let (sender, receiver) = mpsc::sync_channel(1);
    thread::spawn(move || loop {
        let mut keys: Vec<String> = (0..5000).map(|i| format!("key{}", i * 7919 % 997)).collect();
        keys.sort();
        sender.send(keys.into_iter().collect::<HashSet<_>>()).unwrap();
    });
    println!("ready");
    for keys in receiver {
        assert_eq!(keys.len(), 997);
    }
}
